import pytest

import browser_magic as bm
from browser_magic.hub import pages
from tests.faults.scene import FirefoxScene, Scene
from tests.faults.work import WAIT


@pytest.fixture(autouse=True)
def _long_grace(monkeypatch):
    """On a loaded machine, the next page takes its time to dial in."""
    monkeypatch.setattr(pages, "CALL_GRACE_SECONDS", WAIT)


@pytest.fixture(params=["cdp", "dial-in"])
def backend(request):
    """A test that is marked `scene.with_firefox` gets "firefox" too."""
    return request.param


@pytest.fixture
def hub(backend):
    """None over CDP."""
    if backend == "cdp":
        yield None
    else:
        with bm.Hub(0) as running:
            yield running


@pytest.fixture
def scene(request, backend, chrome, diallers, monkeypatch):
    if backend == "firefox":
        monkeypatch.setenv("BROWSER_MAGIC_HOME", str(diallers(backend).home))
        staged = FirefoxScene(diallers(backend))
    else:
        staged = Scene(chrome, request.getfixturevalue("hub"))
    with staged:
        yield staged
