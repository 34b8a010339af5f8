"""What every route shares: the checks on a request, reading its input, and refusing it as JSON."""

from __future__ import annotations

from collections.abc import Collection
from typing import Annotated, Any, TypeVar

import msgspec
from aiohttp import hdrs, web
from aiohttp.typedefs import Handler, Middleware

from ..bus.wire import MAX_MESSAGE_BYTES
from ..errors import BrowserMagicError
from ..settings import MB
from ..values import to_json
from .tokens import same

T = TypeVar("T")

Milliseconds = Annotated[float, msgspec.Meta(ge=0, le=2**31)]

_OWN_HOSTS = ("127.0.0.1", "localhost")
_READ_BYTES = 120_000


class Refusal(BrowserMagicError):
    """A request is answered with `status` and this text."""

    def __init__(self, status: int, problem: str) -> None:
        self.status = status
        super().__init__(problem)


def json_response(body: Any, status: int = 200) -> web.Response:
    return web.Response(body=to_json(body) + b"\n", status=status, content_type="application/json")


def guard(token: str, open_paths: Collection[str]) -> Middleware:
    """Every path is a control route unless it is in `open_paths`, so a new route is closed by default."""

    @web.middleware
    async def check(request: web.Request, handler: Handler) -> web.StreamResponse:
        try:
            # A page that has pointed its own host name at 127.0.0.1 still sends that name.
            if request.headers.get(hdrs.HOST, "").lower().rsplit(":", 1)[0] not in _OWN_HOSTS:
                raise Refusal(403, "The Host header must be 127.0.0.1 or localhost.")
            if request.path not in open_paths:
                _check_control(request, token)
            return await handler(request)
        except Refusal as error:
            status, problem = error.status, str(error)
        except BrowserMagicError as error:
            status, problem = 400, str(error)
        except web.HTTPRequestEntityTooLarge:
            status, problem = 413, f"The body is over the limit of {MAX_MESSAGE_BYTES // MB} MB."
        except web.HTTPException as error:
            status, problem = error.status, f"{error.reason}: {request.method} {request.path}."
        return json_response({"ok": False, "error": problem}, status)

    return check


def _check_control(request: web.Request, token: str) -> None:
    if hdrs.ORIGIN in request.headers:
        raise Refusal(403, "Web pages may not use this route. Send the request without an Origin header.")
    scheme, _, given = request.headers.get(hdrs.AUTHORIZATION, "").partition(" ")
    if scheme.lower() != "bearer" or not same(given.strip(), token):
        raise Refusal(401, "Send `Authorization: Bearer TOKEN`, with the token in hub.json.")


async def read_body(request: web.Request, shape: type[T]) -> T:
    try:
        return msgspec.json.decode((await request.read()).decode("utf-8-sig"), type=shape)
    except (ValueError, RecursionError, web.RequestPayloadError) as error:
        raise Refusal(400, f"The body must be a JSON object with {_fields(shape)}. {error}") from None


def read_query(request: web.Request, shape: type[T]) -> T:
    try:
        return msgspec.convert(dict(request.query), shape, strict=False)
    except ValueError as error:
        raise Refusal(400, f"The query takes {_fields(shape)}. {error}") from None


async def accept_socket(request: web.Request, max_bytes: int) -> web.WebSocketResponse:
    """A larger frame closes the socket with code 1009."""
    # No heartbeat: a kernel that holds the GIL would miss it, and a process that dies closes its sockets.
    socket = web.WebSocketResponse(compress=False, max_msg_size=max_bytes, timeout=1)
    await socket.prepare(request)
    # asyncio allocates this much for every read.
    # Its own 256 KB is an mmap: a third of a message's cost.
    setattr(request.transport, "max_size", _READ_BYTES)  # noqa: B010
    return socket


def _fields(shape: Any) -> str:
    return ", ".join(f.encode_name + ("" if f.required else "?") for f in msgspec.structs.fields(shape))
