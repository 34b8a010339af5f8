"""A browser, and the ways to get one."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Self

from .backends.base import Target
from .backends.cdp import discover
from .backends.cdp.targets import CdpBrowser
from .backends.dialin.target import DialledIn
from .choosing import Candidate, choose, listing
from .errors import ConnectError, TabError
from .frame import Preferences
from .tab import Tab

Say = Callable[[str], None]

_open: dict[Browser, None] = {}


def connect(
    endpoint: str | int | None = None,
    *,
    launch: bool = True,
    keep_awake: bool = True,
    say: Say = discover.say_on_stderr,
) -> Browser:
    """Attach to the browser at `endpoint`, or find one, or else (with `launch`) start one.

    Tabs that have dialled in to the hub are always listed too, and are enough: none is started for them.
    With no endpoint, a browser that this process already has open is used again.
    `say` is told when the user has to do something, such as click Allow in Chrome.
    """
    if endpoint is not None:
        return Browser(discover.attach(endpoint, say=say), keep_awake)
    pin = discover.pinned_endpoint()
    if reusable := [browser for browser in _open if not browser.closed and pin in (None, browser._pin)]:
        return reusable[-1]
    seek = functools.partial(_find_or_launch, launch, say)
    if not DialledIn().tabs():
        return Browser(seek(), keep_awake, pin)
    try:
        return Browser(discover.find(say=say), keep_awake, pin)
    except ConnectError:
        return Browser(seek, keep_awake, pin)


def _find_or_launch(may_launch: bool, say: Say) -> discover.Found:
    try:
        return discover.find(say=say)
    except ConnectError:
        if discover.pinned_endpoint() or not may_launch:
            raise
    from .backends.cdp import launch

    return launch.launch()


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

    # A profile that is open on our own pipe has no port to attach to a second time.
    for browser in _open:
        if (
            profile
            and browser._piped_profile == profile
            and not (browser.closed or detached or headless is False)
        ):
            return browser
    browser = Browser(launch.launch(headless=headless, profile=profile, detached=detached), keep_awake)
    browser._piped_profile = None if browser.endpoint else profile
    return browser


class Browser:
    """`how` says in one line how it was found. `current` is the tab last opened or chosen.

    Given a way to seek a browser in place of one, it has only the tabs that dial in, until `open` needs more.
    """

    def __init__(
        self,
        found: discover.Found | Callable[[], discover.Found],
        keep_awake: bool = True,
        pin: str | None = None,
    ) -> None:
        self.how = "No browser could be attached to; using the tabs that have dialled in to the hub."
        self.endpoint: str | None = None
        self.current: Tab | None = None
        self.preferences = Preferences()
        self._found = found
        self._pin = pin
        self._piped_profile: str | None = None
        self._tabs: dict[Target, Tab] = {}
        self._table: list[Tab] | None = None
        self._keep_awake = keep_awake
        self._dialled = DialledIn()
        self._cdp: CdpBrowser | None = None
        if not callable(found):
            self._attach()
        _open[self] = None

    @property
    def keep_awake(self) -> bool:
        """Whether tabs attached from now on run at full speed in the background."""
        return self._keep_awake

    @keep_awake.setter
    def keep_awake(self, value: bool) -> None:
        self._keep_awake = value
        if self._cdp:
            self._cdp.keep_awake = value

    @property
    def closed(self) -> bool:
        return self._dialled.closed or bool(self._cdp and self._cdp.connection.root.reason)

    def tabs(self) -> list[Tab]:
        """The open tabs. A number given to `tab` counts in the latest of these lists."""
        self._table = list(self.survey())
        return list(self._table)

    def survey(self) -> dict[Tab, Candidate]:
        """What `tabs` would list, leaving their numbers as they were last shown."""
        self._dialled.check_open()
        found = {
            self._tab_for(target): Candidate((target.id,), *target.last_seen)
            for target in (self._cdp.tabs() if self._cdp else ())
        }
        # A dialled-in tab is kept while its name is vacant: after a reload, cells must not go to another.
        for target, tab in list(self._tabs.items()):
            if tab not in found and not tab.name:
                if not tab.has_runtime:
                    self._tabs.pop(target, None)
                if tab is self.current:
                    self.current = None
        for dialled in self._dialled.tabs():
            title, url = dialled.last_seen
            found[self._tab_for(dialled)] = Candidate((dialled.id,), f"{dialled.id}: {title}", url)
        return found

    def tab(self, selector: str | int | None = None) -> Tab:
        """`find`, and make it the current tab."""
        self.current = self.find(selector)
        return self.current

    def find(self, selector: str | int | None = None) -> Tab:
        """The tab with this name, id or number, or with this in its title or URL.

        With no selector: the current tab, or else the only one that is not a Jupyter page.
        """
        if selector is None and self.current and self.current.has_runtime:
            return self.current
        was_current, found = self.current, self.survey()
        tabs, candidates = list(found), list(found.values())
        if selector is None:
            if self.current:
                return self.current
            if was_current and not was_current.was_closed:
                # Code that was meant for one site must not just run in another.
                self._table = tabs
                raise TabError("The current tab has been closed. Choose another:", listing(candidates))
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
        if isinstance(selector, str) and (named := [tab for tab in tabs if tab.name == text]):
            return named[0]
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
        cdp = self._attach()
        for closed in filter(cdp.has_forgotten, list(self._tabs)):
            self._tabs.pop(closed, None)
        previous, tab = self.current, self._tab_for(cdp.new_tab())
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
        self._dialled.closed = True
        if self._cdp:
            self._cdp.connection.close()
        if not callable(self._found):
            self._found.release()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"<Browser: {'closed' if self.closed else self.how}>"

    def _tab_for(self, target: Target) -> Tab:
        return self._tabs.get(target) or self._tabs.setdefault(target, Tab(target, self.preferences))

    def _attach(self) -> CdpBrowser:
        if not self._cdp:
            self._dialled.check_open()
            found = self._found() if callable(self._found) else self._found
            try:
                self._cdp = CdpBrowser(found.transport)
            except BaseException:
                found.release()
                raise
            self._found, self.how, self.endpoint = found, found.how, found.endpoint
            self._cdp.keep_awake = self._keep_awake
        return self._cdp
