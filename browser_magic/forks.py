"""What a forked child must let go of: its copy of a socket would keep scripts alive after our death."""

from __future__ import annotations

import os
import weakref
from typing import Protocol

from .errors import Closed


class Heirloom(Protocol):
    def disown(self) -> None:
        """Called in the child, which has none of our threads. It must take no lock: one may have held it."""


_heirlooms: weakref.WeakSet[Heirloom] = weakref.WeakSet()


def disown_in_children(heirloom: Heirloom) -> None:
    _heirlooms.add(heirloom)


def refusal() -> Closed:
    """The error for using what has been disowned."""
    return Closed("browser disconnected", "In a forked process, the parent's connection")


def release(descriptor: int) -> None:
    """Close `descriptor` but keep its number taken, as the object that owns it will close it again."""
    if descriptor >= 0:
        with open(os.devnull, "r+b") as null:
            os.dup2(null.fileno(), descriptor, inheritable=False)


def _disown_all() -> None:
    for heirloom in list(_heirlooms):
        heirloom.disown()
    _heirlooms.clear()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_disown_all)
