"""`POST /eval`, for which the hub is a client of its own dialled-in tabs."""

from __future__ import annotations

import asyncio

import msgspec
from aiohttp import web

from ..backends.dialin.target import DialTab
from ..backends.hub_client import HubAddress
from ..errors import BrowserMagicError, ScriptError
from ..frame import Frame, Preferences
from .http import Milliseconds, Refusal, json_response, read_body
from .pages import Pages


class _Eval(msgspec.Struct, forbid_unknown_fields=True, rename="camel"):
    code: str
    tab: str | None = None
    timeout_ms: Milliseconds = 30_000


class EvalRoute:
    def __init__(self, address: HubAddress, pages: Pages) -> None:
        self._address = address
        self._pages = pages
        self._frames: dict[str, Frame] = {}

    def routes(self) -> list[web.RouteDef]:
        return [web.post("/eval", self._eval)]

    async def _eval(self, request: web.Request) -> web.Response:
        body = await read_body(request, _Eval)
        frame = self._frame(body.tab)
        lines: list[dict[str, str]] = []
        try:
            # A client that hangs up cancels this handler, and with it the work in the page.
            value = await frame.aeval(
                body.code,
                timeout=body.timeout_ms / 1000,
                console=lambda level, text: lines.append({"level": level, "text": text}),
            )
            return await asyncio.to_thread(json_response, {"ok": True, "value": value, "console": lines})
        except BrowserMagicError as error:
            stack = error.stack if isinstance(error, ScriptError) else ""
            return json_response({"ok": False, "error": str(error), "stack": stack, "console": lines})

    def _frame(self, name: str | None) -> Frame:
        names = self._pages.names()
        if name is None and len(names) == 1:
            (name,) = names
        if name is None or name not in names:
            if not names:
                raise Refusal(404, "No tab has dialled in. Connect one with `browser-magic snippet NAME`.")
            raise Refusal(400 if name is None else 404, f"`tab` must be one of: {', '.join(names)}.")
        if name not in self._frames:
            self._frames[name] = Frame(DialTab(name, lambda: self._address), Preferences())
        return self._frames[name]
