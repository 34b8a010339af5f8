"""What lasts between tool calls: the connection to the browser, and the streams that were started."""

from __future__ import annotations

import contextlib
import itertools
import threading
from collections.abc import Callable
from typing import Annotated, Any

from pydantic import Field

from ..browser import Browser, connect
from ..errors import BrowserMagicError
from ..feed import Feed
from ..frame import Frame
from ..tab import Tab

#: Makes a function a tool, described by its docstring.
Register = Callable[[Callable[..., Any]], None]

TabName = Annotated[
    str | int | None,
    Field(description="An id or number from list_tabs, or part of a title or URL. Default: the current tab."),
]
FrameName = Annotated[str | None, Field(description="Part of the name or URL of a frame in the tab.")]
Seconds = Annotated[float | None, Field(gt=0, le=3600, description="In seconds. The work is then stopped.")]


class Session:
    """`target` and `seconds` are the defaults for a tool's `tab` and `timeout`."""

    def __init__(self, endpoint: str | None, target: str | None, seconds: float) -> None:
        self.seconds = seconds
        self.resources = contextlib.ExitStack()
        self._endpoint = endpoint
        self._target = target
        self._browser: Browser | None = None
        self._connecting = threading.Lock()
        self._feeds: dict[str, Feed[Any]] = {}
        self._numbers = itertools.count(1)

    def browser(self) -> Browser:
        with self._connecting:
            if self._browser is None or self._browser.closed:
                self._browser = self.resources.enter_context(connect(self._endpoint, launch=False))
            return self._browser

    def tab(self, selector: str | int | None) -> Tab:
        browser = self.browser()
        return browser.find(self._target if selector is None and not browser.current else selector)

    def frame(self, tab: str | int | None, frame: str | None, timeout: float | None = None) -> Frame:
        return self.tab(tab) if frame is None else self.tab(tab).frame(frame, timeout=timeout)

    def adopt(self, feed: Feed[Any]) -> str:
        feed.name = f"{type(feed).__name__.lower()}{next(self._numbers)}"
        self._feeds[feed.name] = feed
        return feed.name

    def feed(self, name: str) -> Feed[Any]:
        if name not in self._feeds:
            raise BrowserMagicError(
                f"There is no stream {name!r}. Started: {', '.join(self._feeds) or 'none'}."
            )
        return self._feeds[name]

    def close(self) -> None:
        self.resources.close()
