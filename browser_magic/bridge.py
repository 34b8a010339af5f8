"""A script that stays in the page, with messages both ways."""

from __future__ import annotations

import contextlib
import os
import threading
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from . import values
from .backends.base import Undelivered
from .callables import Functions
from .errors import BrowserMagicError, Closed, Reason, ScriptError, TransferError
from .feed import Feed
from .outgoing import Outgoing
from .run import CONSOLE_LEVELS, Job, Run
from .runtime import Runtime
from .values import Payload
from .waiting import Deadline, Signal
from .wire import WireFrame

if TYPE_CHECKING:
    from .frame import Frame

#: By their number on the wire.
_ENDINGS: tuple[Reason, ...] = ("script ended", "script error", "stopped", "limit reached")
#: A little more than the page's own two seconds of grace.
_GRACE_SECONDS = 2.3
#: How long `close` waits for a backlog that has stopped moving, in a page that is held up and in a free one.
_HELD_SECONDS, _STALLED_SECONDS = 0.5, 5.0
_UNCERTAIN = "The page left without confirming its last message, so any from its last moment may be missing."
_NO_ANSWER = (
    "The script went on to the next message without answering this one. Answer with magic.reply(value); "
    "a plain send(value) answers only in a script that has no magic.reply and no send in a callback."
)


def _decode_messages(data: bytes) -> list[Any]:
    return values.decode_batch(Payload.unpack(data))


class _Question:
    """`answer` is the error, or a function that decodes the value on the asker's thread."""

    def __init__(self, number: int) -> None:
        self.number = number
        self.answer: Callable[[], Any] | BrowserMagicError | None = None
        self.settled = Signal()

    def settle(self, answer: Callable[[], Any] | BrowserMagicError) -> None:
        self.answer = answer
        self.settled.notify()


class Bridge(Feed[Any]):
    """Made by `tab.bridge`. Read it as a `Feed`; write to it with `send` and `ask`."""

    def __init__(
        self,
        frame: Frame,
        job: Job,
        *,
        name: str = "",
        keep: int | None = None,
        save: str | os.PathLike[str] | None = None,
        restart: bool = False,
    ) -> None:
        super().__init__(frame, _decode_messages, name=name, keep=keep, save=save)
        self._job = job
        self._restart = restart
        self._outgoing = Outgoing(retain=restart)
        self._questions: dict[int, _Question] = {}
        self._run: _BridgeRun | None = None
        self._returned = False
        self._stopping = False

    def send(self, value: Any) -> None:
        """Queue `value`, as it is now, for the script's `messages`. Blocks only while 64 MB are queued."""
        self._post(value, asks=False)

    def ask(self, value: Any, timeout: float | None = None) -> Any:
        """Send `value` and return the script's answer to it."""
        deadline, question = Deadline(timeout), self._ask(value)
        try:
            question.settled.wait(lambda: question.answer, deadline)
        finally:
            self._questions.pop(question.number, None)
        return self._answer_to(question, deadline)

    async def aask(self, value: Any, timeout: float | None = None) -> Any:
        """`ask`, for a coroutine."""
        deadline, question = Deadline(timeout), self._ask(value)
        try:
            await question.settled.wait_async(lambda: question.answer, deadline)
        finally:
            self._questions.pop(question.number, None)
        return self._answer_to(question, deadline)

    def finish(self) -> None:
        """End the input: `messages` ends once it has drained, and the script finishes in its own time."""
        if not self.closed:
            self._outgoing.end("end")

    def request_stop(self) -> None:
        """Begin what `close` does, without waiting, so that several bridges can share one grace period."""
        self._stopping = True
        if not self.closed:
            self._outgoing.end("stop")

    def _start(self, deadline: Deadline) -> None:
        """Block until the script has started in the current document."""
        while not self.closed:
            with contextlib.suppress(Undelivered):
                return self._try_to_start(deadline)
        return None

    def _start_again(self) -> None:
        while not self.closed:
            try:
                self.frame.target.wait_loaded(Deadline())
                return self._try_to_start(Deadline())
            except Closed as closed:
                if closed.reason != "navigated" and not isinstance(closed, Undelivered):
                    self._finish(closed.reason)
            except BrowserMagicError as error:
                self._finish("navigated", error)
        return None

    def _try_to_start(self, deadline: Deadline) -> None:
        job, taken = self._job, self._outgoing.taken if self._restart else None
        job = job._replace(options={**job.options, "bridge": {**job.options["bridge"], "taken": taken}})
        self._run = _BridgeRun(self, self.frame.runtime(deadline), job, deadline)
        self._run.start_and_wait()

    def _register(self, fn: Callable[..., Any]) -> int:
        """One that may have to go to the next page is kept with the job, and any other by this page alone."""
        functions = self._job.functions if self._restart else Functions(of_cell=False)
        number = functions.register(fn)
        if self._run:
            self._run.runtime.functions[number] = functions[number]
        return number

    def _post(self, value: Any, asks: bool) -> _Question | None:
        self._check_open(asks)
        payload, outgoing, question = values.encode(value, "message", self._register), self._outgoing, None
        if outgoing.is_full:
            outgoing.drained.wait(lambda: not outgoing.is_full, Deadline())
        with outgoing.lock:
            self._check_open(asks)
            if asks:
                question = self._questions[outgoing.count] = _Question(outgoing.count)
            outgoing.add(payload, asks)
        return question

    def _check_open(self, asks: bool) -> None:
        if self.reason or self._outgoing.is_ended:
            if self.error and (asks or isinstance(self.error, Closed)):
                raise self.error
            raise Closed(self.reason or "stopped", f"T{self._title[1:]}")

    def _ask(self, value: Any) -> _Question:
        if not (self.closed or self._job.options["bridge"]["readsMessages"]):
            raise ScriptError("NoAnswer", "The script never reads `messages`, so it cannot answer.")
        question = self._post(value, asks=True)
        assert question is not None
        return question

    def _answer_to(self, question: _Question, deadline: Deadline) -> Any:
        if question.answer is None:
            raise deadline.missed("the answer", "The bridge is still live.")
        if isinstance(question.answer, BrowserMagicError):
            raise question.answer
        return question.answer()

    def _settle(self, number: float, answer: Callable[[], Any] | BrowserMagicError) -> None:
        if question := self._questions.pop(int(number), None):
            question.settle(answer)

    def _is_done(self) -> bool:
        return self._returned or self.reason == "script ended"

    def _stop(self) -> None:
        self.request_stop()
        run = self._run
        try:
            if not run or run.runtime.reason:
                return
            link, outgoing = run.runtime.link, self._outgoing
            # The page's grace begins only when the input before the stop has reached it.
            if self._wait_closed(
                _GRACE_SECONDS, lambda: outgoing.backlog and (outgoing.backlog, link.transfer)
            ):
                return
            if cause := run.abort(keep_output=True):
                self._note("warn", f"The script will stop when the page is free. {cause}")
            patience = _HELD_SECONDS if cause else _STALLED_SECONDS
            self._wait_closed(patience, lambda: (self.stream.count, link.transfer))
        finally:
            self._finish("stopped")

    def _wait_closed(self, seconds: float, progress: Callable[[], object]) -> bool:
        """False once `progress()` has stayed the same for `seconds`."""
        mark, deadline = progress(), Deadline(seconds)
        while self.stream.changed.wait(lambda: self.stream.ended or progress() != mark, deadline):  # noqa: B023
            if self.stream.ended:
                return True
            mark, deadline = progress(), Deadline(seconds)
        return False

    def _finish(self, reason: Reason, error: BrowserMagicError | None = None) -> None:
        with self._outgoing.lock:
            super()._finish(reason, error)
            self._outgoing.discard()
        for number in list(self._questions):
            self._settle(number, self._ending())

    def _on_document_end(self, reason: Reason, error: BrowserMagicError | None) -> None:
        if reason != "navigated" or not self._restart or self._stopping or error:
            return self._finish(reason, error)
        self._outgoing.connect(None)
        for number in [number for number in list(self._questions) if number < self._outgoing.taken]:
            self._settle(number, Closed(reason, "The script that took this message"))
        threading.Thread(target=self._start_again, name="browser_magic-restart", daemon=True).start()
        return None


class _BridgeRun(Run):
    """The bridge's script in one document."""

    def __init__(self, bridge: Bridge, runtime: Runtime, job: Job, deadline: Deadline) -> None:
        super().__init__(runtime, job, deadline)
        self._bridge = bridge
        self._received = 0
        self._last_batch = Payload(b"[]")
        self._failure: BrowserMagicError | None = None
        self._launched = Signal()

    def start_and_wait(self) -> None:
        self.runtime.link.expect_messages(self.deadline)
        try:
            self.start()
            in_time = self._launched.wait(lambda: self.started or self._failure, self.deadline)
        except BaseException:
            self.abort()
            self.forget()
            raise
        if not self.started:
            cause = "" if in_time else self.abort()
            self.forget()
            raise self._failure or self.deadline.missed("the script to start", cause)
        if self._bridge.reason == "stopped":
            self.abort()

    def on_frame(self, frame: WireFrame) -> None:
        bridge, (kind, _, numbers, payload) = self._bridge, frame
        match kind:
            case "messages":
                if self._is_next(numbers[0]):
                    self._received += int(numbers[1])
                    self._last_batch = payload
                    bridge._append(int(numbers[1]), payload.pack())
            case "answered":
                batch = self._last_batch
                bridge._settle(numbers[0], lambda: _decode_messages(batch.pack())[-1])
            case "reply":
                bridge._settle(numbers[0], lambda: values.decode(payload))
            case "rejected":
                bridge._settle(numbers[0], self.error_from(payload))
            case "unanswered":
                bridge._settle(numbers[0], ScriptError("NoAnswer", _NO_ANSWER))
            case "taken":
                bridge._outgoing.confirm(int(numbers[0]))
            case "console":
                bridge._note(CONSOLE_LEVELS[int(numbers[0])], values.decode(payload))
            case "error":
                bridge._note("error", str(error := self.error_from(payload)), error)
            case "returned":
                bridge._returned = True
                bridge.stream.changed.notify()
            case "closed":
                self.forget()
                self._is_next(numbers[1])
                bridge._finish(
                    _ENDINGS[int(numbers[0])], None if payload.text == b"null" else self.error_from(payload)
                )
            case _:
                super().on_frame(frame)
                if kind == "started":
                    bridge._outgoing.connect(self)
                    self._launched.notify()

    def on_failure(self, error: BrowserMagicError) -> None:
        if self.started:
            self._bridge._fail(error)
        self._failure = self._failure or error
        self._launched.notify()

    def on_end(self, reason: Reason, lost: bool) -> None:
        if self.started:
            error = TransferError(
                f"The last messages may have been cut off: {reason}. Those that came are whole."
            )
            if reason in ("navigated", "tab closed") and not (lost or self.runtime.said_farewell):
                self._bridge._note("warn", _UNCERTAIN)
            self._bridge._on_document_end(reason, error if lost else None)
        else:
            self.on_failure(Closed(reason, "The script"))

    def _is_next(self, number: float) -> bool:
        if number != self._received:
            self._bridge._fail(
                TransferError(f"Message {self._received + 1:,} was lost on its way from the page.")
            )
        return number == self._received
