"""What a document says over CDP, put back into packets in order. page/cdp.js and page/voice.js say it.

Each text begins with its kind: `t` a packet of text, `b` one of bytes, `o` the offer of a Blob, `r` a piece
of an offered Blob, `l` the page may be leaving, `z` it has left.
"""

from __future__ import annotations

import threading
from collections import deque

import pybase64

from ...errors import Reason
from ...interrupts import Lock
from ..base import Packet, Receiver
from .connection import Session
from .transfers import CallPage, Download

#: A Blob that cannot be read is usually the first sign of a navigation, which then gives the better reason.
_LOSS_VERDICT_SECONDS = 0.5
#: The page keeps what it has said until it is told that we have it. Each text counts a little for itself.
_ACKNOWLEDGE_EVERY, _TEXT_OVERHEAD = 1 << 18, 64


class Arrivals:
    """`count` is how many texts have come. Once `is_stopped`, only `add` takes any, for `finish`."""

    def __init__(self, session: Session, call_page: CallPage, receiver: Receiver) -> None:
        self.count = 0
        self.is_leaving = self.has_left = self.is_stopped = False
        self._session = session
        self._call_page = call_page
        self._receiver = receiver
        self._waiting: deque[Packet | Download] = deque()
        self._unacknowledged = 0
        self._lock = Lock()

    @property
    def download(self) -> Download | None:
        with self._lock:
            first = self._waiting[0] if self._waiting else None
        return first if isinstance(first, Download) else None

    def hear(self, said: str) -> None:
        """A text from the live document."""
        if not self.is_stopped:
            self.add(said)
            self._unacknowledged += len(said) + _TEXT_OVERHEAD
            if self._unacknowledged > _ACKNOWLEDGE_EVERY:
                self._unacknowledged = 0
                self._call_page("function(count){this.heard(count)}", self.count)

    def add(self, said: str) -> None:
        self.count += 1
        kind, text = said[0], said[1:]
        if kind == "t" and not self._waiting:
            return self._receiver.on_packet(text)
        self.is_leaving |= kind == "l"
        self.has_left |= kind == "z"
        with self._lock:
            if kind in "tb":
                self._waiting.append(text if kind == "t" else pybase64.b64decode_as_bytearray(text))
            elif kind == "o":
                offer, run, size = map(int, text.split())
                self._waiting.append(Download(offer, run, size, self._deliver))
            waiting = list(self._waiting) if kind == "r" else []
        for entry in waiting:
            if isinstance(entry, Download) and text.startswith(f"{entry.offer} "):
                entry.rescue(text.partition(" ")[2])
        return self._deliver()

    def abandon(self, run: int) -> None:
        with self._lock:
            for entry in self._waiting:
                if isinstance(entry, Download) and entry.run == run:
                    entry.abandoned = True
        # From the reader, which alone may talk to the receiver.
        self._session.connection.root.send("Browser.getVersion").add_done_callback(lambda _: self._deliver())

    def finish(self, reason: Reason) -> None:
        """What came after a packet that was cut off still counts for the other runs."""
        with self._lock:
            waiting, self._waiting = self._waiting, deque()
        lost = set()
        for entry in waiting:
            if not isinstance(entry, Download):
                self._receiver.on_packet(entry)
                continue
            entry.abandoned = True
            entry.release()
            if entry.whole:
                self._receiver.on_packet(entry.data)
            else:
                lost.add(entry.run)
        self._receiver.on_end(reason, lost)

    def _deliver(self) -> None:
        """Hand on the packets that are ready, up to the first that is still on its way."""
        while self._waiting and not self.is_stopped:
            entry = self._waiting[0]
            if isinstance(entry, Download):
                if not entry.started:
                    entry.start(self._session, self._call_page)
                if entry.failed and not entry.abandoned:
                    return self._give_up_soon(entry)
                if not entry.is_over:
                    return None
                entry.release()
            with self._lock:
                self._waiting.popleft()
            if not isinstance(entry, Download):
                self._receiver.on_packet(entry)
            elif entry.whole:
                self._receiver.on_packet(entry.data)
            elif entry.failed:
                self._receiver.on_loss(entry.run)
        return None

    def _give_up_soon(self, download: Download) -> None:
        if not download.doomed:
            download.doomed = True
            timer = threading.Timer(_LOSS_VERDICT_SECONDS, self.abandon, [download.run])
            timer.daemon = True
            timer.start()
