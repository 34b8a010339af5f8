"""A bus client's two sockets: one that posts and one that follows. Both outlast a restart of the hub."""

from __future__ import annotations

import contextlib
import math
import os
import threading
import time
from collections.abc import Callable, Iterator

from ..backends.hub_client import HubAddress
from ..errors import BrowserMagicError, ConnectError, TransferError
from ..waiting import Deadline
from .wire import Envelope, Post, Receipt, pack, read_envelopes, read_receipt

#: How long a hub may be away before a call gives up on it.
PATIENCE_SECONDS = 10.0

_RETRY_SECONDS = 0.1


class _Socket:
    def __init__(self, path: str, **query: str | int) -> None:
        self.transport = HubAddress.read().socket(path, **query)
        self.frames: Iterator[bytes] = self.transport.messages()

    def receipt(self) -> Receipt:
        if (frame := next(self.frames, None)) is None:
            raise ConnectError("The hub closed the connection.", advice="See whether it is still running.")
        return read_receipt(frame)

    def release(self) -> None:
        """Only for the thread that reads: running out the frames is what frees the descriptor."""
        self.transport.close()
        for _ in self.frames:
            pass


class Poster:
    """Posts a message and reads its receipt on the caller's thread, which spares two thread switches."""

    def __init__(self, after: int) -> None:
        self._after = after
        self._lock = threading.Lock()
        self._socket: _Socket | None = None
        self._pid = os.getpid()

    def post(self, envelope: Envelope, deadline: Deadline) -> Receipt:
        if not self._lock.acquire(timeout=_seconds_until(deadline) or -1):
            raise deadline.missed("the hub", "It is busy or stopped. The message was not sent.")
        try:
            request = Post(envelope)
            patience = None
            while True:
                try:
                    receipt = self._exchange(request, deadline)
                    break
                except (OSError, ConnectError):
                    if not deadline.left:
                        raise deadline.missed("the hub", "The message may yet be delivered.") from None
                    patience = patience or Deadline(PATIENCE_SECONDS)
                    if not patience.left:
                        raise _away() from None
                    request.resent_after = self._after
                    time.sleep(_RETRY_SECONDS)
            if receipt.error:
                raise TransferError(receipt.error)
            self._after = receipt.seq
            return receipt
        finally:
            self._lock.release()

    def close(self) -> None:
        socket, self._socket = self._socket, None
        if socket and self._pid == os.getpid():
            socket.transport.close()
            with contextlib.suppress(ValueError):  # Another thread is reading, and will release it.
                socket.release()

    def _exchange(self, request: Post, deadline: Deadline) -> Receipt:
        socket = self._socket
        if socket is None or self._pid != os.getpid():
            socket = self._socket = _Socket("/bus/post")
            self._pid = os.getpid()
        try:
            socket.transport.set_timeout(_seconds_until(deadline))
            socket.transport.send(pack(request))
            return socket.receipt()
        except BaseException:
            # After an interrupt too, or the next message would take this one's receipt.
            self._socket = None
            socket.release()
            raise


class Follower:
    """Hands `name`'s messages to `deliver` on a thread, resuming after the last one when the socket drops.

    `on_gap` is given the id of a log that has been lost.
    """

    def __init__(
        self,
        name: str,
        since: int | None,
        deliver: Callable[[list[Envelope]], None],
        on_gap: Callable[[str], None],
    ) -> None:
        self._name = name
        self._deliver = deliver
        self._on_gap = on_gap
        self._closed = threading.Event()
        self._patience = Deadline()
        self._pid = os.getpid()
        start = self._open() if since is None else self._open(since=since)
        self._log, self.position = start.log, start.seq
        threading.Thread(target=self._follow, name="browser_magic bus", daemon=True).start()

    def check(self) -> None:
        """Raise if the hub has been away for too long. Following goes on regardless."""
        if not self._patience.left:
            raise _away()

    def close(self) -> None:
        self._closed.set()
        if self._pid == os.getpid():
            self._socket.transport.close()

    def _open(self, **place: str | int) -> Receipt:
        self._socket = _Socket("/bus/follow", name=self._name, **place)
        start = self._socket.receipt()
        if start.error:
            self._socket.release()
            raise BrowserMagicError(start.error)
        return start

    def _follow(self) -> None:
        while True:
            for frame in self._socket.frames:
                envelopes = read_envelopes(frame)
                self.position = envelopes[-1].seq
                self._deliver(envelopes)
            self._patience = Deadline(PATIENCE_SECONDS)
            if not self._resume():
                return
            self._patience = Deadline()

    def _resume(self) -> bool:
        while not self._closed.wait(_RETRY_SECONDS if self._patience.left else 1):
            with contextlib.suppress(ConnectError):
                start = self._open(since=self.position, log=self._log)
                if self._closed.is_set():
                    self._socket.release()
                    break
                if (start.log, start.seq) != (self._log, self.position):
                    self._on_gap(self._log)
                    self._log, self.position = start.log, start.seq
                return True
        return False


def _seconds_until(deadline: Deadline) -> float | None:
    return None if deadline.at == math.inf else max(deadline.left, _RETRY_SECONDS)


def _away() -> ConnectError:
    return ConnectError(
        f"The hub has been away for {PATIENCE_SECONDS:g} s.",
        advice="Start it again with `browser-magic serve`; this Bus will find it.",
    )
