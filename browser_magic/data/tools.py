"""Calling the functions of page/tools.js."""

from __future__ import annotations

import contextlib
import secrets
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from ..errors import BrowserMagicError, ScriptError, TabError, Timeout
from ..waiting import Deadline

if TYPE_CHECKING:
    from ..frame import Frame

_BRIEF_SECONDS = 2


def call_tool(frame: Frame, name: str, deadline: Deadline, *arguments: Any) -> Any:
    """One of several steps that share `deadline`. A missing element is a `TabError`."""
    try:
        return frame.run_tool(name, *arguments, timeout=deadline.seconds and max(deadline.left, 0.001))
    except ScriptError as error:
        if error.name == "TabError":
            raise TabError(error.message) from None
        raise
    except Timeout as error:
        raise deadline.missed(
            "the server" if name.startswith("request") else "the page", error.cause
        ) from None


@contextlib.contextmanager
def hold(frame: Frame) -> Iterator[str]:
    """A key for the tools of page/holds.js, whose changes to the page are undone at the end."""
    key = secrets.token_hex(8)
    try:
        yield key
    finally:
        with contextlib.suppress(BrowserMagicError):  # A page that has gone took the changes with it.
            call_tool(frame, "letGo", Deadline(_BRIEF_SECONDS), key)
