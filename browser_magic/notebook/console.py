"""A cell's `console` lines, at a rate that Jupyter's server accepts."""

from __future__ import annotations

import time
from collections import deque

from ..plaintext import printable

# The server drops a cell's output when it averages 1 MB a second over three seconds.
_BURST_BYTES = 600_000
_BYTES_A_SECOND = 200_000
_LINE = 20_000
_TAIL = 5
_STYLES = {"warn": "\x1b[33mwarn: {}\x1b[0m", "error": "\x1b[31merror: {}\x1b[0m"}


class Console:
    """Prints lines until they come too fast; then counts them, and prints the last few at `finish`.

    Every level goes to stdout, since two streams lose their order.
    """

    def __init__(self) -> None:
        self._allowance = float(_BURST_BYTES)
        self._checked = time.monotonic()
        self._held: deque[str] = deque(maxlen=_TAIL)
        self._skipped = 0

    def write(self, level: str, text: str) -> None:
        if len(text) > _LINE:
            text = f"{text[:_LINE]}… ({len(text) - _LINE:,} more characters)"
        text = _STYLES.get(level, "{}").format(printable(text)) + "\n"
        now = time.monotonic()
        self._allowance = min(_BURST_BYTES, self._allowance + (now - self._checked) * _BYTES_A_SECOND)
        self._checked = now
        size = len(text.encode()) + 1
        # After a flood, wait for room for many lines, or they would come out one at a time between gaps.
        if self._allowance < size + (_BYTES_A_SECOND if self._held else 0):
            self._skipped += len(self._held) == _TAIL
            self._held.append(text)
            return
        self.finish()
        self._allowance -= size
        print(text, end="")

    def finish(self) -> None:
        if self._held:
            gap = f"… {self._skipped:,} console lines came too fast to show; return data instead\n"
            text = gap * bool(self._skipped) + "".join(self._held)
            self._allowance -= len(text.encode())
            self._held.clear()
            self._skipped = 0
            print(text, end="")
