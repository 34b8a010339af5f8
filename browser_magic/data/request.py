"""A request for the page to make, and the changes that paging makes to it."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Self, TypedDict
from urllib.parse import parse_qsl, quote, unquote_plus, urlencode, urljoin, urlsplit

from ..errors import FetchError
from ..urls import origin_of, public_url
from ..values.plain import as_builtin, to_json
from . import bodies, paths
from .item import Item

_FORM = "application/x-www-form-urlencoded"
# Bytes on a command line that are not UTF-8 are sent as they were given.
_AS_TYPED = "surrogateescape"
_CREDENTIALS = ("include", "same-origin", "omit")
# The browser sets these itself, and would drop ours without a word.
_BROWSER_HEADER = re.compile(r"cookie|host|origin|referer|user-agent|content-length|accept-encoding|sec-.*")
# A redirect may take these anywhere: the browser itself removes `authorization` when the origin changes.
_FREE_TO_TRAVEL = {"accept", "accept-language", "content-type", "x-requested-with", "authorization"}


class RequestOptions(TypedDict, total=False):
    method: str | None
    params: Mapping[str, Any] | None
    headers: Mapping[str, Any] | None
    json: Any
    data: Mapping[str, Any] | str | bytes | None
    like: Item | None
    credentials: str | None


@dataclass(frozen=True, repr=False)
class Request:
    """`borrowed` says that the headers came from a captured request."""

    url: str
    method: str = "GET"
    headers: dict[str, str] = field(default_factory=dict)
    body: bytes | None = None
    credentials: str | None = None
    borrowed: bool = False

    @classmethod
    def build(cls, target: str | Item, options: RequestOptions) -> Self:
        json, data, like = options.get("json"), options.get("data"), options.get("like")
        credentials = options.get("credentials")
        if json is not None and data is not None:
            raise FetchError("A request has one body: give `json` or `data`, not both.")
        if credentials not in (None, *_CREDENTIALS):
            raise FetchError(f"`credentials` is one of {', '.join(_CREDENTIALS)}.")
        if isinstance(target, Item) and like is None:
            request = cls._repeating(target, new_body=json is not None or data is not None)
        elif not isinstance(target, str):
            raise FetchError(
                f"Give a URL, or one item of a watch with no `like`; not a {type(target).__name__}."
            )
        else:
            request = cls(resolved(target, "")) if like is None else cls._resembling(like, target)
        if json is not None or data is not None:
            request = request._with_body(json, data)
        elif request.body is None:
            request.headers.pop("content-type", None)
        return replace(
            request,
            url=_with_query(request.url, _mapping(options.get("params"), "params")),
            method=options.get("method") or request.method,
            headers=request.headers | _own_headers(_mapping(options.get("headers"), "headers")),
            credentials=credentials or request.credentials,
        )

    @classmethod
    def _resembling(cls, item: object, url: str) -> Self:
        if not isinstance(item, Item) or item.method == "WS":
            raise FetchError(
                "Only an HTTP request that a watch caught can be borrowed, such as w.messages[-1]."
            )
        url = resolved(url, item.url)
        if origin_of(url) != origin_of(item.url):
            raise FetchError(
                f"The captured headers belong to {origin_of(item.url)}, so they are not sent to "
                f"{public_url(url)}. Capture a request to that origin."
            )
        headers = {name: text for name, text in item.headers.items() if not _BROWSER_HEADER.fullmatch(name)}
        return cls(url, headers=headers, credentials=item.exchange.credentials, borrowed=True)

    @classmethod
    def _repeating(cls, item: Item, new_body: bool) -> Self:
        request = cls._resembling(item, item.url)
        if item.method == "SSE":
            raise FetchError(
                "An event stream never ends, so it cannot be fetched. Use `like` with another URL."
            )
        if item.exchange.sent is None and not new_body:
            raise FetchError("Chrome did not keep this request's body. Give it as `json` or `data`.")
        return replace(request, method=item.method, body=item.exchange.sent or None)

    def _with_body(self, json: Any, data: Any) -> Self:
        kind = self.headers.get("content-type", "")
        if json is not None:
            body, kind = to_json(json), kind if "json" in kind else "application/json"
        elif isinstance(data, Mapping):
            body, kind = _with_fields("", data).encode(), _FORM
        elif isinstance(data, str):
            body, kind = data.encode(errors=_AS_TYPED), kind or "text/plain;charset=UTF-8"
        elif isinstance(data, bytes | bytearray):
            body = bytes(data)
        else:
            raise FetchError(f"`data` is a dict of form fields, text or bytes; not a {type(data).__name__}.")
        headers = self.headers | ({"content-type": kind} if kind else {})
        return replace(
            self, method="POST" if self.method == "GET" else self.method, headers=headers, body=body
        )

    @property
    def pinned(self) -> bool:
        """Whether a redirect to another origin has to be refused."""
        return self.borrowed and not self.headers.keys() <= _FREE_TO_TRAVEL

    @property
    def secrets(self) -> list[str]:
        """What it sends that may be a token."""
        query = [value for _, value in parse_qsl(urlsplit(self.url).query)]
        return [
            *query,
            *(text for name, text in self.headers.items() if name not in ("accept", "content-type")),
        ]

    def get(self, name: str) -> Any:
        """The value of a query parameter, of `json.PATH` or of `data.FIELD`; None if there is none."""
        place, _, rest = name.partition(".")
        if place == "json" and rest:
            return paths.find(self._json(), rest)
        if place == "data" and rest:
            return dict(parse_qsl(self._form())).get(rest)
        return dict(parse_qsl(urlsplit(self.url).query)).get(name)

    def set(self, name: str, value: Any) -> Self:
        """A copy in which what `get` reads is `value`."""
        place, _, rest = name.partition(".")
        if place == "json" and rest:
            return replace(self, body=to_json(paths.replaced(self._json(), rest, value)))
        if place == "data" and rest:
            return replace(self, body=_with_fields(self._form(), {rest: value}).encode())
        return replace(self, url=_with_query(self.url, {name: value}))

    def moved(self, url: str, home: str) -> Self:
        """A copy for the next page's `url`. Headers and body stay within the origin of `home`."""
        if origin_of(url) == origin_of(home):
            return replace(self, url=url)
        if self.body is not None:
            raise FetchError(
                f"The next page is at another origin, {origin_of(url)}; the body is not sent there."
            )
        return type(self)(url, self.method, credentials="omit" if self.credentials == "omit" else None)

    def _json(self) -> Any:
        try:
            return bodies.parse_json(self.body or b"")
        except ValueError:
            raise FetchError("`json.…` names a place in a JSON body, and this request has none.") from None

    def _form(self) -> str:
        if bodies.media_type(self.headers.get("content-type", "")) != _FORM:
            raise FetchError("`data.…` names a field of a form, and this request has none.")
        return (self.body or b"").decode()


def resolved(url: str, base: str) -> str:
    """`url` made absolute, or as it is when `base` is empty."""
    try:
        urlsplit(url)
    except ValueError:
        raise FetchError("The URL is malformed. Check its host.") from None
    return urljoin(base, url)


def _mapping(value: Any, name: str) -> Mapping[str, Any]:
    if value is not None and not isinstance(value, Mapping):
        raise FetchError(f"`{name}` is a dict, not a {type(value).__name__}.")
    return value or {}


def _own_headers(headers: Mapping[str, Any]) -> dict[str, str]:
    named = {
        str(name).lower(): value.decode("latin-1") if isinstance(value, bytes) else str(value)
        for name, value in headers.items()
        if value is not None
    }
    if refused := [name for name in named if _BROWSER_HEADER.fullmatch(name)]:
        raise FetchError(f"A page cannot set {', '.join(refused)}: the browser sends its own. Leave it out.")
    return named


def _with_query(url: str, params: Mapping[str, Any]) -> str:
    if not params:
        return url
    address, _, query = url.partition("#")[0].partition("?")
    return f"{address}?{_with_fields(query, params)}"


def _with_fields(encoded: str, fields: Mapping[str, Any]) -> str:
    """`encoded` with `fields` set, or removed where None. The rest, which may be signed, is untouched."""
    kept = [
        pair for pair in encoded.split("&") if pair and unquote_plus(pair.partition("=")[0]) not in fields
    ]
    pairs = [(name, _field_text(each)) for name, value in fields.items() for each in _several(value)]
    return "&".join(filter(None, [*kept, urlencode(pairs, quote_via=quote, errors=_AS_TYPED)]))


def joined_headers(pairs: Iterable[tuple[str, str]]) -> dict[str, str]:
    """The values of a repeated name are joined, as HTTP defines."""
    headers: dict[str, str] = {}
    for name, value in pairs:
        name, value = name.strip().lower(), value.strip()
        headers[name] = f"{headers[name]}, {value}" if name in headers else value
    return headers


def _several(value: Any) -> list[Any]:
    """The values of one field, without the missing ones."""
    if isinstance(value, Iterator):  # Each page and each URL reads the fields again.
        raise FetchError(f"A field cannot be a {type(value).__name__}. Give list(...) of it.")
    value = as_builtin(value)
    is_many = isinstance(value, Collection) and not isinstance(value, str | bytes | Mapping)
    return [each for each in map(as_builtin, value if is_many else [value]) if each is not None]


def _field_text(value: Any) -> str | bytes:
    if isinstance(value, bytes):
        return value
    if isinstance(value, bool | Mapping):
        return to_json(value).decode()
    return str(value.isoformat() if hasattr(value, "isoformat") else value)
