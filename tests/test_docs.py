"""Runs the examples of the manual, each page in order, with a kernel, a shell and a browser of its own.

A `python` block is a notebook cell. In a `console` block, each `$ ` line (with its `> ` lines) is a
command, and the other lines only illustrate. `<!-- raises NAME -->` goes above a cell that must fail.
"""

import contextlib
import os
import re
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support import eventually
from tests.support.kernel import Kernel

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
FENCE = re.compile(r"^(?:<!-- raises (\w+) -->\n+)?( *)```(\w*)\n(.*?)^\2```$", re.MULTILINE | re.DOTALL)
RUNNABLE = ("python", "console")


def examples(page):
    for error, indent, language, body in FENCE.findall(page.read_text(encoding="utf-8")):
        yield language, re.sub(f"(?m)^{indent}", "", body), error or None


class Shell:
    """One bash for a whole page, so that its variables and background jobs last."""

    def __init__(self, folder, env):
        self.log = folder / "shell.log"
        self.statuses = folder / "statuses.log"
        self.statuses.touch()
        with self.log.open("w") as log:
            self.bash = subprocess.Popen(
                ["bash", "-o", "pipefail"],
                cwd=folder,
                env={**os.environ, **env},
                stdin=subprocess.PIPE,
                stdout=log,
                stderr=log,
                text=True,
                start_new_session=True,
            )

    def run(self, command):
        before = len(self.statuses.read_text().split())
        print(f"{{ {command}\n}} </dev/null; echo $? >>'{self.statuses}'", file=self.bash.stdin, flush=True)
        status = eventually(lambda: self.statuses.read_text().split()[before:], 60)
        assert status == ["0"], f"$ {command}\n{self.log.read_text()[-2000:]}"

    def close(self):
        os.killpg(self.bash.pid, signal.SIGKILL)
        self.bash.communicate()


@pytest.mark.parametrize(
    "page",
    [page for page in PAGES if any(language in RUNNABLE for language, _, _ in examples(page))],
    ids=lambda page: page.name,
)
def test_the_examples_run(page, own_chrome, home, tmp_path):
    env = {
        "BROWSER_MAGIC_ENDPOINT": own_chrome.endpoint,
        "BROWSER_MAGIC_HOME": str(home),
        "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
    }
    with contextlib.ExitStack() as stack:
        shell = stack.enter_context(contextlib.closing(Shell(tmp_path, env)))
        kernel = None
        for language, body, error in examples(page):
            if language == "python":
                kernel = kernel or stack.enter_context(Kernel(tmp_path, env))
                cell = kernel.attempt(body)
                assert cell.error == error, f"{body}\n{cell.text}"
            elif language == "console":
                commands = re.findall(r"(?m)^\$ (.*(?:\n> .*)*)", body)
                assert commands, f"No line of this block starts with $:\n{body}"
                for command in commands:
                    shell.run(command.replace("\n> ", "\n"))


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_block_says_what_it_is_and_every_link_leads_somewhere(page):
    languages = {language for language, _, _ in examples(page)}
    assert languages <= {*RUNNABLE, "text", "json", "js", "sh", "html", "toml"}
    prose = re.sub(r"`[^`\n]*`", "", FENCE.sub("", page.read_text(encoding="utf-8")))
    links = re.findall(r"\]\((?!https?:|#)([^)#\s]+)", prose)
    assert [link for link in links if not (page.parent / link).exists()] == []
