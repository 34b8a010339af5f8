"""Front ends other than JupyterLab: unattended runners, nbconvert and the terminal."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

QUICKSTART = Path(__file__).parents[2] / "notebooks/quickstart.ipynb"
BIN = Path(sys.executable).parent


@pytest.fixture
def run(tmp_path, own_chrome):
    env = {"BROWSER_MAGIC_ENDPOINT": own_chrome.endpoint, "IPYTHONDIR": str(tmp_path)}
    env["PATH"] = f"{BIN}{os.pathsep}{os.environ['PATH']}"

    def run(*command, typed=""):
        done = subprocess.run(
            command, cwd=tmp_path, env={**os.environ, **env}, input=typed, capture_output=True, text=True
        )
        assert done.returncode == 0, done.stderr
        return done.stdout

    return run


@pytest.mark.parametrize(
    "command",
    [("jupyter", "execute", "--inplace", "run.ipynb"), ("papermill", "run.ipynb", "run.ipynb")],
    ids=["jupyter execute", "papermill"],
)
def test_an_unattended_run_saves_the_messages(command, run, tmp_path):
    import nbconvert  # Here, or every worker would spend a second on it at collection.
    import nbformat

    shutil.copy(QUICKSTART, tmp_path / "run.ipynb")
    run(*command)
    notebook = nbformat.read(tmp_path / "run.ipynb", 4)
    outputs = {cell.id: cell.get("outputs") for cell in notebook.cells}
    (prices,), (sql,) = outputs["prices"], outputs["sql"]
    assert int(re.match(r"○ stopped  prices .* (\d+) messages", prices.data["text/plain"])[1]) >= 40
    assert prices.data["text/plain"].count("'symbol'") == 10
    assert "'login'" in sql.data["text/plain"]

    html, _ = nbconvert.HTMLExporter().from_notebook_node(notebook)
    assert ">symbol</th>" in html
    assert "● live" not in html


def test_the_terminal_prints_plain_text_and_each_message_once(run):
    typed = [
        "%load_ext browser_magic",
        "%browser",
        "%%bridge b\nfor await (const m of messages) send(m + '\\x1b[2J')\n\n",
        "%bsend 'one'",
        "b.wait(1)",
        "%bsend 'two'",
        "%bstop",
        "%jseval null.x",
    ]
    shown = run(
        "ipython",
        "--simple-prompt",
        "--no-banner",
        "--HistoryManager.enabled=False",
        typed="\n".join(typed) + "\n",
    )
    assert re.findall(r"\[b\] [\d:]+  (.*)", shown) == ["one\ufffd[2J", "two\ufffd[2J"]
    assert re.search(r"0 +about:blank", shown)
    assert "○ stopped  b" in shown
    assert "Cannot read properties of null" in shown
    assert "<div" not in shown
    assert "Traceback" not in shown
