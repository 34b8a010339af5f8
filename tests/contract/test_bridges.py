import asyncio
import json
import threading

import numpy as np
import pytest

import browser_magic as bm
from tests.support import eventually

ECHO = "for await (const m of messages) send(m)"
PATIENCE = 30


def notes_of(bridge):
    return [(note.level, note.text) for _, _, note in bridge.notes.tail(100)]


def test_a_burst_arrives_whole_and_in_order(page):
    bridge = page.bridge("for (let i = 0; i < 250000; i++) send(i)")
    assert list(bridge) == list(range(250_000))
    assert (bridge.reason, len(bridge.messages), bridge.messages[-1]) == ("script ended", 250_000, 249_999)


def test_input_of_every_size_arrives_in_order(page):
    sent = [*range(20_000), "é" * 300_000, 1, b"\0\1", {"a": None}, "x" * 70_000, 2]
    with page.bridge(ECHO) as bridge:
        for value in sent:
            bridge.send(value)
        bridge.wait(len(sent), PATIENCE)
    assert [bytes(m) if isinstance(m, np.ndarray) else m for m in bridge] == sent


def test_send_captures_the_value_as_it_is(page):
    bridge = page.bridge("const o = {a: new Int8Array(1), n: 0}; send(o); o.a[0] = o.n = 1; send(o)")
    assert [(m["a"][0], m["n"]) for m in bridge] == [(0, 0), (1, 1)]
    with page.bridge(ECHO) as echo:
        value = [0]
        for value[0] in range(3):
            echo.send(value)
        assert [echo.recv(PATIENCE) for _ in range(3)] == [[0], [1], [2]]


def test_a_timer_streams_until_stopped_and_is_then_gone(page):
    bridge = page.bridge("window.ticks = 0; setInterval(() => send(++window.ticks), 10)")
    bridge.wait(5, PATIENCE)
    bridge.close()
    assert bridge.reason == "stopped"
    assert page.eval("await magic.sleep(50); ticks") == len(bridge.messages)
    with pytest.raises(bm.Closed, match="stopped"):
        bridge.send(1)


def test_close_drains_input_and_lets_finally_send(page):
    code = """try { for await (const m of messages) { await magic.sleep(10); send(m) } }
        finally { await magic.sleep(1); send('bye') }"""
    bridge = page.bridge(code)
    for number in range(3):
        bridge.send(number)
    bridge.close()
    assert (list(bridge.messages), bridge.reason) == ([0, 1, 2, "bye"], "stopped")


@pytest.mark.parametrize(
    "waiting", ["await magic.sleep(1e6)", "for await (const m of messages); await magic.sleep(1e6)"]
)
def test_close_ends_a_script_that_waits_for_something_else(page, waiting):
    bridge = page.bridge(f"try {{ {waiting} }} finally {{ send('bye') }}")
    bridge.close()
    assert (list(bridge.messages), bridge.reason) == (["bye"], "stopped")


def test_the_script_can_close_its_bridge(page):
    bridge = page.bridge("setTimeout(() => { send(1); magic.close() }, 10)")
    assert (list(bridge), bridge.reason) == ([1], "script ended")


def test_end_of_input_lets_the_script_finish(page):
    bridge = page.bridge("let n = 0; for await (const m of messages) n += m; await magic.sleep(20); send(n)")
    bridge.send(1)
    bridge.send(2)
    bridge.finish()
    assert (list(bridge), bridge.reason) == ([3], "script ended")


def test_an_error_is_raised_after_the_earlier_messages(page):
    bridge = page.bridge("send(1)\nthrow new RangeError('bad')")
    assert bridge.recv(PATIENCE) == 1
    for read in (bridge.recv, bridge.wait, lambda: list(bridge)):
        with pytest.raises(bm.ScriptError, match=r"RangeError: bad \(line 2\)"):
            read()
    assert bridge.reason == "script error"


def test_a_script_that_does_not_compile_raises_at_once(page):
    with pytest.raises(bm.ScriptError) as caught:
        page.bridge("send(1)\nsend(2")
    assert (caught.value.name, caught.value.line) == ("SyntaxError", 2)


def test_errors_of_timers_and_promises_are_shown_and_stop_nothing(page):
    code = f"""console.info('hi'); setTimeout(() => {{ throw new Error('timer') }})
        Promise.reject(new Error('loose')); {ECHO}"""
    with page.bridge(code) as bridge:
        eventually(lambda: bridge.notes.count == 3)
        assert sorted(notes_of(bridge)) == [
            ("error", "Error: loose (line 2)"),
            ("error", "Error: timer (line 1)"),
            ("info", "hi"),
        ]
        assert bridge.ask(1, PATIENCE) == 1


def test_bridges_read_kept_names_but_not_each_others(page):
    page.eval("const base = 10; function helper() { return typeof send }")
    code = "var base2 = base + k; for await (const m of messages) send([base2, helper()])"
    with page.bridge(code, {"k": 1}) as one, page.bridge(code, {"k": 2}) as two:
        assert [one.ask(0, PATIENCE), two.ask(0, PATIENCE)] == [[11, "undefined"], [12, "undefined"]]
        assert page.eval("[typeof k, typeof base2]") == ["undefined"] * 2


def test_ask_gets_the_answer_to_that_very_message(page):
    code = """
        setInterval(() => send('noise'), 1)
        for await (const ms of messages) {
          if (ms >= 0) magic.reply(magic.sleep(ms).then(() => ms))
          if (ms === -2) magic.reply(Promise.reject(new Error('refused')))
        }"""

    async def several(bridge):
        return await asyncio.gather(*(bridge.aask(ms, PATIENCE) for ms in (80, 40, 0)))

    with page.bridge(code) as bridge:
        assert asyncio.run(several(bridge)) == [80, 40, 0]
        with pytest.raises(bm.ScriptError, match="without answering"):
            bridge.ask(-1, PATIENCE)
        with pytest.raises(bm.ScriptError, match="refused"):
            bridge.ask(-2, PATIENCE)
        with pytest.raises(bm.Timeout):
            bridge.ask(1000, 0.01)
        assert bridge.ask(5, PATIENCE) == 5


def test_a_plain_send_answers_only_where_it_cannot_be_unrelated(page):
    with page.bridge(
        "send('hello'); for await (const m of messages) { send(m * 2); send('more') }"
    ) as bridge:
        bridge.send(1)
        assert bridge.ask(2, PATIENCE) == 4
    noisy = page.bridge(
        "setInterval(() => send('noise'), 1); for await (const m of messages) await magic.sleep(20)"
    )
    with noisy, pytest.raises(bm.ScriptError, match=r"magic\.reply"):
        noisy.ask(1, PATIENCE)


def test_every_reader_has_its_own_place(page):
    bridge, seen, threads = page.bridge("[1, 2, 3].forEach(n => send({n}))"), [], set()

    @bridge.on
    def collect(message):
        threads.add(threading.current_thread().name)
        seen.append(6 // (message.pop("n") - 2))

    async def read():
        return [message async for message in bridge]

    bridge.wait(timeout=PATIENCE)
    expected = [{"n": 1}, {"n": 2}, {"n": 3}]
    assert (list(bridge), asyncio.run(read()), bridge.messages, bridge.recv()) == (
        expected,
        expected,
        expected,
        {"n": 1},
    )
    assert (seen, threads) == ([-6, 6], {"browser_magic-follower"})
    assert "ZeroDivisionError" in notes_of(bridge)[0][1]
    assert bridge.df()["n"].tolist() == [1, 2, 3]
    with pytest.raises(bm.Closed, match="script ended"):
        bridge.wait(4)


def test_keep_trims_the_history_but_not_what_is_saved(page, tmp_path):
    path, seen = tmp_path / "out.jsonl", []
    path.write_text('"by hand"')
    bridge = page.bridge(
        "for (let i = 0; i < 50000; i++) send({i, at: NaN})", keep=3, save=path, on=seen.append
    )
    bridge.wait(timeout=PATIENCE)
    assert [m["i"] for m in bridge.messages] == [49_997, 49_998, 49_999]
    assert len(seen) == 50_000
    assert list(map(json.loads, path.read_text().splitlines())) == [
        "by hand",
        *({"i": i, "at": None} for i in range(50_000)),
    ]


def test_a_message_that_is_refused_closes_the_bridge_even_if_caught(page):
    bridge = page.bridge("send(1); try { send(new Array(6e7)) } catch {} send(2)")
    with pytest.raises(bm.TransferError, match="50,000,000 items"):
        bridge.wait(timeout=PATIENCE)
    assert (bridge.messages, bridge.reason) == ([1], "limit reached")


def test_the_last_words_of_a_page_arrive_or_the_bridge_says_that_they_may_not_have(page, backend):
    bridge = page.bridge("try { for await (const m of messages) location.reload() } finally { send('last') }")
    bridge.send("leave")
    messages, notes = list(bridge), [note.text for _, _, note in bridge.notes.tail(9)]
    if backend == "dial-in-firefox":  # It closes a page's sockets as soon as a navigation begins.
        assert (messages, ["may be missing" in note for note in notes]) == ([], [True])
    else:
        assert (messages, notes) == (["last"], [])
    assert bridge.reason == "navigated"
