"""Choosing one tab or frame from what a user typed."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from .errors import TabError
from .urls import public_title, public_url

_JUPYTER_TITLE = re.compile(r"Jupyter(Lab|Hub| Notebook| Server)$")
_JUPYTER_PATH = re.compile(r"\.ipynb$|^https?://[^/]+(/user/[^/]+)?/(lab/(tree|workspaces)(/.*)?|tree/?)$")


class Candidate(NamedTuple):
    """`keys` select it exactly."""

    keys: tuple[str, ...]
    title: str
    url: str

    @property
    def is_jupyter(self) -> bool:
        return bool(_JUPYTER_TITLE.search(self.title) or _JUPYTER_PATH.search(public_url(self.url)))


def listing(candidates: Sequence[Candidate], places: Sequence[int] | None = None) -> list[str]:
    shown = [(place, candidates[place]) for place in (range(len(candidates)) if places is None else places)]
    return [f"{place}  {public_title(title, url)}  {public_url(url)}" for place, (_, title, url) in shown]


def choose(candidates: Sequence[Candidate], selector: str, kind: str) -> int:
    """The place of the one candidate that has `selector` as a key, or as a part of its title or URL."""
    wanted = selector.casefold()
    places = [
        place for place, candidate in enumerate(candidates) if wanted in map(str.casefold, candidate.keys)
    ]
    places = places or [
        place for place, (_, title, url) in enumerate(candidates) if wanted in f"{title}\n{url}".casefold()
    ]
    # The notebook that asks for "portal" may well be called portal.ipynb.
    places = [place for place in places if not candidates[place].is_jupyter] or places
    if len(places) == 1:
        return places[0]
    if places:
        raise TabError(
            f"{len(places)} {kind}s match {selector!r}. Be more exact:", listing(candidates, places)
        )
    offer = "These are open:" if candidates else "There are none."
    raise TabError(f"No {kind} matches {selector!r}. {offer}", listing(candidates))


def records(candidates: Iterable[Candidate]) -> list[dict[str, str | int]]:
    """`listing` as data, for a program."""
    return [
        {"number": place, "id": keys[0], "title": public_title(title, url), "url": public_url(url)}
        for place, (keys, title, url) in enumerate(candidates)
    ]
