"""A link to a dialled-in page: a socket of its own, which the hub joins to one that the page opens."""

from __future__ import annotations

import contextlib
import json
import sys
import threading
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from queue import SimpleQueue
from typing import cast

from ... import settings
from ...errors import Closed, Reason, ScriptError
from ...waiting import Deadline, Signal
from ..base import Link, Packet, Receiver, Undelivered
from ..transport import Transport
from .frames import BYTES, CHECK, CUT_SHORT, DEFINE, DONE, LARGE, PIECE_BYTES, READY, TEXT

_BUSY_SECONDS = 0.3
# What a socket's buffer is sure to take without blocking, when all earlier messages have been read.
_DIRECT_BYTES = 8192
_EVERY_RUN = range(sys.maxsize)


class DialLink(Link):
    """`ready` is done when the page has a runtime for us. Until then the receiver hears nothing."""

    def __init__(self, transport: Transport, receiver: Receiver | None) -> None:
        self.ready: Future[None] = Future()
        self._transport = transport
        self._receiver = receiver
        self._reason: Reason | None = None
        self._lock = threading.Lock()
        self._calls: deque[Future[None]] = deque()
        self._answered = Signal()
        self._outbox: SimpleQueue[tuple[bytes, bytes | bytearray, int, Future[None]] | None] = SimpleQueue()
        self._cut_off: set[int] = set()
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

    def free(self, is_ours: Callable[[list[str]], bool], inside_call: bool) -> str:
        probe = self.check_syntax("")
        if self._answered.wait(probe.done, Deadline(_BUSY_SECONDS)) or self.transfer:
            return ""
        return (
            "The page is busy or has a dialog open, and code in a dialled-in tab cannot be terminated. "
            "If a loop is spinning, stop it in the browser or close the tab."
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
        for start in range(0, len(body), PIECE_BYTES):
            if run in self._abandoned and len(body) - start > 1:
                self._transport.send(b"-")
                break
            self.transfer = start, len(body)
            self._transport.send(bytes(body[start : start + PIECE_BYTES]))
        # Not at once: megabytes may still be in the sockets on the way.
        call.add_done_callback(lambda _: setattr(self, "transfer", None))

    def _read(self) -> None:
        reason: Reason = "browser disconnected"
        is_cut_short = False
        messages = self._transport.messages()
        # Taking from `frames` stops at the hub's empty frame, even in the middle of a large packet.
        frames = iter(lambda: next(messages, b""), b"")
        try:
            for frame in frames:
                if frame[:1] == LARGE:
                    self._gather(frames, **json.loads(frame[1:]))
                else:
                    self._handle(frame[:1], frame[1:])
            reason = cast(Reason, next(messages, b"").decode()) or reason
            is_cut_short = next(messages, b"") == CUT_SHORT
        except (ValueError, TypeError, LookupError):
            pass  # What is on the other end does not speak our protocol.
        finally:
            self._transport.close()
            deque(messages, maxlen=0)
            self._end(reason, is_cut_short)

    def _gather(self, frames: Iterator[bytes], kind: str, size: int, run: int) -> None:
        if size > 2 * settings.MAX_VALUE_BYTES:
            raise ValueError
        self._cut_off.add(run)
        body = bytearray()
        for piece in frames:
            body += piece
            self.transfer = len(body), size
            if len(body) >= size:
                self.transfer = None
                self._cut_off.discard(run)
                self._handle(kind.encode(), body)
                return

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
            self._receiver.on_end(reason, _EVERY_RUN if is_cut_short else self._cut_off)
        while self._calls:
            self._calls.popleft().set_exception(Closed(reason) if is_cut_short else _failure(reason))
        self._answered.notify()


def _failure(reason: Reason) -> Closed:
    """A page that says it is leaving has answered, before that, every message that it acted on."""
    return Undelivered(reason) if reason == "navigated" else Closed(reason)
