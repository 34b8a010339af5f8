"""Clients across a hub's death, and a hub with a client that does not read."""

import contextlib
import os
import signal
import threading
from concurrent.futures import ThreadPoolExecutor
from itertools import islice

import pytest

import browser_magic as bm
from browser_magic.bus import Gap, lines
from browser_magic.bus.wire import read_envelopes
from browser_magic.waiting import Deadline
from tests.support import UNIT, eventually
from tests.support.hub import HubProcess, raw_socket

WAIT = 20 * UNIT


def test_with_history_a_killed_hub_loses_and_repeats_nothing(client, tmp_path):
    history = tmp_path / "bus.db"
    sent, received, enough = [], [], threading.Event()

    def keep_sending():
        while not enough.is_set():
            sent.append(ann.send("bob", "n", len(sent)))

    with ThreadPoolExecutor(1) as pool:
        try:
            for _ in range(3):
                with HubProcess("--history", history):
                    if not sent:
                        ann, bob = client("ann"), client("bob")
                        bob.on("n", lambda message: received.append(message.payload))
                        sending = pool.submit(keep_sending)
                    eventually(lambda before=len(received): len(received) > before + 200)  # noqa: B008
        finally:
            enough.set()
        with bm.Hub(0, history):
            sending.result()
            eventually(lambda: len(received) >= len(sent))
            replay = iter(client("bob", since=0))
            assert [next(replay).payload for _ in sent] == received == list(range(len(sent)))
    assert sent == list(range(1, len(sent) + 1))


def test_a_send_whose_receipt_was_lost_is_logged_once(hub, client):
    ann, bob = client("ann"), client("bob")
    receipt = lines._Socket.receipt

    def lose_it(socket):
        receipt(socket)
        monkeypatch.undo()
        raise ConnectionResetError

    with pytest.MonkeyPatch.context() as monkeypatch:
        monkeypatch.setattr(lines._Socket, "receipt", lose_it)
        assert [ann.send("bob", "t", "once"), ann.send("bob", "t", "next")] == [1, 2]
    assert [message.payload for message in islice(bob, 2)] == ["once", "next"]


def test_an_interrupted_send_does_not_shift_later_receipts(hub, client):
    ann = client("ann")

    def interrupt(_):
        eventually(lambda: ann.poll())
        raise KeyboardInterrupt

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(lines._Socket, "receipt", interrupt)
        with pytest.raises(KeyboardInterrupt):
            ann.send("ann", "t")
    assert ann.send("bob", "t") == 2


def test_without_history_a_client_is_told_of_the_gap_in_its_place(client):
    with bm.Hub(0):
        ann, bob = client("ann"), client("bob")
        ann.send("bob", "t", "before")
        eventually(lambda: bob._stream.count)
    with bm.Hub(0):
        ann.send("bob", "t", "after")
        eventually(lambda: bob._stream.count == 3)
        assert [message.payload for message in bob.poll()] == ["before"]
        with pytest.raises(Gap, match="--history"):
            bob.poll()
        assert [message.payload for message in bob.poll()] == ["after"]


def test_a_gap_fails_a_waiting_ask_and_is_shown_to_handlers(client, capsys):
    asked = threading.Event()
    with ThreadPoolExecutor(1) as pool:
        with bm.Hub(0):
            ann, bob = client("ann"), client("bob")
            bob.on("q", lambda _: asked.set())
            asking = pool.submit(ann.ask, "bob", "q", timeout=WAIT)
            assert asked.wait(WAIT)
        with bm.Hub(0):
            assert isinstance(asking.exception(), Gap)
            eventually(lambda: "Bus 'bob': There is a gap" in capsys.readouterr().err)


def test_another_history_file_does_not_replay_its_old_commands(client, tmp_path):
    with bm.Hub(0, tmp_path / "old.db"), bm.Bus("ann") as ann:
        ann.send("bob", "t", "stale")
    with bm.Hub(0):
        bob = client("bob")
    with bm.Hub(0, tmp_path / "old.db"):
        with pytest.raises(Gap):
            bob.poll(WAIT)
        client("ann").send("bob", "t", "fresh")
        assert [message.payload for message in bob.poll(WAIT)] == ["fresh"]


def test_calls_give_up_on_a_hub_that_stays_away(client, monkeypatch):
    monkeypatch.setattr(lines, "PATIENCE_SECONDS", 0.2)
    with bm.Hub(0):
        ann = client("ann")
    for use in (lambda: ann.send("bob", "t"), lambda: ann.poll(None)):
        with pytest.raises(bm.ConnectError, match="browser-magic serve"):
            use()


@contextlib.contextmanager
def stopped(hub):
    hub.process.send_signal(signal.SIGSTOP)
    os.waitpid(hub.process.pid, os.WUNTRACED)  # A signal takes effect in its own time.
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(lines, "PATIENCE_SECONDS", 0.2)
        yield
    hub.process.send_signal(signal.SIGCONT)


def test_calls_give_up_on_a_stopped_hub_which_then_never_delivers_them(client):
    with HubProcess() as hub:
        ann, eve, bob = client("ann"), client("eve"), client("bob")
        ann.send("bob", "t", "first"), eve.send("bob", "t", "second")
        with stopped(hub):
            for _ in ("on an open socket", "on a new one"):
                with pytest.raises(bm.ConnectError, match=r"(?s)away or silent.*send the message again"):
                    ann.send("bob", "t", "given up")
                with pytest.raises(bm.Timeout, match="waiting for the hub"):
                    eve.ask("bob", "t", "stale", timeout=0.1)
            with pytest.raises(bm.ConnectError, match="did not answer"):
                bm.Bus("new")
        assert [ann.send("bob", "t", "third"), eve.send("bob", "t", "fourth")] == [3, 4]
        assert [message.payload for message in islice(bob, 4)] == ["first", "second", "third", "fourth"]


def test_a_message_that_is_sent_again_after_its_receipt_never_came_is_logged_once(hub, client):
    ann, bob = client("ann"), client("bob")
    ann.send("eve", "t")

    def fall_silent(_):
        assert bob.poll(WAIT)[0].seq == 2
        patience[0].at = 0
        raise TimeoutError

    patience = []
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(lines, "Deadline", lambda seconds: patience.append(Deadline(seconds)) or patience[0])
        patch.setattr(lines._Socket, "receipt", fall_silent)
        with pytest.raises(bm.ConnectError):
            ann.send("bob", "t", "same")
    assert [ann.send("bob", "t", "same") for _ in range(2)] == [2, 3]


def test_a_bridges_messages_wait_for_a_stopped_hub(tab, client):
    with HubProcess() as hub:
        ann, code = (
            client("ann"),
            "await magic.waitFor(() => window.go); send(1); send(2); await magic.sleep(1e6)",
        )
        with tab.bridge(code, name="page", bus=True) as bridge:
            with stopped(hub):
                tab.eval("window.go = true")
                assert "wait until it is back" in eventually(lambda: bridge.notes.tail(1))[0][2].text
            assert [(m.seq, m.payload) for m in islice(ann.messages(WAIT), 2)] == [(1, 1), (2, 2)]


def test_a_client_that_does_not_read_delays_nobody_and_loses_nothing(hub, client):
    slow = raw_socket("/bus/follow?name=slow")
    slow.recv()
    ann, bob = client("ann"), client("bob")
    bob.on("q", lambda message: bob.reply(message, "prompt"))
    sent = [ann.send("slow", "t", bytes(1 << 19)) for _ in range(60)]  # Far more than sockets hold.
    assert ann.ask("bob", "q", timeout=WAIT) == "prompt"
    received = []
    while len(received) < len(sent):
        received += [envelope.seq for envelope in read_envelopes(slow.recv())]
    slow.close()
    assert received == sent
