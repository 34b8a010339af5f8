"""A link to a dialled-in page: a socket of its own, which the hub joins to one that the page opens."""

from __future__ import annotations

import contextlib
import json
import sys
import threading
from collections import deque
from collections.abc import Callable, Iterator
from queue import SimpleQueue
from typing import cast

from ... import settings
from ...errors import Closed, Reason, ScriptError
from ...interrupts import Future, Lock
from ...waiting import Deadline, Signal
from ..base import Link, Packet, Receiver, Undelivered
from ..transport import Transport
from .frames import BYTES, CHECK, CUT_SHORT, DEFINE, DONE, LARGE, MORE, PIECE_BYTES, READY, TEXT, WITHDRAW

_BUSY_SECONDS = 0.3
# What a socket's buffer is sure to take without blocking, when all earlier messages have been read.
_DIRECT_BYTES = 8192
# Well under the page's window, so that it never has to wait for a client that is reading.
_CONFIRM_BYTES = 8 * PIECE_BYTES
_EVERY_RUN = range(sys.maxsize)


class DialLink(Link):
    """`ready` is done when the page has a runtime for us. Until then the receiver hears nothing."""

    def __init__(self, transport: Transport, receiver: Receiver | None) -> None:
        self.ready: Future[None] = Future()
        self._transport = transport
        self._receiver = receiver
        self._reason: Reason | None = None
        self._lock = Lock()
        self._calls: deque[Future[None]] = deque()
        self._answered = Signal()
        self._outbox: SimpleQueue[tuple[bytes, bytes | bytearray, int, Future[None]] | None] = SimpleQueue()
        self._is_gathering = False
        self._unconfirmed = 0
        self._uploading = 0
        self._abandoned: set[int] = set()
        threading.Thread(target=self._read, name="browser_magic dial-in reader", daemon=True).start()
        threading.Thread(target=self._write, name="browser_magic dial-in writer", daemon=True).start()

    def send(self, packet: Packet, run: int = 0) -> Future[None]:
        if isinstance(packet, str):
            return self._call(TEXT, packet.encode(), run)
        return self._call(BYTES, packet, run)

    def define(self, source: str, strict: bool, packet: str) -> Future[None]:
        return self._call(DEFINE, json.dumps({"source": source, "strict": strict, "packet": packet}).encode())

    def check_syntax(self, body: str) -> Future[None]:
        return self._call(CHECK, body.encode(errors="replace"))

    def close(self) -> None:
        self._receiver = None
        self._outbox.put(None)
        if not self._calls:
            self._transport.close()

    def abandon(self, run: int) -> None:
        if self._calls:
            self._abandoned.add(run)
        self._call(WITHDRAW, b"%d" % run)

    def free(self, is_ours: Callable[[list[str]], bool], inside_call: bool) -> str:
        probe, before = self.check_syntax(""), self.transfer
        if self._answered.wait(probe.done, Deadline(_BUSY_SECONDS)):
            return ""
        # The probe may only be waiting behind a transfer. A run that is still being uploaded has not begun.
        if self.transfer != before or self._uploading in self._abandoned:
            return ""
        return (
            "The page is busy or has a dialog open, or the hub is held up. "
            "Code in a dialled-in tab cannot be terminated: "
            "if a loop is spinning, it goes on until you stop it in the browser or close the tab."
        )

    def _call(self, kind: bytes, body: bytes | bytearray, run: int = 0) -> Future[None]:
        future: Future[None] = Future()
        with self._lock:
            if self._reason:
                future.set_exception(_failure(self._reason))
                return future
            direct = not self._calls and len(body) < _DIRECT_BYTES
            self._calls.append(future)
            if direct:
                with contextlib.suppress(OSError):  # The reader reports the end.
                    self._transport.send(kind + body)
            else:
                self._outbox.put((kind, body, run, future))
        return future

    def _write(self) -> None:
        with contextlib.suppress(OSError):
            while message := self._outbox.get():
                self._put(*message)
                del message
        self._transport.close()

    def _put(self, kind: bytes, body: bytes | bytearray, run: int, call: Future[None]) -> None:
        if len(body) < PIECE_BYTES:
            self._transport.send(kind + body)
            return
        self._transport.send(LARGE + json.dumps({"kind": kind.decode(), "size": len(body)}).encode())
        self._uploading = run
        for start in range(0, len(body), PIECE_BYTES):
            if run in self._abandoned and len(body) - start > 1:
                self._transport.send(b"-")
                break
            self.transfer = start, len(body)
            self._transport.send(bytes(body[start : start + PIECE_BYTES]))
        # Not at once: megabytes may still be in the sockets on the way.
        call.add_done_callback(self._on_uploaded)

    def _on_uploaded(self, _: object) -> None:
        self.transfer, self._uploading = None, 0

    def _read(self) -> None:
        reason: Reason = "browser disconnected"
        is_cut_short = False
        messages = self._transport.messages()
        # Taking from `frames` stops at the hub's empty frame, even in the middle of a large packet.
        frames = iter(lambda: next(messages, b""), b"")
        try:
            for frame in frames:
                if frame[:1] == LARGE:
                    announced = json.loads(frame[1:])
                    self._gather(frames, announced["kind"], announced["size"])
                else:
                    self._handle(frame[:1], frame[1:])
            reason = cast(Reason, next(messages, b"").decode()) or reason
            is_cut_short = next(messages, b"") == CUT_SHORT
        except (ValueError, TypeError, LookupError):
            pass  # What is on the other end does not speak our protocol.
        finally:
            self._transport.close()
            deque(messages, maxlen=0)
            # Anything may have been waiting behind a packet that never ended.
            self._end(reason, is_cut_short or self._is_gathering)

    def _gather(self, frames: Iterator[bytes], kind: str, size: int) -> None:
        if size > 2 * settings.MAX_VALUE_BYTES:
            raise ValueError
        self._is_gathering = True
        body = bytearray()
        for piece in frames:
            if is_wanted := len(piece) <= PIECE_BYTES:
                body += piece
                self.transfer = len(body), size
                self._confirm(len(piece))
            if len(body) >= size or not is_wanted:
                self.transfer, self._is_gathering = None, False
                if is_wanted:
                    self._handle(kind.encode(), body)
                return

    def _confirm(self, size: int) -> None:
        self._unconfirmed += size
        if self._unconfirmed >= _CONFIRM_BYTES:
            self._call(MORE, b"%d" % self._unconfirmed)
            self._unconfirmed = 0

    def _handle(self, kind: bytes | bytearray, body: bytes | bytearray) -> None:
        if kind == DONE:
            error = ScriptError(**json.loads(body)) if body else None
            call = self._calls.popleft()
            call.set_exception(error) if error else call.set_result(None)
            self._answered.notify()
        elif kind == READY and not self.ready.done():
            self.ready.set_result(None)
        elif kind not in (TEXT, BYTES):
            raise ValueError
        elif receiver := self._receiver:
            receiver.on_packet(body.decode() if kind == TEXT else body)

    def _end(self, reason: Reason, is_cut_short: bool) -> None:
        with self._lock:
            self._reason = reason
        self._outbox.put(None)
        if not self.ready.done():
            self.ready.set_exception(Closed(reason))
        elif self._receiver:
            self._receiver.on_end(reason, _EVERY_RUN if is_cut_short else ())
        while self._calls:
            self._calls.popleft().set_exception(Closed(reason) if is_cut_short else _failure(reason))
        self._answered.notify()


def _failure(reason: Reason) -> Closed:
    """A page that says it is leaving has answered, before that, every message that it acted on."""
    return Undelivered(reason) if reason == "navigated" else Closed(reason)
