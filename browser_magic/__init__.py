"""Run JavaScript in a browser tab and get Python values back."""

from __future__ import annotations

import importlib
from typing import TYPE_CHECKING, Any

from .errors import (
    BrowserMagicError,
    Closed,
    ConnectError,
    FetchError,
    ScriptError,
    TabError,
    Timeout,
    TransferError,
    Unsupported,
)

if TYPE_CHECKING:
    from .bridge import Bridge
    from .browser import Browser, connect, launch
    from .bus import Bus, Message
    from .data.bodies import File
    from .data.item import Item
    from .data.watch import Watch
    from .frame import Frame
    from .hub.server import Hub
    from .hub.snippet import snippet
    from .tab import Tab
    from .values import Opaque

# Each is imported on first use, so that a command or `%load_ext` pays only for what it needs.
_MODULE_OF = {
    "Bridge": "bridge",
    "Browser": "browser",
    "Bus": "bus",
    "File": "data.bodies",
    "Frame": "frame",
    "Hub": "hub.server",
    "Item": "data.item",
    "Message": "bus",
    "Opaque": "values",
    "Tab": "tab",
    "Watch": "data.watch",
    "connect": "browser",
    "launch": "browser",
    "snippet": "hub.snippet",
}

__all__ = [
    "Bridge",
    "Browser",
    "BrowserMagicError",
    "Bus",
    "Closed",
    "ConnectError",
    "FetchError",
    "File",
    "Frame",
    "Hub",
    "Item",
    "Message",
    "Opaque",
    "ScriptError",
    "Tab",
    "TabError",
    "Timeout",
    "TransferError",
    "Unsupported",
    "Watch",
    "connect",
    "launch",
    "snippet",
]


def __getattr__(name: str) -> Any:
    if name not in _MODULE_OF:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f".{_MODULE_OF[name]}", __name__), name)


def __dir__() -> list[str]:
    return __all__


def load_ipython_extension(shell: Any) -> None:
    from . import notebook

    notebook.load_ipython_extension(shell)


def unload_ipython_extension(shell: Any) -> None:
    from . import notebook

    notebook.unload_ipython_extension(shell)
