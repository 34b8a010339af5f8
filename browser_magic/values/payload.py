"""An encoded value: JSON text, with binary buffers beside it. docs/architecture.md has the format."""

from __future__ import annotations

import struct
import sys
from collections.abc import Callable, Sequence
from typing import NamedTuple, TypeVar

from .. import settings
from ..collector import without_collection

T = TypeVar("T")
Buffer = bytes | bytearray | memoryview

_ALIGNMENT = 8


class Payload(NamedTuple):
    text: bytes
    buffers: Sequence[Buffer] = ()

    @property
    def size(self) -> int:
        return len(self.text) + sum(map(len, self.buffers))

    def pack(self) -> bytes:
        """The number of parts, their lengths, then the parts, each aligned for typed views."""
        parts = (self.text, *self.buffers)
        head = struct.pack(f"<{len(parts) + 1}I", len(parts), *map(len, parts))
        return b"".join(
            [piece for part in (head, *parts) for piece in (part, bytes(-len(part) % _ALIGNMENT))]
        )

    @classmethod
    def unpack(cls, data: Buffer) -> Payload:
        """The inverse of `pack`; the buffers are views of `data`. Raises `ValueError` if it is malformed."""
        view = memoryview(data)
        try:
            (count,) = struct.unpack_from("<I", view)
            sizes = struct.unpack_from(f"<{count}I", view, 4)
        except struct.error:
            raise ValueError("The payload's table of parts is cut off.") from None
        parts, end = [], 4 * (count + 1)
        for size in sizes:
            start = end + -end % _ALIGNMENT
            end = start + size
            parts.append(view[start:end])
        if not parts or end > len(view):
            raise ValueError("The payload is cut off.")
        return cls(bytes(parts[0]), parts[1:])


class Opaque:
    """Stands for something that cannot leave the page, such as a DOM node or a function."""

    __slots__ = ("description",)

    def __init__(self, description: str) -> None:
        self.description = description

    def __repr__(self) -> str:
        return f"<{self.description}>"

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Opaque) and other.description == self.description

    def __hash__(self) -> int:
        return hash(self.description)


def with_headroom(walk: Callable[..., T], *args: object) -> T:
    """Call `walk`; if it runs out of stack, again under a recursion limit that the deepest value fits."""
    try:
        return without_collection(walk, *args)
    except RecursionError:
        sys.setrecursionlimit(max(sys.getrecursionlimit(), 10 * settings.MAX_DEPTH))
        return without_collection(walk, *args)
