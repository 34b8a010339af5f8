"""From an endpoint as a user writes it to one open socket on that browser."""

from __future__ import annotations

import base64
import json
import socket
import threading
from collections.abc import Callable
from typing import NamedTuple, TypeVar
from urllib.parse import SplitResult, unquote, urlsplit

import websocket

from ...errors import ConnectError, Timeout
from ...interrupts import Future
from ...urls import public_url
from ...waiting import Deadline, result_of
from ..transport import Transport, WebSocketTransport

T = TypeVar("T")
Say = Callable[[str], object]

ANSWER_SECONDS = 10.0
ALLOW_SECONDS = 120.0
_PROMPT_AFTER_SECONDS = 0.3
_DEFAULT_PORTS = {"http": 80, "https": 443, "ws": 80, "wss": 443}


class Found(NamedTuple):
    """An open line to a browser. `how` says in one line what happened; a pipe has no `endpoint`.

    Call `release` after closing the transport: it waits for a browser that ends with us to save its profile.
    """

    transport: Transport
    how: str
    endpoint: str | None
    release: Callable[[], None] = lambda: None


class Unreachable(Exception):
    """Why one address gave no browser, as a phrase. `status` is the HTTP status, if there was one."""

    def __init__(self, why: str, status: int | None = None) -> None:
        super().__init__(why)
        self.status = status


def parse(endpoint: str | int) -> SplitResult:
    """A port, `host:port`, or an http(s) or ws(s) URL, as a URL."""
    text = str(endpoint).strip()
    if text.lstrip(":").isdigit():
        text = f"127.0.0.1:{text.lstrip(':')}"
    try:
        url = urlsplit(text if "://" in text else f"http://{text}")
        has_port = url.port or (url.port is None and "://" in text)
        if url.scheme in _DEFAULT_PORTS and url.hostname and has_port and not any(map(str.isspace, text)):
            return url
    except ValueError:
        pass
    raise ConnectError(
        f"{public_url(str(endpoint))!r} is not an endpoint.",
        advice="Give a port (9222), host:port, or an http:// or ws:// address.",
    )


def address(url: SplitResult) -> str:
    """The host and port alone: the rest of an endpoint may be a secret."""
    return url.netloc.rpartition("@")[2]


def dial(url: SplitResult, say: Say) -> Transport:
    """Open the browser's socket, with at most one handshake that Chrome could ask its user about."""
    if url.path.startswith("/devtools/page/"):
        url = url._replace(scheme=url.scheme.replace("ws", "http"), path="")
    if url.scheme.startswith("http"):
        path = socket_path(url) or "/devtools/browser"
        url = url._replace(scheme=url.scheme.replace("http", "ws"), path=path)
    return _by_name_or_number(url, lambda url: _shake_hands(url, say))


def socket_path(url: SplitResult) -> str | None:
    """The path of the browser's socket; None for a 404, which is what the chrome://inspect switch serves."""
    try:
        body = _by_name_or_number(url, _get_version)
    except Unreachable as failure:
        if failure.status == 404:
            return None
        raise
    try:
        # Only the path: behind a tunnel or a container's port mapping, Chrome does not know its address.
        return str(urlsplit(json.loads(body)["webSocketDebuggerUrl"]).path)
    except (ValueError, LookupError, TypeError, AttributeError):
        raise Unreachable("it answers, but not as a browser's debugging port does") from None


def _by_name_or_number(url: SplitResult, attempt: Callable[[SplitResult], T]) -> T:
    """Chrome answers 500 to a Host that is a name, such as host.docker.internal; a proxy needs the name."""
    try:
        return attempt(url)
    except Unreachable as failure:
        if failure.status != 500 or url.scheme in ("https", "wss"):
            raise
        try:
            number = socket.gethostbyname(url.hostname or "")
        except OSError:
            raise failure from None
        if number == url.hostname:
            raise
    login, at, _ = url.netloc.rpartition("@")
    return attempt(url._replace(netloc=f"{login}{at}{number}:{url.port or 80}"))


def _login(url: SplitResult) -> dict[str, str]:
    if url.username is None:
        return {}
    secret = f"{unquote(url.username)}:{unquote(url.password or '')}"
    return {"Authorization": f"Basic {base64.b64encode(secret.encode()).decode()}"}


def _get_version(url: SplitResult) -> bytes:
    # Not urllib, which would send even 127.0.0.1 through `http_proxy`.
    from http import client

    kind = client.HTTPSConnection if url.scheme == "https" else client.HTTPConnection
    path = url.path.removesuffix("/").removesuffix("/version").removesuffix("/list").removesuffix("/json")
    connection = kind(url.hostname or "", url.port or _DEFAULT_PORTS[url.scheme], timeout=ANSWER_SECONDS)
    try:
        connection.request("GET", f"{path}/json/version?{url.query}".rstrip("?"), headers=_login(url))
        with connection.getresponse() as response:
            if response.status != 200:
                raise _refusal(response.status)
            return response.read(1 << 16)
    except (OSError, ValueError, client.HTTPException) as error:
        raise _failure(error) from None
    finally:
        connection.close()


def _shake_hands(url: SplitResult, say: Say) -> Transport:
    """Shake hands on a thread, so that this one can say why it takes long, and can be interrupted."""
    opened: Future[Transport] = Future()
    headers = [f"{name}: {value}" for name, value in _login(url).items()]

    def open_socket() -> None:
        try:
            opened.set_result(WebSocketTransport(url.geturl(), ALLOW_SECONDS, headers=headers))
        except websocket.WebSocketBadStatusException as error:
            opened.set_exception(_refusal(error.status_code))
        except Exception as error:
            opened.set_exception(_failure(error))

    threading.Thread(target=open_socket, name="browser_magic handshake", daemon=True).start()
    try:
        try:
            return result_of(opened, Deadline(_PROMPT_AFTER_SECONDS), "the handshake")
        except Timeout:
            say(f"Waiting for {address(url)}. If it asks about remote debugging, click Allow in Chrome.")
        return result_of(opened, Deadline(ALLOW_SECONDS), "the handshake")
    except BaseException as error:
        opened.add_done_callback(lambda late: None if late.exception() else late.result().close())
        if isinstance(error, Timeout):
            raise _failure(websocket.WebSocketTimeoutException()) from None
        raise


def _refusal(status: int) -> Unreachable:
    why = {
        401: "it wants credentials",
        403: "it refused us, as Chrome does when Cancel is clicked",
    }.get(status, "it answers, but not as a browser's debugging port does")
    return Unreachable(f"{why} (HTTP {status})", status)


def _failure(error: Exception) -> Unreachable:
    if isinstance(error, ConnectionRefusedError):
        return Unreachable("nothing is listening there")
    if isinstance(error, websocket.WebSocketTimeoutException):
        return Unreachable(f"it did not let us in within {ALLOW_SECONDS:g} s; was Allow clicked?")
    if isinstance(error, TimeoutError):
        return Unreachable("it did not answer in time")
    if isinstance(error, socket.gaierror):
        return Unreachable("that host name is unknown")
    if isinstance(error, OSError) and error.strerror:
        return Unreachable(error.strerror)
    return Unreachable("it does not speak a browser's debugging protocol")
