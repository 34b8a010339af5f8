"""Looking through lists and dicts a level at a time, which is several times quicker than a walk."""

from __future__ import annotations

import math
from collections.abc import Iterator
from itertools import chain
from typing import Any, NamedTuple

from .. import settings
from .columns import MAX_SAFE_INTEGER

JSON_TYPES = frozenset([str, int, float, bool, type(None), dict, list])
#: From this length a string travels as a buffer.
LONG_TEXT = 1 << 16


class Level(NamedTuple):
    """The values at one depth. `keys` are those of its dicts, and `items` what its containers hold."""

    by_type: dict[type, list[Any]]
    keys: list[str]
    items: int


class PlainTree(NamedTuple):
    containers: set[int]
    items: int
    characters: int


def levels(values: list[Any], seen: set[int]) -> Iterator[Level | None]:
    """From `values` down, adding each container's id to `seen`. Ends with None at a repeat or an odd key."""
    while values:
        kinds = set(map(type, values))
        by_type: dict[type, list[Any]] = {
            kind: values if len(kinds) == 1 else [each for each in values if type(each) is kind]
            for kind in kinds
        }
        dicts, lists = by_type.get(dict, []), by_type.get(list, [])
        keys = list(chain.from_iterable(dicts))
        expected = len(seen) + len(dicts) + len(lists)
        seen.update(map(id, dicts), map(id, lists))
        if len(seen) < expected or not {str}.issuperset(map(type, keys)):
            yield None
            return
        yield Level(by_type, keys, sum(map(len, dicts)) + sum(map(len, lists)))
        values = list(chain.from_iterable(chain(map(dict.values, dicts), lists)))


def plain_tree(values: list[Any], most_levels: int) -> PlainTree | None:
    """The measures of `values`, if they share nothing and need no tag on their way to the page."""
    containers: set[int] = set()
    items = characters = 0
    for depth, level in enumerate(levels(values, containers)):
        if not level or "$" in level.keys or not level.by_type.keys() <= JSON_TYPES:
            return None
        found = level.by_type
        lengths = [0, *map(len, found.get(str, ()))]
        sizes = [0, *map(abs, chain(found.get(int, ()), found.get(float, ())))]
        items += level.items
        characters += sum(lengths)
        is_too_big = items > settings.MAX_ITEMS or (depth >= most_levels and found.keys() & {dict, list})
        if is_too_big or max(lengths) >= LONG_TEXT or max(sizes) > MAX_SAFE_INTEGER or math.isnan(sum(sizes)):
            return None
    return PlainTree(containers, items, characters)
