"""The pages that have dialled in, and the relay between each of them and its clients.

A page keeps one socket for its name. For each client it opens another, so a slow client fills its own
socket only, and either side's going away is simply that socket closing.
"""

from __future__ import annotations

import asyncio
import contextlib
import secrets
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import TypeVar

import msgspec
from aiohttp import WSCloseCode, WSMessage, WSMsgType, web

from ..backends.dialin.frames import CUT_SHORT, PIECE_BYTES, WHOLE
from ..backends.hub_client import checked_name
from ..errors import BrowserMagicError, Reason
from ..settings import MB
from .http import Refusal, accept_socket, json_response, read_query
from .snippet import connect_script
from .tokens import same, sign

T = TypeVar("T")

#: How long a name may be vacant, as between two documents, before a call or a restarting bridge gives up.
CALL_GRACE_SECONDS = 3.0
RESTART_GRACE_SECONDS = 60.0

_GREETING_SECONDS = 30.0
_HANDOVER_SECONDS = 1.0
_HANG_UP_SECONDS = 0.5
_DESCRIBE_SECONDS = 0.2
_LEAVING_SECONDS = 3.0
_LAST_WORDS_SECONDS = 0.5
#: Counted in ticks, not by the clock, so that a pause of the hub's own is not taken for a stall.
_STALL_TICKS, _TICK_SECONDS = 8, 0.05
_LINK_FRAME_BYTES = 4 * PIECE_BYTES
_DATA = WSMsgType.TEXT, WSMsgType.BINARY

# page/dialin-link.js closes with these.
_REASONS: dict[int | None, Reason] = {4000: "navigated", 4001: "tab closed"}
_FIREFOX_CRASH = "Child was killed"


class _Hello(msgspec.Struct):
    name: str
    nonce: str


class _About(msgspec.Struct, kw_only=True):
    title: str
    url: str
    leaving: bool = False


class _Registration(_About):
    token: str
    expose: list[str] | None


class _Wanted(msgspec.Struct, forbid_unknown_fields=True):
    name: str
    loaded: bool = False


@dataclass
class _Page:
    socket: web.WebSocketResponse
    about: _About
    expose: list[str] | None
    #: Whether it went just after saying that it was about to leave.
    is_leaving: bool = False
    #: The text of the frame that closed one of its sockets.
    last_words: str = ""
    fresh: asyncio.Event = field(default_factory=asyncio.Event)
    gone: asyncio.Event = field(default_factory=asyncio.Event)
    #: The links that the page has been asked to open, by their one-time keys.
    calls: dict[str, asyncio.Future[_Line | None]] = field(default_factory=dict)


@dataclass
class _Line:
    """The page's end of a link. Its handler has to stay until `done`, or aiohttp closes the socket."""

    socket: web.WebSocketResponse
    page: _Page
    is_chromium: bool
    done: asyncio.Event = field(default_factory=asyncio.Event)
    #: For how long the page has sent nothing; None while a frame of its is being passed on.
    idle_ticks: int | None = 0


class _Ended(ConnectionResetError):
    def __init__(self, frame: WSMessage) -> None:
        self.words = frame.extra or ""


class Pages:
    def __init__(self, key: str, port: int) -> None:
        self._key = key
        self._port = port
        self._pages: dict[str, _Page] = {}
        self._started = time.monotonic()
        self._vacated: dict[str, float] = {}
        self._changed = asyncio.Event()

    def names(self) -> list[str]:
        return list(self._pages)

    def page_routes(self) -> list[web.RouteDef]:
        return [
            web.get("/connect.js", self._script),
            web.get("/dial", self._dial),
            web.get("/answer", self._answer),
        ]

    def control_routes(self) -> list[web.RouteDef]:
        return [web.get("/tabs", self._tabs), web.get("/link", self._link)]

    async def _script(self, _: web.Request) -> web.Response:
        return web.Response(text=connect_script(self._port), content_type="text/javascript")

    async def _dial(self, request: web.Request) -> web.StreamResponse:
        socket = await accept_socket(request, MB)
        with contextlib.suppress(ConnectionError, TimeoutError):
            try:
                async with asyncio.timeout(_GREETING_SECONDS):
                    name, page = await self._greet(socket)
                await self._hold(name, page)
            except BrowserMagicError as error:
                await socket.send_json({"type": "refused", "error": str(error)})
        return socket

    async def _greet(self, socket: web.WebSocketResponse) -> tuple[str, _Page]:
        hello = await _receive(socket, _Hello)
        name = checked_name(hello.name, "A tab's name")
        token = sign(self._key, name)
        # We prove ourselves first: a page that redials must not obey whatever has taken the port meanwhile.
        await socket.send_json({"type": "proof", "proof": sign(token, f"{self._port} {hello.nonce}")})
        given = await _receive(socket, _Registration)
        if not same(given.token, token):
            raise Refusal(401, f"The token is not the one for {name!r}. `browser-magic snippet` prints it.")
        if not await self._until(lambda: name not in self._pages, _HANDOVER_SECONDS):
            raise Refusal(409, f"Another tab is connected as {name!r}. Close it, or use another name.")
        return name, _Page(socket, given, given.expose)

    async def _hold(self, name: str, page: _Page) -> None:
        self._pages[name], leaves_by = page, 0.0
        try:
            self._announce()
            await page.socket.send_json({"type": "welcome"})
            while True:
                page.about = await _receive(page.socket, _About)
                if page.about.leaving:
                    leaves_by = time.monotonic() + _LEAVING_SECONDS
                page.fresh.set()
        except _Ended as ended:
            page.last_words = ended.words or page.last_words
            page.is_leaving = time.monotonic() < leaves_by
        finally:
            del self._pages[name]
            page.gone.set()
            self._vacated[name] = time.monotonic()
            for call in page.calls.values():
                if not call.done():
                    call.set_result(None)
            self._announce()

    async def _tabs(self, request: web.Request) -> web.Response:
        pages = {name: page for name, page in self._pages.items() if request.query.get("name", name) == name}
        await asyncio.gather(*map(_refresh, pages.values()))
        tabs = [
            {"name": name, "title": page.about.title, "url": page.about.url, "expose": page.expose}
            for name, page in pages.items()
            if name in self._pages
        ]
        return json_response({"tabs": tabs})

    async def _link(self, request: web.Request) -> web.StreamResponse:
        wanted = read_query(request, _Wanted)
        client = await accept_socket(request, _LINK_FRAME_BYTES)
        reason, is_cut_short = "tab closed", False
        if line := await self._call(wanted):
            try:
                await _relay(client, line, request.transport)
            finally:
                line.done.set()
            reason, is_cut_short = await _ending(line)
        with contextlib.suppress(ConnectionError):
            for frame in (b"", reason.encode(), CUT_SHORT if is_cut_short else WHOLE):
                await client.send_bytes(frame)
            # The client hangs up. If we did, a paused one's next write would reset what it had not yet read.
            async for _ in client:
                pass
        return client

    async def _call(self, wanted: _Wanted) -> _Line | None:
        """Have the page that holds the name, now or soon, open a socket."""
        grace = RESTART_GRACE_SECONDS if wanted.loaded else CALL_GRACE_SECONDS
        while True:
            left = self._vacated.get(wanted.name, self._started) + grace - time.monotonic()
            if not await self._until(lambda: wanted.name in self._pages, left):
                return None
            page, key = self._pages[wanted.name], secrets.token_hex(16)
            page.calls[key] = asyncio.get_running_loop().create_future()
            try:
                with contextlib.suppress(ConnectionError):
                    await page.socket.send_json({"type": "call", "key": key, "loaded": wanted.loaded})
                if line := await page.calls[key]:
                    return line
            finally:
                del page.calls[key]

    async def _answer(self, request: web.Request) -> web.StreamResponse:
        key = request.query.get("key", "")
        page = next((page for page in self._pages.values() if key in page.calls), None)
        if page is None or (call := page.calls[key]).done():
            raise Refusal(403, "Nobody is calling with this key.")
        is_chromium = "Chrome/" in request.headers.get("User-Agent", "")
        line = _Line(await accept_socket(request, _LINK_FRAME_BYTES), page, is_chromium)
        if not call.done():
            call.set_result(line)
            await line.done.wait()
        return line.socket

    def _announce(self) -> None:
        self._changed.set()
        self._changed = asyncio.Event()

    async def _until(self, condition: Callable[[], bool], seconds: float) -> bool:
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                while not condition():
                    await self._changed.wait()
        return condition()


async def _receive(socket: web.WebSocketResponse, shape: type[T]) -> T:
    frame = await socket.receive()
    if frame.type not in _DATA:
        raise _Ended(frame)
    try:
        return msgspec.json.decode(frame.data, type=shape)
    except (ValueError, RecursionError) as error:
        raise Refusal(400, f"The frame is malformed: {error}. Use the snippet of this release.") from None


async def _refresh(page: _Page) -> None:
    """Ask for the title and URL. A busy page keeps the ones it last gave."""
    page.fresh.clear()
    with contextlib.suppress(TimeoutError, ConnectionError):
        async with asyncio.timeout(_DESCRIBE_SECONDS):
            await page.socket.send_json({"type": "describe"})
            await page.fresh.wait()


async def _relay(client: web.WebSocketResponse, line: _Line, transport: asyncio.Transport | None) -> None:
    """Until either side ends, after all that it sent has been passed on."""
    jobs = _to_page(client, line), _to_client(line, client), _stall(line), _hang_up(transport)
    pumps = [asyncio.create_task(job) for job in jobs]
    try:
        await asyncio.wait(pumps, return_when=asyncio.FIRST_COMPLETED)
    finally:
        for pump in pumps:
            pump.cancel()
    await asyncio.wait(pumps)


async def _to_page(client: web.WebSocketResponse, line: _Line) -> None:
    async for frame in client:
        await _pass_on(frame, line.socket)


async def _to_client(line: _Line, client: web.WebSocketResponse) -> None:
    while (frame := await line.socket.receive()).type in _DATA:
        line.idle_ticks = None
        await _pass_on(frame, client)
        line.idle_ticks = 0
    line.page.last_words = frame.extra or line.page.last_words


async def _pass_on(frame: WSMessage, sink: web.WebSocketResponse) -> None:
    # An empty frame is how the hub announces the end, so nobody else may send one.
    if frame.type in _DATA and frame.data:
        with contextlib.suppress(ConnectionError):
            await sink.send_bytes(frame.data.encode() if frame.type is WSMsgType.TEXT else frame.data)


async def _stall(line: _Line) -> None:
    """A page that is frozen in the back/forward cache with data still to send never closes its socket."""
    await line.page.gone.wait()
    while (line.idle_ticks or 0) < _STALL_TICKS:
        await asyncio.sleep(_TICK_SECONDS)
        if line.idle_ticks is not None:
            line.idle_ticks += 1


async def _hang_up(transport: asyncio.Transport | None) -> None:
    """asyncio reports a closed connection only once it has sent the rest, which a dead client never takes."""
    while transport and not (transport.is_closing() and transport.get_write_buffer_size()):
        await asyncio.sleep(_HANG_UP_SECONDS)
    if transport:
        transport.abort()


async def _ending(line: _Line) -> tuple[Reason, bool]:
    """The reason, and whether it was cut short. If the line gave none, the socket for its name may have."""
    if reason := _REASONS.get(line.socket.close_code):
        return reason, False
    with contextlib.suppress(TimeoutError):
        await asyncio.wait_for(line.page.gone.wait(), _LAST_WORDS_SECONDS)
    if reason := _REASONS.get(line.page.socket.close_code):
        return reason, True
    if WSCloseCode.GOING_AWAY not in (line.socket.close_code, line.page.socket.close_code):
        return "browser disconnected", False
    reason = _why_the_browser_closed(line)
    # Firefox closes after what the page had sent. Chromium drops what was still in the page's process.
    # A crash is a fault by its very name.
    return reason, reason == "tab closed" or line.socket.close_code != WSCloseCode.GOING_AWAY


def _why_the_browser_closed(line: _Line) -> Reason:
    """Besides a crash: Firefox does so as a navigation begins, and Chromium on `window.close()`."""
    if line.is_chromium:
        return "tab closed" if line.page.is_leaving else "tab crashed"
    return "tab crashed" if line.page.last_words == _FIREFOX_CRASH else "navigated"
