"""Lengths of time as people type them, in a magic or on the command line."""

from __future__ import annotations

import re

_SECONDS_PER = {"": 1, "s": 1, "ms": 0.001, "m": 60, "h": 3600}


def seconds(text: str) -> float:
    """Raises `ValueError`, saying how to write it."""
    match = re.fullmatch(r"(\d+\.?\d*|\.\d+)(ms|s|m|h|)", text.strip())
    if not match or not float(match[1]):
        raise ValueError("give a positive number of seconds, or a time such as 30s, 500ms or 5m.")
    if not match[2] and float(match[1]) >= 1000:
        raise ValueError(f"it may mean seconds or milliseconds. Write {text}s or {text}ms.")
    return float(match[1]) * _SECONDS_PER[match[2]]
