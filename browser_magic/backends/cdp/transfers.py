"""Large packets, moved in pipelined pieces. Each step starts from the reply to an earlier one."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

import pybase64

from ...interrupts import Future, Lock
from .connection import Params, Session

#: Calls a function on the page's end of the link.
CallPage = Callable[..., Future[Params]]

_UPLOAD_PIECE = 48 << 10
_DOWNLOAD_PIECE = 96 << 10
_IN_FLIGHT = 8

_RECEIVE_PIECE = "function(a,b,c){this.receivePiece(a,b,c)}"


def failure_of(reply: Future[Params]) -> BaseException | None:
    if error := reply.exception():
        return error
    details = reply.result().get("exceptionDetails")
    return RuntimeError(details.get("exception", {}).get("description", details["text"])) if details else None


class Upload:
    """`done` gets the reply to the last piece, or to the first that failed. `lock` keeps pieces in order."""

    def __init__(
        self,
        call_page: CallPage,
        data: bytes | bytearray,
        lock: Lock,
        done: Callable[[Future[Params]], None],
    ) -> None:
        self.size = len(data)
        self.moved = 0
        self._call_page = call_page
        self._data = memoryview(data)
        self._lock = lock
        self._offset = 0
        self._done: Callable[[Future[Params]], None] | None = done

    def send_more(self) -> None:
        with self._lock:
            while self._done and self._offset < min(self.size, self.moved + _IN_FLIGHT * _UPLOAD_PIECE):
                start, end = self._offset, min(self._offset + _UPLOAD_PIECE, self.size)
                self._offset = end
                text = pybase64.b64encode_as_string(self._data[start:end])
                reply = self._call_page(_RECEIVE_PIECE, self.size, start, text)
                reply.add_done_callback(functools.partial(self._on_reply, end))

    def cancel(self) -> None:
        self._done = None
        self._call_page("function(){this.dropUpload()}")

    def _on_reply(self, end: int, reply: Future[Params]) -> None:
        self.moved = max(self.moved, end)
        done = self._done
        if done and (end == self.size or failure_of(reply)):
            self._done = None
            done(reply)
        self.send_more()


class Download:
    """A Blob that the page offered. `changed` is called when it has become `whole`, or has `failed`."""

    def __init__(self, offer: int, run: int, size: int, changed: Callable[[], None]) -> None:
        self.offer = offer
        self.run = run
        self.size = size
        self.moved = 0
        self.data = bytearray()
        self.started = self.whole = self.failed = self.doomed = self.abandoned = False
        self._changed = changed
        self._requested = 0
        self._rescued = bytearray()
        self._release: list[Callable[[], object]] = []

    def start(self, session: Session, call_page: CallPage) -> None:
        self.started = True
        self._session = session
        self._release.append(lambda: call_page("function(offer){this.withdraw(offer)}", self.offer))
        if not self.is_over:
            self._then(call_page("function(offer){return this.blobOf(offer)}", self.offer), self._resolve)

    @property
    def is_over(self) -> bool:
        return self.whole or self.failed or self.abandoned

    def rescue(self, base64: str) -> None:
        """A piece sent inline by a page that is unloading, and may not answer again."""
        self._rescued += pybase64.b64decode(base64)
        if len(self._rescued) == self.size and not self.whole:
            self.data, self.whole, self.failed = self._rescued, True, False
            self._changed()

    def release(self) -> None:
        while self._release:
            self._release.pop()()

    def _then(self, reply: Future[Params], step: Callable[[Any], None]) -> None:
        def on_reply(_: object) -> None:
            if self.is_over:
                return
            if failure_of(reply):
                self._fail()
            else:
                step(reply.result())

        reply.add_done_callback(on_reply)

    def _fail(self) -> None:
        self.failed = True
        self._changed()

    def _resolve(self, reply: Params) -> None:
        blob = reply["result"].get("objectId", "")
        self._then(self._session.send("IO.resolveBlob", objectId=blob), self._open)
        self._release.append(lambda: self._session.send("Runtime.releaseObject", objectId=blob))

    def _open(self, reply: Params) -> None:
        self._handle = f"blob:{reply['uuid']}"
        self._release.append(lambda: self._session.send("IO.close", handle=self._handle))
        self.data = bytearray(self.size)
        self._request_more()

    def _request_more(self) -> None:
        while (
            self._requested < min(self.size, self.moved + _IN_FLIGHT * _DOWNLOAD_PIECE) and not self.is_over
        ):
            start, self._requested = self._requested, min(self.size, self._requested + _DOWNLOAD_PIECE)
            self._read(start, self._requested)

    def _read(self, start: int, end: int) -> None:
        def store(reply: Params) -> None:
            piece = pybase64.b64decode(reply["data"], validate=True) if reply.get("base64Encoded") else b""
            if len(piece) != end - start:
                return self._fail()
            self.data[start:end] = piece
            self.moved += len(piece)
            self.whole = self.moved == self.size
            return self._changed() if self.whole else self._request_more()

        self._then(self._session.send("IO.read", handle=self._handle, offset=start, size=end - start), store)
