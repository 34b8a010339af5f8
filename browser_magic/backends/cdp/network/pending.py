"""A request that is under way, and how Chrome's replies about it become an `Exchange`."""

from __future__ import annotations

import contextlib
import time
from concurrent.futures import Future

import pybase64

from ....errors import BrowserMagicError
from ....urls import origin_of
from ....waiting import Deadline, result_of
from ..connection import Params, Session
from .event_stream import EventParser
from .exchange import Exchange, Job, as_event, lower_keys

_REPLY_SECONDS = 120
#: What an empty body of no declared length takes on the wire: nothing, a last chunk, or an HTTP/2 frame.
_FRAMING_BYTES = (0, 5, 9)


class Pending:
    """Made from `Network.requestWillBeSent`. Only the jobs that it gives may wait for a reply."""

    def __init__(self, session: Session, event: Params) -> None:
        sent = event["request"]
        self.id: str = event["requestId"]
        self.session = session
        self.exchange = Exchange(
            sent["url"], sent["method"], time.time(), headers=lower_keys(sent["headers"])
        )
        self.is_event_source = event["type"] == "EventSource"
        self.is_event_stream = False
        self.parser: EventParser | None = None
        #: The decoded bytes that the page has read, which stays 0 when it reads them as a Blob.
        self.size = 0
        self._same_origin = origin_of(sent["url"]) == origin_of(event.get("documentURL", ""))
        self._posted = self._ask("Network.getRequestPostData") if sent.get("hasPostData") else None
        self._length: int | None = None
        self._header_bytes = 0
        self._may_be_empty = False
        self._no_store = False

    def answered(self, response: Params) -> None:
        headers = lower_keys(response["headers"])
        self.exchange = self.exchange._replace(
            status=response["status"],
            content_type=headers.get("content-type", ""),
            disposition=headers.get("content-disposition", ""),
        )
        self.is_event_stream = response["mimeType"] == "text/event-stream"
        self._no_store = "no-store" in headers.get("cache-control", "")
        self._header_bytes = response["encodedDataLength"]
        if response["status"] in (204, 205) or self.exchange.method == "HEAD":
            self._length = 0
        elif headers.get("content-length", "").isdecimal() and "content-encoding" not in headers:
            self._length = int(headers["content-length"])

    def finished(self, wire_bytes: int) -> None:
        if self._header_bytes and self._length is None:
            self._may_be_empty = wire_bytes - self._header_bytes in _FRAMING_BYTES

    @property
    def is_whole(self) -> bool:
        """Whether a `no-store` body is all there: Chrome calls it finished only if the page reads it."""
        return self._no_store and self.size == self._length

    def events(self, events: list[tuple[str, str]]) -> Job:
        now = time.time()
        return lambda: _as_events(self._with_request_body()._replace(time=now), events)

    def conclusion(self, missing: str, sent_cookies: bool | None) -> Job:
        """Asks for what it needs at once, since Chrome evicts bodies."""
        is_empty = self._length == 0
        self.exchange = self.exchange._replace(time=time.time(), missing="" if is_empty else missing)
        body = None if missing or is_empty else self._ask("Network.getResponseBody")
        jar = None
        if sent_cookies is False and self._same_origin:
            jar = self.session.send("Network.getCookies", urls=[self.exchange.url])

        def conclude() -> list[Exchange]:
            # Chrome does not report the credentials mode, but it shows in whether the cookies went along.
            if sent_cookies:
                credentials = "same-origin" if self._same_origin else "include"
            else:
                credentials = "omit" if (_reply(jar) or {}).get("cookies") else "same-origin"
            exchange = self._with_request_body()._replace(credentials=credentials)
            return self._with_response_body(exchange, _reply(body)) if body else [exchange]

        return conclude

    def _ask(self, method: str) -> Future[Params]:
        return self.session.send(method, requestId=self.id)

    def _with_request_body(self) -> Exchange:
        if self._posted is None:
            return self.exchange
        reply = _reply(self._posted)
        return self.exchange._replace(sent=_bytes_of(reply["postData"], reply) if reply else None)

    def _with_response_body(self, exchange: Exchange, reply: Params | None) -> list[Exchange]:
        # Chrome also gives "" for a body that it did not keep.
        if not reply or not (reply["body"] or self._may_be_empty):
            return [exchange._replace(missing="Chrome no longer has it; tab.fetch(item) asks again")]
        exchange = with_body(exchange, reply, self.size)
        if self.is_event_stream and isinstance(exchange.body, bytes):
            return _as_events(exchange, EventParser().feed(exchange.body, final=True))
        return [exchange]


def with_body(exchange: Exchange, reply: Params, size: int) -> Exchange:
    """Chrome gives some bodies as text that it has decoded by a guess. `size` tells how to undo that."""
    body = _bytes_of(reply["body"], reply)
    if reply["base64Encoded"] or size in (0, len(body), len(body) + 3):  # 3 for a byte order mark.
        return exchange._replace(body=body)
    if "charset" in exchange.content_type.lower() or not exchange.content_type.lower().startswith("text/"):
        return exchange._replace(body=body, content_type=exchange.content_type.partition(";")[0])
    # Its guess is Windows-1252, with the five unused bytes mapped to themselves.
    guessed = (each.encode("cp1252", "ignore") or each.encode("latin-1", "replace") for each in reply["body"])
    return exchange._replace(body=b"".join(guessed))


def _bytes_of(text: str, reply: Params) -> bytes:
    return pybase64.b64decode(text) if reply.get("base64Encoded") else text.encode(errors="replace")


def _reply(future: Future[Params] | None) -> Params | None:
    with contextlib.suppress(BrowserMagicError):
        return result_of(future, Deadline(_REPLY_SECONDS), "a body") if future else None
    return None


def _as_events(request: Exchange, events: list[tuple[str, str]]) -> list[Exchange]:
    return [as_event(request, name, text) for name, text in events]
