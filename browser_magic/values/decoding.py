"""Payloads to Python values."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from datetime import UTC, tzinfo
from typing import Any

from .. import fastjson, settings
from ..errors import TransferError
from . import columns
from .dates import from_milliseconds, zone_named
from .payload import Buffer, Opaque, Payload, with_headroom

Node = dict[str, Any]

# Quotes inside strings are escaped, so these bytes are always the start of a tag.
_TAG = b'{"$":'


def decode(payload: Payload, *, keep_columns: bool = False) -> Any:
    """The value. With `keep_columns`, a long array at its top, or one key down, stays a `Column`."""
    return _refusing_nonsense(_decode, payload, keep_columns)


def decode_batch(payload: Payload) -> list[Any]:
    """The values of a JSON array whose elements were encoded one by one."""
    values: list[Any] = _refusing_nonsense(_decode_batch, payload)
    return values


def _refusing_nonsense(walk: Callable[..., Any], *arguments: object) -> Any:
    try:
        return with_headroom(walk, *arguments)
    except (ValueError, LookupError, TypeError, AttributeError, OverflowError, RecursionError) as error:
        raise TransferError(f"A value arrived damaged: {error!r:.200}.") from None


def _decode(payload: Payload, keep_columns: bool) -> Any:
    tree = fastjson.loads(payload.text)
    if _TAG not in payload.text:
        return tree
    reviver = _Reviver(payload.buffers)
    return reviver.table(tree) if keep_columns else reviver.revive(tree)


def _decode_batch(payload: Payload) -> list[Any]:
    trees: list[Any] = fastjson.loads(payload.text)
    if _TAG not in payload.text:
        return trees
    return [_Reviver(payload.buffers).revive(tree) for tree in trees]


class _Reviver:
    """Replaces tags in a parsed tree. Containers are numbered in the order that the encoder met them."""

    def __init__(self, buffers: Sequence[Buffer]) -> None:
        self._buffers = buffers
        self._numbered: list[Any] = []

    def revive(self, node: Any) -> Any:
        if type(node) is list:
            return self._fill(self._number(node))
        if type(node) is not dict:
            return node
        if "$" in node:
            return _TAGS[node["$"]](self, node)
        self._numbered.append(node)
        for key, value in node.items():
            if type(value) is dict or type(value) is list:
                node[key] = self.revive(value)
        return node

    def table(self, node: Any, top: bool = True) -> Any:
        if type(node) is dict and node.get("$") == "column":
            self._number(Opaque("the table itself"))
            return self._column(node["v"])
        if type(node) is dict and top and "$" not in node:
            self._number(Opaque("the table itself"))
            return {key: self.table(value, top=False) for key, value in node.items()}
        return self.revive(node)

    def _number(self, value: Any) -> Any:
        self._numbered.append(value)
        return value

    def _fill(self, items: list[Any]) -> list[Any]:
        for index, item in enumerate(items):
            if type(item) is dict or type(item) is list:
                items[index] = self.revive(item)
        return items

    def _view(self, reference: list[Any]) -> memoryview[Any]:
        """`reference` is a buffer's index and its `struct` format."""
        view: memoryview[Any] = memoryview(self._buffers[reference[0]]).cast(reference[1])
        return view

    def _reference(self, node: Node) -> Any:
        target = self._numbered[node["v"]]
        return target.item(node["v"]) if isinstance(target, columns.Containers) else target

    def _pairs(self, node: Node) -> Any:
        result = self._number({})
        flat = iter(self._fill(node["v"]))
        result.update((_hashable(key), value) for key, value in zip(flat, flat, strict=True))
        return result

    def _set(self, node: Node) -> Any:
        result = self._number(set())
        result.update(map(_hashable, self._fill(node["v"])))
        return result

    def _typed_array(self, node: Node) -> Any:
        import numpy

        array = numpy.frombuffer(self._buffers[node["v"][0]], node["v"][1])
        return self._number(array if array.flags.writeable and array.flags.aligned else array.copy())

    def _long_array(self, node: Node) -> Any:
        result = self._number([])
        result += self._column(node["v"]).tolist()
        return result

    def _column(self, node: Node) -> columns.Column:
        match node["kind"]:
            case "any":
                return columns.Anything(self._fill(node["values"]))
            case "number":
                return columns.Numbers(self._view(node["values"]), node["whole"])
            case "boolean":
                return columns.Booleans(self._view([node["values"][0], "?"]))
            case "string":
                codes = self._view(node["codes"]) if "codes" in node else None
                return columns.Strings(self._view(node["text"]), node["count"], codes)
            case "date":
                return columns.Dates(self._view(node["values"]), _zone(node))
            case "gaps":
                return columns.Gaps(self._view([node["present"][0], "?"]), self._column(node["values"]))
            case _:
                return self._containers(node)

    def _containers(self, node: Node) -> columns.Column:
        count, first = node["count"], len(self._numbered)
        if len(self._numbered) + count > settings.MAX_ITEMS:
            raise ValueError("too many items")
        column: columns.Containers
        if node["kind"] == "rows":
            widths, order = (self._view(node[name]) if name in node else None for name in ("widths", "order"))
            column = columns.Rows(count, first, node["keys"], widths, order)
            self._numbered += [column] * count
            column.columns = [self._column(child) for child in node["columns"]]
        else:
            column = columns.Lists(count, first, self._view(node["lengths"]))
            self._numbered += [column] * count
            column.elements = self._column(node["elements"])
        column.complete()
        return column


def _zone(node: Node) -> tzinfo | None:
    """Only a page names a zone. What Python encoded is in UTC, or is a wall time, which has none."""
    return zone_named(node["zone"]) if "zone" in node else None if node.get("wall") else UTC


def _hashable(key: Any) -> Any:
    if isinstance(key, list):
        return tuple(map(_hashable, key))
    if isinstance(key, dict):
        return _hashable([list(pair) for pair in key.items()])
    return frozenset(key) if isinstance(key, set) else key


_TAGS: dict[str, Callable[[_Reviver, Node], Any]] = {
    "number": lambda _, node: float(node["v"]),
    "bigint": lambda _, node: int(node["v"], 16),
    "date": lambda _, node: from_milliseconds(node["v"], _zone(node)),
    "text": lambda reviver, node: str(reviver._view(node["v"]), "utf-8"),
    "bytes": lambda reviver, node: reviver._number(bytes(reviver._view(node["v"]))),
    "typed": _Reviver._typed_array,
    "object": _Reviver._pairs,
    "map": _Reviver._pairs,
    "set": _Reviver._set,
    "ref": _Reviver._reference,
    "column": _Reviver._long_array,
    "opaque": lambda _, node: Opaque(node["v"]),
}
