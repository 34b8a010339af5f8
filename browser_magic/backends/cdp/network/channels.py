"""WebSockets and EventSources, and the URLs of those that were open before we listened.

Chrome reports their messages under an id that it never explains. The page's objects have the URLs, so each
gets a listener for one message: its answer comes right after the report of that same message.
"""

from __future__ import annotations

import contextlib
import functools
from concurrent.futures import Future
from typing import Any

from ....errors import BrowserMagicError
from ....waiting import Deadline
from ..connection import Session

_OPEN_ONES = "function () { return this.filter((each) => { try { return each.readyState < 2 } catch {} }) }"
_URLS = "function () { return this.map((each) => each.url) }"
_NEXT_MESSAGE = (
    "function (n) { return new Promise((f) => this[n].addEventListener('message', () => f(), {once: true})) }"
)
_GROUP = "channels"


class Channels:
    """Those of one session. `kind` is `WebSocket` or `EventSource`."""

    def __init__(self, session: Session, kind: str) -> None:
        self._session = session
        self._kind = kind
        self._urls: dict[str, str] = {}
        self._candidates: set[str] = set()
        self._latest = ""

    def opened(self, channel: str, url: str) -> None:
        self._urls[channel] = url

    def heard(self, channel: str) -> None:
        """Note, on the reader thread, that a message came."""
        self._latest = channel

    def url_of(self, channel: str) -> str:
        """The URL, or "" if it cannot be told. Blocks briefly the first time."""
        if channel not in self._urls and self._candidates:
            # Replies come in order, so after this one the listener's answer is in.
            with contextlib.suppress(BrowserMagicError):
                self._session.call("Runtime.evaluate", Deadline(5), expression="0")
            unclaimed = (
                self._candidates if len(self._candidates) == 1 else self._candidates - {*self._urls.values()}
            )
            self._urls.setdefault(channel, next(iter(unclaimed)) if len(unclaimed) == 1 else "")
        return self._urls.get(channel, "")

    def find_open_ones(self, deadline: Deadline) -> None:
        contexts: list[dict[str, Any]] = []
        self._session.on("Runtime.executionContextCreated", lambda event: contexts.append(event["context"]))
        self._session.call("Runtime.enable", deadline)
        try:
            for context in list(contexts):
                if context.get("auxData", {}).get("isDefault", True):
                    with contextlib.suppress(
                        BrowserMagicError, KeyError
                    ):  # It has gone, or has no such class.
                        self._search(context["id"], deadline)
        finally:
            self._session.send("Runtime.releaseObjectGroup", objectGroup=_GROUP)
            self._session.send("Runtime.disable")

    def _search(self, context: int, deadline: Deadline) -> None:
        def call(method: str, **params: Any) -> Any:
            return self._session.call(method, deadline, objectGroup=_GROUP, **params)

        prototype = call("Runtime.evaluate", expression=f"{self._kind}.prototype", contextId=context)[
            "result"
        ]
        found = call("Runtime.queryObjects", prototypeObjectId=prototype["objectId"])["objects"]["objectId"]
        live = call("Runtime.callFunctionOn", objectId=found, functionDeclaration=_OPEN_ONES)["result"][
            "objectId"
        ]
        urls = call("Runtime.callFunctionOn", objectId=live, functionDeclaration=_URLS, returnByValue=True)
        for number, url in enumerate(urls["result"]["value"]):
            self._candidates.add(url)
            answer = self._session.send(
                "Runtime.callFunctionOn",
                objectId=live,
                functionDeclaration=_NEXT_MESSAGE,
                arguments=[{"value": number}],
                awaitPromise=True,
            )
            answer.add_done_callback(functools.partial(self._claim, url))
        call("Runtime.evaluate", expression="0")

    def _claim(self, url: str, answer: Future[Any]) -> None:
        if not answer.exception() and self._latest and not self._urls.get(self._latest):
            self._urls[self._latest] = url
