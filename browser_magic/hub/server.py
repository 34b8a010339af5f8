"""The hub's life: its port, its thread, and the files by which it is found."""

from __future__ import annotations

import asyncio
import atexit
import contextlib
import errno
import json
import logging
import secrets
import socket
import sqlite3
import threading
from pathlib import Path
from typing import Self

from aiohttp import web
from aiohttp.http import HttpProcessingError

from .. import forks, settings
from ..backends import hub_lock
from ..backends.hub_client import DEFAULT_PORT, HubAddress, hub_file
from ..bus.wire import MAX_MESSAGE_BYTES
from ..errors import ConnectError
from . import invitation
from .bus_routes import BusRoutes
from .eval_route import EvalRoute
from .http import guard, json_response
from .log import BusLog
from .pages import Pages
from .tokens import page_key, write_private

_logger = logging.getLogger("browser_magic.hub")
# aiohttp quotes a request that it cannot parse, token and all. The client is told; the log is not.
_logger.addFilter(
    lambda record: (
        not (record.exc_info and isinstance(record.exc_info[1], HttpProcessingError | ConnectionError))
    )
)


class Hub:
    """A running hub, on a thread of its own. Port 0 takes any free port."""

    def __init__(self, port: int = DEFAULT_PORT, history: str | Path | None = None) -> None:
        self.history = Path(history).expanduser().absolute() if history else None
        with contextlib.ExitStack() as undo:
            undo.enter_context(contextlib.closing(_claim_home()))
            listener = undo.enter_context(_listen(port))
            self.port: int = listener.getsockname()[1]
            self.url = f"http://127.0.0.1:{self.port}"
            address = HubAddress(self.url, secrets.token_urlsafe(32))
            log = undo.enter_context(contextlib.closing(BusLog(self.history)))

            self._loop = asyncio.new_event_loop()
            undo.callback(self._loop.close)
            thread = threading.Thread(target=self._loop.run_forever, name="browser_magic hub", daemon=True)
            thread.start()
            undo.callback(thread.join)
            undo.callback(self._loop.call_soon_threadsafe, self._loop.stop)
            starting = _start(_application(address, log), listener)
            runner = asyncio.run_coroutine_threadsafe(starting, self._loop).result()
            undo.callback(lambda: asyncio.run_coroutine_threadsafe(_stop(runner), self._loop).result())

            write_private(hub_file(), json.dumps(vars(address)))
            undo.callback(hub_file().unlink, missing_ok=True)
            self._undo = undo.pop_all()
        self._listener, self._server = listener, runner.server
        self.closed = False
        forks.disown_in_children(self)
        atexit.register(self.close)

    def close(self) -> None:
        """Stop serving. Tabs and bus clients come back by themselves when a hub starts again."""
        if not self.closed:
            self.closed = True
            atexit.unregister(self.close)
            self._undo.close()

    def disown(self) -> None:
        """A forked child must hold neither the port nor a page's socket."""
        if self._server and not self.closed:
            self.closed = True
            transports = [each.transport for each in self._server.connections if each.transport]
            for held in [self._listener, *(each.get_extra_info("socket") for each in transports)]:
                forks.release(held.fileno())

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"<Hub {self.url}{', closed' if self.closed else ''}>"


def _claim_home() -> sqlite3.Connection:
    """Lock this home for one hub."""
    if not (lock := hub_lock.claim(settings.home())):
        where = ""
        with contextlib.suppress(ConnectError):
            where = f" at {HubAddress.read().url}"
        raise ConnectError(
            f"A hub is already running{where}.",
            advice="Use that one, stop it first, or set BROWSER_MAGIC_HOME to another folder for a second.",
        )
    hub_file().unlink(missing_ok=True)  # A killed hub's, which our lock would vouch for.
    return lock


def _listen(port: int) -> socket.socket:
    try:
        return socket.create_server(("127.0.0.1", port))
    except (OSError, OverflowError) as error:
        in_use = getattr(error, "errno", None) == errno.EADDRINUSE
        problem = "is in use by another program" if in_use else f"cannot be used ({error})"
        raise ConnectError(f"Port {port} {problem}.", advice="Choose another with --port.") from None


def _application(address: HubAddress, log: BusLog) -> web.Application:
    pages = Pages(page_key(), address.port)
    open_routes = [web.get("/health", _health), invitation.route(address), *pages.page_routes()]
    checks = guard(address.token, {route.path for route in open_routes})
    app = web.Application(middlewares=[checks], client_max_size=MAX_MESSAGE_BYTES)
    evals = EvalRoute(address, pages)
    app.add_routes([*open_routes, *pages.control_routes(), *evals.routes(), *BusRoutes(log).routes()])
    return app


async def _health(_: web.Request) -> web.Response:
    return json_response({"ok": True})


async def _start(app: web.Application, listener: socket.socket) -> web.AppRunner:
    runner = web.AppRunner(app, access_log=None, logger=_logger, handler_cancellation=True)
    await runner.setup()
    await web.SockSite(runner, listener).start()
    return runner


async def _stop(runner: web.AppRunner) -> None:
    # Sockets and event streams never finish by themselves, so there is nothing to wait for.
    assert runner.server
    for site in runner.sites:
        await site.stop()
    for connection in runner.server.connections:
        if connection.transport:
            connection.transport.abort()
    await runner.cleanup()
