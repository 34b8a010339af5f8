from itertools import islice

import pytest

import browser_magic as bm
from browser_magic.bus import Unanswered
from tests.support import UNIT, eventually

WAIT = 20 * UNIT


@pytest.fixture
def ann(hub, client):
    return client("ann")


def heard(bus, count):
    return [(m.sender, m.to, m.type, m.payload) for m in islice(bus.messages(WAIT), count)]


def test_messages_arrive_whole_send_broadcasts_and_reply_answers_in_order(tab, ann, client):
    eve = client("eve")
    ann.send("page", "t", "stale")
    code = """for await (const m of messages) {
        send('before')
        magic.reply([m.sender, m.to, m.type, m.payload, m.time instanceof Date])
        send('after') }"""
    with tab.bridge(code, name="page", bus=True):
        ann.send("page", "t", 2**70)
        assert heard(ann, 3) == [
            ("page", None, "message", "before"),
            ("page", "ann", "reply", ["ann", "page", "t", 2**70, True]),
            ("page", None, "message", "after"),
        ]
        assert ann.ask("page", "q", 1) == ["ann", "page", "q", 1, True]
    assert [payload for *_, payload in heard(eve, 4)] == ["before", "after"] * 2


def test_a_plain_send_answers_an_ask_in_a_simple_script(tab, ann):
    with tab.bridge("for await (const m of messages) send(m.payload * 2)", name="page", bus=True):
        ann.send("page", "t", 1)
        assert ann.ask("page", "t", 2) == 4
        assert heard(ann, 2) == [("page", None, "message", 2), ("page", None, "message", 4)]


def test_an_asker_hears_at_once_why_there_is_no_answer(tab, ann):
    code = """for await (const {type} of messages) {
        if (type === 'reject') magic.reply(Promise.reject(new Error('no luck')))
        if (type === 'node') magic.reply(document.body)
        if (type === 'throw') throw new Error('fatal') }"""
    with tab.bridge(code, name="page", bus=True), tab.bridge("setInterval(send, 1e6)", name="deaf", bus=True):
        with pytest.raises(Unanswered, match="never reads"):
            ann.ask("deaf", "t")
        causes = {
            "skip": "without answering",
            "reject": "no luck",
            "node": "stayed in the page",
            "throw": "fatal",
        }
        for kind, cause in causes.items():
            with pytest.raises(Unanswered, match=cause):
                ann.ask("page", kind)


def test_two_bridges_that_answer_everything_do_not_answer_each_other_for_ever(tab, ann):
    code = "send('hello'); for await (const m of messages) { console.log(m.type); magic.reply(m.type) }"
    with tab.bridge(code, name="a", bus=True) as a:
        eventually(ann.poll)
        with tab.bridge(code, name="b", bus=True) as b:
            eventually(lambda: b.notes.count)
            assert [ann.ask(name, "last") for name in "ba"] == ["last", "last"]
    assert [[note.text for *_, note in each.notes.tail(9)] for each in (a, b)] == [
        ["message", "last"],
        ["reply", "last"],
    ]


def test_what_a_script_sends_before_it_ends_still_goes_out(tab, ann):
    bridge = tab.bridge("for (let i = 0; i < 500; i++) send(i)", name="page", bus=True)
    assert [payload for *_, payload in heard(ann, 500)] == list(range(500))
    eventually(lambda: bridge._bus.closed)


def test_it_needs_a_name_and_a_hub_and_runs_nothing_without(tab):
    with pytest.raises(bm.BrowserMagicError, match="needs a name"):
        tab.bridge("window.ran = true", bus=True)
    with pytest.raises(bm.ConnectError, match="browser-magic serve"):
        tab.bridge("window.ran = true", name="page", bus=True)
    assert tab.eval("window.ran") is None
