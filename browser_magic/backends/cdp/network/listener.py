"""Following the traffic of a tab, its frames and its workers."""

from __future__ import annotations

import contextlib
import functools
import threading
import time
import weakref
from collections.abc import Callable
from queue import SimpleQueue
from typing import Protocol

import pybase64

from ....errors import BrowserMagicError, Reason, TransferError
from ....settings import MB
from ....waiting import Deadline
from ..connection import Params, Session
from .channels import Channels
from .exchange import Exchange, Job, as_event
from .responses import MAX_BODY_BYTES, Responses

# Durable bodies are kept outside the page: as raw bytes, across navigation, and however the page reads them.
_BODY_BUFFERS = {
    "maxTotalBufferSize": 256 * MB,
    "maxResourceBufferSize": MAX_BODY_BYTES,
    "enableDurableMessages": True,
}
_NO_BUFFERS = {"maxTotalBufferSize": 1, "maxResourceBufferSize": 1, "maxPostDataSize": 1}
# A service worker's request would double the page's own. Whatever else is started has to be resumed by us.
_CHILDREN = [*({"type": kind, "exclude": True} for kind in ("service_worker", "browser", "tab")), {}]
_BUSY_SECONDS = 2.0
_BATCH_ITEMS = 500

_live: weakref.WeakSet[Listener] = weakref.WeakSet()


class Sink(Protocol):
    """Hears from a listener, on the listener's own thread."""

    def on_traffic(self, exchanges: list[Exchange]) -> None: ...

    def on_warning(self, text: str) -> None: ...

    def on_end(self, reason: Reason, error: BrowserMagicError | None) -> None: ...


class Listener:
    """Gives `sink` the traffic whose URL has `pattern`, in the order in which it ended."""

    def __init__(self, session: Session, pattern: str, websocket: bool, sink: Sink) -> None:
        self._main = session
        self._pattern = pattern.lower()
        self._websocket = websocket
        self._sink = sink
        self._sessions: dict[Session, Channels] = {}
        self._jobs: SimpleQueue[Job | Reason] = SimpleQueue()
        self._responses = Responses(self._wants, self._jobs.put)
        self._warned = False
        self._started = 0.0
        self._thread = threading.Thread(target=self._work, name="browser_magic-watch", daemon=True)

    def start(self, deadline: Deadline) -> None:
        """Block until the page and the frames and workers that it has now are all being heard."""
        try:
            self._attach(deadline)
        finally:
            # Only now, since the URLs of open connections were not known before.
            self._started = time.time()
            self._thread.start()

    def stop(self) -> None:
        """Deliver what has happened so far, and end."""
        patience = Deadline(_BUSY_SECONDS)
        # The reply comes after the events that are on their way, and runs `_end` on the thread that has them.
        self._main.send("Runtime.evaluate", expression="0").add_done_callback(lambda _: self._end("stopped"))
        self._thread.join(patience.left)
        self._detach()
        self._thread.join()

    def _attach(self, deadline: Deadline) -> None:
        _live.add(self)
        self._main.on("end", lambda event: self._end(event["reason"]))
        self._main.on("Inspector.targetCrashed", lambda _: self._main.fail_pending("tab crashed"))
        self._main.on("Inspector.targetCrashed", lambda _: self._end("tab crashed"))
        self._main.send("Inspector.enable")
        self._follow(self._main)
        self._sessions[self._main].find_open_ones(deadline)
        searched = {self._main}
        while others := [pair for pair in list(self._sessions.items()) if pair[0] not in searched]:
            for session, channels in others:
                searched.add(session)
                # One that is busy is heard once it is free.
                with contextlib.suppress(BrowserMagicError):
                    channels.find_open_ones(Deadline(_BUSY_SECONDS))

    def _end(self, reason: Reason) -> None:
        self._responses.give_up()
        self._jobs.put(reason)

    def _detach(self) -> None:
        for session in [*reversed(list(self._sessions)), self._main]:
            session.detach()
        # A session that ends takes the durable bodies away from all others on its tab.
        _live.discard(self)
        for other in list(_live):
            for session in list(other._sessions):
                other._enable(session)

    def _enable(self, session: Session) -> None:
        session.send("Network.enable", **(_NO_BUFFERS if self._websocket else _BODY_BUFFERS))

    def _wants(self, url: str) -> bool:
        return self._pattern in url.lower()

    def _follow(self, session: Session) -> None:
        channels = self._sessions[session] = Channels(
            session, "WebSocket" if self._websocket else "EventSource"
        )
        session.on("end", lambda _: self._forget(session))
        session.on("Target.attachedToTarget", lambda event: self._follow(session.child(event["sessionId"])))
        if self._websocket:
            session.on(
                "Network.webSocketCreated", lambda event: channels.opened(event["requestId"], event["url"])
            )
            session.on("Network.webSocketFrameReceived", functools.partial(self._on_frame, channels))
        else:
            self._responses.listen(session)
            session.on("Network.eventSourceMessageReceived", functools.partial(self._on_event, channels))
        self._enable(session)
        session.attach_children(_CHILDREN, paused=True)
        session.send("Runtime.runIfWaitingForDebugger")

    def _forget(self, session: Session) -> None:
        if session is not self._main:
            self._sessions.pop(session, None)

    def _on_frame(self, channels: Channels, event: Params) -> None:
        frame = event["response"]
        body = frame["payloadData"] if frame["opcode"] == 1 else pybase64.b64decode(frame["payloadData"])
        self._on_message(channels, event["requestId"], Exchange("", "WS", time.time(), body))

    def _on_event(self, channels: Channels, event: Params) -> None:
        source = self._responses.source_of(event["requestId"])
        request = (source or Exchange("", "GET", 0))._replace(time=time.time())
        message = as_event(request, event["eventName"], event["data"])
        if source:
            self._jobs.put(lambda: [message])
        elif not self._responses.is_ignored(event["requestId"]):
            self._on_message(channels, event["requestId"], message)

    def _on_message(self, channels: Channels, channel: str, message: Exchange) -> None:
        channels.heard(channel)
        self._jobs.put(functools.partial(self._addressed, channels.url_of, channel, message))

    def _addressed(self, url_of: Callable[[str], str], channel: str, message: Exchange) -> list[Exchange]:
        url = url_of(channel)
        if not url and message.time < self._started:
            return []
        if not url and self._pattern and not self._warned:
            self._warned = True
            self._sink.on_warning(
                "A connection that was already open cannot be told from the others, so it is left out. "
                "Reload the page, or watch without a pattern."
            )
        return [message._replace(url=url)] if self._wants(url) else []

    def _work(self) -> None:
        batch: list[Exchange] = []
        ending: Reason = "script error"
        fault = None
        try:
            while callable(job := self._jobs.get()):
                batch += job()
                # Responses go one by one: they may be large, and the next may be slow to come.
                if batch and (self._jobs.empty() or len(batch) >= _BATCH_ITEMS or batch[-1].method != "WS"):
                    self._sink.on_traffic(batch)
                    batch = []
            ending = job
        except Exception as error:
            fault = TransferError(f"The watch could not read what the browser sent: {type(error).__name__}.")
            fault.__cause__ = error
        finally:
            if batch:
                self._sink.on_traffic(batch)
            self._detach()
            self._sink.on_end(ending, fault)
