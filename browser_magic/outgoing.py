"""A bridge's input on its way to the page: numbered, and batched while a call is in flight."""

from __future__ import annotations

from collections import deque
from collections.abc import Sequence
from concurrent.futures import Future
from dataclasses import dataclass

from . import wire
from .interrupts import Lock, Uninterrupted
from .run import Run
from .settings import MB
from .values import Payload
from .values.payload import Buffer
from .waiting import Signal
from .wire import WireFrame

_PARCEL_BYTES = wire.TEXT_PACKET_BYTES // 2
_PACKET_BYTES = 4 * MB
_FULL_BYTES = 64 * MB


@dataclass(slots=True)
class _Parcel:
    """Messages from number `first` on. A question, or a message with buffers, has a parcel to itself."""

    first: int
    texts: list[bytes]
    buffers: Sequence[Buffer]
    size: int
    asks: bool

    def frame(self, run: int) -> WireFrame:
        payload = Payload(b"[%b]" % b",".join(self.texts), self.buffers)
        return WireFrame("messages", run, [self.first, int(self.asks)], payload)


class Outgoing:
    """With `retain`, messages are kept until a page has taken them, so that the next can get the rest."""

    def __init__(self, retain: bool) -> None:
        self.count = 0
        self.taken = 0
        self.drained = Signal()
        self.lock = Lock()
        self._queue: deque[_Parcel] = deque()
        self._open: _Parcel | None = None
        self._retained: deque[_Parcel] | None = deque() if retain else None
        self._size = 0
        self._run: Run | None = None
        self._in_flight = False
        self._last_word: str | None = None
        self._last_word_due = False

    @property
    def is_full(self) -> bool:
        return self._size > _FULL_BYTES

    @property
    def is_ended(self) -> bool:
        return self._last_word is not None

    @property
    def backlog(self) -> int:
        """The bytes that have not reached the page, counting a call in flight as one."""
        return self._size + self._in_flight

    def add(self, payload: Payload, asks: bool = False) -> None:
        """Queue message number `count`. The caller holds `lock`."""
        text, buffers = payload
        size, parcel = len(text), self._open
        if parcel and parcel.size + size < _PARCEL_BYTES and not (asks or buffers):
            # Too frequent for `Uninterrupted`. An interrupt can come only after a call, so that is last.
            self.count += 1
            self._size += size
            parcel.size += size
            parcel.texts.append(text)
            return
        with Uninterrupted():
            parcel = _Parcel(self.count, [text], buffers, payload.size, asks)
            self._queue.append(parcel)
            self._open = None if asks or buffers else parcel
            self.count += 1
            self._size += parcel.size
            self._pump()

    def end(self, word: str) -> None:
        """Follow the queued messages with the frame `word`: "end" or "stop"."""
        with self.lock, Uninterrupted():
            if self._last_word != "stop":
                self._last_word, self._last_word_due = word, True
                self._pump()

    def connect(self, run: Run | None) -> None:
        """Send to `run` from now on, beginning with what no page has taken."""
        with self.lock:
            self._run, self._in_flight, self._last_word_due = run, False, self.is_ended
            while self._retained:
                self._queue.appendleft(parcel := self._retained.pop())
                self._size += parcel.size
            self._pump()

    def confirm(self, taken: int) -> None:
        with self.lock:
            self.taken = taken
            while self._retained and self._retained[0].first + len(self._retained[0].texts) <= taken:
                self._retained.popleft()

    def discard(self) -> None:
        with self.lock:
            self._run, self._open, self._retained, self._size = None, None, None, 0
            self._queue.clear()
        self.drained.notify()

    def _pump(self) -> None:
        run = self._run
        if run is None or self._in_flight:
            return
        frames: list[WireFrame] = []
        size = 0
        while self._queue and (not frames or size + self._queue[0].size < _PACKET_BYTES):
            parcel = self._queue.popleft()
            frames.append(parcel.frame(run.number))
            size += parcel.size
            if self._retained is not None:
                self._retained.append(parcel)
        self._open = None
        self._size -= size
        if self._last_word and self._last_word_due and not self._queue:
            self._last_word_due = False
            frames.append(WireFrame(self._last_word, run.number))
        if frames:
            self._in_flight = True
            run.runtime.send(*frames).add_done_callback(lambda call: self._on_sent(run, call))

    def _on_sent(self, run: Run, call: Future[None]) -> None:
        with self.lock:
            if run is self._run and not (call.exception() and run.runtime.reason):
                self._in_flight = False
                self._pump()
        self.drained.notify()
