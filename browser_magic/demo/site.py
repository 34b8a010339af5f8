"""The demo's pages, its login and its price feed."""

from __future__ import annotations

import asyncio
import contextlib
import itertools
import random
import secrets
from datetime import UTC, datetime
from pathlib import Path

from aiohttp import web
from aiohttp.typedefs import Handler

from .api import Api

_STATIC = Path(__file__).with_name("static")
_OPENING_PRICES = {"ACME": 128.0, "BOLT": 54.5, "CRUX": 310.25, "DYNA": 17.8}
_TICK_SECONDS = 0.05


def create_app(port: int) -> web.Application:
    api = Api()
    # Browsers share cookies between ports, so two demo apps would sign each other out under one name.
    cookie, session = f"demo_session_{port}", secrets.token_urlsafe()

    @web.middleware
    async def require_login(request: web.Request, handler: Handler) -> web.StreamResponse:
        if request.path.startswith(("/api/", "/ws/")) and request.cookies.get(cookie) != session:
            raise web.HTTPFound("/login")
        return await handler(request)

    async def portal(_: web.Request) -> web.Response:
        response = _page("index.html", csrf_token=api.csrf_token)
        response.set_cookie(cookie, session, httponly=True, samesite="Lax")
        return response

    async def login(_: web.Request) -> web.Response:
        return _page("login.html")

    async def logout(_: web.Request) -> web.Response:
        response = web.Response(status=302, headers={"Location": "/login"})
        response.del_cookie(cookie)
        return response

    async def close_database(_: web.Application) -> None:
        api.database.close()

    app = web.Application(middlewares=[require_login])
    app.add_routes([web.get("/", portal), web.get("/login", login), web.get("/logout", logout)])
    app.add_routes([web.get("/ws/prices", _price_feed), web.static("/static", _STATIC), *api.routes()])
    app.on_cleanup.append(close_database)
    return app


def _page(name: str, **fields: str) -> web.Response:
    text = (_STATIC / name).read_text(encoding="utf-8").format_map(fields)
    return web.Response(text=text, content_type="text/html", headers={"Cache-Control": "no-store"})


async def _price_feed(request: web.Request) -> web.WebSocketResponse:
    socket = web.WebSocketResponse(compress=False)
    await socket.prepare(request)
    ticking = asyncio.create_task(_send_ticks(socket))
    try:
        async for _ in socket:
            pass
    finally:
        ticking.cancel()
    return socket


async def _send_ticks(socket: web.WebSocketResponse) -> None:
    prices = dict(_OPENING_PRICES)
    with contextlib.suppress(ConnectionError):
        for symbol in itertools.cycle(prices):
            prices[symbol] *= random.lognormvariate(0, 0.002)
            now = datetime.now(UTC).isoformat(timespec="milliseconds")
            await socket.send_json({"symbol": symbol, "price": round(prices[symbol], 2), "time": now})
            await asyncio.sleep(_TICK_SECONDS)
