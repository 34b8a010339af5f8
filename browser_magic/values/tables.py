"""Values as DataFrames: the shapes that count as a table, and how their columns are found and named."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from itertools import compress, zip_longest
from typing import Any

import numpy as np

from .. import settings
from ..errors import TransferError
from . import cells
from .cells import Cells, Places
from .columns import Anything, Column, Gaps, Lists, Rows, split_alike

_NAMED_COLUMNS = tuple[list[tuple[Any, Cells]], int]
_SEQUENCES = (list, Column, np.ndarray)
_MAX_FLATTENING = 20
_SHAPES = "an array of objects, arrays or scalars, an object of columns, {columns, values}, or a <table>"


def to_frame(value: Any, library: str = "pandas") -> Any:
    """A pandas or polars DataFrame of `value`, a decoded value in which long arrays may still be columns."""
    if library not in cells.LIBRARIES:
        raise ValueError(f"The DataFrame library is 'pandas' or 'polars', not {library!r}.")
    named, count = _columns_of(value)
    cells.warn_of_rounding(named)
    return cells.LIBRARIES[library](named, count)


def _columns_of(value: Any) -> _NAMED_COLUMNS:
    if isinstance(value, dict):
        if isinstance(value.get("columns"), list | Column) and isinstance(value.get("values"), list | Column):
            rows = value["values"]
            if isinstance(rows, Lists) or all(isinstance(row, list | np.ndarray) for row in _as_list(rows)):
                return _array_rows(rows, _as_list(value["columns"]))
        return _object_of_columns(value)
    if not isinstance(value, _SEQUENCES):
        raise TransferError(f"A DataFrame needs {_SHAPES}; the value is {value!r:.80}.")
    if not (count := _length(value)):
        return [], 0
    kinds = _kinds(value)
    if kinds == {dict}:
        return list(_Flattening(count).columns(None, value, None)), count
    if kinds and kinds <= {list, np.ndarray}:
        return _array_rows(value, None)
    return list(_Flattening(count).columns("value", value, None)), count


def _object_of_columns(value: dict[Any, Any]) -> _NAMED_COLUMNS:
    if others := [key for key, column in value.items() if not isinstance(column, _SEQUENCES)]:
        arrays = [str(key) for key in value if key not in others]
        advice = (
            f"Return one of its arrays: {', '.join(arrays[:10])}." if arrays else "For one row, return [it]."
        )
        raise TransferError(f"A DataFrame needs {_SHAPES}; this object's {others[0]!r} is no array. {advice}")
    lengths = {key: _length(column) for key, column in value.items()}
    if len(set(lengths.values())) > 1:
        listed = ", ".join(f"{key} has {length:,}" for key, length in list(lengths.items())[:10])
        raise TransferError(f"The columns differ in length: {listed}.")
    count = max(lengths.values(), default=0)
    flattening = _Flattening(count)
    return [named for key, column in value.items() for named in flattening.columns(key, column, None)], count


def _array_rows(rows: Any, names: list[Any] | None) -> _NAMED_COLUMNS:
    rows = [[] if row is None else _as_list(row) for row in _as_list(rows)]
    width = max(map(len, rows), default=0)
    if names is not None and width > len(names):
        raise TransferError(f"A row has {width} values, but there are only {len(names)} column names.")
    flattening = _Flattening(len(rows))
    flattening.expect(width)
    named = zip_longest(names or range(width), map(list, zip_longest(*rows)))
    empty = [None] * len(rows)
    return [pair for name, column in named for pair in flattening.columns(name, column or empty, None)], len(
        rows
    )


def _as_list(values: Any) -> list[Any]:
    result: list[Any] = values if isinstance(values, list) else values.tolist()
    return result


def _length(values: Any) -> int:
    if isinstance(values, Rows | Lists):
        return values.count
    if isinstance(values, Gaps):
        return len(values.present)
    typed = cells.from_column(values) if isinstance(values, Column) else None
    return len(typed) if typed else len(_as_list(values) if isinstance(values, Column) else values)


def _kinds(values: Any) -> set[type]:
    """The types of the containers among `values`, and `object` if there is anything else but None."""
    if isinstance(values, Gaps):
        return _kinds(values.values)
    if isinstance(values, Rows | Lists):
        return {dict if isinstance(values, Rows) else list}
    return (
        set(map(type, _as_list(values))) - {type(None)} if isinstance(values, list | Anything) else {object}
    )


class _Flattening:
    """Finds the columns of a table of `count` rows, turning nested objects into `a.b`."""

    def __init__(self, count: int) -> None:
        self._count = count
        self._width = 0
        self._ancestors: list[set[int]] = []

    def expect(self, width: int) -> None:
        if (self._width + width) * self._count > settings.MAX_ITEMS:
            raise TransferError(
                f"{self._count:,} rows of {self._width + width:,} columns pass the limit of "
                f"{settings.MAX_ITEMS:,} items. Return fewer keys, or use rows that share their keys."
            )

    def columns(self, name: Any, values: Any, rows: Places) -> Iterator[tuple[Any, Cells]]:
        """`values` are the cells of the table's rows at `rows`. With no `name`, they are those rows."""
        if isinstance(values, Gaps):
            yield from self.columns(name, values.values, _narrow(rows, np.asarray(values.present)))
        elif isinstance(values, Rows) and len(self._ancestors) < _MAX_FLATTENING and not values.is_referenced:
            yield from self._nested(name, set(), self._split_rows(values, rows))
        elif isinstance(values, np.ndarray):
            yield self._leaf(name, cells.from_array(values), rows)
        elif isinstance(values, Column) and (typed := cells.from_column(values)):
            yield self._leaf(name, typed, rows)
        else:
            yield from self._plain(name, _as_list(values), rows)

    def _plain(self, name: Any, values: list[Any], rows: Places) -> Iterator[tuple[Any, Cells]]:
        kinds = set(map(type, values))
        if type(None) in kinds:
            kinds.remove(type(None))
            present = [value is not None for value in values]
            rows, values = _narrow(rows, np.frombuffer(bytes(present), bool)), list(compress(values, present))
        if kinds == {dict} and len(self._ancestors) < _MAX_FLATTENING:
            identities = set(map(id, values))
            # Objects that lead back to the rows, or to their own parents, would flatten for ever.
            if (name is None or any(values)) and all(map(identities.isdisjoint, self._ancestors)):
                yield from self._nested(name, identities, self._split_dicts(values, rows))
                return
        yield self._leaf(name, cells.from_list(values, kinds), rows)

    def _split_dicts(self, objects: list[dict[Any, Any]], rows: Places) -> Iterator[tuple[Any, Any, Places]]:
        if alike := split_alike(objects):
            return ((key, column, rows) for key, column in alike.items())
        columns: defaultdict[Any, tuple[list[Any], list[int]]] = defaultdict(lambda: ([], []))
        for place, fields in enumerate(objects):
            for key, value in fields.items():
                column = columns[key]
                column[0].append(value)
                column[1].append(place)
        self.expect(len(columns))
        return (
            (key, values, np.array(at) if rows is None else rows[at]) for key, (values, at) in columns.items()
        )

    def _split_rows(self, objects: Rows, rows: Places) -> Iterator[tuple[Any, Any, Places]]:
        self.expect(len(objects.keys))
        places = [rows] * len(objects.keys)
        if objects.widths is not None:
            order = np.asarray(objects.order)
            owners = np.repeat(np.arange(objects.count) if rows is None else rows, np.asarray(objects.widths))
            places = list(
                np.split(owners[np.argsort(order, kind="stable")], np.bincount(order).cumsum()[:-1])
            )
        return zip(objects.keys, objects.columns, places, strict=True)

    def _nested(
        self, name: Any, identities: set[int], split: Iterator[tuple[Any, Any, Places]]
    ) -> Iterator[tuple[Any, Cells]]:
        self._ancestors.append(identities)
        for key, values, rows in split:
            label = "null" if key is None else key
            yield from self.columns(label if name is None else f"{name}.{label}", values, rows)
        self._ancestors.pop()

    def _leaf(self, name: Any, found: Cells, rows: Places) -> tuple[Any, Cells]:
        self.expect(1)
        self._width += 1
        return name, found if rows is None or len(rows) == self._count else found.spread(rows, self._count)


def _narrow(rows: Places, present: np.ndarray) -> np.ndarray:
    return np.flatnonzero(present) if rows is None else rows[present]
