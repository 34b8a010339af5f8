import pytest

import browser_magic as bm
from browser_magic.hub import pages
from tests.faults.scene import BACKENDS, Scene
from tests.support import UNIT


@pytest.fixture(params=BACKENDS)
def hub(request, monkeypatch):
    """None over CDP."""
    if request.param == "cdp":
        yield None
    else:
        monkeypatch.setattr(pages, "CALL_GRACE_SECONDS", 1.5 * UNIT)
        with bm.Hub(0) as running:
            yield running


@pytest.fixture
def scene(chrome, hub):
    with Scene(chrome, hub) as staged:
        yield staged
