"""Putting Chrome's network events together into requests and their responses."""

from __future__ import annotations

import contextlib
import functools
import time
from collections.abc import Callable
from concurrent.futures import Future
from dataclasses import dataclass

import pybase64

from .... import settings
from ....errors import BrowserMagicError
from ....urls import origin_of
from ....waiting import Deadline, result_of
from ..connection import Params, Session
from .event_stream import EventParser
from .exchange import Exchange, Job, lower_keys

#: Chrome never delivers a reply over 256 MiB, and escaping can double a body.
MAX_BODY_BYTES = 120 * settings.MB
_REPLY_SECONDS = 120
_LOGINS_REMEMBERED = 5000



@dataclass
class _Open:
    """A request that has not ended."""

    exchange: Exchange
    same_origin: bool
    posted: Future[Params] | None
    size: int = 0
    is_event_source: bool = False
    is_event_stream: bool = False
    parser: EventParser | None = None
    empty: bool = False


class Responses:
    """Follows fetch, XHR and EventSource requests on any number of sessions. Handlers run on the reader."""

    def __init__(self, wanted: Callable[[str], bool], put: Callable[[Job], None]) -> None:
        self._wanted = wanted
        self._put = put
        self._open: dict[str, _Open] = {}
        self._ignored: set[str] = set()
        # By request: whether it carried cookies or an HTTP login. This news may come first, on any session.
        self._logged_in: dict[str, bool] = {}

    def listen(self, session: Session) -> None:
        session.on("Network.requestWillBeSent", functools.partial(self._on_request, session))
        session.on("Network.requestWillBeSentExtraInfo", self._on_wire_headers)
        session.on("Network.responseReceived", functools.partial(self._on_response, session))
        session.on("Network.dataReceived", self._on_data)
        session.on("Network.loadingFinished", functools.partial(self._on_finished, session))
        session.on("Network.loadingFailed", functools.partial(self._on_failed, session))

    def source_of(self, request_id: str) -> Exchange | None:
        """The request behind an EventSource's messages."""
        return request.exchange if (request := self._open.get(request_id)) else None

    def is_ignored(self, request_id: str) -> bool:
        """Whether this is an EventSource that we saw open, and do not want."""
        return request_id in self._ignored

    def give_up(self, session: Session) -> None:
        """Report the responses that began but never ended, as those that the page does not read may not."""
        for request_id, request in list(self._open.items()):
            if request.exchange.status is not None:
                self._end(session, request_id, "the page had not read it to its end")

    def _on_request(self, session: Session, event: Params) -> None:
        request_id, sent = event["requestId"], event["request"]
        # A redirect reuses the id, and the first request is the one to repeat.
        if "redirectResponse" in event or event.get("type") not in ("Fetch", "XHR", "EventSource"):
            return
        if not sent["url"].startswith("http") or not self._wanted(sent["url"]):
            if event["type"] == "EventSource":
                self._ignored.add(request_id)
            return
        exchange = Exchange(sent["url"], sent["method"], time.time(), headers=lower_keys(sent["headers"]))
        posted = session.send("Network.getRequestPostData", requestId=request_id) if sent.get("hasPostData") else None
        same_origin = origin_of(sent["url"]) == origin_of(event.get("documentURL", ""))
        self._open[request_id] = _Open(exchange, same_origin, posted, is_event_source=event["type"] == "EventSource")

    def _on_wire_headers(self, event: Params) -> None:
        names = lower_keys(event["headers"])
        self._logged_in.setdefault(event["requestId"], "cookie" in names)
        if len(self._logged_in) > _LOGINS_REMEMBERED:
            del self._logged_in[next(iter(self._logged_in))]

    def _on_response(self, session: Session, event: Params) -> None:
        if not (request := self._open.get(event["requestId"])):
            return
        response = event["response"]
        headers = lower_keys(response["headers"])
        request.exchange = request.exchange._replace(
            status=response["status"],
            content_type=headers.get("content-type", ""),
            disposition=headers.get("content-disposition", ""),
        )
        has_none = response["status"] in (204, 205) or request.exchange.method == "HEAD"
        request.empty = has_none or headers.get("content-length") == "0"
        request.is_event_stream = response["mimeType"] == "text/event-stream"
        if request.is_event_stream and not request.is_event_source:
            tapped = session.send("Network.streamResourceContent", requestId=event["requestId"])
            tapped.add_done_callback(functools.partial(self._on_tapped, request))

    def _on_tapped(self, request: _Open, reply: Future[Params]) -> None:
        # It is refused when the stream has ended already, and then the whole body is there to read.
        if not reply.exception():
            request.parser = EventParser()
            self._put_events(request, request.parser.feed(pybase64.b64decode(reply.result()["bufferedData"])))

    def _on_data(self, event: Params) -> None:
        if request := self._open.get(event["requestId"]):
            request.size += event["dataLength"]
            if request.parser and "data" in event:
                self._put_events(request, request.parser.feed(pybase64.b64decode(event["data"])))

    def _put_events(self, request: _Open, events: list[tuple[str, str]]) -> None:
        now = time.time()
        if events:
            self._put(lambda: _as_events(_with_request_body(request)._replace(time=now), events))

    def _on_finished(self, session: Session, event: Params) -> None:
        self._end(session, event["requestId"], "")

    def _on_failed(self, session: Session, event: Params) -> None:
        self._end(session, event["requestId"], f"the request failed ({event['errorText']})")

    def _end(self, session: Session, request_id: str, missing: str) -> None:
        self._ignored.discard(request_id)
        logged_in = self._logged_in.pop(request_id, None)
        if not (request := self._open.pop(request_id, None)):
            return
        if request.parser:
            self._put_events(request, request.parser.feed(b"", final=True))
        if request.parser or (request.is_event_source and request.is_event_stream):
            return
        if request.size > MAX_BODY_BYTES:
            missing = "it is too large to watch; tab.fetch(item) reads it"
        request.exchange = request.exchange._replace(time=time.time(), missing="" if request.empty else missing)
        # Asked for at once, since Chrome evicts bodies.
        body = None if missing or request.empty else session.send("Network.getResponseBody", requestId=request_id)
        jar = None
        if logged_in is False and request.same_origin:
            jar = session.send("Network.getCookies", urls=[request.exchange.url])
        self._put(functools.partial(_completed, request, body, logged_in, jar))


def _reply(future: Future[Params] | None) -> Params | None:
    with contextlib.suppress(BrowserMagicError):
        return result_of(future, Deadline(_REPLY_SECONDS), "a body") if future else None
    return None


def _with_request_body(request: _Open) -> Exchange:
    if request.posted is None:
        return request.exchange
    if not (reply := _reply(request.posted)):
        return request.exchange._replace(sent=None)
    text = reply["postData"]
    return request.exchange._replace(sent=pybase64.b64decode(text) if reply.get("base64Encoded") else text.encode())


def _completed(
    request: _Open, body: Future[Params] | None, logged_in: bool | None, jar: Future[Params] | None
) -> list[Exchange]:
    # Chrome does not report the credentials mode, but it shows in whether the cookies went along.
    if logged_in:
        credentials = "same-origin" if request.same_origin else "include"
    else:
        credentials = "omit" if (_reply(jar) or {}).get("cookies") else "same-origin"
    exchange = _with_request_body(request)._replace(credentials=credentials)
    if body is None:
        return [exchange]
    reply = _reply(body)
    if not reply or (request.size and not reply["body"]):
        return [exchange._replace(missing="Chrome no longer has it; tab.fetch(item) asks again")]
    exchange = _with_body(exchange, reply, request.size)
    if request.is_event_stream and isinstance(exchange.body, bytes):
        return _as_events(exchange, EventParser().feed(exchange.body, final=True))
    return [exchange]


def _with_body(exchange: Exchange, reply: Params, size: int) -> Exchange:
    """Chrome gives some bodies as text that it has decoded by a guess. `size` tells how to undo that."""
    if reply["base64Encoded"]:
        return exchange._replace(body=pybase64.b64decode(reply["body"]))
    text: str = reply["body"]
    encoded = text.encode(errors="replace")
    if size in (0, len(encoded), len(encoded) + 3):  # 3 for a byte order mark.
        return exchange._replace(body=encoded)
    if "charset" in exchange.content_type.lower():
        return exchange._replace(body=encoded, content_type=exchange.content_type.partition(";")[0])
    # Its guess is Windows-1252, with the five unused bytes mapped to themselves.
    return exchange._replace(body=b"".join(each.encode("cp1252", "ignore") or each.encode("latin-1", "replace") for each in text))


def _as_events(exchange: Exchange, events: list[tuple[str, str]]) -> list[Exchange]:
    return [as_event(exchange, name, text) for name, text in events]


def as_event(request: Exchange, name: str, text: str) -> Exchange:
    return request._replace(method="SSE", body=text, event="" if name == "message" else name)
