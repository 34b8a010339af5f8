import gc
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta

import psutil
import pytest

import browser_magic as bm
from browser_magic.bus import Unanswered
from browser_magic.bus.wire import MAX_MESSAGE_BYTES
from browser_magic.stream import Skipped
from tests.support import UNIT, eventually

pytestmark = pytest.mark.usefixtures("hub")

WAIT = 20 * UNIT


def payloads(bus, count):
    received = []
    while len(received) < count:
        batch = bus.poll(WAIT)
        assert batch, f"only {len(received)} of {count} came"
        received += [message.payload for message in batch]
    return received


def test_a_message_has_its_facts_and_an_exact_payload(client):
    ann, bob = client("ann"), client("bob")
    payload = {"id": 2**63 + 1, "at": datetime(2024, 5, 1, tzinfo=UTC), "raw": b"\0\xff", "$": {1: {2}}}
    assert ann.send("bob", "report", payload) == 1
    (message,) = bob.poll(WAIT)
    assert (message.seq, message.sender, message.to, message.type) == (1, "ann", "bob", "report")
    assert message.payload == payload
    assert abs(message.time - datetime.now(UTC)) < timedelta(minutes=1)
    assert bob.poll() == []


def test_only_the_addressee_gets_a_message_and_everyone_else_a_broadcast(client):
    ann, bob, eve = client("ann"), client("bob"), client("eve")
    ann.send("bob", "t", "private")
    ann.broadcast("t", "public")
    eve.send("ann", "t", "last")
    assert payloads(bob, 2) == ["private", "public"]
    assert payloads(eve, 1) == ["public"]
    assert payloads(ann, 1) == ["last"]


def test_a_new_client_starts_at_now_and_since_replays(client):
    ann = client("ann")
    first = ann.send("bob", "t", "stale")
    ann.send("bob", "t", "also stale")
    bob = client("bob")
    ann.send("bob", "t", "fresh")
    assert payloads(bob, 1) == ["fresh"]
    assert payloads(client("bob", since=0), 3) == ["stale", "also stale", "fresh"]
    assert payloads(client("bob", since=first), 2) == ["also stale", "fresh"]


def test_threads_that_share_a_client_keep_their_order_and_lose_nothing(client):
    ann, bob = client("ann"), client("bob")
    with ThreadPoolExecutor(4) as pool:
        seqs = list(pool.map(lambda k: [ann.send("bob", "t", [k, i]) for i in range(200)], range(4)))
    assert sorted(seq for each in seqs for seq in each) == list(range(1, 801))
    received = payloads(bob, 800)
    assert all([i for sender, i in received if sender == k] == list(range(200)) for k in range(4))


def test_ask_gets_the_answer_to_its_own_question(client):
    ann, bob = client("ann"), client("bob")
    with ThreadPoolExecutor(2) as pool:
        asking = [pool.submit(ann.ask, "bob", "double", n) for n in (1, 20)]
        questions = [next(iter(bob)), next(iter(bob))]
        bob.send("ann", "reply", "unrelated")
        for question in reversed(questions):
            bob.reply(question, question.payload * 2)
        assert [each.result() for each in asking] == [2, 40]
    assert payloads(ann, 1) == ["unrelated"]


def test_an_unanswered_ask_times_out_and_its_late_reply_is_kept(client):
    ann, bob = client("ann"), client("bob")

    def is_posted_in_time():
        with pytest.raises(bm.Timeout) as caught:
            ann.ask("bob", "slow", timeout=0.05)
        return "an answer from bob" in str(caught.value)

    eventually(is_posted_in_time)
    bob.reply(bob.poll(WAIT)[0], "late")
    assert payloads(ann, 1) == ["late"]


def test_handlers_get_earlier_messages_and_poll_gets_the_other_types(client):
    ann, bob = client("ann"), client("bob")
    for kind in "abcab":
        ann.send("bob", kind, kind)
    a, b = [], []
    bob.on("a", lambda message: a.append(message.seq))
    eventually(lambda: a == [1, 4])
    bob.on("b", lambda message: b.append(message.seq))
    eventually(lambda: b == [2, 5])
    assert payloads(bob, 1) == ["c"]


def test_handlers_run_in_the_order_of_the_messages(client):
    ann, bob, seen = client("ann"), client("bob"), []

    async def note(message):
        seen.append(message.seq)

    bob.on("a", note)
    bob.on("b", lambda message: seen.append(message.seq))
    sent = [ann.send("bob", kind) for kind in "abba" * 10]
    eventually(lambda: seen == sent)


def test_a_handler_that_fails_tells_the_asker_and_goes_on(client, capsys):
    ann, bob = client("ann"), client("bob")
    bob.on("*", lambda message: bob.reply(message, 6 // message.payload))
    with pytest.raises(Unanswered, match="bob could not answer: ZeroDivisionError"):
        ann.ask("bob", "divide", 0)
    eve = client("eve")
    eve.on("*", lambda _: sys.exit(3))
    for _ in range(2):
        with pytest.raises(Unanswered, match="SystemExit"):
            ann.ask("eve", "quit")
    assert ann.ask("bob", "divide", 2) == 3
    assert "ZeroDivisionError" in capsys.readouterr().err


def test_running_a_serving_cell_again_replaces_the_older_client(client):
    ran = []
    for version in (1, 2):
        bob = client("bob")
        bob.on("q", lambda message, bob=bob, v=version: (ran.append(v), bob.reply(message, v)))
    assert client("ann").ask("bob", "q") == 2
    assert ran == [2]


def test_listen_lasts_for_its_duration_or_until_closed(client):
    bob = client("bob")
    bob.listen(0.01)
    assert not bob.closed
    bob.on("quit", lambda _: bob.close())
    client("ann").send("bob", "quit")
    bob.listen()
    for use in (lambda: bob.send("ann", "t"), bob.poll, lambda: bob.ask("ann", "t")):
        with pytest.raises(bm.Closed, match="Bus 'bob' has ended"):
            use()


def test_a_forgotten_client_leaves_no_thread_or_socket():
    def resources():
        return threading.active_count(), psutil.Process().num_fds()

    before = resources()
    for _ in range(40):  # Enough to stand out from what the shared browsers open meanwhile.
        bm.Bus("brief").send("bob", "t")
    gc.collect()
    eventually(lambda: all(now < then + 20 for now, then in zip(resources(), before, strict=True)))


@pytest.mark.parametrize(
    ("use", "problem"),
    [
        (lambda _: bm.Bus(""), "A bus name must be"),
        (lambda _: bm.Bus("x", since=-1), "`since` must be"),
        (lambda _: bm.Bus("x", since=99), "The log ends at message 0"),
        (lambda bus: bus.send(None, "t"), "addressee's name must be"),
        (lambda bus: bus.send("bob", {"payload": "in the type's place"}), "type must be"),
        (lambda bus: bus.send("bob", "t", {"rows": [object()]}), r"payload.rows\[0\]"),
        (lambda bus: bus.send("bob", "t", bytes(MAX_MESSAGE_BYTES + 1)), "limited to 64 MB"),
        (lambda bus: bus.on("t", "not a function"), "a type and a function"),
    ],
)
def test_bad_input_is_refused_and_the_client_still_works(client, use, problem):
    ann = client("ann")
    with pytest.raises(bm.BrowserMagicError, match=problem):
        use(ann)
    assert ann.send("bob", "t") == 1


def test_a_client_with_only_handlers_keeps_nothing_that_they_have_seen(hub):
    seen = []
    with bm.Bus("worker") as worker, bm.Bus("boss") as boss:
        worker.on("job", seen.append)
        for _ in range(20):
            boss.send("worker", "job")
        eventually(lambda: len(seen) == 20)
        boss.send("worker", "other")
        eventually(lambda: worker._stream.count == 21)
        with pytest.raises(Skipped):
            worker._stream.read(18)
        assert [message.type for message in worker.poll()] == ["other"]
