"""Decoded values as ordinary JSON, for files, pipes and HTTP."""

from __future__ import annotations

import json
import math
import sys
from datetime import datetime
from typing import Any

import msgspec

from .. import settings
from ..errors import TransferError
from ..fastjson import well_formed
from .payload import Opaque, with_headroom
from .trees import levels

_SCALARS = frozenset([str, int, float, bool, type(None), datetime, bytes])


def to_json(value: Any, indent: int = 0) -> bytes:
    """Valid JSON: dates as ISO text, NaN as null, big integers exact, bytes as base64, `Opaque` as text.

    A dict whose keys would clash as text becomes a list of pairs. Raises `TransferError` for a cycle, and
    when writing out shared parts would pass the item limit.
    """
    value, _ = with_headroom(lambda: _Expansion().of(value))
    try:
        text = _dump(value)
    except UnicodeEncodeError:  # A lone surrogate, from Python's side.
        text = _dump(json.loads(well_formed(json.dumps(value, ensure_ascii=False, default=_plain))))
    return msgspec.json.format(text, indent=indent) if indent else text


def as_builtin(value: Any) -> Any:
    """A NumPy or pandas value as Python's own types, with None for a missing one. Others stay as they are."""
    pandas = sys.modules.get("pandas")
    if pandas and (value is pandas.NA or value is pandas.NaT):
        return None
    if pandas and isinstance(value, pandas.Timestamp):
        return value.to_pydatetime(warn=False)
    numpy = sys.modules.get("numpy")
    if numpy and isinstance(value, numpy.ndarray | numpy.generic) and value.dtype.name == "datetime64[ns]":
        value = value.astype("datetime64[us]")  # As it is, it would become a number of nanoseconds.
    return value.tolist() if hasattr(value, "tolist") else value


def _simplify(value: Any) -> Any:
    if isinstance(value, Opaque):
        return repr(value)
    if (builtin := as_builtin(value)) is not value:
        return builtin
    raise TransferError(f"A value of type {type(value).__name__} cannot be written as JSON.")


def _plain(value: Any) -> Any:
    return json.loads(_dump(value))


_dump = msgspec.json.Encoder(enc_hook=_simplify).encode


class _Expansion:
    """Counts the items that JSON will have, visiting each shared container once."""

    def __init__(self) -> None:
        self._done: dict[int, tuple[Any, int] | None] = {}
        self._looks_plain = True

    def of(self, value: Any) -> tuple[Any, int]:
        """`value`, or a copy of it if some dict's keys have to change, and its number of items."""
        if not isinstance(value, dict | list | tuple):
            return value, 0
        if id(value) in self._done:
            if (done := self._done[id(value)]) is None:
                raise TransferError(
                    "The value contains itself, which JSON cannot express. Leave out the cycle."
                )
            return done
        self._done[id(value)] = None
        result, size = self._contents(value)
        if size > settings.MAX_ITEMS:
            raise TransferError(
                f"As JSON, the value's shared parts pass the limit of {settings.MAX_ITEMS:,} items."
            )
        self._done[id(value)] = result, size
        return result, size

    def _contents(self, value: Any) -> tuple[Any, int]:
        is_dict = isinstance(value, dict)
        if self._looks_plain and type(value) is list and len(value) > 16:
            if size := _tree_size(value):
                return value, size
            self._looks_plain = False
        result, size = value, len(value)
        for key, item in value.items() if is_dict else enumerate(value):
            if type(item) not in _SCALARS:
                changed, inner = self.of(item)
                size += inner
                if changed is not item:
                    result = (dict(value) if is_dict else list(value)) if result is value else result
                    result[key] = changed
        if is_dict and not {str}.issuperset(map(type, value)):
            as_text = {_key_text(key): item for key, item in result.items()}
            result = as_text if len(as_text) == len(value) else [list(pair) for pair in result.items()]
        return result, size


def _tree_size(items: list[Any]) -> int:
    """The items in plain lists and dicts that share nothing, counted a level at a time; else 0."""
    size = 0
    for level in levels([items], set()):
        if level is None or not level.by_type.keys() <= _SCALARS | {dict, list}:
            return 0
        size += level.items
    return size


def _key_text(key: Any) -> str:
    if isinstance(key, float) and not math.isfinite(key):
        return json.dumps(key)
    return (
        key if isinstance(key, str) else key.isoformat() if isinstance(key, datetime) else _dump(key).decode()
    )
