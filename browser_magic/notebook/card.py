"""The card that shows a bridge or a watch: its state, its latest messages, and its errors."""

from __future__ import annotations

import contextlib
import time
from collections import deque
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar

from markupsafe import Markup

from ..stream import Skipped, Stream
from . import preview
from .markup import (
    AMBER,
    GREEN,
    GREY,
    MONO,
    MUTED,
    RED,
    RULE,
    TINT,
    View,
    clip,
    html_row,
    html_table,
    plural,
    tag,
)

if TYPE_CHECKING:
    from ..feed import Feed

T = TypeVar("T")

_MESSAGES = 10
_NOTES = 5
_COLUMNS = 10
_WIDTH = 500
_COLOURS = {"warn": AMBER, "error": RED}
_LIVE = "● live"

#: What the labextension replaces in a card whose kernel has gone.
ORPHANED = [
    (_LIVE, "○ not running"),
    (f"color:{GREEN}", f"color:{GREY}"),
    (f"solid {GREEN}", f"solid {GREY}"),
]


class Row(NamedTuple):
    """A message or note, already abbreviated, so that a large one is decoded once and not kept."""

    place: tuple[int, int]
    time: float
    text: str
    cells: dict[str, str] | None = None
    level: str = ""

    @property
    def clock(self) -> str:
        return _clock(self.time)


class Card:
    def __init__(self, feed: Feed[Any]) -> None:
        self.feed = feed
        self.label = feed.frame.label
        self.state = state_of(feed)
        self.count = 0
        self.settled = False
        self._error: object = None
        self.updated = time.time()
        self._notes_seen = 0
        self._messages: deque[Row] = deque(maxlen=_MESSAGES)
        self._notes: deque[Row] = deque(maxlen=_NOTES)

    @property
    def outdated(self) -> bool:
        feed = self.feed
        shown = self.count, self._notes_seen, self.state, self.settled
        return shown != (feed.stream.count, feed.notes.count, state_of(feed), feed.settled)

    def catch_up(self) -> list[Row]:
        """Take in what has arrived, and give the newest of it."""
        feed = self.feed
        # Read first: once it is true, nothing more can arrive.
        self.settled, self.state = feed.settled, state_of(feed)
        self.updated = time.time()
        total = feed.stream.count
        messages = _newest(feed.stream, self.count, _MESSAGES)
        notes = _newest(feed.notes, self._notes_seen, _NOTES)
        self.count = messages[-1][0] + 1 if messages else total
        self._notes_seen = notes[-1][0] + 1 if notes else self._notes_seen
        new_messages = [_message_row(*message) for message in messages]
        new_notes = [_note_row(note.after, when, note.level, note.text) for _, when, note in notes]
        if feed.error is not self._error:
            self._error = feed.error
            new_notes.append(_note_row(self.count, self.updated, "error", str(feed.error)))
        if messages and self._messages and messages[0][0] != self._messages[-1].place[0] + 1:
            self._messages.clear()  # The rows that are shown have no gap.
        self._messages += new_messages
        self._notes += new_notes
        return _in_order(*new_messages, *new_notes)

    @property
    def heading(self) -> str:
        return f"{self.state}  {self.feed.name}  {self.label}  {plural(self.count, 'message')}"

    def view(self) -> View:
        rows = _in_order(*self._messages, *self._notes)
        text = "\n".join([self.heading, *(f"{row.clock}  {row.text}" for row in rows), self._footer()])
        colour = GREEN if self.state == _LIVE else RED if self._error else GREY
        header = tag(
            "div",
            tag("span", plural(self.count, "message"), style=f"float:right;{MUTED}"),
            tag("span", self.state, style=f"color:{colour};margin-right:10px"),
            tag("b", self.feed.name, style="margin-right:10px"),
            tag("span", self.label, style=MUTED),
            style=f"padding:5px 10px;{TINT};border-bottom:{RULE};font-size:13px",
        )
        footer = tag("div", self._footer(), style=f"padding:4px 10px;{MUTED};font-size:11px")
        frame = f"border:{RULE};border-left:3px solid {colour};border-radius:6px;margin:4px 0"
        return View(text, tag("div", header, self._body(rows) if rows else "", footer, style=frame))

    def _body(self, rows: list[Row]) -> Markup:
        """Records that all have the same keys make a table with a column for each."""
        first = self._messages[0].cells if self._messages else None
        alike = first and all(row.cells and row.cells.keys() == first.keys() for row in self._messages)
        columns = list(first) if first and alike else []
        lines = []
        for row in rows:
            clock = tag("span", row.clock, style=f"{MUTED};white-space:nowrap")
            if columns and row.cells:
                lines.append(html_row([clock, *(row.cells[column] for column in columns)]))
            else:
                colour = f"color:{_COLOURS.get(row.level, GREY)};" if row.level else ""
                text = tag("span", row.text, style=f"{colour}white-space:pre-wrap;overflow-wrap:anywhere")
                lines.append(html_row([clock, text], span=len(columns)))
        table = html_table(["", *columns] if columns else [], lines, MONO)
        return tag("div", table, style=f"border-bottom:{RULE}")

    def _footer(self) -> str:
        parts = [f"updated {time.strftime('%Y-%m-%d ', time.localtime(self.updated))}{_clock(self.updated)}"]
        if self.count > len(self._messages):
            way = "df()" if self._messages and self._messages[-1].cells else "messages"
            kept = self.count - self.feed.stream.first
            whole = "all" if kept == self.count else f"the {kept:,} kept"
            parts = [
                f"last {len(self._messages)} of {self.count:,}",
                *parts,
                f"{self.feed.name}.{way} for {whole}",
            ]
        return " · ".join(parts)


def state_of(feed: Feed[Any]) -> str:
    return f"○ {feed.reason}" if feed.closed else _LIVE


def _newest(stream: Stream[T], seen: int, most: int) -> list[tuple[int, float, T]]:
    """Up to `most` of the items after the first `seen`, as `Stream.tail` gives them."""
    while True:
        with contextlib.suppress(Skipped):  # `keep` dropped one as it was about to be read.
            return stream.tail(min(most, stream.count - seen)) if stream.count > seen else []


def _message_row(number: int, when: float, value: Any) -> Row:
    if callable(getattr(type(value), "cells", None)):  # A watched request knows what of it may be shown.
        cells = value.cells()
        return Row((number, 1), when, clip("  ".join(cells.values()), _WIDTH), cells)
    text = preview.plain(value, _WIDTH)
    if isinstance(value, list) and text.endswith("…"):
        text = f"{preview.size_of(value)}: {clip(text, _WIDTH // 2)}"
    return Row((number, 1), when, text, _cells_of(value))


def _cells_of(value: Any) -> dict[str, str] | None:
    if not isinstance(value, dict) or not 1 < len(value) <= _COLUMNS:
        return None
    cells = {preview.plain(key, 40): preview.plain(item, _WIDTH // len(value)) for key, item in value.items()}
    # Two keys can look alike once abbreviated.
    return cells if len(cells) == len(value) else None


def _note_row(after: int, when: float, level: str, text: str) -> Row:
    return Row((after, 0), when, clip(text, _WIDTH), level=level)


def _in_order(*rows: Row) -> list[Row]:
    return sorted(rows, key=lambda row: row.place)


def _clock(when: float) -> str:
    return time.strftime("%H:%M:%S", time.localtime(when))
