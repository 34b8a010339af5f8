"""The bus's routes: two sockets for `Bus`, and plain HTTP for everything else."""

from __future__ import annotations

import asyncio
import contextlib
import time
from collections.abc import Callable
from typing import Annotated, Any, TypeVar

import msgspec
from aiohttp import WSMsgType, web

from ..backends.hub_client import checked_name
from ..bus.message import Gap, Message, Unanswered, answer_in, no_answer, packed, unpacked
from ..bus.wire import ASK_SECONDS, MAX_MESSAGE_BYTES, Envelope, Receipt, pack, read_post
from ..errors import BrowserMagicError
from ..waiting import Deadline
from .http import Milliseconds, Refusal, accept_socket, json_response, read_body, read_query
from .log import BusLog

T = TypeVar("T")

_INLINE_BYTES = 1 << 16
_ENVELOPE_BYTES = 1 << 12


class _Send(msgspec.Struct, forbid_unknown_fields=True, rename="camel"):
    sender: str
    type: str
    to: str | None = None
    payload: Any = None
    reply_to: str | None = None


class _Ask(msgspec.Struct, forbid_unknown_fields=True, rename="camel"):
    sender: str
    to: str
    type: str
    payload: Any = None
    timeout_ms: Milliseconds = ASK_SECONDS * 1000


class _Place(msgspec.Struct, forbid_unknown_fields=True, rename="camel"):
    name: str
    since: Annotated[int, msgspec.Meta(ge=0)] | None = None
    log: str | None = None


class _Poll(_Place):
    timeout_ms: Milliseconds = 0


class BusRoutes:
    def __init__(self, log: BusLog) -> None:
        self._log = log
        self._started_at = log.last

    def routes(self) -> list[web.RouteDef]:
        return [
            web.get("/bus/post", self._post_socket),
            web.get("/bus/follow", self._follow_socket),
            web.post("/bus/send", self._send),
            web.post("/bus/ask", self._ask),
            web.get("/bus/poll", self._poll),
            web.get("/bus/events", self._events, allow_head=False),
        ]

    async def _post_socket(self, request: web.Request) -> web.StreamResponse:
        socket = await accept_socket(request, MAX_MESSAGE_BYTES + _ENVELOPE_BYTES)
        async for frame in socket:
            if frame.type is WSMsgType.ERROR:
                break
            try:
                post = read_post(frame.data)
                post.envelope.check_names()
                # Refused here, a bad payload is its sender's problem and not every reader's.
                await _aside(len(frame.data), unpacked, post.envelope.payload)
                if time.time() > post.expires:
                    break  # Its sender has been told that it was not sent, or will now try again.
                seq = post.resent_after is not None and self._log.find(post.envelope.id, post.resent_after)
                receipt = Receipt(self._log.id, seq or self._log.append(post.envelope))
            except BrowserMagicError as error:
                receipt = Receipt(error=str(error))
            except Exception as error:
                receipt = Receipt(error=f"The frame is not a bus message: {error}")
            await socket.send_bytes(pack(receipt))
        return socket

    async def _follow_socket(self, request: web.Request) -> web.StreamResponse:
        place = read_query(request, _Place)
        socket = await accept_socket(request, _ENVELOPE_BYTES)
        try:
            since = self._start(place)
        except Refusal as error:
            if place.log is None:
                await socket.send_bytes(pack(Receipt(error=str(error))))
                return socket
            # The client sees the gap in the receipt. What was logged before this hub started is stale.
            since = self._started_at
        await socket.send_bytes(pack(Receipt(self._log.id, since)))

        async def push() -> None:
            async with contextlib.aclosing(self._log.follow(place.name, since)) as batches:
                with contextlib.suppress(ConnectionError):
                    async for batch in batches:
                        await socket.send_bytes(pack(batch))

        pushing = asyncio.create_task(push())
        try:
            await socket.receive()
        finally:
            pushing.cancel()
        return socket

    async def _send(self, request: web.Request) -> web.Response:
        body = await read_body(request, _Send)
        envelope = await _envelope(request, body)
        envelope.reply_to = body.reply_to
        return json_response({"ok": True, "seq": self._log.append(envelope), "id": envelope.id})

    async def _ask(self, request: web.Request) -> web.Response:
        body = await read_body(request, _Ask)
        question = await _envelope(request, body)
        question.asked = True
        deadline = Deadline(body.timeout_ms / 1000)
        since = self._log.append(question)
        while batch := await self._next_batch(body.sender, since, deadline):
            since = batch[-1].seq
            if answer := next((e for e in batch if e.reply_to == question.id), None):
                try:
                    return json_response({"ok": True, "payload": answer_in(answer)})
                except Unanswered as error:
                    raise Refusal(502, str(error)) from None
        raise Refusal(504, str(no_answer(body.to, deadline)))

    async def _poll(self, request: web.Request) -> web.Response:
        query = read_query(request, _Poll)
        batch = await self._next_batch(query.name, self._start(query), Deadline(query.timeout_ms / 1000))
        reply = {
            "messages": [msgspec.Raw(await _as_json(envelope)) for envelope in batch],
            "since": batch[-1].seq if batch else self._log.last,
            "log": self._log.id,
        }
        return web.Response(body=msgspec.json.encode(reply) + b"\n", content_type="application/json")

    async def _events(self, request: web.Request) -> web.StreamResponse:
        place = read_query(request, _Place)
        if last_event := request.headers.get("Last-Event-ID"):
            place.log, _, seq = last_event.partition(":")
            if not seq.isdecimal() or len(seq) > 18:
                raise Refusal(400, "Last-Event-ID must be the id of an event, unchanged.")
            place.since = int(seq)
        since = self._start(place)
        response = web.StreamResponse(headers={"Content-Type": "text/event-stream"})
        await response.prepare(request)
        log = self._log.id.encode()
        # An id at once, so that a client that drops before its first message resumes from here.
        await response.write(b"id: %s:%d\n\n" % (log, since))
        async with contextlib.aclosing(self._log.follow(place.name, since)) as batches:
            async for batch in batches:
                events = [b"id: %s:%d\ndata: %s\n\n" % (log, e.seq, await _as_json(e)) for e in batch]
                await response.write(b"".join(events))
        return response

    def _start(self, place: _Place) -> int:
        checked_name(place.name, "A bus name")
        if place.log not in (None, self._log.id):
            raise Refusal(410, f"{Gap()} Read it with since={self._started_at} and log={self._log.id}.")
        if place.since is not None and place.since > self._log.last:
            raise Refusal(
                410,
                f"The log ends at message {self._log.last}, before {place.since}: there is a gap if the hub "
                "has restarted without --history. Give a lower `since`, or none to start at now.",
            )
        return self._log.last if place.since is None else place.since

    async def _next_batch(self, name: str, since: int, deadline: Deadline) -> list[Envelope]:
        """What is in the log already, or else the first to come in time. Empty only at the log's end."""
        with contextlib.suppress(TimeoutError):
            async with contextlib.aclosing(self._log.follow(name, since)) as batches:
                async with asyncio.timeout(deadline.left):
                    return await anext(batches)
        batch: list[Envelope] = []
        while not batch and since < self._log.last:
            batch, since = self._log.read(name, since)
        return batch


async def _envelope(request: web.Request, body: _Send | _Ask) -> Envelope:
    payload = await _aside(len(await request.read()), packed, body.payload)
    envelope = Envelope("", body.sender, body.to, body.type, payload)
    envelope.check_names()
    return envelope


async def _as_json(envelope: Envelope) -> bytes:
    return await _aside(len(envelope.payload), lambda e: Message.open(e).to_json(), envelope)


async def _aside(size: int, work: Callable[[Any], T], data: Any) -> T:
    """`work(data)`, on another thread if it is large enough to hold up other clients."""
    return work(data) if size < _INLINE_BYTES else await asyncio.to_thread(work, data)
