"""One column's cells with their type settled, and the pandas or polars column that holds them."""

from __future__ import annotations

import contextlib
import dataclasses
import sys
import traceback
import warnings
from array import array
from collections import Counter
from collections.abc import Callable
from datetime import UTC, datetime, tzinfo
from typing import Any, Literal

import numpy as np

from ..fastjson import well_formed
from . import columns
from .dates import to_milliseconds

#: Row numbers, or None for every row.
Places = np.ndarray | None


@dataclasses.dataclass
class Cells:
    """With `take`, row `i` holds `values[take[i]]`, and -1 is a gap."""

    kind: Literal["number", "boolean", "string", "date", "object"]
    values: Any
    take: np.ndarray | None = None
    zone: tzinfo = UTC
    has_gaps: bool = False

    def __len__(self) -> int:
        if self.take is not None:
            return len(self.take)
        return self.values.count if isinstance(self.values, columns.Strings) else len(self.values)

    def spread(self, rows: np.ndarray, count: int) -> Cells:
        """These cells at `rows` of a column of `count`, with gaps between."""
        take = np.full(count, -1)
        take[rows] = np.arange(len(rows)) if self.take is None else self.take
        return dataclasses.replace(self, take=take, has_gaps=True)


def from_column(column: columns.Column) -> Cells | None:
    """None for a column whose cells have to be looked at one by one."""
    match column:
        case columns.Numbers():
            return Cells(
                "number", np.array(column.values, "i8" if column.whole == len(column.values) else "f8")
            )
        case columns.Booleans():
            return Cells("boolean", np.array(column.values))
        case columns.Strings():
            return Cells("string", column, None if column.codes is None else np.array(column.codes, np.intp))
        case columns.Dates():
            return Cells("date", np.array(column.milliseconds, "i8"), zone=column.zone or UTC)
    return None


def from_array(numbers: np.ndarray) -> Cells:
    return Cells("number", numbers)


def from_list(values: list[Any], kinds: set[type]) -> Cells:
    """`kinds` are the types of `values`, among which there is no None."""
    if kinds == {str}:
        return Cells("string", _packed(values))
    if kinds == {bool}:
        return Cells("boolean", np.frombuffer(bytearray(values), bool))
    if kinds == {int}:
        for code in "qQ":
            with contextlib.suppress(OverflowError):
                return Cells("number", np.asarray(array(code, values)).view("i8" if code == "q" else "u8"))
    elif kinds == {float} or (
        kinds == {int, float} and all(abs(x) <= columns.MAX_SAFE_INTEGER for x in values if type(x) is int)
    ):
        return Cells("number", np.asarray(array("d", values)))
    elif kinds == {datetime} and None not in (zones := {value.tzinfo for value in values}):
        zone = zones.pop() if len(zones) == 1 else UTC
        return Cells("date", np.array(list(map(to_milliseconds, values)), "i8"), zone=zone)
    return Cells("object", np.fromiter(values, object, len(values)))


def _packed(strings: list[str]) -> columns.Strings | list[str]:
    """As the page would have sent them, unless one holds the separator."""
    try:
        text = "\0".join(strings).encode()
    except UnicodeEncodeError:  # A lone surrogate, which fetched JSON may have and Arrow may not.
        return _packed(list(map(well_formed, strings)))
    return (
        columns.Strings(memoryview(text), len(strings), None)
        if text.count(0) == len(strings) - 1
        else strings
    )


def warn_of_rounding(named: list[tuple[Any, Cells]]) -> None:
    """Ids past 2^53 that passed through a JavaScript number have lost their last digits."""
    rounded = [repr(name) for name, cells in named if cells.kind == "number" and _looks_rounded(cells.values)]
    if rounded:
        warnings.warn(
            f"Column {', '.join(rounded)} has whole numbers past 2^53, which the page has already rounded. "
            "If they are ids, load them with magic.fetch, which keeps 64-bit integers exact.",
            stacklevel=_frames_to_user(),
        )


def _frames_to_user() -> int:
    modules = (frame.f_globals.get("__name__", "") for frame, _ in traceback.walk_stack(sys._getframe(1)))
    return next((level for level, name in enumerate(modules, 1) if not name.startswith("browser_magic.")), 1)


def _looks_rounded(numbers: np.ndarray) -> bool:
    if numbers.dtype != "f8":
        return False
    sizes = np.abs(numbers)
    return bool(((sizes > columns.MAX_SAFE_INTEGER) & (sizes < np.inf)).any())


def _string_list(values: Any) -> list[str]:
    return values.distinct() if isinstance(values, columns.Strings) else list(values)


def _objects(cells: Cells) -> np.ndarray:
    """A value for every row, with None in the gaps."""
    values = np.array(_string_list(cells.values), object) if cells.kind == "string" else cells.values
    return values if cells.take is None else np.concatenate([values, np.full(1, None)])[cells.take]


def _pandas_frame(named: list[tuple[Any, Cells]], count: int) -> Any:
    import pandas as pd

    arrays = {place: _pandas_array(cells) for place, (_, cells) in enumerate(named)}
    frame = pd.DataFrame(arrays, index=pd.RangeIndex(count), copy=False)
    frame.columns = pd.Index([name for name, _ in named], tupleize_cols=False)
    return frame


def _pandas_array(cells: Cells) -> Any:
    import pandas as pd

    values = cells.values
    if cells.kind == "string" and isinstance(pd.api.types.pandas_dtype("str"), pd.StringDtype):
        values = _pandas_strings(values)
    elif cells.kind in ("string", "object"):
        # As a Series, because pandas would otherwise guess a type from some of the objects.
        return pd.Series(_objects(cells), dtype="object")
    elif cells.kind == "date":
        values = pd.DatetimeIndex(values.view("datetime64[ms]"), tz=UTC).tz_convert(cells.zone).array
    elif cells.has_gaps and values.dtype.kind != "f":
        values = pd.array(values)
    if cells.take is None:
        return values
    if isinstance(values, np.ndarray):
        return pd.api.extensions.take(values, cells.take, allow_fill=True)
    return values.take(cells.take, allow_fill=cells.has_gaps)


def _pandas_strings(values: Any) -> Any:
    import pandas as pd

    dtype: Any = pd.api.types.pandas_dtype("str")
    if isinstance(values, columns.Strings) and dtype.storage == "pyarrow":
        import pyarrow as pa

        # Arrow takes the UTF-8 as it came, less the separators, so no Python string is ever made.
        text = np.asarray(values.text)
        is_text = text != 0
        ends = np.flatnonzero(~is_text) - np.arange(values.count - 1)
        offsets = np.concatenate([[0], ends, [len(text) - len(ends)]])
        buffers = pa.py_buffer(offsets), pa.py_buffer(text[is_text])
        return dtype.__from_arrow__(pa.LargeStringArray.from_buffers(values.count, *buffers))
    return pd.array(_string_list(values), dtype)


def _polars_frame(named: list[tuple[Any, Cells]], count: int) -> Any:
    try:
        import polars as pl
    except ImportError:
        raise ImportError(
            "DataFrames are set to polars, which is not installed: pip install polars"
        ) from None

    # polars allows no name twice, so a repeat is numbered as its own CSV reader does.
    uses: Counter[str] = Counter()
    series = []
    for label, cells in named:
        name = str(label)
        series.append(
            _polars_series(cells).alias(f"{name}_duplicated_{uses[name] - 1}" if uses[name] else name)
        )
        uses[name] += 1
    return pl.DataFrame(series)


def _polars_series(cells: Cells) -> Any:
    import polars as pl

    if cells.kind == "object":
        values = _objects(cells).tolist()
        # A native type, such as List(String), is used only if it gives every value back.
        with contextlib.suppress(
            TypeError, ValueError, OverflowError, RecursionError, pl.exceptions.PolarsError
        ):
            if all(type(value) in (list, bytes, type(None)) for value in values):
                native = pl.Series(values)
                if repr(native.to_list()) == repr(values):
                    return native
        return pl.Series(values, dtype=pl.Object)
    series = pl.Series(_string_list(cells.values) if cells.kind == "string" else cells.values)
    if cells.kind == "date":
        series = series.cast(pl.Datetime("ms", "UTC")).dt.convert_time_zone(getattr(cells.zone, "key", "UTC"))
    return series if cells.take is None else series.gather(pl.Series(cells.take).replace(-1, None))


LIBRARIES: dict[str, Callable[[list[tuple[Any, Cells]], int], Any]] = {
    "pandas": _pandas_frame,
    "polars": _polars_frame,
}
