"""`%browser doctor`: what can be found from this kernel. It opens no socket that Chrome would ask about."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path

from ..backends.cdp import dial, discover, installed, launched
from ..errors import ConnectError
from .markup import View, line, stack, table


def report(attached: str | None) -> View:
    """`attached` says how the magics came by their browser, if they have one."""
    endpoints = [(what, *_probe(endpoint)) for what, endpoint in _endpoints()]
    try:
        program, problem = installed.executable(), ""
    except ConnectError as error:
        program, problem = "", " ".join(str(error).split())
    rows = [
        ("This kernel", attached or "not attached"),
        *((what, finding) for what, _, finding in endpoints),
        ("Browser to launch", program or "none"),
        ("Display", "yes" if installed.has_display() else "none, so a launched browser is headless"),
        (
            "JupyterLab extension",
            "installed" if _has_labextension() else "not in this environment (optional)",
        ),
    ]
    if attached:
        step = "%browser lists the tabs, and %browser use TAB chooses one."
    elif any(answers for _, answers, _ in endpoints):
        step = "%browser attaches to the first of these that answers."
    elif discover.pinned_endpoint():
        step = "start the browser at BROWSER_MAGIC_ENDPOINT, or unset it: no other is tried while it is set."
    else:
        own = "To use your own Chrome, switch on chrome://inspect/#remote-debugging in it."
        step = f"{problem or '%browser launch starts a browser.'} {own}\n{discover.ELSEWHERE}"
    return stack(table([], rows), line(f"Next: {step}"))


def _endpoints() -> Iterator[tuple[str, str | int]]:
    if pinned := discover.pinned_endpoint():
        yield "BROWSER_MAGIC_ENDPOINT", pinned
        return
    for name in launched.names():
        yield (
            f"Launched earlier ({name})",
            launched.record_of(name).read_text(encoding="utf-8").partition("/devtools")[0],
        )
    for port, what in discover.debug_ports(discover.default_places()):
        yield what.capitalize(), port


def _probe(endpoint: str | int) -> tuple[bool, str]:
    try:
        url = dial.parse(endpoint)
    except ConnectError as error:
        return False, " ".join(str(error).split())
    try:
        path = dial.socket_path(url._replace(scheme=url.scheme.replace("ws", "http"), path=""))
    except dial.Unreachable as why:
        return False, f"{dial.address(url)}: {why}"
    return True, f"{dial.address(url)}: " + (
        "a browser answers" if path else "answers; Chrome will ask you to allow it"
    )


def _has_labextension() -> bool:
    from jupyter_core.paths import jupyter_path

    return any(Path(folder, "browser-magic").is_dir() for folder in jupyter_path("labextensions"))
