"""A small web app on loopback, to try browser_magic on without a network or an account."""

from __future__ import annotations

import asyncio
import socket
import threading
from typing import Self

from aiohttp import web

from .site import create_app

__all__ = ["App", "serve"]


class App:
    """The running demo app. Opening `url` signs the browser in."""

    def __init__(self, port: int) -> None:
        listener = socket.create_server(("127.0.0.1", port))
        port = listener.getsockname()[1]
        self.url = f"http://127.0.0.1:{port}"
        self._runner = web.AppRunner(create_app(port), access_log=None, shutdown_timeout=0.1)
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, name="browser_magic demo", daemon=True)
        self._thread.start()
        asyncio.run_coroutine_threadsafe(self._start(listener), self._loop).result()

    async def _start(self, listener: socket.socket) -> None:
        await self._runner.setup()
        await web.SockSite(self._runner, listener).start()

    def close(self) -> None:
        if self._thread.is_alive():
            asyncio.run_coroutine_threadsafe(self._runner.cleanup(), self._loop).result()
            self._loop.call_soon_threadsafe(self._loop.stop)
            self._thread.join()
            self._loop.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"<Demo app at {self.url}>" if self._thread.is_alive() else "<Demo app, closed>"


def serve(port: int = 0) -> App:
    """Start the demo app on a background thread, by default on a free port."""
    return App(port)
