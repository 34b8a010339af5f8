"""The commands for tabs and for a page's data."""

import io
import json
import os
import pty
import re
import signal
import subprocess

import pytest
from PIL import Image

from browser_magic.backends.cdp import launched
from tests.support import Response, eventually
from tests.support.cli import PROGRAM, run

PAGE = """<title>Shop</title><script>stock = [1, 2]</script>
<p id=box style="width: 40px; height: 20px; background: red">é</p><a id=export href=/export>Export</a>"""


@pytest.fixture
def shop(at, tab, site):
    site.add(
        "/export", Response(b"a,b\r\n\xfc,2", headers={"Content-Disposition": "attachment; filename=x.csv"})
    )
    tab.goto(site.add("/shop", PAGE) + "?token=secret")
    return at


def test_launch_leaves_a_browser_that_later_commands_find(site, monkeypatch):
    done = run("launch", "--headless", site.url)
    try:
        assert done.returncode == 0, done.stderr
        monkeypatch.setenv("BROWSER_MAGIC_ENDPOINT", done.stdout.strip())
        assert run("eval", "document.title").stdout == '"Test page"\n'
        assert len(launched.names()) == 1
    finally:
        os.kill(int(re.search(r"process (\d+)", done.stderr)[1]), signal.SIGTERM)
    eventually(lambda: not launched.names())


def test_open_prints_the_id_of_a_tab_that_stays(chrome, browser, site):
    url = site.add(
        "/late", "<script>setTimeout(() => document.body.innerHTML = '<b>here</b>', 200)</script><p>"
    )
    opened = browser.tab(run("--port", chrome.port, "open", url, "--wait", "b").stdout.strip())
    assert opened.eval("document.body.textContent") == "here"
    opened.close()


def test_tabs_are_listed_without_their_queries(shop, tab, site):
    (entry,) = [entry for entry in json.loads(run(*shop, "tabs", "--json").stdout) if entry["id"] == tab.id]
    assert (entry["title"], entry["url"]) == ("Shop", site.url + "/shop")
    row = rf"(?m)^{entry['number']} +{tab.id} +Shop +{re.escape(site.url)}/shop$"
    assert re.search(row, run(*shop, "tabs").stdout)


def test_an_unknown_tab_lists_the_candidates(shop):
    done = run(*shop, "-t", "no such tab", "eval", "1")
    assert (done.returncode, done.stdout) == (1, "")
    assert "Shop" in done.stderr


def test_fetch_sends_what_it_is_given(at, site, tmp_path):
    site.add("/echo", lambda request: {"sent": request.json(), "id": 2**63})
    (tmp_path / "headers").write_bytes(b"\xef\xbb\xbfX-One: 1\r\n\r\nX-Two: a:b\r\nx-one: 2\r\n")
    options = ["-X", "PUT", "-H", f"@{tmp_path / 'headers'}", "--params", "q=a&b=c", "--json", "@-"]
    done = run(*at, "fetch", "/echo", *options, stdin='\ufeff{"n": 9007199254740993}')
    assert json.loads(done.stdout) == {"sent": {"n": 9007199254740993}, "id": 2**63}
    (request,) = site.seen("/echo")
    assert (request.method, request.query) == ("PUT", {"q": "a&b=c"})
    assert request.headers["Content-Type"] == "application/json"
    assert (request.headers["X-One"], request.headers["X-Two"]) == ("1, 2", "a:b")


def test_fetch_prints_pages_text_and_bytes(shop, site):
    site.add("/rows", lambda request: {"rows": [1, 2, 3][int(request.query.get("at", 0)) :][:2]})
    assert json.loads(run(*shop, "fetch", "/rows", "--items", "rows", "--offset", "at").stdout) == [1, 2, 3]
    assert run(*shop, "fetch", "/shop", "--data", "x=\udcfc").stdout == PAGE + "\n"
    assert site.seen("/shop")[-1].body == b"x=\xfc"
    assert run(*shop, "fetch", "/export", stdin=b"").stdout == b"a,b\r\n\xfc,2"


def test_a_fetch_that_fails_exits_1_and_keeps_its_pages_off_stdout(at, site, tmp_path, monkeypatch):
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    site.add("/rows", lambda request: Response("", 404) if request.query else [1, 2])
    done = run(*at, "fetch", "/rows", "--offset", "at")
    assert (done.returncode, done.stdout) == (1, "")
    (rescued,) = tmp_path.iterdir()
    assert (json.loads(rescued.read_text()), rescued.stat().st_mode & 0o777) == ([1, 2], 0o600)
    assert re.search(rf"{re.escape(str(rescued))}\n.*404", done.stderr)


def test_download(shop, tmp_path):
    assert run(*shop, "download", "#export", "-o", tmp_path).stdout == f"{tmp_path / 'x.csv'}\n"
    assert (tmp_path / "x.csv").read_bytes() == b"a,b\r\n\xfc,2"


def test_shot_writes_to_a_pipe_or_a_file_but_not_to_a_terminal(shop, tmp_path):
    image = Image.open(io.BytesIO(run(*shop, "shot", "-s", "#box", stdin=b"").stdout))
    assert (image.format, image.size, image.getpixel((38, 1))[:3]) == ("PNG", (40, 20), (255, 0, 0))
    run(*shop, "shot", "--full", "--no-freeze", "--out", tmp_path / "page.jpg")
    with Image.open(tmp_path / "page.jpg") as image:
        assert image.format == "JPEG"

    screen, terminal = pty.openpty()
    with open(screen, "rb", buffering=0) as shown, open(terminal, "wb") as stdout:
        subprocess.run([PROGRAM, *shop, "shot"], stdout=stdout, cwd=tmp_path, check=True)
        assert shown.read(1000) == b"screenshot.png\r\n"
    assert (tmp_path / "screenshot.png").read_bytes().startswith(b"\x89PNG")


def test_html_computed_and_inspect(shop):
    assert run(*shop, "html", "#export").stdout == '<a id="export" href="/export">Export</a>\n'
    styles = json.loads(run(*shop, "computed", "#box", "--props", "width,height").stdout)
    assert styles == {"width": "40px", "height": "20px"}
    assert "stock" in json.dumps(json.loads(run(*shop, "inspect").stdout)["globals"])
    assert run(*shop, "html", "#absent").returncode == 1
