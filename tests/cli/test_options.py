import re
import subprocess
import sys
from pathlib import Path

import click
import pytest
from cogapp import Cog

from browser_magic.cli.options import Duration
from tests.support import STAY_PRIVATE
from tests.support.cli import PROGRAM, run


@pytest.mark.parametrize(
    ("text", "seconds"),
    [("30", 30), ("30s", 30), ("500ms", 0.5), ("999", 999), ("1000s", 1000), ("1.5m", 90)],
)
def test_durations(text, seconds):
    assert Duration().convert(text, None, None) == seconds


@pytest.mark.parametrize("text", ["1000", "5000.0", "0", "-1", "soon", "nan", "inf", "1e3", ""])
def test_what_is_no_clear_duration_is_refused(text):
    with pytest.raises(click.BadParameter):
        Duration().convert(text, None, None)


def test_options_stand_before_or_after_the_command(chrome, tab):
    tab.eval("document.title = 'Chosen one'")
    done = run(
        "--host", "127.0.0.1", "--target", "chosen ONE", "eval", "document.title", "--port", chrome.port
    )
    assert (done.returncode, done.stdout, done.stderr) == (0, '"Chosen one"\n', "")


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ([], "Usage:"),
        (["evl", "1"], "No such command"),
        (["eval", "--tiemout", "1"], "--timeout"),
        (["--timeout", "5000", "eval", "1"], "5000s or 5000ms"),
        (["eval", "1", "-f", "x.js"], "not both"),
        (["eval", "-f", "absent.js"], "Cannot read absent.js"),
        (["eval"], "The script is empty"),
        (["--port", "0", "tabs"], "is not an endpoint"),
        (["bridge"], "CODE or --file"),
        (["--endpoint", "1", "--port", "2", "tabs"], "not both"),
        (["fetch", "/", "--json", "{"], "not valid JSON"),
        (["fetch", "/", "--json", "[NaN]"], "it has NaN"),
        (["fetch", "/", "-H", "secret"], "NAME:VALUE"),
        (["tabs"], "nothing is listening there"),
    ],
)
def test_a_mistake_exits_1_with_its_cause_on_stderr(arguments, cause):
    done = run(*arguments)
    assert (done.returncode, done.stdout) == (1, "")
    assert cause in done.stderr
    assert "Traceback" not in done.stderr


def test_a_closed_stdin_is_refused():
    done = subprocess.run(["sh", "-c", '"$0" bridge 1 <&-', PROGRAM], capture_output=True, text=True)
    assert (done.returncode, done.stderr[:32]) == (1, "Error: stdin or stdout is closed")


def main_after(code, *arguments):
    command = [sys.executable, "-c", f"{code}\nfrom browser_magic.cli import main\nmain()", *arguments]
    return subprocess.run(command, capture_output=True, text=True, stdin=subprocess.DEVNULL)


def test_only_launch_starts_a_browser(monkeypatch):
    monkeypatch.delenv("BROWSER_MAGIC_ENDPOINT")
    done = main_after(STAY_PRIVATE, "eval", "1")
    assert (done.returncode, done.stdout) == (1, "")
    assert "browser-magic launch" in done.stderr


def test_eval_imports_only_what_it_uses(at):
    done = main_after("import atexit, sys; atexit.register(lambda: print(*sys.modules))", *at, "eval", "1")
    answer, *modules = done.stdout.split()
    assert answer == "1"
    assert {"aiohttp", "asyncio", "IPython", "mcp", "numpy", "pandas"}.isdisjoint(modules)


def test_the_manual_has_the_current_help_text():
    page = Path(__file__).parents[2] / "docs" / "cli.md"
    text = page.read_text(encoding="utf-8")
    assert Cog().process_string(text, str(page)) == text, "Run `make docs`."
    commands = re.findall(r"(?m)^  ([a-z]+)  ", run("--help").stdout.partition("Commands:")[2])
    assert len(commands) > 10
    assert [name for name in commands if f"Usage: browser-magic {name} " not in text] == []
