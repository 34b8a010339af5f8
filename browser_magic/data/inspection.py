"""What a page offers: its globals, its frames and its API calls, without any of their values."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, NamedTuple
from urllib.parse import parse_qsl, urlsplit

from .. import page
from ..backends.cdp.targets import CdpFrame, CdpTab
from ..plaintext import aligned
from ..urls import public_url
from ..waiting import Deadline
from .tools import call_tool

if TYPE_CHECKING:
    from ..frame import Frame

#: The size of a page's resource timing buffer, unless it has chosen another.
_TIMING_BUFFER = 250


class Section(NamedTuple):
    title: str
    header: list[str]
    rows: list[list[str]]


class Inspection(dict[str, Any]):
    """Lists of `globals`, `frames`, `requests` and `notes`, as plain JSON."""

    def sections(self) -> list[Section]:
        def count(number: int | None) -> str:
            return "" if number is None else f"{number:,}"

        names = [
            [row["name"], row["type"], count(row["size"]), ", ".join(row["members"])]
            for row in self["globals"]
        ]
        calls = [
            [row["url"], ", ".join(row["params"]), count(row["calls"]), count(row["bytes"] or None)]
            for row in self["requests"]
        ]
        return [
            Section("Globals", ["name", "type", "size", "members"], names),
            Section("Frames", ["name", "URL"], [[row["name"], row["url"]] for row in self["frames"]]),
            Section("API calls", ["URL", "parameters", "calls", "bytes"], calls),
        ]

    def __str__(self) -> str:
        lines = []
        for title, header, rows in self.sections():
            lines.append(title if rows else f"{title}: none")
            lines += [f"  {line}" for line in aligned([header, *rows]) if rows]
        return "\n".join(lines + self["notes"])


def inspect(frame: Frame, deadline: Deadline) -> Inspection:
    seen = call_tool(frame, "inspect", deadline)
    names, frames, target = seen["globals"], seen["frames"], frame.target
    if isinstance(target, CdpTab | CdpFrame):
        names += _lexical_globals(target, deadline)
    if isinstance(target, CdpTab):
        frames = [{"name": info.name, "url": info.url} for info in target.frames(deadline)]
    notes = [f"The page records only its first {_TIMING_BUFFER} requests; %bwatch shows the later ones."]
    return Inspection(
        globals=sorted(
            names, key=lambda row: (row["type"] == "function" and not row["members"], row["name"].lower())
        ),
        frames=[{**row, "url": public_url(row["url"])} for row in frames],
        requests=_by_address(seen["calls"]),
        notes=notes if seen["loaded"] == _TIMING_BUFFER else [],
    )


def _lexical_globals(target: CdpTab | CdpFrame, deadline: Deadline) -> list[dict[str, Any]]:
    """Top-level `let`, `const` and `class`, which no script can list."""
    document = target.document(deadline)
    session, context = document.session, document.context
    names = session.call("Runtime.globalLexicalScopeNames", deadline, executionContextId=context)["names"]
    if not names:
        return []
    # The readers are written outside the bundle, whose own names would shadow the page's.
    readers = ",".join(f"['{name}',()=>{name}]" for name in names if name.replace("$", "_").isidentifier())
    source = f"(function(readers){{{page.bundle('inspect')};return describeLexicals(readers)}})([{readers}])"
    reply = session.call(
        "Runtime.evaluate", deadline, expression=source, contextId=context, returnByValue=True
    )
    return list(reply["result"].get("value", ()))


def _by_address(calls: list[dict[str, Any]]) -> list[dict[str, Any]]:
    rows: dict[str, dict[str, Any]] = {}
    for call in calls:
        address = public_url(call["url"])
        row = rows.setdefault(address, {"url": address, "params": [], "calls": 0, "bytes": 0})
        # A name with no value is left out, since it may be a token itself.
        row["params"] = list(dict.fromkeys([*row["params"], *dict(parse_qsl(urlsplit(call["url"]).query))]))
        row["calls"] += 1
        row["bytes"] += call["bytes"]
    return list(rows.values())
