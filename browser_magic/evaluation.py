"""A run whose result someone waits for."""

from __future__ import annotations

import sys
from collections import deque
from collections.abc import Callable

from . import callables, values
from .errors import BrowserMagicError, Closed, Reason
from .interrupts import Lock
from .progress import Progress
from .run import CONSOLE_LEVELS, Job, Run
from .runtime import Runtime
from .settings import MB
from .values import Payload
from .waiting import Deadline, Signal
from .wire import WireFrame

#: Takes a console line's level and text.
Console = Callable[[str, str], object]

_DELIVERY_VERDICT_SECONDS = 0.5


def print_console(level: str, text: str) -> None:
    print(text, file=sys.stderr if level in ("warn", "error") else sys.stdout)


class Evaluation(Run):
    """Console lines and calls to Python are handled on the thread that waits."""

    def __init__(
        self, runtime: Runtime, job: Job, deadline: Deadline, console: Console | None = None
    ) -> None:
        super().__init__(runtime, job, deadline)
        self._console = console or print_console
        self._changed = Signal()
        self._lines: deque[WireFrame] = deque()
        self._calls: deque[Callable[[], None]] = deque()
        self._has_waiter = False
        self._lock = Lock()
        self._outcome: Payload | BrowserMagicError | None = None
        self._end: Closed | None = None
        self._verdict_by = Deadline()

    @property
    def done(self) -> bool:
        if self._outcome is None and self._end and not self._verdict_by.left:
            self._outcome = self._end
        return self._outcome is not None

    def wait(self) -> Payload:
        """The encoded result. A timeout or an interrupt stops the work in the page."""
        self._has_waiter = True
        try:
            with Progress() as progress:
                while not self.done:
                    self._changed.wait(lambda: self._has_news(progress), self.deadline)
                    self._attend(progress)
                self._attend(progress)
        except BaseException as error:
            raise self._stopped_by(error) from None
        finally:
            self._leave()
        return self._result()

    async def wait_async(self) -> Payload:
        """`wait`, for a coroutine. Cancelling it stops the work."""
        import asyncio

        try:
            with Progress() as progress:
                while not self.done:
                    await self._changed.wait_async(lambda: self._has_news(progress), self.deadline)
                    self._attend(progress)
                self._attend(progress)
        except BaseException as error:
            # Shielded, or a second cancel would withdraw the stop before a thread had taken it up.
            stopping = asyncio.get_running_loop().run_in_executor(None, self._stopped_by, error)
            raise await asyncio.shield(stopping) from None
        finally:
            self._leave()
        return self._result()

    def stop(self) -> None:
        """From any thread: stop the work, and make `wait` raise `Closed`."""
        if not self.done:
            self.abort()
            self.on_failure(Closed("stopped"))

    def on_frame(self, frame: WireFrame) -> None:
        match frame.kind:
            case "result":
                self._finish(frame.payload)
            case "failed":
                self._finish(self.error_from(frame.payload))
            case "console" | "error":
                self._lines.append(frame)
                self._changed.notify()
            case _:
                super().on_frame(frame)

    def on_failure(self, error: BrowserMagicError) -> None:
        self._finish(error)

    def on_end(self, reason: Reason, lost: bool) -> None:
        """A run that has not started waits a moment, to learn whether it may go to the next document."""
        in_doubt = reason == "navigated" and not self.started
        self._verdict_by = Deadline(_DELIVERY_VERDICT_SECONDS if in_doubt else 0)
        self._end = Closed(reason, "The script")
        self._changed.notify()

    def adopt_call(self, call: Callable[[], None]) -> bool:
        with self._lock:
            if adopted := self._has_waiter:
                self._calls.append(call)
        self._changed.notify()
        return adopted

    def _finish(self, outcome: Payload | BrowserMagicError) -> None:
        if self._outcome is None:
            self._outcome = outcome
            self.forget()
            self._changed.notify()

    def _has_news(self, progress: Progress) -> bool:
        return bool(self.done or self._lines or self._calls or (self.runtime.link.transfer and progress.due))

    def _attend(self, progress: Progress) -> None:
        while self._lines and (self.done or self.deadline.left):
            frame = self._lines.popleft()
            if frame.kind == "console":
                self._console(CONSOLE_LEVELS[int(frame.numbers[0])], values.decode(frame.payload))
            else:
                self._console("error", str(self.error_from(frame.payload)))
        while self._calls:
            self._calls.popleft()()
        if not self.done:
            if not self.deadline.left:
                raise _OutOfTime
            if transfer := self.runtime.link.transfer:
                progress.update(f"Transferring: {transfer[0] / MB:,.0f} of {transfer[1] / MB:,.0f} MB")

    def _stopped_by(self, error: BaseException) -> BaseException:
        cause = "" if self.done else self.abort()
        if isinstance(error, _OutOfTime):
            stopped = "It has been stopped." if self.started else "It had not started, and now never will."
            return self.deadline.missed("the script" if self.job.script else "the page", cause or stopped)
        if cause:
            error.add_note(cause)
        return error

    def _leave(self) -> None:
        self.forget()
        with self._lock:
            self._has_waiter = False
        while self._calls:
            callables.workers().submit(self._calls.popleft())

    def _result(self) -> Payload:
        if isinstance(self._outcome, Payload):
            return self._outcome
        assert self._outcome is not None
        raise self._outcome


class _OutOfTime(Exception):
    pass
