"""The demo's HTTP API, with the habits of real ones: paging, a rate limit, a bearer token, a CSRF check."""

from __future__ import annotations

import csv
import io
import secrets
import sqlite3
import time
from collections import deque
from typing import Any

from aiohttp import web

from .data import Database

_REQUESTS_A_SECOND = 8
_ACTIVITY_ITEMS = 120


class Api:
    def __init__(self) -> None:
        self.database = Database()
        self.bearer_token = secrets.token_urlsafe()
        self.csrf_token = secrets.token_urlsafe()
        self._recent: deque[float] = deque(maxlen=_REQUESTS_A_SECOND)
        self._notes: list[dict[str, object]] = []

    def routes(self) -> list[web.RouteDef]:
        return [
            web.get("/api/orders", self.orders),
            web.get("/api/orders.csv", self.export),
            web.get(r"/api/orders/{id:\d{1,19}}", self.order),
            web.get("/api/activity", self.activity),
            web.get("/api/token", self.token),
            web.get("/api/notes", self.notes),
            web.post("/api/notes", self.add_note),
            web.post("/api/graphql", self.graphql),
            web.post("/api/query", self.query),
        ]

    async def orders(self, request: web.Request) -> web.Response:
        now = time.monotonic()
        if len(self._recent) == _REQUESTS_A_SECOND and now - self._recent[0] < 1:
            raise web.HTTPTooManyRequests(text="Slow down.", headers={"Retry-After": "1"})
        self._recent.append(now)

        query = request.query
        limit = min(_whole(query.get("limit", 200), "limit", 1), 500)
        start = _whole(query.get("cursor") or query.get("offset", 0), "offset")
        start += (_whole(query.get("page", 1), "page", 1) - 1) * limit
        rows = self.database.rows("SELECT * FROM orders WHERE status LIKE ?", query.get("status", "%"))
        page = {"items": rows[start : start + limit], "total": len(rows), "next": None, "cursor": None}
        if start + limit >= len(rows):
            return web.json_response(page)
        kept = {name: value for name, value in query.items() if name not in ("offset", "page")}
        cursor = str(start + limit)
        link = str(request.url.with_query({**kept, "cursor": cursor}))
        page |= {"next": link, "cursor": cursor}
        return web.json_response(page, headers={"Link": f'<{link}>; rel="next"'})

    async def order(self, request: web.Request) -> web.Response:
        key = request.match_info["id"]
        for row in self.database.rows("SELECT * FROM orders WHERE id = ? OR number = ?", key, key):
            return web.json_response(row)
        raise web.HTTPNotFound(text="There is no such order.")

    async def export(self, _: web.Request) -> web.Response:
        rows, text = self.database.rows("SELECT * FROM orders"), io.StringIO()
        writer = csv.DictWriter(text, list(rows[0]))
        writer.writeheader()
        writer.writerows(rows)
        headers = {"Content-Disposition": 'attachment; filename="orders.csv"'}
        return web.Response(text=text.getvalue(), content_type="text/csv", headers=headers)

    async def activity(self, request: web.Request) -> web.Response:
        start = _whole(request.query.get("offset", 0), "offset")
        newest = "SELECT number, customer, status FROM orders ORDER BY number DESC LIMIT ?"
        rows = self.database.rows(newest, _ACTIVITY_ITEMS)
        return web.json_response({"items": rows[start : start + 20], "more": start + 20 < len(rows)})

    async def token(self, _: web.Request) -> web.Response:
        return web.json_response({"token": self.bearer_token})

    async def notes(self, _: web.Request) -> web.Response:
        return web.json_response({"items": self._notes})

    async def add_note(self, request: web.Request) -> web.Response:
        if request.headers.get("X-CSRF-Token") != self.csrf_token:
            raise web.HTTPForbidden(text="The X-CSRF-Token header is missing or wrong.")
        text = (await _body(request, "text"))["text"]
        self._notes.append({"id": len(self._notes) + 1, "text": text})
        return web.json_response(self._notes[-1], status=201)

    async def graphql(self, request: web.Request) -> web.Response:
        """Answers one query, `customers`, with all of its fields."""
        if request.headers.get("Authorization") != f"Bearer {self.bearer_token}":
            raise web.HTTPUnauthorized(text="The bearer token is missing or wrong.")
        body = await _body(request, "query")
        variables = body.get("variables") or {}
        if "customers" not in body["query"] or not isinstance(variables, dict):
            return web.json_response({"errors": [{"message": "The only query is `customers`."}]})
        matching = "SELECT * FROM customers WHERE country LIKE ? ORDER BY revenue DESC"
        rows = self.database.rows(matching, str(variables.get("country") or "%"))
        start = _whole(variables.get("after") or 0, "after")
        end = min(start + _whole(variables.get("first", 25), "first", 1), len(rows))
        page_info = {"endCursor": str(end), "hasNextPage": end < len(rows)}
        customers = {"totalCount": len(rows), "nodes": rows[start:end], "pageInfo": page_info}
        return web.json_response({"data": {"customers": customers}})

    async def query(self, request: web.Request) -> web.Response:
        try:
            return web.json_response(self.database.rows((await _body(request, "sql"))["sql"]))
        except (sqlite3.Error, TypeError, ValueError) as error:
            raise web.HTTPBadRequest(text=f"SQL error: {error}") from None


def _whole(value: object, name: str, least: int = 0) -> int:
    if not str(value).isdecimal() or int(str(value)) < least:
        raise web.HTTPBadRequest(text=f"`{name}` must be a whole number, {least} or more.")
    return int(str(value))


async def _body(request: web.Request, text_field: str) -> dict[str, Any]:
    try:
        body = await request.json()
    except ValueError:
        body = None
    if not isinstance(body, dict) or not isinstance(body.get(text_field), str):
        raise web.HTTPBadRequest(text=f"Send a JSON object with the text `{text_field}`.")
    return body
