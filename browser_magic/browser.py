"""A browser, and the ways to get one."""

from __future__ import annotations

import sys
from collections.abc import Callable
from typing import Self

from .backends.base import Target
from .backends.cdp import discover
from .backends.cdp.targets import CdpBrowser
from .choosing import Candidate, choose, listing
from .errors import ConnectError, TabError
from .frame import Preferences
from .tab import Tab

Say = Callable[[str], None]

_open: dict[Browser, None] = {}


def _say_on_stderr(line: str) -> None:
    print(line, file=sys.stderr, flush=True)


def connect(
    endpoint: str | int | None = None,
    *,
    launch: bool = True,
    keep_awake: bool = True,
    say: Say = _say_on_stderr,
) -> Browser:
    """Attach to the browser at `endpoint`, or find one, or else (with `launch`) start one.

    With no endpoint, a browser that this process already has open is used again.
    `say` is told when the user has to do something, such as click Allow in Chrome.
    """
    if endpoint is not None:
        return Browser(discover.attach(endpoint, say=say), keep_awake)
    pin = discover.pinned_endpoint()
    if reusable := [browser for browser in _open if not browser.closed and pin in (None, browser._pin)]:
        return reusable[-1]
    try:
        return Browser(discover.find(say=say), keep_awake, pin)
    except ConnectError:
        if pin or not launch:
            raise
    return _launch(keep_awake=keep_awake)


def active() -> Browser | None:
    """The newest browser that this process has open."""
    return next((browser for browser in reversed(_open) if not browser.closed), None)


def launch(
    *,
    headless: bool | None = None,
    profile: str | None = None,
    detached: bool = False,
    keep_awake: bool = True,
) -> Browser:
    """Start a browser, visible where there is a display. A `detached` one has a port and outlives Python."""
    from .backends.cdp import launch

    return Browser(launch.launch(headless=headless, profile=profile, detached=detached), keep_awake)


_launch = launch


class Browser:
    """`how` says in one line how it was found. `current` is the tab last opened or chosen."""

    def __init__(self, found: discover.Found, keep_awake: bool = True, pin: str | None = None) -> None:
        self.how = found.how
        self.endpoint = found.endpoint
        self.current: Tab | None = None
        self.preferences = Preferences()
        self._found = found
        self._pin = pin
        self._tabs: dict[Target, Tab] = {}
        self._table: list[Tab] | None = None
        try:
            self._cdp = CdpBrowser(found.transport)
        except BaseException:
            found.release()
            raise
        self.keep_awake = keep_awake
        _open[self] = None

    @property
    def keep_awake(self) -> bool:
        """Whether tabs attached from now on run at full speed in the background."""
        return self._cdp.keep_awake

    @keep_awake.setter
    def keep_awake(self, value: bool) -> None:
        self._cdp.keep_awake = value

    @property
    def closed(self) -> bool:
        return self._cdp.connection.root.reason is not None

    def tabs(self) -> list[Tab]:
        """The open tabs. A number given to `tab` counts in the latest of these lists."""
        self._table = list(self._survey())
        return list(self._table)

    def tab(self, selector: str | int | None = None) -> Tab:
        """`find`, and make it the current tab."""
        self.current = self.find(selector)
        return self.current

    def find(self, selector: str | int | None = None) -> Tab:
        """The tab with this id or number, or with this in its title or URL.

        With no selector: the current tab, or else the only one that is not a Jupyter page.
        """
        if selector is None and self.current and self.current.has_runtime:
            return self.current
        found = self._survey()
        tabs, candidates = list(found), list(found.values())
        if selector is None:
            if self.current:
                return self.current
            if len(others := [tab for tab in tabs if not found[tab].is_jupyter]) == 1:
                return others[0]
            self._table = tabs
            if not others:
                raise TabError(
                    "No tab is open, Jupyter's aside. Open one with %browser open URL, or browser.open(url)."
                )
            raise TabError(
                "Choose a tab, with %browser use TAB, -t TAB or browser.tab(TAB):", listing(candidates)
            )
        table, text = self._table or tabs, str(selector).strip()
        try:
            if text.isdecimal() and int(text) < len(table) and table[int(text)] in found:
                return table[int(text)]
            if isinstance(selector, int) or (text.isdecimal() and len(text) < 3):
                raise TabError(f"There is no tab {text} now. These are open:", listing(candidates))
            return tabs[choose(candidates, text, "tab")]
        except TabError:
            self._table = tabs
            raise

    def open(self, url: str, wait: str | None = None, *, timeout: float | None = None) -> Tab:
        """Load `url` in a new tab, as `Tab.goto` does, and make it the current tab."""
        previous, tab = self.current, self._tab_for(self._cdp.new_tab())
        self.current = tab
        try:
            tab.goto(url, wait, timeout=timeout)
        except TabError:
            tab.close()
            self.current = previous
            raise
        return tab

    def close(self) -> None:
        """Stop every run and let go of the browser. Only a headless one that we launched is shut down."""
        _open.pop(self, None)
        for tab in list(self._tabs.values()):
            tab.detach()
        self._cdp.connection.close()
        self._found.release()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"<Browser: {'closed' if self.closed else self.how}>"

    def _tab_for(self, target: Target) -> Tab:
        return self._tabs.get(target) or self._tabs.setdefault(target, Tab(target, self.preferences))

    def _survey(self) -> dict[Tab, Candidate]:
        found = {
            self._tab_for(target): Candidate((target.id,), *target.last_seen) for target in self._cdp.tabs()
        }
        for target, tab in list(self._tabs.items()):
            if tab not in found and not tab.has_runtime:
                self._tabs.pop(target, None)
        if self.current not in found:
            self.current = None
        return found
