"""Server-sent events out of a response that the page reads with `fetch`, which Chrome does not parse."""

from __future__ import annotations

import codecs
import io


class EventParser:
    """Takes the stream in pieces of any size."""

    def __init__(self) -> None:
        text = codecs.getincrementaldecoder("utf-8-sig")("replace")
        self._decoder = io.IncrementalNewlineDecoder(text, translate=True)
        self._rest = ""
        self._name = ""
        self._data: list[str] = []

    def feed(self, piece: bytes, final: bool = False) -> list[tuple[str, str]]:
        """The name and text of each event that `piece` completes."""
        *lines, self._rest = (self._rest + self._decoder.decode(piece, final)).split("\n")
        events = []
        for line in lines:
            field, _, value = line.partition(":")
            if field == "data":
                self._data.append(value.removeprefix(" "))
            elif field == "event":
                self._name = value.removeprefix(" ")
            elif not line:
                if self._data:
                    events.append((self._name or "message", "\n".join(self._data)))
                self._name, self._data = "", []
        return events
