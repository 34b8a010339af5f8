"""`%browser serve`."""

from __future__ import annotations

import shlex
from collections.abc import Sequence
from typing import TYPE_CHECKING

from . import options
from .commands import Call, command
from .markup import MUTED, View, line, stack, tag
from .syntax import Argument, Option, UsageError

if TYPE_CHECKING:
    from ..hub.server import Hub

# A frame whose colour scheme is not its page's gets an opaque background.
_FRAME = "width:100%;height:116px;border:none;color-scheme:light"

_hub: Hub | None = None


def _port(text: str) -> int:
    if not text.isdecimal() or int(text) >= 1 << 16:
        raise ValueError("give a port from 1 to 65535, or 0 for any free one.")
    return int(text)


@command(
    "%browser serve",
    Argument("[NAME]", "the name that the snippet gives its tab; by default `page`"),
    Option("--expose NAMES", "the page's globals that scripts may see", convert=options.names),
    Option("--full", "let scripts see everything: the DOM, fetch, storage"),
    Option("--port PORT", "by default 7331; 0 takes a free one", convert=_port),
    Option("--history FILE", "keep the bus's log in this SQLite file, across restarts", choices="path"),
    Option("--stop", "stop this kernel's hub"),
    example="%browser serve portal --expose appAPI",
)
def serve(call: Call) -> None:
    """Start the hub, unless one is running, and show the snippet with which a page dials in."""
    if call["stop"]:
        if not _stop():
            raise UsageError("This kernel runs no hub. One from `browser-magic serve` stops with Ctrl-C.")
        print("The hub has stopped.")
        return
    from ..hub.snippet import snippet

    name, scope = call["name"] or "page", (call["expose"] or (), bool(call["full"]))
    snippet(name, *scope, port=1)  # Bad options are refused before anything is started.
    status = _running(call) or _start(call)
    call.workspace.show(stack(line(status), _instructions(name, *scope)))


def _running(call: Call) -> str | None:
    from pathlib import Path

    from ..backends.hub_client import HubAddress
    from ..errors import ConnectError

    try:
        address = HubAddress.read()
        address.get("/tabs")
    except ConnectError:
        return None
    history = call["history"] and Path(call["history"]).expanduser().absolute()
    if call["port"] not in (None, 0, address.port) or history not in (None, _hub and _hub.history):
        how = "%browser serve --stop" if _hub else "Ctrl-C where it runs"
        raise UsageError(
            f"A hub is already running at {address.url}. To use it, leave out --port and --history; "
            f"to change them, stop it first with {how}."
        )
    return f"The hub is already running at {address.url}."


def _start(call: Call) -> str:
    from ..backends.hub_client import DEFAULT_PORT
    from ..hub.server import Hub

    global _hub
    _hub = Hub(DEFAULT_PORT if call["port"] is None else call["port"], call["history"])
    call.workspace.on_unload(_stop)
    return f"The hub is at {_hub.url}, until this kernel ends."


def _stop() -> bool:
    global _hub
    hub, _hub = _hub, None
    if hub:
        hub.close()
    return hub is not None


def _instructions(name: str, expose: Sequence[str], full: bool) -> View:
    """The snippet is framed from the hub: as output, its token would be saved with the notebook."""
    from ..backends.hub_client import HubAddress
    from ..hub import invitation

    url = invitation.url(HubAddress.read(), name, expose, full)
    flags = ["--full"] if full else ["--expose", ",".join(expose)] if expose else []
    shell_command = shlex.join(["browser-magic", "snippet", name, *flags])
    sees = "everything" if full else f"the standard built-ins and {', '.join(expose) or 'nothing else'}"
    ending = f"The tab is then -t {shlex.quote(name)}, and scripts there see {sees}."
    return View(
        f"Paste the output of `{shell_command}` into the page's console.\n{ending}",
        tag(
            "div",
            tag("iframe", src=url, title="The snippet", style=_FRAME),
            tag("div", ending),
            tag(
                "div",
                "If no snippet shows above, ",
                tag("a", "open it", href=url, target="_blank"),
                " or run ",
                tag("code", shell_command),
                style=MUTED,
            ),
        ),
    )
