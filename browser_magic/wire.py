"""Frames, and the packets that carry them to and from the page. docs/architecture.md has the format."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import msgspec

from .backends.base import Packet
from .values import Payload

#: A longer packet is sent as bytes, which a backend can move in pieces.
TEXT_PACKET_BYTES = 1 << 17

_NOTHING = Payload(b"")
_read_header = msgspec.json.Decoder(tuple[str, int, int, list[int | float]]).decode


class WireFrame(NamedTuple):
    """One frame: what it is, whose it is, a few numbers, and perhaps a value."""

    kind: str
    run: int = 0
    numbers: Sequence[float] = ()
    payload: Payload = _NOTHING


def pack(*frames: WireFrame) -> Packet:
    text = _lines(frames)
    buffers = [buffer for frame in frames for buffer in frame.payload.buffers]
    return Payload(text, buffers).pack() if buffers or len(text) > TEXT_PACKET_BYTES else text.decode()


def pack_text(*frames: WireFrame) -> str:
    """For frames that have no buffers."""
    return _lines(frames).decode()


def _lines(frames: Sequence[WireFrame]) -> bytes:
    return b"\n".join(
        [
            b'["%b",%d,%d,%b]\t%b'
            % (kind.encode(), run, len(value.buffers), msgspec.json.encode(numbers), value.text)
            for kind, run, numbers, value in frames
        ]
    )


def unpack(packet: Packet) -> list[WireFrame]:
    """Raises `ValueError` if the packet is malformed."""
    text, buffers = Payload(packet.encode()) if isinstance(packet, str) else Payload.unpack(packet)
    frames, used = [], 0
    for line in text.split(b"\n"):
        header, _, body = line.partition(b"\t")
        try:
            kind, run, count, numbers = _read_header(header)
        except msgspec.DecodeError as error:
            raise ValueError(f"A frame's header is malformed: {error}") from None
        frames.append(WireFrame(kind, run, numbers, Payload(body, buffers[used : (used := used + count)])))
    return frames
