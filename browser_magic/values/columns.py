"""Long arrays as the page sends them: typed columns, which become a list or go straight into a DataFrame."""

from __future__ import annotations

import functools
import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import tzinfo
from itertools import chain, islice
from typing import Any

from .dates import from_milliseconds

MAX_SAFE_INTEGER = 2**53 - 1


class Column(ABC):
    @abstractmethod
    def tolist(self) -> list[Any]:
        """Exactly what the same values give when they are sent one by one."""


@dataclass
class Anything(Column):
    values: list[Any]

    def tolist(self) -> list[Any]:
        return self.values


@dataclass
class Numbers(Column):
    """`whole` of the values are safe integers, which Python gets as `int`."""

    values: memoryview[Any]
    whole: int

    def tolist(self) -> list[Any]:
        values: list[Any] = self.values.tolist()
        if self.values.format != "d" or not self.whole:
            return values
        if self.whole == len(values):
            return list(map(int, values))
        return [
            int(x) if x.is_integer() and abs(x) <= MAX_SAFE_INTEGER and (x or math.copysign(1, x) > 0) else x
            for x in values
        ]


@dataclass
class Booleans(Column):
    values: memoryview[bool]

    def tolist(self) -> list[Any]:
        return self.values.tolist()


@dataclass
class Strings(Column):
    """`count` strings in UTF-8, with a NUL between each two. With `codes`, they are a dictionary."""

    text: memoryview
    count: int
    codes: memoryview | None

    def distinct(self) -> list[str]:
        return str(self.text, "utf-8").split("\0")

    def tolist(self) -> list[Any]:
        strings = self.distinct()
        return strings if self.codes is None else [strings[code] for code in self.codes.tolist()]


@dataclass
class Dates(Column):
    milliseconds: memoryview[float]
    zone: tzinfo | None

    def tolist(self) -> list[Any]:
        return [from_milliseconds(value, self.zone) for value in self.milliseconds.tolist()]


@dataclass
class Gaps(Column):
    """`values` where `present`, and None elsewhere."""

    present: memoryview[bool]
    values: Column

    def tolist(self) -> list[Any]:
        take = iter(self.values.tolist()).__next__
        return [take() if here else None for here in self.present.tolist()]


@dataclass
class Containers(Column):
    """Rows or lists. They have an identity, so a cell may refer to one before its column is complete.

    `first` is the number that references give the first of them.
    """

    count: int
    first: int
    is_referenced: bool = field(default=False, init=False)
    _items: list[Any] | None = field(default=None, init=False)
    _complete: bool = field(default=False, init=False)

    @abstractmethod
    def _build(self) -> list[Any]: ...

    @abstractmethod
    def _empty(self) -> Any: ...

    def item(self, number: int) -> Any:
        self.is_referenced = True
        if self._items is None:
            self._items = self._build() if self._complete else [self._empty() for _ in range(self.count)]
        return self._items[number - self.first]

    def complete(self) -> None:
        """All child columns are set: fill the containers that were handed out empty."""
        self._complete = True
        if self._items is not None:
            for empty, full in zip(self._items, self._build(), strict=True):
                (empty.update if isinstance(empty, dict) else empty.extend)(full)

    def tolist(self) -> list[Any]:
        if self._items is None:
            self._items = self._build()
        return self._items


@dataclass
class Rows(Containers):
    """Objects, with one column for each key.

    If their keys differ, a column holds only the cells that exist, `widths` gives each row's number of
    cells, and `order` the column of every cell in turn.
    """

    keys: list[str]
    widths: memoryview | None
    order: memoryview | None
    columns: list[Column] = field(default_factory=list)

    def _empty(self) -> Any:
        return {}

    def _build(self) -> list[Any]:
        columns = [column.tolist() for column in self.columns]
        if self.widths is None or self.order is None:
            return _row_builder(len(self.keys))(zip(*columns, strict=True), *self.keys)
        order, readers = self.order.tolist(), [iter(column) for column in columns]
        cells = zip(
            map(self.keys.__getitem__, order), map(next, map(readers.__getitem__, order)), strict=True
        )
        return [dict(islice(cells, width)) for width in self.widths.tolist()]


@dataclass
class Lists(Containers):
    """Arrays, as their lengths and one column of all their elements."""

    lengths: memoryview
    elements: Column = field(default_factory=lambda: Anything([]))

    def _empty(self) -> Any:
        return []

    def _build(self) -> list[Any]:
        elements, end = self.elements.tolist(), 0
        return [elements[end : (end := end + length)] for length in self.lengths.tolist()]


def split_alike(rows: list[dict[Any, Any]]) -> dict[Any, list[Any]] | None:
    """A list for each key, if all rows have the same keys in the same order."""
    keys = list(rows[0])
    if set(map(len, rows)) != {len(keys)} or list(chain.from_iterable(rows)) != keys * len(rows):
        return None
    cells = list(chain.from_iterable(map(dict.values, rows)))
    return {key: cells[place :: len(keys)] for place, key in enumerate(keys)}


@functools.lru_cache(maxsize=64)
def _row_builder(width: int) -> Callable[..., list[Any]]:
    """A function of rows and keys. Its dict display takes half the time of `dict(zip(keys, row))`.

    Only the width goes into the source: keys are arguments.
    """

    def each(pattern: str) -> str:
        return "".join(map(pattern.format, range(width)))

    source = f"lambda rows, {each('k{0},')}: [{{{each('k{0}:v{0},')}}} for {each('v{0},')} in rows]"
    builder: Callable[..., list[Any]] = eval(source)
    return builder
