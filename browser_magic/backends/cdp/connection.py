"""One connection to a browser, and the flat sessions that share it."""

from __future__ import annotations

import contextlib
import itertools
import logging
import threading
from collections.abc import Callable, Iterable
from typing import Any, Protocol

from ... import fastjson, forks
from ...errors import BrowserMagicError, Closed, Reason
from ...interrupts import Future, Lock
from ...waiting import Deadline, Signal, result_of
from ..transport import Transport

Params = dict[str, Any]

#: A write this long may block half done, and an interrupt must not leave it so.
_LONG_WRITE = 1 << 15

_log = logging.getLogger("browser_magic")


class ProtocolError(BrowserMagicError):
    """The browser refused a command."""

    def __init__(self, method: str, error: Params) -> None:
        self.method = method
        self.message = ": ".join(str(error[key]) for key in ("message", "data") if key in error)
        super().__init__(f"The browser refused {method}: {self.message}")


def function_call(handle: str, function: str, arguments: Iterable[Any]) -> Params:
    """The parameters of `Runtime.callFunctionOn`."""
    values = [{"value": argument} for argument in arguments]
    return {"functionDeclaration": function, "objectId": handle, "arguments": values}


class Reply(Protocol):
    """What a command needs of a `Future`."""

    def set_result(self, result: Params, /) -> None: ...

    def set_exception(self, error: BaseException, /) -> None: ...


class Session:
    """Commands to one target, and its events. Listeners and future callbacks run on the reader thread."""

    def __init__(self, connection: Connection, session_id: str) -> None:
        self.connection = connection
        self.id = session_id
        self.reason: Reason | None = None
        #: How many calls to `probe` await their answer.
        self.probes = 0
        self._listeners: dict[str, tuple[Callable[[Params], None], ...]] = {}

    def send(self, method: str, /, **params: Any) -> Future[Params]:
        """Never raises: the future fails with `ProtocolError` or `Closed`."""
        reply: Future[Params] = Future()
        self.post(method, params, reply)
        return reply

    def post(self, method: str, params: Params, reply: Reply) -> None:
        """`send`, for a reply that has to be heard in order with the events around it."""
        self.connection._request(self, method, params, reply)

    def call(self, method: str, deadline: Deadline, /, **params: Any) -> Params:
        return result_of(self.send(method, **params), deadline, f"the browser to answer {method}")

    def call_on(self, handle: str, function: str, arguments: Iterable[Any], **params: Any) -> Future[Params]:
        """Call `function` with the remote object `handle` as its `this`."""
        return self.send("Runtime.callFunctionOn", **function_call(handle, function, arguments), **params)

    def on(self, event: str, listener: Callable[[Params], None]) -> Callable[[], None]:
        """Returns a function that removes the listener.

        "*" hears every whole message, and "end" hears `{"reason": ...}` when the session is over.
        """
        with self.connection._lock:
            self._listeners[event] = (*self._listeners.get(event, ()), listener)

        def remove() -> None:
            with self.connection._lock:
                self._listeners[event] = tuple(
                    fn for fn in self._listeners.get(event, ()) if fn is not listener
                )

        return remove

    def child(self, session_id: str) -> Session:
        """The session that one of this session's `Target.attachedToTarget` events announced."""
        return self.connection._session(session_id)

    def attach(self, target_id: str, deadline: Deadline) -> Session:
        return self.child(
            self.call("Target.attachToTarget", deadline, targetId=target_id, flatten=True)["sessionId"]
        )

    def attach_children(
        self, kinds: Iterable[Params] = ({"type": "iframe"},), *, paused: bool = False
    ) -> Future[Params]:
        """Have Chrome announce the target's children of these `kinds`, now and later."""
        return self.send(
            "Target.setAutoAttach",
            autoAttach=True,
            waitForDebuggerOnStart=paused,
            flatten=True,
            filter=list(kinds),
        )

    def detach(self) -> None:
        if not self.reason:
            self.connection.root.send("Target.detachFromTarget", sessionId=self.id)
            self._end("stopped")

    def probe(self) -> Future[Params]:
        """Fails if no process runs the page: Chrome then announces a crash again, whatever the cause."""
        self.probes += 1
        reply = self.send("Inspector.enable")
        reply.add_done_callback(lambda _: setattr(self, "probes", self.probes - 1))
        return reply

    def wait_end(self, deadline: Deadline) -> bool:
        ended = Signal()
        self.on("end", lambda _: ended.notify())
        return ended.wait(lambda: self.reason, deadline)

    def fail_pending(self, reason: Reason) -> None:
        """The calls in flight will never be answered."""
        pending = self.connection._pending
        for number, (session, _, _) in list(pending.items()):
            if session is self and (entry := pending.pop(number, None)):
                entry[2].set_exception(self.ending(reason))

    def ending(self, reason: Reason, what: str = "The call") -> Closed:
        return forks.refusal() if self.connection._is_inherited else Closed(reason, what)

    def _emit(self, event: str, params: Params) -> None:
        for listener in self._listeners.get(event, ()):
            try:
                listener(params)
            except Exception:
                _log.exception("A listener for %s failed.", event)

    def _end(self, reason: Reason) -> None:
        with self.connection._lock:
            if self.reason:
                return
            self.reason = reason
            self.connection._sessions.pop(self.id, None)
        self._emit("end", {"reason": reason})
        self._listeners.clear()
        self.fail_pending(reason)


class Connection:
    """Owns the request ids and the reader thread. `root` is the session of the browser itself."""

    def __init__(self, transport: Transport) -> None:
        self.root = Session(self, "")
        self._transport = transport
        self._sessions = {"": self.root}
        self._pending: dict[int, tuple[Session, str, Reply]] = {}
        self._numbers = itertools.count(1)
        self._lock = Lock()
        self._writing = Lock()
        self._is_inherited = False
        self._reader = threading.Thread(target=self._read, name="browser_magic-reader", daemon=True)
        self._reader.start()
        forks.disown_in_children(self)

    def close(self) -> None:
        self._transport.close()
        self._end()
        if threading.current_thread() is not self._reader:
            self._reader.join(2)

    def _session(self, session_id: str) -> Session:
        with self._lock:
            session = self._sessions.setdefault(session_id, Session(self, session_id))
        if self.root.reason:
            session._end(self.root.reason)
        return session

    def _request(self, session: Session, method: str, params: Params, reply: Reply) -> None:
        number = next(self._numbers)
        command = {"id": number, "method": method, "params": params}
        if session.id:
            command["sessionId"] = session.id
        message = fastjson.dumps(command)
        self._pending[number] = session, method, reply
        if session.reason:
            session.fail_pending(session.reason)
        elif len(message) > _LONG_WRITE and threading.current_thread() is threading.main_thread():
            writer = threading.Thread(
                target=self._write, args=(message,), name="browser_magic-writer", daemon=True
            )
            writer.start()
            writer.join()
        else:
            self._write(message)

    def _write(self, message: bytes) -> None:
        # A failed write needs no more: the reader is about to see the end, and fails every call.
        with self._writing, contextlib.suppress(OSError):
            self._transport.send(message)

    def _read(self) -> None:
        try:
            with contextlib.suppress(ValueError, AttributeError):  # Whatever is talking, it is no browser.
                for text in self._transport.messages():
                    self._dispatch(fastjson.loads(text))
        finally:
            self._transport.close()
            self._end()

    def _dispatch(self, message: Params) -> None:
        if entry := self._pending.pop(message.get("id", 0), None):
            session, method, reply = entry
            if "error" not in message:
                reply.set_result(message.get("result", {}))
            elif message["error"].get("code") == -32001:  # The session is unknown, so its target has gone.
                reply.set_exception(Closed(session.reason or "tab closed"))
            else:
                reply.set_exception(ProtocolError(method, message["error"]))
        elif listener := self._sessions.get(message.get("sessionId", "")):
            event, params = message.get("method", ""), message.get("params", {})
            listener._emit(event, params)
            listener._emit("*", message)
            if event == "Target.detachedFromTarget" and (gone := self._sessions.get(params["sessionId"])):
                gone._end("tab closed")
            elif event == "Inspector.targetCrashed":
                listener.fail_pending("tab crashed")
            elif event == "Inspector.detached":  # The page's process has exited, as a discarded tab's does.
                listener.probe()

    def _end(self) -> None:
        for session in list(self._sessions.values()):
            session._end("browser disconnected")

    def disown(self) -> None:
        self._is_inherited = True
        self._lock, self._writing, self._pending = Lock(), Lock(), {}
        for session in self._sessions.values():
            session.reason = "browser disconnected"
