"""A page of the hub's that shows a snippet, so that a notebook can frame it and never holds its token."""

from __future__ import annotations

import time
from collections.abc import Sequence
from urllib.parse import urlencode

import msgspec
from aiohttp import web
from markupsafe import Markup

from ..backends.hub_client import HubAddress
from .snippet import bookmarklet, snippet
from .tokens import same, sign

LIFE_SECONDS = 15 * 60

_PATH = "/snippet"
# Grey on a clear background suits the light or dark notebook around it.
_PAGE = Markup(
    "<!doctype html><title>browser_magic</title><style>"
    "body{{margin:0;color:#888;font:13px/20px system-ui,sans-serif}}"
    "pre{{margin:2px 0 8px;padding:0 8px;height:24px;font:12px/24px monospace;border:1px solid #8886;"
    "overflow:hidden;user-select:all;-webkit-user-select:all}}</style>{}"
)
_BOXES = Markup(
    "Click to select this, and paste it into the page's console:<pre>{}</pre>"
    "Or make a bookmark with this as its address:<pre>{}</pre>"
)


class _Offer(msgspec.Struct, array_like=True):
    name: str
    expose: list[str]
    full: bool
    until: int


def url(address: HubAddress, name: str, expose: Sequence[str], full: bool) -> str:
    """It works for `LIFE_SECONDS`, and only until that hub stops."""
    offer = msgspec.json.encode(_Offer(name, list(expose), full, int(time.time()) + LIFE_SECONDS)).decode()
    return f"{address.url}{_PATH}?{urlencode({'offer': offer, 'proof': sign(address.token, offer)})}"


def route(address: HubAddress) -> web.RouteDef:
    """It sends no CORS header, so a site that has learnt the URL still cannot read the answer."""

    async def show(request: web.Request) -> web.Response:
        status, body = 403, Markup("This has expired. Run <code>%browser serve</code> again.")
        signed = request.query.get("offer", "")
        if same(request.query.get("proof", ""), sign(address.token, signed)):
            offer = msgspec.json.decode(signed, type=_Offer)
            if time.time() < offer.until:
                script = snippet(offer.name, offer.expose, offer.full, address.port)
                status, body = 200, _BOXES.format(script, bookmarklet(script))
        headers = {"Cache-Control": "no-store", "X-Content-Type-Options": "nosniff"}
        return web.Response(text=_PAGE.format(body), status=status, headers=headers, content_type="text/html")

    return web.get(_PATH, show)
