"""A progress line for work that takes more than a second."""

from __future__ import annotations

import sys
import time
from collections.abc import Callable
from typing import Self

_QUIET_SECONDS = 1.0
_REDRAW_SECONDS = 0.25


def _terminal_line() -> Callable[[str], None]:
    def draw(text: str) -> None:
        if sys.stderr.isatty():
            print(f"\r\x1b[K{text}", end="", file=sys.stderr, flush=True)

    return draw


#: Makes one line: a function that redraws it, and erases it when given "". A notebook installs its own.
new_line: Callable[[], Callable[[str], None]] = _terminal_line


class Progress:
    """Shows nothing for the first second, then the latest text, and erases itself at the end."""

    def __init__(self) -> None:
        self._due = time.monotonic() + _QUIET_SECONDS
        self._draw: Callable[[str], None] | None = None

    @property
    def due(self) -> bool:
        return time.monotonic() >= self._due

    def update(self, text: str) -> None:
        if self.due:
            self._due = time.monotonic() + _REDRAW_SECONDS
            self._draw = self._draw or new_line()
            self._draw(text)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._draw:
            self._draw("")
