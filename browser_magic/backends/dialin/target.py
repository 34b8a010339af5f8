"""A dialled-in tab: whichever page holds its name at the hub."""

from __future__ import annotations

import contextlib
from collections.abc import Callable
from pathlib import Path
from urllib.parse import urlencode

from ...errors import Closed, ConnectError
from ...waiting import Deadline, result_of
from ..base import Description, Link, Receiver, Target
from ..hub_client import HubAddress, hub_file


def _described(hub: HubAddress, **query: str) -> dict[str, Description]:
    tabs = hub.get(f"/tabs?{urlencode(query)}")["tabs"]
    return {tab["name"]: Description(tab["title"], tab["url"]) for tab in tabs}


class DialledIn:
    """The tabs at this home's hub. It reads `hub.json` each time, so it follows the hub through restarts."""

    def __init__(self) -> None:
        self.closed = False
        self._file: Path | None = None
        with contextlib.suppress(OSError):  # Attaching to a browser needs no home folder.
            self._file = hub_file()
        self._known: dict[str, DialTab] = {}

    def tabs(self) -> list[DialTab]:
        """None if there is no hub."""
        try:
            described = _described(self._hub())
        except (ConnectError, OSError):
            return []
        for name, description in described.items():
            self._known.setdefault(name, DialTab(name, self._hub)).last_seen = description
        return [self._known[name] for name in described]

    def check_open(self) -> None:
        if self.closed:
            raise Closed("browser disconnected", "The connection")

    def _hub(self) -> HubAddress:
        self.check_open()
        return HubAddress.read(self._file)


class DialTab(Target):
    """Its `id` is its name."""

    def __init__(self, name: str, hub: Callable[[], HubAddress]) -> None:
        self.id = self.name = name
        self.last_seen = Description("", "")
        self._hub = hub

    def describe(self) -> Description:
        with contextlib.suppress(ConnectError, Closed):
            self.last_seen = _described(self._hub(), name=self.id).get(self.id, self.last_seen)
        return self.last_seen

    def open_link(self, receiver: Receiver, deadline: Deadline) -> Link:
        return self._link(receiver, deadline, loaded=False)

    def wait_loaded(self, deadline: Deadline) -> None:
        self._link(None, deadline, loaded=True).close()

    def _link(self, receiver: Receiver | None, deadline: Deadline, loaded: bool) -> Link:
        from .link import DialLink

        while True:
            link = DialLink(self._hub().socket("/link", name=self.id, loaded=int(loaded)), receiver)
            try:
                result_of(link.ready, deadline, f"tab {self.id!r}, which is busy or has a dialog open")
            except BaseException as error:
                link.close()
                if not isinstance(error, Closed):
                    raise
                if error.reason == "tab closed":
                    raise _Vacant(self.id) from None
                if error.reason != "navigated":
                    raise
            else:
                return link


class _Vacant(Closed):
    def __init__(self, name: str) -> None:
        super().__init__("tab closed")
        self.args = (
            f"Tab {name!r} is no longer dialled in: it was closed, or its new page did not connect. "
            "Paste the script from `browser-magic snippet` into its console again.",
        )
