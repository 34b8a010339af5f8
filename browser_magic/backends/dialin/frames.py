"""The frames on a link's socket. page/dialin-link.js is the other end; the hub only relays.

A message is one frame, whose first byte is its kind. A large one is announced by a `LARGE` frame and
follows in bare pieces; a short piece before its end withdraws it.
An empty frame, which only the hub sends, says that the next is the link's reason; `CUT_SHORT` may follow.
"""

from __future__ import annotations

from ...settings import MB

PIECE_BYTES = MB // 2

#: A packet for or from the runtime.
TEXT, BYTES = b"T", b"B"
#: JSON `{kind, size, run}`.
LARGE = b"L"
#: To the page: JSON `{source, strict, packet}`, and the text of a function's body.
DEFINE, CHECK = b"D", b"C"
#: From the page: the link is open.
READY = b"R"
#: From the page, one for each message and in order: nothing, or the JSON of a compile error.
DONE = b"A"
#: From the hub: the page left before all that it had sent could arrive.
CUT_SHORT = b"!"
