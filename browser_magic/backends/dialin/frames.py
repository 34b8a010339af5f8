"""The frames on a link's socket. page/dialin-frames.js is the other end; the hub only relays.

A message is one frame, whose first byte is its kind. A large one is announced by a `LARGE` frame and
follows in bare pieces. A short piece before its end withdraws it on the way to the page, and an oversized
one on the way back, where pieces are of any size up to `PIECE_BYTES`.
An empty frame, which only the hub sends, says that two are left: the link's reason, and how it ended.
"""

from __future__ import annotations

from ...settings import MB

PIECE_BYTES = MB // 2

#: A packet for or from the runtime.
TEXT, BYTES = b"T", b"B"
#: JSON `{kind, size}`.
LARGE = b"L"
#: To the page: JSON `{source, strict, packet}`, and the text of a function's body.
DEFINE, CHECK = b"D", b"C"
#: To the page, with a number: the bytes of large packets that have come, and a run whose own are not wanted.
MORE, WITHDRAW = b"M", b"W"
#: From the page: the link is open.
READY = b"R"
#: From the page, one for each message and in order: nothing, or the JSON of a compile error.
DONE = b"A"
#: From the hub: whether the page left before all that it had sent could arrive.
CUT_SHORT, WHOLE = b"!", b"."
