"""Our parsers take anything without a crash: each input is understood, or refused in the documented way."""

import contextlib
import json

import msgspec
from hypothesis import given
from hypothesis import strategies as st

import browser_magic as bm
from browser_magic import wire
from browser_magic.bus.wire import read_receipt
from browser_magic.cli.lines import read_messages
from browser_magic.values import Payload, decode, encode
from tests.support import eventually
from tests.support.hub import call, raw_socket
from tests.support.seeded import seeded

TAGS = [
    "number",
    "bigint",
    "date",
    "text",
    "bytes",
    "typed",
    "object",
    "map",
    "set",
    "ref",
    "column",
    "opaque",
]
KINDS = ["any", "number", "boolean", "string", "date", "gaps", "rows", "lists"]
FIELDS = [
    "$",
    "v",
    "kind",
    "count",
    "values",
    "keys",
    "columns",
    "zone",
    "data",
    "type",
    "sender",
    "to",
    "payload",
]
TREES = st.recursive(
    st.none()
    | st.integers(-2, 3)
    | st.just(10**15)
    | st.sampled_from([*TAGS, *KINDS, "", "B", "d", "close", "\ud83d"]),
    lambda inner: (
        st.lists(inner, max_size=3)
        | st.dictionaries(st.sampled_from(FIELDS), inner, max_size=4)
        | st.builds(lambda tag, value: {"$": tag, "v": value}, st.sampled_from(TAGS), inner)
        | st.builds(
            lambda kind, count: {"$": "column", "v": {"kind": kind, "count": count}},
            st.sampled_from(KINDS),
            inner,
        )
    ),
    max_leaves=8,
)
TEXTS = TREES.map(lambda tree: json.dumps(tree, separators=(",", ":")).encode())
FRAMES = st.builds(
    wire.WireFrame,
    st.sampled_from(["messages", "result"]),
    st.integers(0, 2**40),
    st.lists(st.integers(0, 2**53), max_size=2),
    st.builds(encode, st.lists(st.text() | st.binary(), max_size=3)),
)


@seeded(200)
@given(st.lists(FRAMES, min_size=1, max_size=3), st.data())
def test_frames_survive_packing_and_damaged_packets_are_refused(frames, data):
    packet = wire.pack(*frames)
    unpacked = wire.unpack(packet)
    assert [(*frame[:3], decode(frame.payload)) for frame in unpacked] == [
        (*frame[:3], decode(frame.payload)) for frame in frames
    ]
    whole = packet.encode() if isinstance(packet, str) else packet
    at = data.draw(st.integers(0, len(whole)))
    with contextlib.suppress(ValueError):
        wire.unpack(whole[:at] + data.draw(st.binary(max_size=4)) + whole[at + 2 :])


@seeded(600)
@given(TEXTS | st.binary(), st.lists(st.binary(max_size=16), max_size=2))
def test_any_payload_decodes_or_is_a_transfer_error(text, buffers):
    with contextlib.suppress(bm.TransferError):
        decode(Payload(text, buffers))


@seeded(200)
@given(st.lists(TEXTS | st.binary().map(lambda line: line.translate(None, b"\r\n")), max_size=4))
def test_a_bad_line_never_costs_the_cli_the_good_one_after_it(tmp_path, lines):
    path, received = tmp_path / "input", []
    path.write_bytes(b"\n".join([line for line in lines if b"close" not in line] + [b'{"data": "last"}']))
    with path.open("rb") as file:
        read_messages(file.fileno(), received.append)
    assert received[-1] == "last"


def test_the_hub_answers_any_message_and_keeps_serving():
    @seeded(150)
    @given(st.sampled_from(["/bus/send", "/eval"]), TEXTS | st.binary(), TEXTS | st.binary(min_size=1))
    def check(route, body, payload):
        answer = call(route, body)
        assert answer.status < 500
        assert answer.body["ok"] or answer.body["error"]
        for frame in (msgspec.msgpack.encode([["id", "a", "b", "t", Payload(payload).pack()]]), payload):
            socket.send_binary(frame)
            receipt = read_receipt(socket.recv())
            assert receipt.error or receipt.seq

    with bm.Hub(port=0), bm.Bus("b") as reader, contextlib.closing(raw_socket("/bus/post")) as socket:
        check()
        last = call("/bus/send", {"sender": "a", "to": "b", "type": "last"}).body["seq"]
        eventually(lambda: last in (message.seq for message in reader.poll(1)))
