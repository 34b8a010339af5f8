"""The package as users get it: built, installed in a new environment, and run away from the checkout."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from uv import find_uv_bin

ROOT = Path(__file__).parent.parent

USE_IT = """
import browser_magic as bm
from browser_magic import demo

with demo.serve() as app, bm.launch(headless=True) as browser:
    code = "for await (const sql of messages) send(await appAPI.query(sql))"
    with browser.open(app.url).bridge(code) as bridge:
        print(bm.__file__, bridge.ask("select count(*) as n from users", timeout=30))
"""


def run(*command, folder):
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.fixture(scope="module")
def repository(tmp_path_factory):
    """A repository of the files that git does not ignore, as they are now."""
    folder = tmp_path_factory.mktemp("repository")
    for name in run("git", "ls-files", "-z", "-co", "--exclude-standard", folder=ROOT).split("\0"):
        if (ROOT / name).is_file():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, folder / name)
    git = ["git", "-c", "user.name=test", "-c", "user.email=test@localhost", "-c", "commit.gpgsign=false"]
    for command in (["init"], ["add", "."], ["commit", "-m", "Snapshot"]):
        run(*git, *command, folder=folder)
    return folder


@pytest.mark.timeout(600)
@pytest.mark.parametrize("source", ["wheel", "git URL"])
def test_an_installed_copy_runs_a_bridge(source, repository, tmp_path, monkeypatch):
    uv, environment = find_uv_bin(), tmp_path / "environment"
    without_node = tmp_path / "without_node"
    without_node.mkdir()
    for program in ("node", "npm"):
        (without_node / program).symlink_to(shutil.which("false"))
    monkeypatch.setenv("PATH", str(without_node), prepend=os.pathsep)

    if source == "wheel":
        run(uv, "build", "--python", sys.executable, "--out-dir", tmp_path, folder=repository)
        (package,) = tmp_path.glob("*.whl")
    else:
        package = f"git+{repository.as_uri()}"
    run(uv, "venv", "--python", sys.executable, environment, folder=tmp_path)
    run(uv, "pip", "install", "--python", environment, package, folder=tmp_path)

    path, answer = run(environment / "bin/python", "-c", USE_IT, folder=tmp_path).strip().split(" ", 1)
    assert Path(path).is_relative_to(environment)
    assert answer == "[{'n': 12}]"
    assert (environment / "share/jupyter/labextensions/browser-magic/package.json").is_file()
    without_extra = subprocess.run([environment / "bin/browser-magic", "mcp"], capture_output=True, text=True)
    assert (without_extra.returncode, without_extra.stdout) == (1, "")
    assert "[mcp]" in without_extra.stderr
