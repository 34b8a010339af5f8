"""Finding a browser that is already running."""

from __future__ import annotations

import os
import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from ...errors import ConnectError
from . import installed, launched
from .dial import Found as Found
from .dial import Say, Unreachable, address, dial, parse

_START_ONE = (
    "Start one with `%browser launch` or `browser-magic launch`, or switch on "
    "chrome://inspect/#remote-debugging in your own Chrome."
)
ELSEWHERE = (
    "If Python and the browser are on different machines, 127.0.0.1 is Python's:\n"
    "  WSL: turn on mirrored networking. Docker: use --network host, or host.docker.internal:9222.\n"
    "  A remote kernel: log in with ssh -R 9222:127.0.0.1:9222.\n"
    "Where no debugging port can be opened, let the tab dial in: `%browser serve`."
)


@dataclass(frozen=True)
class Places:
    """Where `find` looks besides our own browsers: a loopback port, and the folders of everyday profiles."""

    port: int | None = None
    profiles: Sequence[Path] = ()


def default_places() -> Places:
    return Places(9222, installed.everyday_profiles())


def pinned_endpoint() -> str | None:
    """BROWSER_MAGIC_ENDPOINT. While it is set, no other browser is looked for or launched unasked."""
    return os.environ.get("BROWSER_MAGIC_ENDPOINT", "").strip() or None


def say_on_stderr(line: str) -> None:
    print(line, file=sys.stderr, flush=True)


def attach(endpoint: str | int, *, say: Say = say_on_stderr) -> Found:
    """Connect to a port, `host:port`, or an http(s) or ws(s) address."""
    return _attach(endpoint, say, "", "Check that the browser runs with --remote-debugging-port.")


def _attach(endpoint: str | int, say: Say, source: str, advice: str) -> Found:
    url = parse(endpoint)
    place = address(url) + source
    try:
        return Found(dial(url, say), f"Attached to the browser at {place}.", url.geturl())
    except Unreachable as why:
        advice = "Try again, and click Allow." if why.status == 403 else f"{advice}\n{ELSEWHERE}"
        raise ConnectError("Could not attach to a browser.", [f"{place}: {why}"], advice) from None


def find(*, say: Say = say_on_stderr, places: Places | None = None) -> Found:
    """The first of: BROWSER_MAGIC_ENDPOINT, a browser we launched, the usual port, the everyday Chrome."""
    if pinned := pinned_endpoint():
        advice = "Start that browser, or unset BROWSER_MAGIC_ENDPOINT: no other is tried while it is set."
        return _attach(pinned, say, " (BROWSER_MAGIC_ENDPOINT)", advice)

    tried = []
    for name in launched.names():
        try:
            return launched.rejoin(name)
        except Unreachable as why:
            tried.append(f"the browser launched earlier ({name}): {why}")
    if not tried:
        tried.append("a browser launched earlier: none is running")

    ports = dict(debug_ports(places or default_places()))
    for port, what in ports.items():
        url = parse(port)
        try:
            return Found(dial(url, say), f"Attached to {what} at {address(url)}.", url.geturl())
        except Unreachable as why:
            tried.append(f"{what} at {address(url)}: {why}")
            if why.status == 403:
                break  # The user has said no, and is not asked again.
    if all(what == "the browser" for what in ports.values()):
        tried.append("your everyday Chrome: remote debugging is not switched on")
    raise ConnectError("No running browser was found.", tried, f"{_START_ONE}\n{ELSEWHERE}")


def debug_ports(places: Places) -> Iterator[tuple[int, str]]:
    """Each port that is worth a try, and what would be there."""
    if places.port:
        yield places.port, "the browser"
    for profile in places.profiles:
        try:
            port = int((profile / "DevToolsActivePort").read_text(encoding="utf-8-sig").split()[0])
        except (OSError, ValueError, IndexError):
            continue
        if 0 < port < 1 << 16:
            yield port, "your everyday browser"
