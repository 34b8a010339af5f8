"""The largest values, and the limits at their real sizes."""

import pytest

import browser_magic as bm
from tests.faults.work import WAIT


@pytest.fixture
def direct(scene):
    """The scene's page, without the line in between."""
    return scene.user.find(scene.address[3] if scene.address[0] == "dial-in" else scene.window.id)


def test_120_million_characters_each_way(direct):
    text = direct.eval("'x'.repeat(120e6)")
    assert len(text) == text.count("x") == 120_000_000
    assert direct.eval("text === 'x'.repeat(120e6)", {"text": text}) is True
    assert direct.eval("1") == 1


def test_an_endless_loop_of_sends_stops_at_the_limit_and_loses_nothing(direct):
    bridge = direct.bridge(
        "const filler = new ArrayBuffer(1 << 20); for (let i = 0; ; i++) send([i, filler])"
    )
    numbers = []
    with pytest.raises(bm.TransferError, match="limit of 256 MB"):
        numbers.extend(number for number, _ in bridge)
    assert (bridge.reason, numbers) == ("limit reached", list(range(256)))
    assert direct.eval("1", timeout=WAIT) == 1
