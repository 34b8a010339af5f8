"""The quickstart in a real JupyterLab. Set BROWSER_MAGIC_SCREENSHOTS to a folder to keep pictures of it."""

import hashlib
import json
import os
import re
import shutil
import socket
import subprocess
import sys
from pathlib import Path

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.support import UNIT, Chrome, eventually

ROOT = Path(__file__).parents[2]
EXTENSION = ROOT / "labextension"
PATIENCE = 40_000 * UNIT
SETTINGS = {
    "@jupyterlab/apputils-extension:notification": {"fetchNews": "false", "checkForUpdates": False},
    "@jupyterlab/notebook-extension:tracker": {"windowingMode": "none"},
}


def test_the_built_extension_is_that_of_its_source():
    source = b"".join(path.read_bytes() for path in sorted(EXTENSION.glob("src/*.js")))
    built_from = (EXTENSION / "built/source.sha256").read_text().split()[0]
    assert built_from == hashlib.sha256(source).hexdigest(), "Run `make labextension`."


@pytest.fixture
def lab_url(tmp_path, own_chrome):
    shutil.copytree(EXTENSION / "built", tmp_path / "data/labextensions/browser-magic")
    shutil.copy(ROOT / "notebooks/quickstart.ipynb", tmp_path)
    (tmp_path / "config/labconfig").mkdir(parents=True)
    (tmp_path / "config/labconfig/default_setting_overrides.json").write_text(json.dumps(SETTINGS))
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    env = {
        "BROWSER_MAGIC_ENDPOINT": own_chrome.endpoint,
        "IPYTHONDIR": str(tmp_path / "ipython"),
        "JUPYTER_CONFIG_DIR": str(tmp_path / "config"),
        "JUPYTER_DATA_DIR": str(tmp_path / "data"),
        "JUPYTER_PATH": str(tmp_path / "data"),
        "JUPYTER_RUNTIME_DIR": str(tmp_path / "run"),
    }
    command = [sys.executable, "-m", "jupyterlab", "--no-browser", "--allow-root", "--ip=127.0.0.1"]
    command += [f"--port={port}", "--expose-app-in-browser", "--LabApp.extension_manager=readonly"]
    with subprocess.Popen(command, cwd=tmp_path, env={**os.environ, **env}) as server:
        try:
            info = tmp_path / f"run/jpserver-{server.pid}.json"
            found = json.loads(eventually(lambda: info.exists() and info.read_text(), 60))
            yield f"{found['url']}lab/tree/quickstart.ipynb?token={found['token']}"
        finally:
            server.terminate()


class Lab:
    def __init__(self, page):
        self.page = page

    def wait_ready(self):
        self.page.wait_for_function(
            "window.jupyterapp?.shell.currentWidget?.sessionContext?.session?.kernel?.status === 'idle'"
        )
        expect(self.page.locator("#jupyterlab-splash")).to_have_count(0, timeout=PATIENCE)

    def command(self, name, **arguments):
        self.page.evaluate("async ([n, a]) => { await jupyterapp.commands.execute(n, a) }", [name, arguments])

    def cell(self, source):
        editor = self.page.locator(".cm-content", has_text=source)
        return self.page.locator(".jp-Notebook .jp-CodeCell", has=editor).first

    def output(self, source):
        return self.cell(source).locator(".jp-OutputArea")

    def type_in_new_cell(self, text):
        self.command("notebook:insert-cell-below")
        self.page.locator(".jp-Cell.jp-mod-active .cm-content").click()
        self.page.keyboard.insert_text(text)

    def sees_prices_arrive(self):
        card = self.output("%%bridge prices")
        for _ in range(2):
            expect(card).to_contain_text("● live", timeout=PATIENCE)
            count = re.search(r"[\d,]+ messages?", card.inner_text())[0]
            expect(card).not_to_contain_text(re.compile(rf"(?<![\d,]){count}"), timeout=PATIENCE)

    def photograph(self, name):
        if folder := os.environ.get("BROWSER_MAGIC_SCREENSHOTS"):
            for theme in ("Dark", "Light"):
                self.command("apputils:change-theme", theme=f"JupyterLab {theme}")
                self.page.wait_for_selector(
                    f"body[data-jp-theme-name='JupyterLab {theme}']", state="attached"
                )
                self.wait_ready()
                self.page.screenshot(path=Path(folder, f"{name}-{theme.lower()}.png"))


@pytest.fixture
def lab(lab_url):
    with Chrome() as viewer, sync_playwright() as playwright:
        page = playwright.chromium.connect_over_cdp(viewer.endpoint).contexts[0].new_page()
        page.set_default_timeout(PATIENCE)
        page.set_viewport_size(
            {"width": 1100, "height": 3200 if "BROWSER_MAGIC_SCREENSHOTS" in os.environ else 800}
        )
        page.on("dialog", lambda dialog: dialog.accept())
        page.goto(lab_url)
        yield Lab(page)


@pytest.mark.timeout(240)
def test_the_quickstart_streams_completes_highlights_and_survives_a_reload(lab):
    page = lab.page
    lab.wait_ready()
    lab.cell("%bstop --all").locator(".cm-content").click()
    lab.command("notebook:run-all-above")
    expect(lab.output("%bsend -b sql")).to_contain_text("login", timeout=PATIENCE)
    expect(page.locator("[data-mime-type='application/vnd.jupyter.stderr']")).to_have_count(0)

    lab.type_in_new_cell("import time; time.sleep(600)")
    page.keyboard.press("Control+Enter")
    expect(lab.cell("time.sleep")).to_contain_text("[*]")
    lab.sees_prices_arrive()
    expect(lab.output("time.sleep")).to_be_empty()
    lab.command("notebook:interrupt-kernel")
    expect(lab.output("time.sleep")).to_contain_text("KeyboardInterrupt", timeout=PATIENCE)

    lab.type_in_new_cell("%%jseval\nconst text = '$20 now $17'; [text, appAPI.subs")
    choice = page.locator(".jp-Completer-item", has_text="subscribe")

    def offered():
        """Tried again by `eventually`: a page that is slow to answer completes nothing."""
        page.keyboard.press("Tab")
        expect(choice).to_be_visible(timeout=PATIENCE / 10)
        return True

    eventually(offered)
    choice.click()
    expect(lab.cell("const text")).to_contain_text("[text, appAPI.subscribe")

    def colour(source, word):
        token = lab.cell(source).locator(".cm-content").get_by_text(word, exact=True).first
        return token.evaluate("node => getComputedStyle(node).color")

    keyword = colour("%load_ext", "from")
    assert colour("const text", "const") == colour("%%jseval -i", "const") == keyword
    lab.photograph("quickstart")

    lab.command("docmanager:save")
    # From here on the saved notebook is out of date: one bridge is started anew, and one ends.
    lab.cell("%%bridge prices").locator(".cm-content").click()
    lab.command("notebook:run-cell")
    lab.cell("%bstop --all").locator(".cm-content").fill("%bstop sql")
    lab.command("notebook:run-cell")
    expect(lab.output("%%bridge sql")).to_contain_text("○ stopped", timeout=PATIENCE)
    page.reload()
    lab.wait_ready()
    lab.sees_prices_arrive()
    expect(lab.output("%%bridge prices").locator(".browser-magic")).to_have_count(1)
    expect(lab.output("%%bridge sql")).to_contain_text("○ stopped", timeout=PATIENCE)

    page.evaluate("jupyterapp.shell.currentWidget.sessionContext.restartKernel()")
    expect(lab.output("%%bridge prices")).to_contain_text("not running", timeout=PATIENCE)
    lab.photograph("restarted")
