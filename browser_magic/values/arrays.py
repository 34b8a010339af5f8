"""NumPy, pandas, polars and pyarrow objects on their way into the page."""

from __future__ import annotations

import sys
from typing import Any

import numpy as np

from .columns import MAX_SAFE_INTEGER
from .encoding import Encoder, Refusal

#: The `struct` format of each dtype, which unlike NumPy's own letters is the same on every system.
_FORMATS = dict(zip(["i1", "u1", "i2", "u2", "i4", "u4", "i8", "u8", "f4", "f8"], "bBhHiIqQfd", strict=True))


def encode(encoder: Encoder, value: Any, depth: int) -> Any:
    """The tree for `value`, or `NotImplemented` if it needs nothing special."""
    if isinstance(value, np.ndarray | np.generic):
        return _numpy(encoder, value, depth)
    pandas = sys.modules.get("pandas")
    if pandas and (value is pandas.NA or value is pandas.NaT):
        return None
    if pandas and isinstance(value, pandas.Index | pandas.api.extensions.ExtensionArray):
        value = pandas.Series(value.to_flat_index() if isinstance(value, pandas.Index) else value)
    if pandas and isinstance(value, pandas.DataFrame):
        return _table(encoder, value, _pandas_columns(value), len(value), depth)
    return _through_narwhals(encoder, value, depth)


def _through_narwhals(encoder: Encoder, value: Any, depth: int) -> Any:
    import narwhals

    native, pyarrow = value, sys.modules.get("pyarrow")
    if pyarrow and isinstance(value, pyarrow.RecordBatch):
        native = pyarrow.Table.from_batches([value])
    elif pyarrow and isinstance(value, pyarrow.Array):
        native = pyarrow.chunked_array([value])
    try:
        wrapped = narwhals.from_native(native, pass_through=True, allow_series=True)
    except narwhals.exceptions.DuplicateError:
        raise Refusal("the table has two columns with one name. Rename one.") from None
    if isinstance(wrapped, narwhals.DataFrame):
        return _table(
            encoder, value, {column.name: column for column in wrapped.iter_columns()}, len(wrapped), depth
        )
    if isinstance(wrapped, narwhals.Series):
        encoder.enter(value, len(wrapped), depth)
        return {"$": "column", "v": _column(encoder, wrapped, depth)}
    if isinstance(wrapped, narwhals.LazyFrame):
        raise Refusal("a lazy frame cannot be sent; call .collect() first.")
    return NotImplemented


def _numpy(encoder: Encoder, value: Any, depth: int) -> Any:
    kind = value.dtype.kind
    if kind in "mc":
        raise Refusal(f"JavaScript has nothing like {value.dtype}; convert it to plain numbers.")
    if value.ndim == 0 and kind == "f" and not np.ma.is_masked(value):
        return encoder.walk(float(value), depth)
    if value.ndim == 0 or kind not in "iuf" or np.ma.is_masked(value):
        encoder.enter(None, value.size if value.ndim else 0, 0, containers=0)
        return encoder.walk((value.astype("datetime64[ms]") if kind == "M" else value).tolist(), depth)
    encoder.reserve(value.nbytes)
    return _typed(encoder, _for_javascript(np.asarray(value)), value, depth)


def _for_javascript(array: np.ndarray) -> np.ndarray:
    """Like a single `int`, 64-bit integers become BigInts only when one of them needs it."""
    if array.dtype.kind == "f":
        return array.astype("<f4" if array.itemsize <= 4 else "<f8", copy=False)
    if array.itemsize == 8 and _within(array, MAX_SAFE_INTEGER):
        return array.astype("<f8")
    return array.astype(array.dtype.newbyteorder("<"), copy=False)


def _within(integers: np.ndarray, bound: int) -> bool:
    return not integers.size or (-bound <= int(integers.min()) and int(integers.max()) <= bound)


def _typed(encoder: Encoder, array: np.ndarray, identity: object, depth: int) -> Any:
    if array.ndim == 1:
        encoder.enter(identity, 1, 0)
        return {"$": "typed", "v": _buffer(encoder, array)}
    encoder.enter(identity, len(array), depth)
    return [_typed(encoder, row, None, depth + 1) for row in array]


def _buffer(encoder: Encoder, array: np.ndarray) -> list[Any]:
    return encoder.buffer(array.tobytes(), _FORMATS[array.dtype.str[1:]])


def _pandas_columns(frame: Any) -> dict[str, Any]:
    """The columns by name, after the index's if it means something: it is named, or is not row numbers."""
    import narwhals

    index, named = frame.index, []
    if index.nlevels > 1 or index.name is not None or (index.dtype.kind not in "iu" and len(index)):
        for level, name in enumerate(index.names):
            values = index.get_level_values(level).to_series(index=index)
            if not (name in frame.columns and values.equals(frame[name])):
                unnamed = "index" if index.nlevels == 1 else f"level_{level}"
                named.append((unnamed if name is None else name, values))
    columns = {}
    for label, series in [*named, *frame.items()]:
        name = ".".join(filter(None, map(str, label))) if isinstance(label, tuple) else str(label)
        if name in columns:
            raise Refusal(f"the table has two columns named {name!r}. Rename one.")
        columns[name] = narwhals.from_native(series, series_only=True)
    return columns


def _table(encoder: Encoder, identity: object, columns: dict[str, Any], count: int, depth: int) -> Any:
    encoder.enter(identity, count, depth)
    if not columns:
        return encoder.each([{} for _ in range(count)], depth)
    rows = encoder.rows(count, columns, lambda series: _column(encoder, series, depth + 1), depth)
    return {"$": "column", "v": rows}


def _column(encoder: Encoder, series: Any, depth: int) -> dict[str, Any]:
    # In a NumPy float column NaN is a value, although pandas also calls it missing.
    dtype = getattr(series.to_native(), "dtype", None)
    keeps_nan = isinstance(dtype, np.dtype) and dtype.kind == "f"
    missing = np.zeros(len(series), bool) if keeps_nan else series.is_null().to_numpy()
    has_gaps = bool(missing.any())
    typed = _typed_column(encoder, series.drop_nulls() if has_gaps else series)
    if typed is None:
        values = [
            None if gap else value for value, gap in zip(series.to_list(), missing.tolist(), strict=True)
        ]
        return {"kind": "any", "values": encoder.each(values, depth)}
    if has_gaps:
        return {"kind": "gaps", "present": _buffer(encoder, (~missing).view("u1")), "values": typed}
    return typed


def _typed_column(encoder: Encoder, series: Any) -> dict[str, Any] | None:
    import narwhals

    dtype = series.dtype
    if not len(series):
        return None
    if dtype.is_float():
        return {
            "kind": "number",
            "values": _buffer(encoder, np.asarray(series.to_numpy(), "<f8")),
            "whole": 0,
        }
    if dtype.is_integer() and dtype not in (narwhals.Int128, narwhals.UInt128):
        integers = np.asarray(series.to_numpy())
        if not _within(integers, MAX_SAFE_INTEGER):
            return None
        narrowest = next((code for code in ("<i2", "<i4") if _within(integers, np.iinfo(code).max)), "<f8")
        return {
            "kind": "number",
            "values": _buffer(encoder, integers.astype(narrowest)),
            "whole": len(integers),
        }
    if dtype == narwhals.Boolean:
        return {"kind": "boolean", "values": _buffer(encoder, np.asarray(series.to_numpy(), "u1"))}
    if dtype == narwhals.Datetime:
        moments = np.asarray(series.to_numpy()).astype("datetime64[ms]").view("i8").astype("<f8")
        return {"kind": "date", "values": _buffer(encoder, moments), "wall": dtype.time_zone is None}
    if dtype in (narwhals.String, narwhals.Categorical, narwhals.Enum):
        return _strings(encoder, series)
    return None


def _strings(encoder: Encoder, series: Any) -> dict[str, Any] | None:
    """None unless they are all strings that UTF-8 with NUL as a separator can carry."""
    try:
        sample = series[:: max(1, len(series) // 1000)].to_list()
        distinct, codes = (
            _factorized(series) if len(set(sample)) < 0.98 * len(sample) else (series.to_list(), None)
        )
        encoder.reserve(sum(map(len, distinct)))
        text = "\0".join(distinct).encode()
    except (TypeError, UnicodeEncodeError):
        return None
    if text.count(0) != len(distinct) - 1:
        return None
    column = {"kind": "string", "count": len(distinct), "text": encoder.buffer(text)}
    if codes is not None:
        column["codes"] = _buffer(encoder, codes.astype(np.min_scalar_type(len(distinct))))
    return column


def _factorized(series: Any) -> tuple[list[Any], np.ndarray]:
    """The distinct values, and each row's place among them."""
    native = series.to_native()
    # Only on Arrow: pandas' own hashing of Python strings stops at a NUL.
    if getattr(getattr(native, "dtype", None), "storage", None) == "pyarrow":
        codes, distinct = native.factorize()
        return distinct.tolist(), codes
    strings = series.to_list()
    code_of = {string: code for code, string in enumerate(dict.fromkeys(strings))}
    return list(code_of), np.fromiter(map(code_of.__getitem__, strings), np.intp, len(strings))
