"""What a bridge and a watch have in common: messages that arrive over time, and the ways to read them."""

from __future__ import annotations

import atexit
import contextvars
import os
import threading
import weakref
from collections.abc import AsyncIterator, Callable, Iterator
from numbers import Integral
from types import CoroutineType
from typing import TYPE_CHECKING, Any, Generic, NamedTuple, Self, TypeVar

from . import callables, fastjson, forks
from .errors import BrowserMagicError, Closed, Reason, ScriptError, TransferError
from .interrupts import Lock
from .jsonl import JsonLines
from .stream import Cursor, History, Stream
from .waiting import Deadline, Signal

if TYPE_CHECKING:
    from .frame import Frame

T = TypeVar("T")

_CATCH_UP_SECONDS = 2.0
_NOTES_KEPT = 10_000

_live: dict[Feed[Any], None] = {}
_savers: weakref.WeakSet[_Follower] = weakref.WeakSet()


def live_feeds() -> list[Feed[Any]]:
    """This process's feeds that have not closed, oldest first."""
    return list(_live)


def close_together(feeds: list[Feed[Any]]) -> None:
    """Close them within one grace period."""
    for feed in feeds:
        feed.request_stop()
    for feed in feeds:
        feed.close()


class Note(NamedTuple):
    """A console line or an error, which came after `after` messages. `error` is set for a script's own."""

    level: str
    text: str
    after: int
    error: ScriptError | None = None


def _decode_note(data: bytes) -> list[Note]:
    level, text, after, facts = fastjson.loads(data)
    return [Note(level, text, after, facts and ScriptError(*facts))]


class Feed(Generic[T]):
    """A subclass appends to `stream` through `_append`, implements `_stop`, and ends with `_finish`."""

    def __init__(
        self,
        frame: Frame,
        decode: Callable[[bytes], list[T]],
        *,
        name: str = "",
        keep: int | None = None,
        save: str | os.PathLike[str] | None = None,
    ) -> None:
        if not (keep is None or (isinstance(keep, Integral) and keep >= 0)):
            raise ValueError(f"keep is a number of messages, so it cannot be {keep!r}.")
        self.frame = frame
        self.name = name
        self.reason: Reason | None = None
        self.error: BrowserMagicError | None = None
        self.stream: Stream[T] = Stream(decode, keep)
        self.notes: Stream[Note] = Stream(_decode_note, None if keep is None else max(keep, _NOTES_KEPT))
        self.messages: History[T] = History(self.stream)
        self._receiver: Cursor[T] | None = None
        self._receiving = Lock()
        self._followers: list[_Follower] = []
        self._is_full = False
        self._fault: BrowserMagicError | None = None
        self._saver = None if save is None else self._save_to(JsonLines(save))
        _live[self] = None
        forks.disown_in_children(self)

    @property
    def closed(self) -> bool:
        return self.reason is not None

    @property
    def settled(self) -> bool:
        """Closed, and done with by its callbacks and `save`, so that no note or error can follow."""
        return self.closed and all(each.catch_up(self.stream.count, Deadline(0)) for each in self._followers)

    def recv(self, timeout: float | None = None) -> T:
        """The next message, starting from the first. Once they are all read, a closed feed raises."""
        deadline = Deadline(timeout)
        with self._receiving:
            cursor = self._receiver = self._receiver or self.stream.cursor(hold=False)
        while self.stream.changed.wait(cursor.ready, deadline):
            with self._receiving:
                ended = self.stream.ended
                if items := cursor.take(1):
                    return items[0]
            if ended:
                raise self._ending()
        raise deadline.missed("a message")

    def __iter__(self) -> Iterator[T]:
        for items in self.stream.cursor().batches():
            yield from items
        self._after_last()

    async def __aiter__(self) -> AsyncIterator[T]:
        cursor = self.stream.cursor()
        while await self.stream.changed.wait_async(cursor.ready, Deadline()) and (items := cursor.take()):
            for item in items:
                yield item
        self._after_last()

    def on(self, fn: Callable[[T], object]) -> Callable[[T], object]:
        """Call `fn` for every message, from the first, in order, on a thread of its own. Returns `fn`."""
        if not callable(fn):
            raise TypeError(f"on() needs a function to call, not {type(fn).__name__}.")
        function = callables.Function.here(fn)

        def call_each(items: list[T]) -> None:
            for item in items:
                try:
                    if isinstance(result := fn(item), CoroutineType):
                        function.schedule(result).result()
                except BaseException as error:  # Even `sys.exit()` must not end the thread.
                    self._note(
                        "error", f"{getattr(fn, '__name__', 'callback')}: {type(error).__name__}: {error}"
                    )

        self._followers.append(_Follower(self.stream, call_each))
        return fn

    def wait(self, count: int | None = None, timeout: float | None = None) -> None:
        """Until `count` messages have come, or with no count until the end; callbacks have then seen them."""
        deadline = Deadline(timeout)

        def reached() -> bool:
            return self._is_done() if count is None else self.stream.count >= count

        if not self.stream.changed.wait(lambda: self.stream.ended or reached(), deadline):
            what = "the end" if count is None else f"{count:,} messages"
            raise deadline.missed(what, f"{self.stream.count:,} have come, and {self._title} is still live.")
        position = self.stream.count if count is None else min(count, self.stream.count)
        for follower in self._followers:
            if not follower.catch_up(position, deadline):
                raise deadline.missed("the callbacks")
        if not reached() or (count is None and self.error):
            raise self._ending()

    def df(self) -> Any:
        """The messages so far, one to a row. Messages that are all lists of rows are joined."""
        rows: list[Any] = list(self.messages)
        if all(type(message) is list and all(type(row) is dict for row in message) for message in rows):
            rows = [row for message in rows for row in message]
        return self.frame.to_frame(rows)

    def request_stop(self) -> None:
        """Begin what `close` does, without waiting, if that takes time."""

    def close(self) -> None:
        """Stop, and return once everything that arrived has been saved."""
        if not self.closed:
            self._stop()
        for follower in self._followers:
            follower.catch_up(
                self.stream.count, Deadline(None if follower is self._saver else _CATCH_UP_SECONDS)
            )

    def disown(self) -> None:
        """In a forked child, where nothing more arrives and no follower runs."""
        _live.pop(self, None)
        for follower in self._followers:
            _savers.discard(follower)
        self._followers, self._saver, self._receiving = [], None, Lock()
        if not self.closed:
            self.error = refusal = forks.refusal()
            self.reason = refusal.reason
            self.stream.disown(refusal)
            self.notes.disown(refusal)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __repr__(self) -> str:
        label = f"{type(self).__name__} {self.name}".strip()
        return f"<{label}: {self.reason or 'live'}, {self.stream.count:,} messages>"

    def _stop(self) -> None:
        """Block until the source has stopped and `_finish` has been called."""
        raise NotImplementedError

    def _is_done(self) -> bool:
        """What `wait` with no count waits for."""
        return self.reason == "stopped"

    def _saved_form(self, item: T) -> Any:
        return item

    def _append(self, size: int, data: bytes) -> None:
        """Once a batch has been refused, none after it is taken: the history has no gaps."""
        try:
            if not self._is_full:
                self.stream.append(size, data)
        except TransferError as error:
            self._is_full = True
            self._fail(error)

    def _note(self, level: str, text: str, error: BrowserMagicError | None = None) -> None:
        facts = None
        if isinstance(error, ScriptError):
            facts = error.name, error.message, error.stack, error.line, error.source_line
        try:
            self.notes.append(1, fastjson.dumps([level, text, self.stream.count, facts]))
        except TransferError as full:
            self._fail(full)

    def _fail(self, error: BrowserMagicError) -> None:
        """Close with `limit reached`, without blocking the caller."""
        if not self._fault:
            self._fault = self.error = error
            if self.closed:
                self.reason = "limit reached"
            else:
                threading.Thread(target=self._stop, name="browser_magic-stop", daemon=True).start()

    def _finish(self, reason: Reason, error: BrowserMagicError | None = None) -> None:
        if not self.closed:
            self.error = self._fault or error
            self.reason = "limit reached" if self._fault else reason
            _live.pop(self, None)
            self.notes.end()
            self.stream.end()

    @property
    def _title(self) -> str:
        return f"the {type(self).__name__.lower()} {self.name}".strip()

    def _ending(self) -> BrowserMagicError:
        assert self.reason is not None
        return self.error or Closed(self.reason, f"T{self._title[1:]}")

    def _after_last(self) -> None:
        if self._saver:
            self._saver.catch_up(self.stream.count, Deadline())
        if self.error:
            raise self.error

    def _save_to(self, file: JsonLines) -> _Follower:
        def write(items: list[T]) -> None:
            try:
                file.append(map(self._saved_form, items))
            except TransferError as error:
                self._fail(error)
            except Exception as error:
                self._fail(TransferError(f"A message cannot be saved: {error!r:.200}."))

        saver = _Follower(self.stream, write, file.close)
        self._followers.append(saver)
        _savers.add(saver)
        return saver


class _Follower:
    """A thread that hands each batch of a stream to `consume`."""

    def __init__(
        self,
        stream: Stream[Any],
        consume: Callable[[list[Any]], None],
        at_end: Callable[[], None] = lambda: None,
    ) -> None:
        self.stream = stream
        cursor = stream.cursor()
        self._position: float = cursor.position
        self._advanced = Signal()

        def follow() -> None:
            try:
                for items in cursor.batches():
                    consume(items)
                    self._position = cursor.position
                    self._advanced.notify()
            finally:
                at_end()
                self._position = float("inf")
                self._advanced.notify()

        # In the caller's context, where ipykernel finds the cell under which a callback's print belongs.
        run = contextvars.copy_context().run
        self._thread = threading.Thread(target=run, args=[follow], name="browser_magic-follower", daemon=True)
        self._thread.start()

    def catch_up(self, position: int, deadline: Deadline) -> bool:
        if threading.current_thread() is self._thread:
            return True
        return self._advanced.wait(lambda: self._position >= position, deadline)


@atexit.register
def _finish_saving() -> None:
    for saver in list(_savers):
        saver.catch_up(saver.stream.count, Deadline(30))
