import contextlib
import os
import re
import signal
import socket
import stat
import subprocess
import sys
import tempfile
from pathlib import Path
from unittest import mock

import psutil
import pytest

import browser_magic as bm
from browser_magic.backends.cdp import launch, launched, profiles
from tests.support import Response, eventually


@pytest.fixture(autouse=True)
def scratch(home, monkeypatch):
    """Where temporary profiles go. Browsers that a test leaves running are ended."""
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        monkeypatch.setenv("TMPDIR", folder)
        monkeypatch.setattr(tempfile, "tempdir", folder)
        yield folder
        for process in browsers(folder) + browsers(home):
            process.terminate()
        eventually(lambda: not browsers(folder) + browsers(home))


def browsers(folder):
    """The keepers and browsers whose profile is under `folder`."""
    lines = {p: " ".join(p.info["cmdline"] or []) for p in psutil.process_iter(["cmdline"])}
    return [p for p, line in lines.items() if f"--user-data-dir={folder}/" in line and "--type=" not in line]


def temporary_profiles(folder):
    return [name for name in os.listdir(folder) if name.startswith("browser_magic-")]


def listening(processes):
    return {c.laddr.ip for p in processes for c in p.net_connections() if c.status == psutil.CONN_LISTEN}


@pytest.fixture(params=["pipe", "port, as on Windows"])
def has_pipe(request, monkeypatch):
    monkeypatch.setattr(launch, "HAS_PIPE", request.param == "pipe")
    return launch.HAS_PIPE


@contextlib.contextmanager
def python(code):
    """A Python in a process group of its own, as a kernel is, that has run `code` and waits."""
    script = (
        f"import signal, sys, browser_magic as bm\nsignal.signal(signal.SIGINT, lambda *_: None)\n{code}\n"
    )
    script += "print(flush=True)\nfor line in sys.stdin: print(eval(line), flush=True)"
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True, "bufsize": 1}
    with subprocess.Popen([sys.executable, "-c", script], start_new_session=True, **pipes) as child:
        assert child.stdout.readline() == "\n"
        yield child
        child.kill()


def test_without_a_display_it_is_headless_opens_no_port_and_leaves_nothing(scratch):
    with bm.launch() as browser:
        assert "HeadlessChrome" in browser.tab().eval("navigator.userAgent")
        assert len(temporary_profiles(scratch)) == 1
        assert browsers(scratch)
        assert listening(browsers(scratch)) == set()
    assert (browsers(scratch), temporary_profiles(scratch)) == ([], [])


def test_a_headless_browser_outlives_an_interrupt_but_not_kill_9(scratch, has_pipe):
    choice = f"from browser_magic.backends.cdp import launch; launch.HAS_PIPE = {has_pipe}"
    with python(f"{choice}; tab = bm.launch().tab()") as kernel:
        os.killpg(kernel.pid, signal.SIGINT)
        print("tab.eval('await magic.sleep(300); 6 * 7')", file=kernel.stdin)
        assert kernel.stdout.readline() == "42\n"
        assert browsers(scratch)
    eventually(lambda: not browsers(scratch) and not temporary_profiles(scratch))


def test_on_windows_a_kernel_that_kills_its_descendants_leaves_no_profile(scratch):
    choice = "from browser_magic.backends.cdp import launch; launch.HAS_PIPE = False"
    with python(f"{choice}; bm.launch()") as kernel:
        for process in psutil.Process(kernel.pid).children(recursive=True):
            with contextlib.suppress(psutil.NoSuchProcess):
                process.kill()
        assert temporary_profiles(scratch)
        kernel.stdin.close()
        assert kernel.wait() == 0
    assert temporary_profiles(scratch) == []


@pytest.mark.usefixtures("has_pipe")
def test_a_named_profile_keeps_session_cookies_but_not_tabs(site, home):
    sign_in = site.add("/in", Response("<title>in</title>", headers={"Set-Cookie": "session=abc"}))
    with bm.launch(headless=True, profile="work") as browser:
        browser.open(sign_in)
    with bm.launch(headless=True, profile="work") as browser:
        assert [tab.url for tab in browser.tabs()] == ["about:blank"]
        assert browser.open(site.url).eval("document.cookie") == "session=abc"
    assert stat.S_IMODE((home / "profiles" / "work").stat().st_mode) == 0o700


@pytest.mark.usefixtures("display")
def test_a_visible_browser_survives_the_kernel_and_is_found_again(site, home, monkeypatch):
    with python(f"bm.launch().open({site.url!r}).eval('window.kept = 7')"):
        pass
    monkeypatch.delenv("BROWSER_MAGIC_ENDPOINT")
    for start in (bm.connect, bm.launch):
        with start() as browser:
            facts = browser.tab("Test page").eval(
                "[kept, navigator.webdriver, /Headless/.test(navigator.userAgent)]"
            )
            assert facts == [7, False, False]
    assert listening(browsers(home)) == {"127.0.0.1"}


def test_a_detached_browser_runs_until_its_process_is_ended(scratch):
    found = launch.launch(headless=True, detached=True)
    found.transport.close()
    found.release()
    with bm.connect(found.endpoint) as browser:
        assert browser.tab().eval("1 + 1") == 2
    assert len(launched.names()) == 1
    os.kill(int(re.search(r"process (\d+)", found.how)[1]), signal.SIGTERM)
    eventually(lambda: not (browsers(scratch) or temporary_profiles(scratch) or launched.names()))


def test_on_windows_a_lasting_browser_is_no_descendant_of_the_kernel(home, monkeypatch):
    monkeypatch.setattr(launch, "KERNEL_ENDS_DESCENDANTS", True)
    with bm.launch(headless=True, profile="work", detached=True) as browser:
        assert browser.tab().eval("1") == 1
        assert browsers(home)
        assert set(browsers(home)).isdisjoint(psutil.Process().children(recursive=True))
        assert browser.how.endswith("it stays open.")


def test_a_colon_in_a_path_does_not_make_another_folder_a_leftover(scratch, monkeypatch):
    for folder in (f"{scratch}/a", f"{scratch}/a:b"):
        os.mkdir(folder)
    monkeypatch.setattr(tempfile, "tempdir", f"{scratch}/a:b")
    monkeypatch.setenv("BROWSER_MAGIC_CHROME", "false")
    with pytest.raises(bm.ConnectError):
        launch.launch()
    assert os.path.isdir(f"{scratch}/a")
    assert temporary_profiles(f"{scratch}/a:b") == []


def test_a_profile_that_is_open_on_a_pipe_is_for_its_own_process_only(monkeypatch):
    monkeypatch.setattr(launch, "PROFILE_SECONDS", 0)
    with bm.launch(headless=True, profile="work") as browser:
        with pytest.raises(bm.ConnectError, match="'work' is open in a browser that has no debugging port"):
            launch.launch(headless=True, profile="work")
        assert bm.launch(profile="work") is browser
        assert browser.tab().eval("1") == 1


def test_on_windows_a_profile_is_open_while_its_lock_file_cannot_be_written(tmp_path):
    with mock.patch.object(profiles, "sys", platform="win32"):
        assert profiles.holder(tmp_path) is None
        (tmp_path / "lockfile").touch()  # As after a power cut.
        assert profiles.holder(tmp_path) is None
        with mock.patch.object(Path, "open", side_effect=PermissionError):
            assert profiles.holder(tmp_path) == "another process"


def test_a_lock_from_before_a_reboot_is_no_obstacle(home):
    folder = home / "profiles" / "work"
    folder.mkdir(parents=True)
    (folder / "SingletonLock").symlink_to(f"{socket.gethostname()}-{os.getpid()}")
    (folder / "SingletonSocket").symlink_to(folder / "gone")
    with bm.launch(profile="work") as browser:
        assert browser.tab().eval("1") == 1


@pytest.mark.parametrize("name", ["", "..", "../up", "/tmp/x", "a/b", "-x", "a\n"])
def test_a_profile_is_a_name_and_not_a_path(name, home):
    with pytest.raises(bm.ConnectError, match="is not a profile name"):
        launch.launch(headless=True, profile=name)
    assert list(home.iterdir()) == []


@pytest.mark.parametrize("detached", [False, True])
def test_a_browser_that_fails_to_start_is_quoted(tmp_path, monkeypatch, scratch, detached):
    program = tmp_path / "broken"
    program.write_text("#!/bin/sh\necho 'libnss3.so: not found' >&2\nexit 127\n")
    program.chmod(0o755)
    monkeypatch.setenv("BROWSER_MAGIC_CHROME", str(program))
    with pytest.raises(bm.ConnectError, match="with status 127") as caught:
        launch.launch(detached=detached)
    assert caught.value.tried == ["libnss3.so: not found"]
    assert temporary_profiles(scratch) == []


@pytest.mark.parametrize("user", [0, 1000])
def test_only_root_loses_the_sandbox(tmp_path, monkeypatch, user):
    program = tmp_path / "echoing"
    program.write_text(f'#!/bin/sh\necho "$@" > {tmp_path}/switches\n')
    program.chmod(0o755)
    monkeypatch.setenv("BROWSER_MAGIC_CHROME", str(program))
    monkeypatch.setattr(os, "geteuid", lambda: user)
    with pytest.raises(bm.ConnectError):
        launch.launch()
    assert ("--no-sandbox" in (tmp_path / "switches").read_text()) == (user == 0)


@pytest.mark.parametrize("is_the_users", [False, True])
def test_the_features_that_a_users_script_disables_are_not_replaced(tmp_path, monkeypatch, is_the_users):
    program = tmp_path / "chromium"
    program.write_text(f'#!/bin/sh\necho "$@" > {tmp_path}/switches\n')
    program.chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setenv("BROWSER_MAGIC_CHROME", str(program) * is_the_users)
    with pytest.raises(bm.ConnectError):
        launch.launch()
    assert ("--disable-features" in (tmp_path / "switches").read_text()) != is_the_users


def test_a_missing_program_or_display_is_explained(monkeypatch, tmp_path):
    with pytest.raises(bm.ConnectError, match="no display"):
        launch.launch(headless=False)
    monkeypatch.setenv("BROWSER_MAGIC_CHROME", str(tmp_path / "absent"))
    with pytest.raises(bm.ConnectError, match="which is not a program"):
        launch.launch()
    monkeypatch.delenv("BROWSER_MAGIC_CHROME")
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(bm.ConnectError, match="no Chrome, Chromium, Edge or Brave"):
        launch.launch()
