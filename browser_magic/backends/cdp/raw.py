"""`tab.cdp`: a pychrome tab on a session of its own. Imported on first use, as pychrome is slow to load."""

from __future__ import annotations

import json
import logging
import queue
import threading
from typing import Any

import pychrome

from ...errors import Timeout
from ...waiting import Deadline, result_of
from .connection import ProtocolError, Session

_MAX_COMMAND_BYTES = 100 << 20
#: What the browser answers by itself. Other commands to a crashed tab are held until it is loaded again.
_NEEDS_NO_PAGE = ("Browser.", "Target.", "Page.navigate", "Page.reload", "Page.close", "Page.bringToFront")


class RawTab(pychrome.Tab):  # type: ignore[misc]
    """It is started already, and shares the browser's one socket. Listeners run on a thread of their own."""

    def __init__(self, session: Session, target_id: str) -> None:
        super().__init__(id=target_id, type="page")
        self.status = self.status_started
        self._session = session
        self._events: queue.SimpleQueue[dict[str, Any] | None] = queue.SimpleQueue()
        self._has_page = False
        session.on("Inspector.targetCrashed", lambda _: setattr(self, "_has_page", False))
        session.on("*", self._events.put)
        session.on("end", lambda _: self._events.put(None))
        threading.Thread(target=self._dispatch, name="browser_magic-cdp", daemon=True).start()

    def __getattr__(self, name: str) -> Any:
        # pychrome takes every name for a domain, which would make IPython call `_repr_html_` in the page.
        if not name[:1].isupper():
            raise AttributeError(name)
        return super().__getattr__(name)

    @property
    def is_open(self) -> bool:
        return self._session.reason is None

    def call_method(self, _method: str, *args: object, _timeout: float | None = None, **params: Any) -> Any:
        if args:
            raise pychrome.CallMethodException("the params should be key=value format")
        # Chrome answers a NaN with an error that names no call, and a longer command by closing the socket.
        if len(json.dumps(params, allow_nan=False)) > _MAX_COMMAND_BYTES - 1000:
            raise pychrome.CallMethodException(
                f"{_method} is over the browser's limit of 100 MB for a command."
            )
        deadline = Deadline(_timeout)
        try:
            if not (self._has_page or _method.startswith(_NEEDS_NO_PAGE)):
                result_of(self._session.probe(), deadline, "the browser")
                self._has_page = True
            return self._session.call(_method, deadline, **params)
        except ProtocolError as error:
            raise pychrome.CallMethodException(str(error)) from None
        except Timeout as error:
            raise pychrome.TimeoutException(str(error)) from None

    def start(self) -> bool:
        return False

    def stop(self) -> bool:
        was_open = self.is_open
        self._session.detach()
        return was_open

    def wait(self, timeout: float | None = None) -> bool:
        return self._session.wait_end(Deadline(timeout))

    def _dispatch(self) -> None:
        while event := self._events.get():
            if listener := self.event_handlers.get(event.get("method")):
                try:
                    listener(**event.get("params", {}))
                except Exception:
                    logging.getLogger("browser_magic").exception(
                        "The listener for %s failed.", event["method"]
                    )
        self.status = self.status_stopped
