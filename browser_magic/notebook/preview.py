"""Abbreviated views of values. The work is bounded by what is shown, not by the size of the value."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from datetime import datetime
from itertools import islice
from typing import Any

from markupsafe import Markup

from .markup import MONO, MUTED, View, clip, line, muted, plural, stack, table, tag

_LARGE = 3000
_DEPTH = 20
_ROWS = 10
_COLUMNS = 12
# How many entries of a container are listed, at each depth.
_BRANCHES = (20, 6, 4)


def brief(value: Any, width: int) -> str:
    """`value` much as `repr` has it, on one line of at most `width` characters."""
    text = ""
    for piece in _pieces(value, width, 0):
        text += piece
        if len(text) > width:
            break
    return clip(text, width)


def plain(value: Any, width: int) -> str:
    """`brief`, with no quotes around text."""
    return clip(value, width) if isinstance(value, str) else brief(value, width)


def _pieces(value: Any, width: int, depth: int) -> Iterator[str]:
    if isinstance(value, dict | list):
        is_dict = isinstance(value, dict)
        yield "{" if is_dict else "["
        for at, (key, item) in enumerate(_entries(value)):
            yield ", " if at else ""
            if is_dict:
                yield f"{brief(key, width)}: "
            yield from _pieces(item, width, depth + 1) if depth < _DEPTH else "…"
        yield "}" if is_dict else "]"
    elif isinstance(value, str | bytes):
        yield repr(value[:width])
    elif isinstance(value, datetime):
        yield value.isoformat(" ", "milliseconds" if value.microsecond else "seconds")
    elif isinstance(value, int) and value.bit_length() > 10_000:  # Python refuses to print these.
        yield f"<an integer of {value.bit_length():,} bits>"
    else:
        yield " ".join(repr(value).split())


def _entries(value: dict[Any, Any] | list[Any]) -> Iterable[tuple[Any, Any]]:
    return value.items() if isinstance(value, dict) else enumerate(value)


def size_of(value: Any) -> str:
    """The kind and size of `value`, such as `list of 3 items`."""
    kind = type(value).__name__
    shape = getattr(value, "shape", None)
    if isinstance(shape, tuple) and len(shape) == 2:
        return f"{kind} of {plural(shape[0], 'row')} and {plural(shape[1], 'column')}"
    for kinds, noun in ((dict, "key"), (list, "item"), (str, "character"), (bytes, "byte")):
        if isinstance(value, kinds):
            return f"{kind} of {plural(len(value), noun)}"
    return f"{kind} of {plural(shape[0], 'item')}" if isinstance(shape, tuple) and shape else ""


def summary(value: Any) -> str:
    """One line that says what `value` is."""
    if hasattr(value, "columns"):
        return f"{size_of(value)}: {clip(', '.join(map(str, islice(value.columns, 40))), 80)}"
    text, size = brief(value, 80), size_of(value)
    return f"{size}: {text}" if size and text.endswith("…") else text


def outline(value: Any) -> View | None:
    """A view of a list, dict, text or bytes that is too large to print; None if it is small."""
    if len(brief(value, _LARGE)) < _LARGE and not _is_deep(value):
        return None
    footer = line(f"{size_of(value)}, abbreviated here; the value is whole", f"{MUTED};font-size:11px")
    if isinstance(value, str | bytes):
        start = value[: _LARGE // 2] if isinstance(value, str) else brief(value, _LARGE // 6)[:-1]
        return stack(line(f"{start}…", f"{MONO};overflow-wrap:anywhere"), footer)
    if isinstance(value, list) and all(isinstance(row, dict) and row for row in value[:_ROWS]):
        return stack(_records(value[:_ROWS]), footer)
    shown = list(islice(_entries(value), _BRANCHES[0]))
    text = [f"{plain(key, 40)}: {summary(item)}" for key, item in shown] + ["…"] * (len(value) > len(shown))
    return stack(View("\n".join(text), tag("div", *_branches(value, 0), style=MONO)), footer)


def _is_deep(value: Any, depth: int = 0) -> bool:
    """Whether `brief` has cut it off, as it does a cycle. IPython's printer would run out of stack."""
    items = _entries(value) if isinstance(value, dict | list) else ()
    return any(depth == _DEPTH or _is_deep(item, depth + 1) for _, item in items)


def _records(rows: list[dict[Any, Any]]) -> View:
    keys = list(dict.fromkeys(key for row in rows for key in islice(row, _COLUMNS + 1)))
    more = ["…"] * (len(keys) > _COLUMNS)
    keys = keys[:_COLUMNS]
    cells = [
        [at, *(plain(row[key], 40) if key in row else "" for key in keys), *more]
        for at, row in enumerate(rows)
    ]
    return table(["", *(plain(key, 40) for key in keys), *more], cells)


def _branches(value: dict[Any, Any] | list[Any], depth: int) -> Iterator[Markup]:
    for key, item in islice(_entries(value), _BRANCHES[depth]):
        text = summary(item)
        label = (tag("b", plain(key, 40)), ": ", text)
        if isinstance(item, dict | list) and text.endswith("…") and depth + 1 < len(_BRANCHES):
            inside = tag("div", *_branches(item, depth + 1), style="margin-left:2em")
            yield tag("details", tag("summary", *label, style="cursor:pointer"), inside)
        else:
            yield tag("div", *label, style="margin-left:1.1em")
    if len(value) > _BRANCHES[depth]:
        yield tag("div", muted(f"… {len(value) - _BRANCHES[depth]:,} more"), style="margin-left:1.1em")
