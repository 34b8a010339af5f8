"""A numbered log with one cursor for each reader. The writer never waits for a reader."""

from __future__ import annotations

import bisect
import contextlib
import copy
import sqlite3
import time
import weakref
from collections.abc import Callable, Iterator, Sequence
from operator import attrgetter
from typing import Generic, NamedTuple, TypeVar, overload

from . import settings
from .errors import BrowserMagicError, TransferError
from .interrupts import Lock
from .waiting import Deadline, Signal

T = TypeVar("T")

#: Writing small batches together takes a fraction of the time. Each counts a little for itself.
_RECENT_BYTES, _BATCH_OVERHEAD = 1 << 16, 200


class Batch(NamedTuple):
    """Items that arrived together, still encoded."""

    first: int
    size: int
    time: float
    data: bytes


class Stream(Generic[T]):
    """Holds items in encoded batches, the newest in memory and the rest in SQLite's temporary file.

    Each reader decodes its own copy, so none can change what another sees.
    """

    def __init__(self, decode: Callable[[bytes], list[T]], keep: int | None = None) -> None:
        self.count = 0
        self.ended = False
        self.changed = Signal()
        self._decode = decode
        self.keep = keep
        self._bytes = 0
        self._trimmed_to = 0
        self._written = 0
        self._recent: list[Batch] = []
        self._recent_bytes = 0
        self._refusal: BrowserMagicError | None = None
        self._holders: weakref.WeakSet[Cursor[T]] = weakref.WeakSet()
        self._lock = Lock()
        self._log = sqlite3.connect("", check_same_thread=False)
        # With a journal, and a cache too small to delay a write, a full disk loses nothing.
        self._log.executescript(
            "PRAGMA journal_mode=MEMORY; PRAGMA synchronous=OFF; PRAGMA cache_size=4;"
            "CREATE TABLE batches (last INTEGER PRIMARY KEY, size INTEGER, time REAL, data BLOB)"
        )
        weakref.finalize(self, self._log.close).atexit = False

    @property
    def first(self) -> int:
        """The number of the oldest item that is kept."""
        return 0 if self.keep is None else max(0, self.count - self.keep)

    def append(self, size: int, data: bytes) -> None:
        """Add `size` items, encoded as `data`. Raises `TransferError` when the history is full."""
        with self._lock:
            if self._bytes + len(data) > settings.MAX_HISTORY_BYTES:
                limit = settings.MAX_HISTORY_BYTES / settings.MB / 1024
                raise TransferError(f"The history reached its limit of {limit:g} GB. Use --keep with --save.")
            if self._recent_bytes > _RECENT_BYTES:
                self._write_recent()
            self._recent.append(Batch(self.count, size, time.time(), data))
            self._recent_bytes += len(data) + _BATCH_OVERHEAD
            self._bytes += len(data)
            self.count += size
            if self.keep is not None:
                self._trim()
        self.changed.notify()

    def end(self) -> None:
        self.ended = True
        self.changed.notify()

    def disown(self, refusal: BrowserMagicError) -> None:
        """In a forked child, whose view of the file that the parent is still filling would be torn."""
        self.ended, self._refusal, self._lock = True, refusal, Lock()

    def cursor(self, position: int | None = None, *, hold: bool = True) -> Cursor[T]:
        """A reader, by default at the oldest kept item. With `hold`, `keep` spares what it has not read."""
        with self._lock:
            cursor = Cursor(self, self.first if position is None else position)
            if hold:
                self._holders.add(cursor)
        return cursor

    def read(self, position: int) -> tuple[list[T], float]:
        """The items from `position` to the end of its batch, and when they arrived."""
        batch = self._batch_at(position)
        items = self._decode(batch.data)
        return items[position - batch.first :] if position > batch.first else items, batch.time

    def tail(self, size: int) -> list[tuple[int, float, T]]:
        """The number, arrival time and value of the last `size` items."""
        rows: list[tuple[int, float, T]] = []
        end = self.count
        cursor = self.cursor(max(end - size, self.first))
        while (position := cursor.position) < end:
            items = cursor.take(end - position)
            rows += [(position + offset, cursor.time, item) for offset, item in enumerate(items)]
        return rows

    def _batch_at(self, position: int) -> Batch:
        if self._refusal:
            raise self._refusal
        with self._lock:
            recent = self._recent
            if recent and position >= recent[0].first:
                return recent[bisect.bisect(recent, position, key=attrgetter("first")) - 1]
            query = (
                "SELECT last - size + 1, size, time, data FROM batches WHERE last >= ? ORDER BY last LIMIT 1"
            )
            row = self._log.execute(query, (position,)).fetchone()
        if row is None or row[0] > position:
            raise Skipped(position, self.first)
        return Batch(*row)

    def _write_recent(self) -> None:
        """All of them or, on a full disk, none: they then stay where they are."""
        rows = [(batch.first + batch.size - 1, *batch[1:]) for batch in self._recent]
        try:
            with self._log:
                self._log.executemany("INSERT INTO batches VALUES (?, ?, ?, ?)", rows)
        except sqlite3.Error as error:
            raise TransferError(f"The history's temporary file cannot grow: {error}.") from None
        self._recent, self._recent_bytes, self._written = [], 0, self.count

    def _trim(self) -> None:
        needed, recent = min([self.first, *(cursor.position for cursor in self._holders)]), self._recent
        while recent and recent[0].first + recent[0].size <= needed:
            size = len(recent.pop(0).data)
            self._bytes -= size
            self._recent_bytes -= size + _BATCH_OVERHEAD
        if self._trimmed_to < min(needed, self._written):
            self._trimmed_to = needed
            with self._log:
                (freed,) = self._log.execute(
                    "SELECT total(length(data)) FROM batches WHERE last < ?", (needed,)
                ).fetchone()
                self._log.execute("DELETE FROM batches WHERE last < ?", (needed,))
            self._bytes -= int(freed)


class Skipped(TransferError):
    """A reader fell behind `keep`."""

    def __init__(self, position: int, resume: int) -> None:
        self.resume = resume
        super().__init__(
            f"{resume - position:,} messages were dropped by `keep` before they were read. "
            "Reading goes on at the oldest one kept; raise `keep`, or use `on`, to see them all."
        )


class Cursor(Generic[T]):
    """One reader's place in a stream. `time` is when the items last taken arrived."""

    def __init__(self, stream: Stream[T], position: int) -> None:
        self.position = position
        self.time = 0.0
        self._stream = stream
        self._items: list[T] = []
        self._offset = 0

    def ready(self) -> bool:
        """Whether there is something to take, or never will be."""
        return self._stream.ended or self.position < self._stream.count

    def batches(self) -> Iterator[list[T]]:
        """Everything from here on, waiting for more until the stream ends."""
        while self._stream.changed.wait(self.ready, Deadline()) and (items := self.take()):
            yield items

    def take(self, most: int | None = None) -> list[T]:
        """The next items of one batch, without waiting: none if the reader has caught up."""
        if self._offset == len(self._items):
            if self.position >= self._stream.count:
                return []
            try:
                self._items, self.time = self._stream.read(self.position)
            except Skipped as gap:
                self.position = gap.resume
                raise
            self._offset = 0
        taken = self._items[self._offset : None if most is None else self._offset + most]
        self._offset += len(taken)
        self.position += len(taken)
        return taken


class History(Sequence[T]):
    """A stream's kept items as a read-only sequence that grows with it."""

    def __init__(self, stream: Stream[T]) -> None:
        self._stream = stream
        self._nearby: tuple[int, list[T]] = (0, [])

    def __len__(self) -> int:
        return self._stream.count - self._stream.first

    def __iter__(self) -> Iterator[T]:
        cursor, end = self._stream.cursor(), self._stream.count
        while items := cursor.take(max(0, end - cursor.position)):
            yield from items

    @overload
    def __getitem__(self, index: int) -> T: ...
    @overload
    def __getitem__(self, index: slice) -> list[T]: ...
    def __getitem__(self, index: int | slice) -> T | list[T]:
        holder = self._stream.cursor()
        positions = range(holder.position, self._stream.count)
        if isinstance(index, slice):
            return [self._item_at(position) for position in positions[index]]
        if not -len(positions) <= index < len(positions):
            raise IndexError(f"There are {len(positions):,} messages, so none at {index}.")
        return self._item_at(positions[index])

    def _item_at(self, position: int) -> T:
        """The caller's own copy. Only a batch of several items is worth keeping decoded."""
        first, items = self._nearby
        if not first <= position < first + len(items):
            batch = self._stream._batch_at(position)
            first, items = batch.first, self._stream._decode(batch.data)
            if len(items) == 1:
                return items[0]
            self._nearby = first, items
        with contextlib.suppress(RecursionError):
            return copy.deepcopy(items[position - first])
        return self._stream.read(position)[0][0]

    def __eq__(self, other: object) -> bool:
        return isinstance(other, list | tuple | History) and list(self) == list(other)

    def __repr__(self) -> str:
        if len(self) <= 20:
            return repr(list(self))
        return f"[{self[0]!r}, … {len(self) - 2:,} more …, {self[-1]!r}]"
