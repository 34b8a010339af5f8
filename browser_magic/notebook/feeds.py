"""The names of a kernel's bridges and watches."""

from __future__ import annotations

import itertools
import sys
from collections.abc import Hashable
from typing import TYPE_CHECKING, Any

from .syntax import UsageError, nearest

if TYPE_CHECKING:
    from ..feed import Feed


class Feeds:
    def __init__(self, variables: dict[str, Any]) -> None:
        self._variables = variables
        self._named: dict[str, Feed[Any]] = {}
        self._given: dict[Hashable, str] = {}
        self.begin_cell(None)

    def begin_cell(self, cell: Hashable) -> None:
        """`cell` is the same each time that one cell runs."""
        self._places = ((cell, place) for place in itertools.count())

    def name_for(self, prefix: str) -> str:
        """For the cell's next unnamed feed: the name that it had in the cell's last run, or a new one."""
        self.all()  # Those made in Python take their names first, or one would later be taken for this.
        place = prefix, next(self._places)
        name = self._given.get(place)
        if name is None or not self._is_ours(name):
            name = self._unused(prefix)
            # A cell whose feed failed to start may have been promised this name.
            self._given = {key: given for key, given in self._given.items() if given != name} | {place: name}
        return name

    def register(self, feed: Feed[Any], name: str = "") -> None:
        """One that was made in Python goes by its own name, or its variable's, or a new one."""
        if not name and feed not in self._named.values():
            variables = (
                key for key, value in list(self._variables.items()) if value is feed and key[0] != "_"
            )
            free = (each for each in (feed.name, *variables) if each and not self._is_live(each))
            name = next(free, "") or self._unused(type(feed).__name__.lower())
        if name:
            feed.name = name
            self._named[name] = feed

    def all(self) -> dict[str, Feed[Any]]:
        """Every live feed of the process, and the last to have had each name."""
        core = sys.modules.get("browser_magic.feed")  # There are none before it is imported.
        for feed in core.live_feeds() if core else ():
            self.register(feed)
        return self._named

    def live(self) -> dict[str, Feed[Any]]:
        return {name: feed for name, feed in self.all().items() if not feed.closed}

    def get(self, name: str) -> Feed[Any] | None:
        return self.all().get(name)

    def find(self, name: str) -> Feed[Any]:
        """By its name, or that of any variable that holds it."""
        held = (feed for feed in self.all().values() if feed is self._variables.get(name))
        if feed := self.get(name) or next(held, None):
            return feed
        raise UsageError(f"No bridge or watch is called {name}. {nearest(name, list(self._named))}")

    def _is_live(self, name: str) -> bool:
        return name in self._named and not self._named[name].closed

    def _is_ours(self, name: str) -> bool:
        return name not in self._variables or self._variables[name] is self._named.get(name)

    def _unused(self, prefix: str) -> str:
        names = (f"{prefix}{number}" for number in itertools.count(1))
        return next(name for name in names if name not in self._named and name not in self._variables)
