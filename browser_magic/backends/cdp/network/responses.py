"""Putting Chrome's network events together into requests and their responses."""

from __future__ import annotations

import functools
from collections.abc import Callable
from concurrent.futures import Future

import pybase64

from .... import settings
from ..connection import Params, Session
from .event_stream import EventParser
from .exchange import Exchange, Job, lower_keys
from .pending import Pending

#: Chrome never delivers a reply over 256 MiB, and escaping can double a body.
MAX_BODY_BYTES = 120 * settings.MB
_REQUESTS_REMEMBERED = 5000


class Responses:
    """Follows fetch, XHR and EventSource requests on any number of sessions. Handlers run on the reader."""

    def __init__(self, wanted: Callable[[str], bool], put: Callable[[Job], None]) -> None:
        self._wanted = wanted
        self._put = put
        self._open: dict[str, Pending] = {}
        self._ignored: set[str] = set()
        # This news may come before the request's own, and on another session.
        self._sent_cookies: dict[str, bool] = {}

    def listen(self, session: Session) -> None:
        session.on("Network.requestWillBeSent", functools.partial(self._on_request, session))
        session.on("Network.requestWillBeSentExtraInfo", self._on_wire_headers)
        session.on("Network.responseReceived", self._on_response)
        session.on("Network.dataReceived", self._on_data)
        session.on("Network.loadingFinished", self._on_finished)
        session.on("Network.loadingFailed", self._on_failed)

    def source_of(self, request_id: str) -> Exchange | None:
        """The request behind an EventSource's messages."""
        return request.exchange if (request := self._open.get(request_id)) else None

    def is_ignored(self, request_id: str) -> bool:
        """Whether this is an EventSource that we saw open, and do not want."""
        return request_id in self._ignored

    def give_up(self) -> None:
        """Report the responses that began but have not ended."""
        for request in list(self._open.values()):
            if request.exchange.status is not None:
                self._end(request.id, "the watch ended before it did")

    def _on_request(self, session: Session, event: Params) -> None:
        url = event["request"]["url"]
        # A redirect reuses the id, and the first request is the one to repeat.
        if "redirectResponse" in event or event.get("type") not in ("Fetch", "XHR", "EventSource"):
            return
        if url.startswith("http") and self._wanted(url):
            self._open[event["requestId"]] = Pending(session, event)
        elif event["type"] == "EventSource":
            self._ignored.add(event["requestId"])

    def _on_wire_headers(self, event: Params) -> None:
        self._sent_cookies.setdefault(event["requestId"], "cookie" in lower_keys(event["headers"]))
        if len(self._sent_cookies) > _REQUESTS_REMEMBERED:
            del self._sent_cookies[next(iter(self._sent_cookies))]

    def _on_response(self, event: Params) -> None:
        if not (request := self._open.get(event["requestId"])):
            return
        request.answered(event["response"])
        if request.is_whole:
            self._end(request.id)
        elif request.is_event_stream and not request.is_event_source:
            tapped = request.session.send("Network.streamResourceContent", requestId=request.id)
            tapped.add_done_callback(functools.partial(self._on_tapped, request))

    def _on_tapped(self, request: Pending, reply: Future[Params]) -> None:
        # It is refused when the stream has ended already, and then the whole body is there to read.
        if not reply.exception():
            request.parser = EventParser()
            self._parse(request, reply.result()["bufferedData"])

    def _on_data(self, event: Params) -> None:
        if request := self._open.get(event["requestId"]):
            request.size += event["dataLength"]
            self._parse(request, event.get("data", ""))
            if request.is_whole:
                self._end(request.id)

    def _parse(self, request: Pending, base64: str, final: bool = False) -> None:
        if request.parser and (events := request.parser.feed(pybase64.b64decode(base64), final)):
            self._put(request.events(events))

    def _on_finished(self, event: Params) -> None:
        if request := self._open.get(event["requestId"]):
            request.finished(event["encodedDataLength"])
        self._end(event["requestId"])

    def _on_failed(self, event: Params) -> None:
        self._end(event["requestId"], f"the request failed ({event['errorText']})")

    def _end(self, request_id: str, missing: str = "") -> None:
        self._ignored.discard(request_id)
        sent_cookies = self._sent_cookies.pop(request_id, None)
        if not (request := self._open.pop(request_id, None)):
            return
        if request.parser:
            self._parse(request, "", final=True)
        elif not (request.is_event_source and request.is_event_stream):
            if request.size > MAX_BODY_BYTES:
                missing = "it is too large to watch; tab.fetch(item) reads it"
            self._put(request.conclusion(missing, sent_cookies))
