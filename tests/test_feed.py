import sys
import weakref

import pytest

import browser_magic as bm
from browser_magic import feed
from tests.support import UNIT, eventually

WAIT = 20 * UNIT


def test_a_callback_that_exits_is_shown_and_called_again(tab):
    seen = []
    bridge = tab.bridge("send(1); send(2)", on=lambda message: seen.append(message) or sys.exit("no"))
    bridge.wait(timeout=WAIT)
    assert seen == [1, 2]
    assert "SystemExit: no" in bridge.notes.tail(1)[0][2].text


def test_any_failure_to_save_closes_the_bridge(tab, tmp_path, monkeypatch):
    monkeypatch.setattr(feed.Feed, "_saved_form", lambda *_: 1 / 0)
    with pytest.raises(bm.TransferError, match="cannot be saved"):
        list(tab.bridge("send(1); for await (const m of messages);", save=tmp_path / "saved.jsonl"))


def test_keep_bounds_the_console_lines_too(tab, monkeypatch):
    monkeypatch.setattr(feed, "_NOTES_KEPT", 3)
    bridge = tab.bridge("for (let i = 0; i < 9; i++) console.log(i)", keep=1)
    bridge.wait(timeout=WAIT)
    assert [note.text for _, _, note in bridge.notes.tail(9)] == ["6", "7", "8"]


def test_changing_a_message_does_not_change_the_history(tab):
    bridge = tab.bridge("send({a: 1})")
    bridge.wait(timeout=WAIT)
    bridge.messages[0]["a"] = 2
    assert bridge.messages[0] == {"a": 1}


def test_a_callable_in_a_message_is_let_go_once_the_page_has_done_with_it(tab):
    def double(n):
        return 2 * n

    bridge = tab.bridge("for await (const m of messages) magic.reply(m && m(2))")
    assert (bridge.ask(double, WAIT), bridge.ask(0, WAIT)) == (4, 0)
    held = weakref.ref(double)
    del double
    eventually(lambda: tab.cdp.HeapProfiler.collectGarbage() is not None and not held())


@pytest.mark.parametrize("keep", [-1, 1.5, "2"])
def test_keep_is_a_count(tab, keep):
    with pytest.raises(ValueError, match="keep is a number"):
        tab.bridge("1", keep=keep)
