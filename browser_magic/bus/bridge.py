"""A bridge that is also a client of the bus, under its own name."""

from __future__ import annotations

import itertools
import threading
from collections import deque
from collections.abc import Callable
from typing import Any, NamedTuple

from ..bridge import Bridge
from ..errors import BrowserMagicError, Closed, Reason
from ..interrupts import Lock
from ..waiting import Deadline
from .client import Bus
from .lines import HubAway
from .message import Gap, Message

_FLUSH_SECONDS = 2.0


class _Answer(NamedTuple):
    """The script's answer to its message `number`, given when it had sent `after` of its own."""

    number: int
    after: int
    outcome: Callable[[], Any] | BrowserMagicError


class BusBridge(Bridge):
    """Bus messages go to `messages`, `send` broadcasts, and `magic.reply` answers the sender."""

    def __init__(self, *arguments: Any, name: str, **options: Any) -> None:
        if not name:
            raise BrowserMagicError("A bridge on the bus needs a name, which is its address.")
        self._bus = Bus(name)
        super().__init__(*arguments, name=name, **options)
        self._behaviour = self._job.options["bridge"]
        self._awaiting: dict[int, Message] = {}
        self._posting = Lock()
        self._answers: deque[_Answer] = deque()
        self._over = False
        self._cursor = self.stream.cursor()
        self._outbound = threading.Thread(target=self._to_bus, name="browser_magic bus out", daemon=True)
        self._outbound.start()
        threading.Thread(target=self._to_page, name="browser_magic bus in", daemon=True).start()

    def close(self) -> None:
        super().close()
        self._outbound.join(_FLUSH_SECONDS)

    def _settle(self, number: float, answer: Callable[[], Any] | BrowserMagicError) -> None:
        super()._settle(number, answer)
        self._answers.append(_Answer(int(number), self.stream.count, answer))
        self.stream.changed.notify()

    def _finish(self, reason: Reason, error: BrowserMagicError | None = None) -> None:
        super()._finish(reason, error)
        self._over = True
        self.stream.changed.notify()

    def _to_page(self) -> None:
        while not self._bus.closed:
            try:
                for message in self._bus:
                    self._attempt(self._deliver, message)
            except Gap as gap:
                self._note("warn", str(gap))
            except BrowserMagicError as error:
                self._fail(error)

    def _deliver(self, message: Message) -> None:
        if not self._behaviour["readsMessages"]:
            self._bus.decline(message, "its script never reads `messages`.")
            return
        # Where `send` is what answers, the broadcast is answer enough for a sender who is not waiting.
        asks = message.asked or not self._behaviour["answersBySend"]
        try:
            with self._posting:
                question = self._post(message.as_dict(), asks)
                # A reply is never answered, or two bridges that answer everything would go on for ever.
                if question and not message.reply_to:
                    self._awaiting[question.number] = message
        except BrowserMagicError as error:
            self._bus.decline(message, str(error))

    def _to_bus(self) -> None:
        """Broadcasts and answers, in the order that the script gave them."""
        cursor, answers = self._cursor, self._answers
        with self._bus:
            while self.stream.changed.wait(
                lambda: answers or cursor.position < self.stream.count or self._over, Deadline()
            ):
                over, count = self._over, self.stream.count
                if answers and answers[0].after <= cursor.position:
                    self._attempt(self._answer, answers.popleft())
                elif cursor.position < count:
                    self._attempt(self._broadcast, *cursor.take(1))
                elif over and not answers:
                    return

    def _broadcast(self, value: Any) -> None:
        self._outwait(lambda: self._bus.broadcast("message", value))

    def _outwait(self, send: Callable[[], object]) -> None:
        """Nobody is there to send again, and what the script sends meanwhile is safe in its history."""
        for attempt in itertools.count():
            try:
                send()
                return
            except HubAway:
                if self._stopping:
                    raise
                if not attempt:
                    self._note("warn", "The hub is away or silent. Messages wait until it is back.")

    def _answer(self, answer: _Answer) -> None:
        with self._posting:
            message = self._awaiting.pop(answer.number, None)
        if message is None:
            return
        if isinstance(answer.outcome, BrowserMagicError):
            self._bus.decline(message, str(answer.outcome))
            if not message.asked and getattr(answer.outcome, "name", "NoAnswer") != "NoAnswer":
                self._note("error", str(answer.outcome), answer.outcome)
            return
        try:
            value = answer.outcome()
            self._outwait(lambda: self._bus.reply(message, value))
        except BrowserMagicError as error:
            self._bus.decline(message, str(error))
            raise

    def _attempt(self, step: Callable[[Any], object], subject: Any) -> None:
        try:
            step(subject)
        except Closed:
            pass  # The bridge has ended, which its own reason says.
        except BrowserMagicError as error:
            self._note("error", f"A message did not reach the bus. {error}")
