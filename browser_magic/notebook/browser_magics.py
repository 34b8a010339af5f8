"""`%browser`: finding a browser, and opening and choosing its tabs."""

from __future__ import annotations

from typing import TYPE_CHECKING

from ..durations import seconds
from ..urls import public_title, public_url
from . import options
from .commands import Call, command, renders
from .markup import View, line, table
from .syntax import Argument, Option
from .workspace import Workspace

if TYPE_CHECKING:
    from ..browser import Browser
    from ..tab import Tab

_WHICH = "its number in the table, its name or id, or part of its title or URL"
_LOADING = (
    Argument("URL", "the page to load"),
    Option("--wait CSS", "wait until an element matches, through any sign-in pages"),
    Option("--timeout SECONDS", "by default 30, or 120 with --wait", convert=seconds),
)


@renders("browser_magic.browser.Browser")
def tab_table(browser: Browser) -> View:
    if browser.closed:
        return line("This browser is detached. %browser attaches again.")
    tabs = browser.tabs()
    if not tabs:
        return line("No tab is open. Open one with %browser open URL.")
    rows = []
    for number, tab in enumerate(tabs):
        title, url = tab.target.describe()
        title = f"{tab.name}: {public_title(title, url)}" if tab.name else public_title(title, url)
        rows.append(("▶" if tab is browser.current else "", number, title, public_url(url)))
    return table(["", "#", "title", "URL"], rows, tabs.index(browser.current) if browser.current else None)


@command("%browser", example="%browser")
def browser(call: Call) -> Browser:
    """Find or start a browser, and list its tabs. `browser = %browser` gives it to Python."""
    return call.workspace.browser


@command(
    "%browser attach",
    Argument("ENDPOINT", "a port, host:port, or an http(s):// or ws(s):// address"),
    example="%browser attach 9222",
)
def attach(call: Call) -> Browser:
    """Attach to a browser's debugging port."""
    return call.workspace.browsers.attach(call["endpoint"])


@command(
    "%browser launch",
    Option("--headless", "no window; it ends with the kernel"),
    Option("--profile NAME", "a profile that keeps its logins from one launch to the next"),
    Argument("[URL]", "a page to open"),
    example="%browser launch --profile work https://example.com",
)
def launch(call: Call) -> Browser:
    """Start Chrome, Chromium, Edge or Brave."""
    launched = call.workspace.browsers.launch(call["headless"], call["profile"])
    if call["url"]:
        launched.open(call["url"])
    return launched


@command("%browser open", *_LOADING, example="%browser open https://example.com --wait h1")
def open_tab(call: Call) -> Tab:
    """Load a page in a new tab, and make it the current tab."""
    return call.workspace.browser.open(call["url"], call["wait"], timeout=call["timeout"])


@command(
    "%browser use",
    Argument("TAB", _WHICH, reads="words", choices=Workspace.tab_names),
    example="%browser use portal",
)
def use(call: Call) -> Tab:
    """Make a tab the current one."""
    return call.workspace.browser.tab(call["tab"])


@command("%browser goto", *_LOADING, options.TAB, example="%browser goto https://example.com/orders")
def goto(call: Call) -> Tab:
    """Load a page in the current tab."""
    tab = call.tab()
    tab.goto(call["url"], call["wait"], timeout=call["timeout"])
    return tab


@command(
    "%browser close",
    Argument("[TAB]", _WHICH, reads="words", choices=Workspace.tab_names),
    example="%browser close 2",
)
def close(call: Call) -> None:
    """Close a tab, by default the current one."""
    tab = call.tab()
    label = tab.label
    tab.close()
    call.workspace.show(line(f"Closed {label}"))


@command("%browser detach", example="%browser detach")
def detach(call: Call) -> None:
    """Stop every run, and leave the pages as they were found."""
    call.workspace.browsers.detach()
    print("Detached.")


@command("%browser doctor", example="%browser doctor")
def doctor(call: Call) -> None:
    """Say which browsers and endpoints can be found, and what to do next."""
    from .doctor import report

    attached = call.workspace.browsers.attached
    call.workspace.show(report(attached.how if attached else None))
