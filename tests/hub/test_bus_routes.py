import json
import struct
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime

import pytest

import browser_magic as bm
from browser_magic.bus.message import packed
from browser_magic.bus.wire import MAX_MESSAGE_BYTES, Envelope, Post, pack, read_receipt
from tests.support import UNIT
from tests.support.hub import bearer, begin, call, raw_socket

WAIT = 20 * UNIT


@pytest.fixture
def ann(hub):
    with bm.Bus("ann") as bus:
        yield bus


def polled(query):
    return [message["payload"] for message in call(f"/bus/poll?{query}").body["messages"]]


def next_event(stream):
    fields = dict(line.rstrip().split(": ", 1) for line in iter(lambda: stream.readline().decode(), "\n"))
    return fields["id"], json.loads(fields["data"])["payload"] if "data" in fields else None


def test_a_sent_message_reaches_python_exactly(ann):
    body = {"sender": "shell", "to": "ann", "type": "t", "payload": {"id": 2**64 + 1, "$": "ü"}}
    assert call("/bus/send", body).body["seq"] == 1
    (message,) = ann.poll(WAIT)
    assert (message.sender, message.payload) == ("shell", body["payload"])


def test_poll_starts_at_now_and_goes_on_from_its_since(ann):
    ann.send("shell", "t", "stale")
    start = call("/bus/poll?name=shell").body
    assert (start["messages"], start["since"]) == ([], 1)
    ann.send("other", "t", "private")
    ann.broadcast("t", datetime(2024, 5, 1, tzinfo=UTC))
    more = call(f"/bus/poll?name=shell&since=1&log={start['log']}").body
    assert [(m["seq"], m["to"], m["payload"]) for m in more["messages"]] == [
        (3, None, "2024-05-01T00:00:00Z")
    ]
    assert polled(f"name=shell&since={more['since']}") == []


def test_poll_waits_for_a_message(ann):
    with ThreadPoolExecutor(1) as pool:
        waiting = pool.submit(polled, f"name=shell&since=0&timeoutMs={WAIT * 1000}")
        ann.send("shell", "t", "here")
        assert waiting.result() == ["here"]


def test_poll_finds_a_message_far_into_the_log(ann):
    for _ in range(4100):
        ann.send("other", "t")
    ann.send("shell", "t", "far")
    assert polled("name=shell&since=0") == ["far"]


def test_a_payload_that_json_cannot_hold_does_not_block_later_ones(ann):
    cycle = []
    cycle.append(cycle)
    ann.send("shell", "t", cycle)
    ann.send("shell", "t", "next")
    first, second = call("/bus/poll?name=shell&since=0").body["messages"]
    assert "contains itself" in first["error"]
    assert second["payload"] == "next"


def test_events_are_pushed_and_resume_from_the_last_id(ann):
    with begin("/bus/events?name=shell") as stream:
        next_event(stream)
        ann.send("shell", "t", "two\n\ndata: lines")
        last_id, payload = next_event(stream)
    assert payload == "two\n\ndata: lines"
    ann.send("shell", "t", "meanwhile")
    with begin("/bus/events?name=shell", headers={**bearer(), "Last-Event-ID": last_id}) as stream:
        assert [next_event(stream)[1] for _ in range(2)] == [None, "meanwhile"]


def test_a_place_in_a_lost_log_is_refused_as_a_gap(ann):
    ann.send("shell", "t")
    for answer in (
        call("/bus/poll?name=shell&since=2"),
        call("/bus/poll?name=shell&since=0&log=lost"),
        call("/bus/events?name=shell", headers={**bearer(), "Last-Event-ID": "lost:0"}),
    ):
        assert answer.status == 410
        assert "gap" in answer.body["error"]


def test_ask_gives_the_answer_the_failure_or_a_timeout(ann):
    ann.on("divide", lambda message: ann.reply(message, 6 // message.payload))
    question = {"sender": "shell", "to": "ann", "type": "divide"}
    assert call("/bus/ask", question | {"payload": 2}) == (200, {"ok": True, "payload": 3})
    assert call("/bus/ask", question | {"payload": 0}).status == 502
    assert call("/bus/ask", question | {"to": "nobody", "timeoutMs": 20}).status == 504


def test_an_http_client_can_answer_an_ask(ann):
    with ThreadPoolExecutor(1) as pool:
        asking = pool.submit(ann.ask, "shell", "q")
        (question,) = call(f"/bus/poll?name=shell&since=0&timeoutMs={WAIT * 1000}").body["messages"]
        reply = {"sender": "shell", "to": "ann", "type": "reply", "payload": 7, "replyTo": question["id"]}
        call("/bus/send", reply)
        assert asking.result() == 7


def test_malformed_frames_are_refused_and_reach_no_reader(ann):
    socket = raw_socket("/bus/post")
    for frame in (
        b"\xc1",
        pack({"not": "a post"}),
        pack(Post(Envelope("1", "x", "ann", "t", b"not a payload"))),
        pack(Post(Envelope("1", "x", "ann", "", packed(1)))),
    ):
        socket.send_binary(frame)
        assert read_receipt(socket.recv()).error
    socket.send("text")
    assert "not a bus message" in read_receipt(socket.recv()).error
    socket.send_binary(pack(Post(Envelope("1", "x", "ann", "t", packed("good")))))
    assert read_receipt(socket.recv()).seq == 1
    socket.close()
    assert [message.payload for message in ann.poll(WAIT)] == ["good"]


def test_an_oversized_frame_closes_its_own_socket_only(ann):
    socket = raw_socket("/bus/post")
    socket.sock.sendall(struct.pack("!BBQ4x", 0x82, 0xFF, 2 * MAX_MESSAGE_BYTES))
    assert int.from_bytes(socket.recv_frame().data[:2]) == 1009
    socket.shutdown()
    assert ann.send("bob", "t") == 1
