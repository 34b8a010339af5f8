"""Text from a page, made fit to print."""

from __future__ import annotations

import re
from collections.abc import Sequence

_UNPRINTABLE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff]")


def printable(text: str) -> str:
    """`text` with no character left that would command a terminal, or that cannot be encoded."""
    return _UNPRINTABLE.sub("\N{REPLACEMENT CHARACTER}", text.replace("\r\n", "\n"))


def aligned(rows: Sequence[Sequence[str]], widest: int = 100) -> list[str]:
    """A line for each row, in columns. A cell longer than `widest` pushes only its own row aside."""
    widths = [min(max(map(len, column)), widest) for column in zip(*rows, strict=True)]
    return [printable("  ".join(map(str.ljust, row, widths)).rstrip()) for row in rows]
