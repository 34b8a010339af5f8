"""Dotted paths into JSON, such as `data.edges.0.node`."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import Any

from ..errors import FetchError

_KEYS_LISTED = 30


def find(value: Any, path: str) -> Any:
    """The value at `path`, or None if it is not there."""
    try:
        return locate(value, path)[0]
    except FetchError:
        return None


def locate(value: Any, path: str) -> tuple[Any, Any]:
    """The value at `path`, and the object or list that holds it. An empty path is the value itself."""
    steps = [step for step in re.sub(r"\[(-?\d+)\]", r".\1", path).split(".") if step]
    holder, at = None, 0
    while at < len(steps):
        holder = value
        # A key may hold dots itself, as `@odata.nextLink` does.
        keys = {".".join(steps[at:end]): end for end in range(at + 1, len(steps) + 1)}
        if isinstance(holder, dict) and (key := next((each for each in keys if each in holder), None)):
            value, at = holder[key], keys[key]
        elif isinstance(holder, list) and _is_index(steps[at], holder):
            value, at = holder[int(steps[at])], at + 1
        else:
            place = f"`{'.'.join(steps[:at])}`" if at else "The answer"
            raise FetchError(f"There is no `{path}` in the answer. {place} {describe(holder)}.")
    return value, holder


def _is_index(step: str, values: list[Any]) -> bool:
    return bool(re.fullmatch(r"-?\d+", step)) and -len(values) <= int(step) < len(values)


def describe(value: Any) -> str:
    """What `value` is, as the rest of a sentence, without its content."""
    if isinstance(value, dict) and value:
        more = ", …" if len(value) > _KEYS_LISTED else ""
        return f"has the keys {', '.join(list(value)[:_KEYS_LISTED])}{more}"
    if isinstance(value, list):
        return f"is a list of {len(value):,}"
    kinds = {dict: "an empty object", str: "text", bool: "true or false", type(None): "null"}
    return f"is {kinds.get(type(value), 'a number' if isinstance(value, int | float) else 'a file')}"


def records_at(value: Any, path: str) -> list[Any]:
    """The list at `path`. Some servers write an empty one as null."""
    found, _ = locate(value, path)
    if isinstance(found, list) or (found is None and path):
        return found or []
    lists = [place for place, each in leaves(found, path) if isinstance(each, list)]
    advice = f"Try items={lists[0]!r}." if lists else "`items` is the path to a list of records."
    raise FetchError(f"{f'`{path}`' if path else 'The answer'} is not a list: it {describe(found)}. {advice}")


def leaves(value: Any, path: str = "") -> Iterator[tuple[str, Any]]:
    """The path and value of all that is not an object, looking only inside objects."""
    if isinstance(value, dict):
        for key, each in value.items():
            yield from leaves(each, f"{path}.{key}" if path else key)
    else:
        yield path, value


def replaced(value: Any, path: str, new: Any) -> Any:
    """A copy of `value` with `new` at `path`. Objects that are not there yet are made."""
    step, _, rest = path.partition(".")
    if not step:
        return new
    if isinstance(value, list) and _is_index(step, value):
        copy = list(value)
        copy[int(step)] = replaced(value[int(step)], rest, new)
        return copy
    if value is not None and not isinstance(value, dict):
        raise FetchError(f"Cannot set `{step}` in the request's body, since that part {describe(value)}.")
    return {**(value or {}), step: replaced((value or {}).get(step), rest, new)}
