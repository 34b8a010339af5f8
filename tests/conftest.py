"""Fixtures for every test. None of them can reach a browser, profile or hub that is the user's own."""

import contextlib
import shutil
import socket
import subprocess

import pytest

import browser_magic as bm
from browser_magic.backends.cdp import discover
from browser_magic.waiting import Deadline
from tests.support import UNIT, Chrome, Site, quiet_executable
from tests.support.dialin import dialler, diallers  # noqa: F401


@pytest.fixture(scope="session")
def dead_endpoint():
    """A loopback address that refuses connections, and that nothing else can take."""
    with socket.socket() as taken:
        taken.bind(("127.0.0.1", 0))
        yield f"127.0.0.1:{taken.getsockname()[1]}"


@pytest.fixture(scope="session", autouse=True)
def _private_session(tmp_path_factory, dead_endpoint):
    """Session-wide, so that it also covers shared fixtures and the processes that they start."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("BROWSER_MAGIC_HOME", str(tmp_path_factory.mktemp("home")))
        patch.setenv("BROWSER_MAGIC_ENDPOINT", dead_endpoint)
        patch.setenv("BROWSER_MAGIC_CHROME", str(quiet_executable(tmp_path_factory.mktemp("bin"))))
        patch.setattr(discover, "default_places", discover.Places)
        for name in ("DISPLAY", "WAYLAND_DISPLAY"):
            patch.delenv(name, raising=False)
        yield


@pytest.fixture(autouse=True)
def home(tmp_path_factory, monkeypatch):
    """This test's own BROWSER_MAGIC_HOME."""
    folder = tmp_path_factory.mktemp("home")
    monkeypatch.setenv("BROWSER_MAGIC_HOME", str(folder))
    return folder


@pytest.fixture(scope="session")
def chrome():
    """The shared headless browser. Close the tabs that you open in it."""
    with Chrome() as shared:
        yield shared


@pytest.fixture
def own_chrome():
    """A browser with one blank tab, which this test may kill."""
    with Chrome() as private:
        yield private


@pytest.fixture
def display(monkeypatch):
    if not shutil.which("Xvfb"):
        pytest.skip("needs Xvfb")
    command = ["Xvfb", "-displayfd", "1", "-nolisten", "tcp"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True) as server:
        monkeypatch.setenv("DISPLAY", f":{server.stdout.readline().strip()}")
        yield
        server.terminate()


@pytest.fixture
def site():
    with Site() as server:
        yield server


@pytest.fixture
def browser(chrome):
    with bm.connect(chrome.endpoint) as connected:
        yield connected


@pytest.fixture
def tab(browser, site):
    """A new tab on the site's blank page. Cookies are shared between ports, so earlier tests' are cleared."""
    browser._cdp.connection.root.call("Storage.clearCookies", Deadline(20 * UNIT))
    opened = browser.open(site.url)
    yield opened
    with contextlib.suppress(bm.BrowserMagicError):
        opened.close()
