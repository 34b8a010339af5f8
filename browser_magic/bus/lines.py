"""A bus client's two sockets: one that posts and one that follows. Both outlast a restart of the hub."""

from __future__ import annotations

import contextlib
import os
import threading
import time
from collections.abc import Callable, Iterator

from msgspec.structs import replace

from ..backends.hub_client import HubAddress
from ..errors import BrowserMagicError, ConnectError, TransferError
from ..interrupts import Lock
from ..settings import MB
from ..waiting import Deadline
from .wire import Envelope, Post, Receipt, pack, read_envelopes, read_receipt

#: How long a hub may be away or silent before a call gives up on it. A message adds a second for each MB.
PATIENCE_SECONDS = 10.0

_RETRY_SECONDS = 0.1
_WITHDRAWN = "If it has not taken the message by now, it never will."


class HubAway(ConnectError):
    def __init__(self, then: str = "") -> None:
        super().__init__(
            f"The hub has been away or silent for {PATIENCE_SECONDS:g} s.",
            advice="If it runs in a notebook, wait for that kernel; otherwise start it again with "
            f"`browser-magic serve`, and this Bus will find it. {then}".strip(),
        )


class _Socket:
    def __init__(self, path: str, seconds: float, **query: str | int) -> None:
        self.transport = HubAddress.read().socket(path, seconds, **query)
        self.transport.set_timeout(seconds)
        self.frames: Iterator[bytes] = self.transport.messages()

    def receipt(self) -> Receipt:
        if (frame := next(self.frames, None)) is None:
            raise ConnectError(
                "The hub closed the connection, or is silent.", advice="See whether it is still running."
            )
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
        self._lock = Lock()
        self._socket: _Socket | None = None
        self._pid = os.getpid()
        self._given_up: Post | None = None

    def post(self, envelope: Envelope, deadline: Deadline) -> Receipt:
        try:
            if not self._lock.acquire(_seconds_until(deadline)):
                raise deadline.missed("the hub", "It is busy or stopped. The message was not sent.")
            receipt = self._persist(self._request_for(envelope), deadline)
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

    def _request_for(self, envelope: Envelope) -> Post:
        """The hub may have logged a message just before it fell silent, so a second try keeps its id."""
        earlier, self._given_up = self._given_up, None
        if earlier and not envelope.asked and replace(envelope, id=earlier.envelope.id) == earlier.envelope:
            return earlier
        return Post(envelope)

    def _persist(self, request: Post, deadline: Deadline) -> Receipt:
        patience = Deadline(PATIENCE_SECONDS + len(request.envelope.payload) / MB)
        while True:
            try:
                return self._exchange(request, min(_seconds_until(deadline), _seconds_until(patience)))
            except (OSError, ConnectError):
                if request.resent_after is None:
                    request.resent_after = self._after
                if not deadline.left:
                    raise deadline.missed("the hub", _WITHDRAWN) from None
                if not patience.left:
                    self._given_up = request
                    raise HubAway("Then send the message again: it will be logged once.") from None
                time.sleep(_RETRY_SECONDS)

    def _exchange(self, request: Post, seconds: float) -> Receipt:
        request.expires = time.time() + seconds
        socket = self._socket
        if socket is None or self._pid != os.getpid():
            socket = self._socket = _Socket("/bus/post", seconds)
            self._pid = os.getpid()
        try:
            socket.transport.set_timeout(seconds)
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
            raise HubAway

    def close(self) -> None:
        self._closed.set()
        if self._pid == os.getpid():
            self._socket.transport.close()

    def _open(self, **place: str | int) -> Receipt:
        self._socket = _Socket("/bus/follow", PATIENCE_SECONDS, name=self._name, **place)
        start = self._socket.receipt()
        self._socket.transport.set_timeout(None)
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


def _seconds_until(deadline: Deadline) -> float:
    """Rounded, so that one post after another does not have to set the socket's timeout anew."""
    return max(round(deadline.left, 1), _RETRY_SECONDS)
