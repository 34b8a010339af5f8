"""Ctrl-C, SIGTERM and SIGHUP all raise `KeyboardInterrupt`, so that the script in the page is stopped."""

from __future__ import annotations

import signal
import time
from collections.abc import Callable

#: `timeout` and service managers signal both a process and its group. The echo must not cut cleanup short.
_ECHO_SECONDS = 0.5

_last = float("-inf")
_diversions: list[Callable[[], object]] = []


def install() -> None:
    for name in ("SIGINT", "SIGTERM", "SIGHUP"):
        number = getattr(signal, name, None)
        if number and signal.getsignal(number) != signal.SIG_IGN:
            signal.signal(number, _interrupt)


def divert_next(action: Callable[[], object]) -> None:
    """Have the next interrupt call `action`, which must not block, in place of raising."""
    _diversions.append(action)


def _interrupt(*_: object) -> None:
    global _last
    if time.monotonic() - _last < _ECHO_SECONDS:
        return
    _last = time.monotonic()
    if not _diversions:
        raise KeyboardInterrupt
    _diversions.pop()()
