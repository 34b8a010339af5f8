"""`Bus`: a named client of the hub's message bus."""

from __future__ import annotations

import contextlib
import inspect
import os
import sys
import threading
import traceback
import weakref
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple, Self

from ..backends.hub_client import checked_name
from ..errors import BrowserMagicError, Closed
from ..interrupts import Lock
from ..stream import Cursor
from ..waiting import Deadline
from .inbox import GAP, Inbox
from .lines import Follower, Poster
from .message import Gap, Message, answer_in, no_answer, packed
from .wire import ASK_SECONDS, Envelope, Receipt

# The client of each name whose handlers run. Without this, running a cell again would answer twice.
_serving: dict[str, Bus] = {}


class _Handler(NamedTuple):
    type: str
    fn: Callable[[Message], object]
    cursor: Cursor[Envelope]


class Bus:
    """Sends and receives as `name`. It starts at now, or after message number `since`."""

    def __init__(self, name: str, since: int | None = None) -> None:
        self.name = checked_name(name, "A bus name")
        if since is not None and (type(since) is not int or since < 0):
            raise BrowserMagicError(f"`since` must be a message's seq, or 0 for all, not {since!r}.")
        self._inbox = Inbox()
        self._stream = self._inbox.stream
        self._cursor = self._stream.cursor()
        self._handlers: list[_Handler] = []
        self._lock = Lock()
        self._follower = Follower(name, since, self._inbox.deliver, self._inbox.mark_gap)
        self._poster = Poster(self._follower.position)
        lines = contextlib.ExitStack()
        lines.callback(self._poster.close)
        lines.callback(self._follower.close)
        self._release = weakref.finalize(self, lines.close)

    @property
    def closed(self) -> bool:
        return self._stream.ended

    def send(self, to: str, type: str, payload: Any = None, *, reply_to: str | None = None) -> int:
        """Send to one name. Returns the message's `seq`, once the hub has logged it."""
        return self._post(checked_name(to, "The addressee's name"), type, payload, reply_to=reply_to).seq

    def broadcast(self, type: str, payload: Any = None) -> int:
        """Send to everyone else."""
        return self._post(None, type, payload).seq

    def reply(self, message: Message, payload: Any = None) -> int:
        """Answer `message`. Its sender gets this from `ask`, or else as a message of type "reply"."""
        return self.send(message.sender, "reply", payload, reply_to=message.id)

    def decline(self, message: Message, cause: str) -> None:
        """Make the `ask` that is waiting on `message`, if one is, raise at once with `cause`."""
        if message.asked:
            self.send(message.sender, "error", cause, reply_to=message.id)

    def ask(self, to: str, type: str, payload: Any = None, timeout: float | None = ASK_SECONDS) -> Any:
        """Send, and return the payload of the reply to that very message. A late reply goes to `poll`."""
        deadline = Deadline(timeout)
        answers, lost_logs = self._inbox.answers, self._inbox.lost_logs
        question = _new_id()
        answers[question] = None
        try:
            log = self._post(checked_name(to, "The addressee's name"), type, payload, question, deadline).log
            self._wait(lambda: answers[question] or log in lost_logs, deadline)
        finally:
            answer = self._inbox.withdraw(question)
        if answer:
            return answer_in(answer)
        self._check_open()
        raise Gap() if log in lost_logs else no_answer(to, deadline)

    def poll(self, timeout: float | None = 0, *, most: int | None = None) -> list[Message]:
        """The messages that have come and have no handler, waiting up to `timeout` for the first.

        Raises `Gap`, once and in its place, if the hub has lost its log.
        """
        deadline = Deadline(timeout)
        while not (messages := self._take(most)):
            self._check_open()
            if not self._wait(self._cursor.ready, deadline):
                break
        return messages

    def messages(self, duration: float | None = None) -> Iterator[Message]:
        """As `poll`, one at a time, for `duration` seconds or until closed. It outwaits an absent hub."""
        deadline = Deadline(duration)
        while deadline.left and self._stream.changed.wait(self._cursor.ready, deadline):
            if messages := self._take(1):
                yield messages[0]
            elif self._inbox.error:
                raise self._inbox.error
            elif self.closed:
                return

    def __iter__(self) -> Iterator[Message]:
        return self.messages()

    def on(self, type: str, fn: Callable[[Message], object]) -> None:
        """Call `fn(message)`, in order and on one thread, for each unread message of `type` ("*": any)."""
        checked_name(type, "A message's type")
        if not callable(fn):
            raise BrowserMagicError(f"`on` takes a type and a function, not {fn!r:.60}.")
        self._check_open()
        with self._lock:
            self._handlers.append(_Handler(type, fn, self._stream.cursor(self._cursor.position)))
            is_first = len(self._handlers) == 1
        if is_first:
            if older := _serving.get(self.name):
                older.close()
            _serving[self.name] = self
            threading.Thread(target=self._dispatch, name="browser_magic bus handlers", daemon=True).start()
        self._stream.changed.notify()

    def listen(self, duration: float | None = None) -> None:
        """Block while the handlers run: for `duration` seconds, or until closed or interrupted."""
        self._stream.changed.wait(lambda: self.closed, Deadline(duration))
        if self._inbox.error:
            raise self._inbox.error

    def close(self) -> None:
        self._stream.end()
        self._release()
        if _serving.get(self.name) is self:
            del _serving[self.name]

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"<Bus {self.name!r}{', closed' if self.closed else ''}>"

    def _post(
        self,
        to: str | None,
        type: str,
        payload: Any,
        question: str = "",
        deadline: Deadline | None = None,
        reply_to: str | None = None,
    ) -> Receipt:
        self._check_open()
        checked_name(type, "A message's type")
        data = packed(payload)
        return self._poster.post(
            Envelope(question or _new_id(), self.name, to, type, data, reply_to, asked=bool(question)),
            deadline or Deadline(),
        )

    def _check_open(self) -> None:
        if self.closed:
            raise self._inbox.error or Closed("stopped", f"Bus {self.name!r}")

    def _wait(self, ready: Callable[[], object], deadline: Deadline) -> bool:
        def ready_or_over() -> bool:
            if ready() or self.closed:
                return True
            self._follower.check()
            return False

        return self._stream.changed.wait(ready_or_over, deadline)

    def _take(self, most: int | None) -> list[Message]:
        with self._lock:
            handled = {handler.type for handler in self._handlers}
            messages: list[Message] = []
            end = self._stream.count
            while self._cursor.position < end and len(messages) != most:
                (envelope,) = self._cursor.take(1)
                if envelope == GAP:
                    if not messages:
                        raise Gap
                    self._cursor = self._stream.cursor(self._cursor.position - 1)
                    break
                if not (envelope.type in handled or "*" in handled):
                    messages.append(Message.open(envelope))
            return messages

    def _dispatch(self) -> None:
        # Each handler has its own cursor, so one that is added later still gets the messages before it.
        def furthest_behind() -> _Handler:
            return min(self._handlers, key=lambda handler: handler.cursor.position)

        while self._stream.changed.wait(lambda: furthest_behind().cursor.ready(), Deadline()):
            if self.closed:
                return
            handler = furthest_behind()
            for envelope in handler.cursor.take(1):
                if envelope == GAP:
                    if handler is self._handlers[0]:
                        print(f"Bus {self.name!r}: {Gap()}", file=sys.stderr)
                elif handler.type in (envelope.type, "*"):
                    self._pass_over(handler.cursor.position)
                    self._call(handler.fn, Message.open(envelope))

    def _pass_over(self, position: int) -> None:
        """A handled message is none of `poll`'s, whose cursor would otherwise keep it for ever."""
        with self._lock:
            if self._cursor.position == position - 1:
                self._cursor.take(1)

    def _call(self, fn: Callable[[Message], object], message: Message) -> None:
        try:
            if inspect.iscoroutine(result := fn(message)):
                import asyncio

                asyncio.run(result)
        except BaseException as error:  # `sys.exit()` would end this thread, and every handler with it.
            traceback.print_exc()
            with contextlib.suppress(BrowserMagicError):
                self.decline(message, f"{type(error).__name__}: {error}")


def _new_id() -> str:
    return os.urandom(8).hex()
