"""What a watch delivers."""

from __future__ import annotations

import contextlib
import functools
from datetime import UTC, datetime
from typing import Any

from ..backends.cdp.network.exchange import Exchange
from ..urls import public_url
from . import bodies
from .masking import masked


class Item:
    """A response, a server-sent event (method `SSE`) or a WebSocket frame (method `WS`).

    `missing` says why `data` is None when Chrome could not give the body, and is otherwise "".
    Pass an item to `tab.fetch` to repeat its request.
    """

    def __init__(self, exchange: Exchange) -> None:
        self.exchange = exchange
        self.url = exchange.url
        self.method = exchange.method
        self.status = exchange.status
        self.missing = exchange.missing
        self.event = exchange.event
        self.is_message = exchange.method in ("WS", "SSE")

    @property
    def time(self) -> datetime:
        return datetime.fromtimestamp(self.exchange.time, UTC).astimezone()

    @property
    def headers(self) -> dict[str, str]:
        """The headers that the page's script set on the request."""
        return dict(self.exchange.headers)

    @functools.cached_property
    def data(self) -> Any:
        """The body, read as `tab.fetch` reads it. A frame or event is parsed if it is JSON."""
        body = self.exchange.body
        if self.missing:
            return None
        if isinstance(body, str):
            return _json_or_text(body)
        if self.method == "WS":
            return body
        return bodies.parse_leniently(body, self.url, self.exchange.content_type, self.exchange.disposition)

    @functools.cached_property
    def request(self) -> Any:
        """The body that was sent: parsed JSON, text or bytes. None if there was none."""
        sent = self.exchange.sent
        if not sent:
            return None
        value = bodies.parse_leniently(sent, self.url, self.exchange.headers.get("content-type", ""))
        return sent if isinstance(value, bodies.File) else value

    def public(self) -> dict[str, Any]:
        """What may be printed or saved: no headers, request body or query, and no tokens in the data."""
        data = self.data.getvalue() if isinstance(self.data, bodies.File) else masked(self.data)
        facts = {"time": self.time, "method": self.method, "status": self.status, "url": public_url(self.url)}
        extras = {"event": self.event, "missing": self.missing}
        return {**facts, **{name: text for name, text in extras.items() if text}, "data": data}

    def cells(self) -> dict[str, str]:
        """Its row in a display. A response shows only its shape, from which to read an `items` path."""
        if self.missing:
            content = f"(no body: {self.missing})"
        else:
            content = _outline(self.data, show_values=self.is_message)
        kind = " ".join(
            str(part) for part in (self.method, self.event if self.is_message else self.status) if part
        )
        return {"what": kind, "url": public_url(self.url).split("://")[-1], "data": content}

    def __repr__(self) -> str:
        return f"<Item {' '.join(self.cells().values())}>"


def _json_or_text(text: str) -> Any:
    with contextlib.suppress(ValueError, RecursionError):
        return bodies.parse_json(text)
    return text


def _outline(value: Any, show_values: bool, depth: int = 4) -> str:
    if isinstance(value, dict):
        if not depth:
            return "{…}"
        shown = dict(list(value.items())[:8])
        safe = masked(
            {key: each for key, each in shown.items() if isinstance(each, str)} if show_values else {}
        )
        parts = [
            f"{key[:30]}: {_outline(safe.get(key, each), show_values, depth - 1)}"
            for key, each in shown.items()
        ]
        return "{" + ", ".join([*parts, "…"] if len(value) > len(shown) else parts) + "}"
    if isinstance(value, list):
        if show_values and depth and len(value) <= 6:
            return f"[{', '.join(_outline(each, True, depth - 1) for each in value)}]"
        return f"[{len(value):,} item{'' if len(value) == 1 else 's'}]"
    if isinstance(value, str):
        if not show_values:
            return "text"
        text = masked(value[:2000])
        return repr(text if len(text) <= 60 else f"{text[:60]}…")
    if isinstance(value, bytes):
        return f"{len(value):,} bytes"
    return "number" if type(value) in (int, float) and not show_values else repr(value)
