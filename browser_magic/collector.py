"""Keeping Python's cycle collector out of work that makes many containers and no garbage."""

from __future__ import annotations

import gc
import os
from collections.abc import Callable
from typing import TypeVar

T = TypeVar("T")

_is_paused = False


def without_collection(work: Callable[..., T], *arguments: object) -> T:
    """The collector would scan the growing value again and again, which more than doubles the time."""
    global _is_paused
    if not gc.isenabled():
        return work(*arguments)
    try:
        _is_paused = True
        gc.disable()
        return work(*arguments)
    finally:
        gc.enable()
        _is_paused = False


if hasattr(os, "register_at_fork"):  # The thread that was to end the pause does not exist in a child.
    os.register_at_fork(after_in_child=lambda: gc.enable() if _is_paused else None)
