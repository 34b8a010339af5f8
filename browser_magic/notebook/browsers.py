"""Which browser the magics use: the last one that they, or the Python API, attached to."""

from __future__ import annotations

import sys
from collections.abc import Callable, Hashable
from typing import TYPE_CHECKING

from traitlets import Bool, Enum
from traitlets.config import Configurable

from ..errors import Closed

if TYPE_CHECKING:
    from ..browser import Browser


class BrowserMagics(Configurable):
    keep_awake = Bool(True, help="Keep tabs at full speed in the background, once attached.").tag(config=True)
    dataframe = Enum(["pandas", "polars"], "pandas", help="The library for DataFrames.").tag(config=True)


class Browsers:
    def __init__(self, settings: BrowserMagics) -> None:
        self._settings = settings
        self._current: Browser | None = None
        self._newest: Browser | None = None
        # One that is no longer current stays open, since its bridges may be live.
        self._opened: dict[Hashable, Browser] = {}
        settings.observe(lambda _: self._configure())

    @property
    def attached(self) -> Browser | None:
        """The current browser, without looking for one."""
        core = sys.modules.get("browser_magic.browser")  # None is open before it is imported.
        newest = core.active() if core else None
        if newest is not self._newest:
            self._newest = newest
            # When ours has died, cells must not move on to an older one unasked.
            if newest and newest not in self._opened.values():
                self._use(newest)
        return self._current if self._current and not self._current.closed else None

    def current(self, reconnect: bool) -> Browser:
        """Found or launched on first use. Without `reconnect`, one that has gone is an error."""
        if attached := self.attached:
            return attached
        if self._current and not reconnect:
            raise Closed("browser disconnected", "The connection")
        return self.attach(None)

    def attach(self, endpoint: str | None) -> Browser:
        from ..backends.cdp.dial import parse
        from ..browser import connect

        request = None if endpoint is None else parse(endpoint).geturl()
        return self._switch(request, lambda: connect(endpoint, say=_say))

    def launch(self, headless: bool | None, profile: str | None) -> Browser:
        from ..browser import launch

        return self._switch((headless, profile), lambda: launch(headless=headless, profile=profile))

    def detach(self) -> None:
        if attached := self.attached:
            attached.close()
        self.close()

    def close(self) -> None:
        """Let go of those that the magics opened."""
        self._current = None
        while self._opened:
            self._opened.popitem()[1].close()

    def _switch(self, request: Hashable, make: Callable[[], Browser]) -> Browser:
        """A cell that is run again gets the browser that it got before: one socket, and one Allow."""
        for known, browser in [*self._opened.items(), ((), self.attached)]:
            if browser and browser.closed:
                self._opened.pop(known).close()
            elif browser and (request == known or (request and request == browser.endpoint)):
                return self._use(browser)
        made = self._opened[request] = self._newest = make()
        _say(made.how)
        return self._use(made)

    def _use(self, browser: Browser) -> Browser:
        self._current = browser
        # One from the Python API keeps what it was given there, unless a setting says otherwise.
        browser.keep_awake = browser.keep_awake and self._settings.keep_awake
        if self._settings.dataframe != "pandas":
            browser.preferences.dataframe = str(self._settings.dataframe)
        return browser

    def _configure(self) -> None:
        for browser in filter(None, [*self._opened.values(), self.attached]):
            browser.keep_awake = self._settings.keep_awake
            browser.preferences.dataframe = str(self._settings.dataframe)


def _say(line: str) -> None:
    print(line, flush=True)
