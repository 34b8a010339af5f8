"""Python values to payloads."""

from __future__ import annotations

import dataclasses
import enum
import json
import math
import numbers
import os
import sys
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence, Set
from datetime import date, datetime
from decimal import Decimal
from typing import Any
from uuid import UUID

from .. import fastjson, settings
from ..errors import TransferError
from .columns import MAX_SAFE_INTEGER, split_alike
from .dates import to_milliseconds
from .payload import Buffer, Opaque, Payload, with_headroom
from .trees import JSON_TYPES, LONG_TEXT, plain_tree

#: Gives a Python callable the number by which the page calls it.
Register = Callable[[Callable[..., Any]], int]

_LONG_LIST = 256
_PATH_STEPS = 8
_TABLE_LIBRARIES = frozenset(["numpy", "pandas", "polars", "pyarrow", "narwhals"])


def encode(value: Any, name: str = "value", register: Register | None = None) -> Payload:
    """`value` as it is now. A `TransferError` gives the path from `name` to what cannot be sent."""
    if type(value) is dict and _is_small_and_flat(value):
        return Payload(fastjson.dumps(value))
    try:
        try:
            return with_headroom(_encode, value, register, False)
        except _Shared:
            return with_headroom(_encode, value, register, True)
    except Refusal as refusal:
        raise TransferError(str(refusal), path_text(name, refusal.steps[::-1])) from None


def path_text(name: str, keys: Sequence[object]) -> str:
    """Such as `rows[3].owner`."""
    steps = (
        f".{key}" if isinstance(key, str) and key.isidentifier() else f"[{key!r:.60}]"
        for key in keys[:_PATH_STEPS]
    )
    return f"{name}{''.join(steps)}{'…' if len(keys) > _PATH_STEPS else ''}".removeprefix(".")


def _is_small_and_flat(fields: dict[Any, Any]) -> bool:
    """The usual message, which is JSON as it stands. Seeing that takes a third of the time of a walk."""
    for key, value in fields.items():
        kind = type(value)
        if kind is int or kind is float:
            if not -MAX_SAFE_INTEGER <= value <= MAX_SAFE_INTEGER:
                return False
        elif not (len(value) < LONG_TEXT if kind is str else value is None or kind is bool):
            return False
        if type(key) is not str:
            return False
    return len(fields) < _LONG_LIST and "$" not in fields


def _encode(value: Any, register: Register | None, ordered: bool) -> Payload:
    encoder = Encoder(register, ordered)
    text = fastjson.dumps(encoder.walk(value, 0))
    if len(text) + encoder.buffered > settings.MAX_VALUE_BYTES:
        raise _too_large()
    return Payload(text, encoder.buffers)


class Refusal(Exception):
    """Something cannot be sent. Each container adds its step to the path, innermost first."""

    def __init__(self, problem: str) -> None:
        super().__init__(problem)
        self.steps: list[object] = []

    def at(self, key: object) -> Refusal:
        self.steps.append(key)
        return self


class _Shared(Exception):
    """A container came up twice. References count containers in order, and JavaScript reorders the keys
    of an object that look like integers, so the value has to be encoded again with objects as pairs."""


def _too_large() -> Refusal:
    return Refusal(
        f"the value is over the limit of {settings.MAX_VALUE_BYTES // settings.MB} MB. Send it in parts."
    )


class Encoder:
    """Copies a value into a tree of JSON types and tags."""

    def __init__(self, register: Register | None, ordered: bool) -> None:
        self.buffers: list[Buffer] = []
        self.buffered = 0
        self._inline = 0
        self._items = 0
        self._numbers = 0
        # Holding each object keeps its id from being given to a later temporary one.
        self._seen: dict[int, tuple[int, object]] = {}
        self._register = register
        self._ordered = ordered
        self._tries_trees = not ordered

    def walk(self, value: Any, depth: int) -> Any:
        kind = type(value)
        if kind is str:
            return value if len(value) < 256 else self._text(value)
        if kind is int:
            return (
                value
                if -MAX_SAFE_INTEGER <= value <= MAX_SAFE_INTEGER
                else {"$": "bigint", "v": f"{value:x}"}
            )
        if kind is float:
            return value if math.isfinite(value) else {"$": "number", "v": json.dumps(value)}
        if value is None or kind is bool:
            return value
        if id(value) in self._seen:
            if not self._ordered:
                raise _Shared
            return {"$": "ref", "v": self._seen[id(value)][0]}
        if kind is dict:
            return self._mapping(value, value, depth)
        if kind is list:
            self.enter(value, len(value), depth)
            return self.each(value, depth) if len(value) < _LONG_LIST else self._long_list(value, depth)
        return self._other(value, depth)

    def enter(self, identity: object, items: int, depth: int, containers: int = 1) -> None:
        """Account for a container. One with no `identity` is never shared."""
        if identity is not None:
            self._seen[id(identity)] = self._numbers, identity
        self._numbers += containers
        self._items += items
        if depth >= settings.MAX_DEPTH:
            raise Refusal(f"the value is nested deeper than the limit of {settings.MAX_DEPTH}.")
        if self._items > settings.MAX_ITEMS:
            raise Refusal(f"the value is over the limit of {settings.MAX_ITEMS:,} items. Send it in parts.")

    def each(self, items: Iterable[Any], depth: int) -> list[Any]:
        result: list[Any] = []
        try:
            for item in items:
                result.append(self.walk(item, depth + 1))
        except Refusal as refusal:
            raise refusal.at(len(result)) from None
        return result

    def reserve(self, size: int) -> None:
        if self._inline + self.buffered + size > settings.MAX_VALUE_BYTES:
            raise _too_large()

    def buffer(self, data: bytes, code: str = "B") -> list[Any]:
        """A reference to `data`, whose elements have the `struct` format `code`."""
        self.reserve(len(data))
        self.buffered += len(data)
        self.buffers.append(data)
        return [len(self.buffers) - 1, code]

    def rows(self, count: int, columns: Mapping[str, Any], encode: Callable[[Any], Any], depth: int) -> Any:
        """A column of rows, whose own columns are made by `encode`."""
        self.enter(None, count * len(columns), depth + 1, containers=count)
        trees = []
        for name, column in columns.items():
            try:
                trees.append(encode(column))
            except Refusal as refusal:
                row = [refusal.steps.pop()] if refusal.steps else []
                refusal.at(name).steps += row
                raise
        return {"kind": "rows", "count": count, "keys": list(columns), "columns": trees}

    def _long_list(self, items: list[Any], depth: int) -> Any:
        column = self._column(items, depth)
        return column["values"] if column["kind"] == "any" else {"$": "column", "v": column}

    def _column(self, items: list[Any], depth: int) -> Any:
        """Like rows go as a table, which names each key once. Nothing can refer to one of its rows."""
        kinds = set(map(type, items))
        if kinds == {dict} and not self._ordered:
            identities = dict.fromkeys(map(id, items), (0, items))
            if len(identities) < len(items) or not self._seen.keys().isdisjoint(identities):
                raise _Shared
            columns = split_alike(items)
            if columns and set(map(type, columns)) == {str}:
                self._seen.update(identities)
                return self.rows(len(items), columns, lambda values: self._column(values, depth + 1), depth)
        return {"kind": "any", "values": self._cells(items, depth, kinds)}

    def _cells(self, values: list[Any], depth: int, kinds: set[type]) -> list[Any]:
        """Values that are JSON as they stand are checked as a whole, which is far quicker than one by one."""
        is_nested = bool(kinds & {dict, list})
        if kinds <= JSON_TYPES and (self._tries_trees or not is_nested):
            plain = plain_tree(values, settings.MAX_DEPTH - depth - 1)
            if plain and self._seen.keys().isdisjoint(plain.containers):
                self._seen.update(dict.fromkeys(plain.containers, (0, values)))
                self._inline += plain.characters
                self.enter(None, plain.items, depth, containers=0)
                self.reserve(0)
                return values
            if is_nested:  # Or each long list inside this one would be searched in vain again.
                self._tries_trees = False
        return self.each(values, depth)

    def _text(self, text: str) -> Any:
        self.reserve(len(text))
        if len(text) >= LONG_TEXT:
            try:
                return {"$": "text", "v": self.buffer(text.encode())}
            except UnicodeEncodeError:
                pass  # Only JSON carries a lone surrogate.
        self._inline += len(text)
        return text

    def _mapping(self, identity: object, mapping: Mapping[Any, Any], depth: int) -> Any:
        self.enter(identity, len(mapping), depth)
        plain = not self._ordered and "$" not in mapping
        for key in mapping:
            if type(key) is not str:
                plain = False
                break
        walk, depth, key = self.walk, depth + 1, None
        try:
            if plain:
                result = {}
                for key, value in mapping.items():
                    result[key] = walk(value, depth)
                return result
            flat: list[Any] = []
            for key, value in mapping.items():
                flat += walk(key, depth), walk(value, depth)
        except Refusal as refusal:
            raise refusal.at(key) from None
        return {"$": "object" if all(isinstance(key, str) for key in mapping) else "map", "v": flat}

    def _other(self, value: Any, depth: int) -> Any:
        if any(base.__module__.partition(".")[0] in _TABLE_LIBRARIES for base in type(value).__mro__):
            from . import arrays

            if (tree := arrays.encode(self, value, depth)) is not NotImplemented:
                return tree
        match value:
            case datetime():
                wall = {"wall": True} if value.utcoffset() is None else {}
                return {"$": "date", "v": to_milliseconds(value), **wall}
            case enum.Enum():
                return self.walk(value.value, depth)
            case str():
                return self.walk(str.__str__(value), depth)
            case numbers.Integral():
                return self.walk(int(value), depth)
            case numbers.Real() | Decimal():
                return self.walk(_number(value), depth)
            case date():
                return value.isoformat()
            case os.PathLike():
                return os.fsdecode(value)
            case UUID():
                return str(value)
            case bytes() | bytearray() | memoryview():
                # Equal constants are often one object, which is no reason to share a mutable copy.
                self.enter(value if len(value) > 256 else None, 1, 0)
                return {"$": "bytes", "v": self.buffer(bytes(value))}
            case Mapping():
                return self._mapping(value, value, depth)
            case Set():
                return {"$": "set", "v": self._collection(value, depth)}
            case Sequence():
                return self._collection(value, depth)
            case _ if isinstance(value, type({}.values())):
                return self._collection(value, depth)
            case _ if dataclasses.is_dataclass(value) and not isinstance(value, type):
                fields = {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
                return self._mapping(value, fields, depth)
            case _ if callable(value) and self._register:
                return {"$": "function", "v": self._register(value)}
        raise Refusal(_why_not(value))

    def _collection(self, items: Collection[Any], depth: int) -> list[Any]:
        try:
            size = len(items)
        except OverflowError:
            size = sys.maxsize
        shareable = not isinstance(items, tuple | frozenset | range) or size > 256
        self.enter(items if shareable else None, size, depth)
        return self.each(items, depth)


def _number(value: Any) -> int | float:
    """A whole `Decimal`, as databases give for large ids, stays exact."""
    if isinstance(value, Decimal) and value.is_nan():
        return math.nan
    number = float(value)
    whole = MAX_SAFE_INTEGER < abs(number) < math.inf and value == math.floor(value)
    return math.floor(value) if whole else number


def _why_not(value: object) -> str:
    if isinstance(value, Opaque):
        return f"{value!r} stands for something that stayed in the page. Keep it in a JavaScript variable."
    advice = "list(...) of it can" if isinstance(value, Iterable) else "a dict, list, str or number can"
    return f"a value of type {type(value).__name__} cannot be sent; {advice}."
