"""Python's side of the runtime in one document: it routes frames to runs, and sends the heartbeat."""

from __future__ import annotations

import contextlib
import functools
import threading
import time
from collections.abc import Callable, Collection
from concurrent.futures import Future
from typing import Protocol

from . import callables, forks, wire
from .backends.base import Packet, Target, Undelivered
from .errors import BrowserMagicError, Reason
from .interrupts import Lock, Uninterrupted
from .values import Payload
from .waiting import Deadline, result_of
from .wire import WireFrame

_HEARTBEAT_SECONDS = 2.0


class Listener(Protocol):
    """A run. Its methods are called on the reader thread."""

    url: str

    def on_frame(self, frame: WireFrame) -> None: ...

    def on_failure(self, error: BrowserMagicError) -> None: ...

    def on_end(self, reason: Reason, lost: bool) -> None: ...

    def on_loss(self) -> None:
        """One of its packets could not be read, although the link lives on."""

    def adopt_call(self, call: Callable[[], None]) -> bool:
        """Whether the run's own thread will make this call to a Python callable."""


class Runtime:
    def __init__(self, target: Target, deadline: Deadline) -> None:
        self.reason: Reason | None = None
        #: Whether the document has said that it sent all that it had.
        self.said_farewell = False
        self._cut_off: Collection[float] = ()
        self.runs: dict[int, Listener] = {}
        self.functions: dict[int, callables.Function] = {}
        self._clock_offset = -time.monotonic() * 1000
        self._ended = threading.Event()
        self._lock = Lock()
        self.link = target.open_link(self, deadline)
        forks.disown_in_children(self)
        threading.Thread(target=self._beat, name="browser_magic-heartbeat", daemon=True).start()

    @property
    def is_live(self) -> bool:
        return not (self.reason or self.link.is_over)

    def add(self, number: int, run: Listener) -> None:
        with self._lock:
            if self.reason:
                raise Undelivered(self.reason)
            self.runs[number] = run

    def send(self, *frames: WireFrame) -> Future[None]:
        packet = wire.pack(*frames)
        with Uninterrupted():
            return self.link.send(packet, frames[0].run)

    def page_time(self, seconds_from_now: float) -> float:
        """On the page's `performance.now()`. It errs early, by the time the last reading took to arrive."""
        return (time.monotonic() + seconds_from_now) * 1000 + self._clock_offset

    def set_clock(self, page_time: float) -> None:
        self._clock_offset = page_time - time.monotonic() * 1000

    def close(self, deadline: Deadline) -> None:
        """Stop every run, and take the runtime out of the page."""
        if self.reason:
            return
        with contextlib.suppress(BrowserMagicError):
            result_of(self.send(WireFrame("detach")), deadline, "the page")
        self.link.close()
        self.on_end("stopped")

    def wait_for_last_packets(self, deadline: Deadline) -> None:
        """If the document has gone, block until its runs know."""
        if self.link.is_over:
            self._ended.wait(deadline.left)

    def disown(self) -> None:
        self.reason = "browser disconnected"

    def on_packet(self, packet: Packet) -> None:
        for frame in wire.unpack(packet):
            match frame.kind:
                case "clock":
                    self.set_clock(frame.numbers[0])
                case "mark":
                    self.send(WireFrame("acknowledge", 0, frame.numbers))
                case "call":
                    self._call(frame)
                case "forget":
                    self.functions.pop(int(frame.numbers[0]), None)
                case "farewell":
                    self.said_farewell, self._cut_off = True, frame.numbers
                case "orphaned":
                    self._on_orphaned(frame.numbers)
                case _ if run := self.runs.get(frame.run):
                    run.on_frame(frame)

    def on_loss(self, run: int) -> None:
        if listener := self.runs.get(run):
            listener.on_loss()

    def on_end(self, reason: Reason, lost: Collection[int] = ()) -> None:
        with self._lock:
            self.reason = self.reason or reason
            runs, self.runs = self.runs, {}
        self.functions.clear()
        for number, run in runs.items():
            run.on_end(reason, number in lost or number in self._cut_off)
        self._ended.set()

    def _on_orphaned(self, begun: Collection[float]) -> None:
        """The page took our silence for death. The runs that it had not `begun` may go to a new runtime."""
        with self._lock:
            self.reason = self.reason or "stopped"
        for number, run in list(self.runs.items()):
            if number not in begun:
                run.on_failure(Undelivered("stopped"))
        self.link.close()
        self.on_end("stopped")

    def _call(self, frame: WireFrame) -> None:
        call, number = frame.numbers

        def answer(succeeded: bool, payload: Payload) -> None:
            self.send(WireFrame("answer", 0, [call, int(succeeded)], payload))

        function = self.functions.get(int(number))
        if function is None:
            return callables.reject(LookupError("Python no longer has this function."), answer)
        job = functools.partial(function.call, frame.payload, answer)
        run = self.runs.get(frame.run)
        if not (function.of_cell and run and run.adopt_call(job)):
            callables.workers().submit(job)
        return None

    def _beat(self) -> None:
        """A beat that the page has not taken yet is not followed by another: they would only pile up."""
        last = None
        while not self._ended.wait(_HEARTBEAT_SECONDS):
            if last is None or last.done():
                last = self.send(WireFrame("beat"))
