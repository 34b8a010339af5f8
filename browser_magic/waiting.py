"""How every call blocks: interruptibly, to a deadline, and without starving the kernel's event loop."""

from __future__ import annotations

import contextlib
import sys
import time
from collections.abc import Callable, Coroutine
from concurrent.futures import Future
from queue import Empty, SimpleQueue
from typing import TYPE_CHECKING, Any, TypeVar

from .errors import Timeout

if TYPE_CHECKING:
    from asyncio import AbstractEventLoop

T = TypeVar("T")

# Windows delivers Ctrl-C only between waits. A condition that depends on time is seen this often, too.
_SLICE = 0.25

_jobs: dict[Future[Any], AbstractEventLoop] = {}


class Deadline:
    """A point in time `seconds` from now, or never."""

    def __init__(self, seconds: float | None = None) -> None:
        self.seconds = seconds
        self.at = float("inf") if seconds is None else time.monotonic() + seconds

    @property
    def left(self) -> float:
        return max(0.0, self.at - time.monotonic())

    def missed(self, what: str, cause: str = "") -> Timeout:
        return Timeout(what, self.seconds, cause)


class Signal:
    """Wakes the threads and coroutines that wait for a condition. `notify` never blocks."""

    def __init__(self) -> None:
        self._wakers: set[Callable[[None], object]] = set()

    def notify(self) -> None:
        for wake in tuple(self._wakers):
            wake(None)

    def wait(self, ready: Callable[[], object], deadline: Deadline) -> bool:
        """Block until `ready()` is true; False if the deadline comes first."""
        if ready():
            return True
        wakeups: SimpleQueue[None] = SimpleQueue()
        loop = running_loop()
        signals = (self, _jobs_changed) if loop else (self,)
        try:
            for signal in signals:
                signal._wakers.add(wakeups.put)
            while not ready():
                if not (left := deadline.left):
                    return False
                if loop and _has_jobs(loop):
                    self._lend(loop, ready, deadline)
                else:
                    with contextlib.suppress(Empty):
                        wakeups.get(timeout=min(left, _SLICE))
            return True
        finally:
            for signal in signals:
                signal._wakers.discard(wakeups.put)

    async def wait_async(self, ready: Callable[[], object], deadline: Deadline) -> bool:
        """`wait`, for a coroutine."""
        import asyncio

        loop = asyncio.get_running_loop()
        woken = asyncio.Event()

        def wake(_: None) -> None:
            with contextlib.suppress(RuntimeError):  # The loop has closed.
                loop.call_soon_threadsafe(woken.set)

        self._wakers.add(wake)
        try:
            while not ready():
                if not (left := deadline.left):
                    return False
                timer = loop.call_later(min(left, _SLICE), woken.set)
                await woken.wait()
                timer.cancel()
                woken.clear()
            return True
        finally:
            self._wakers.discard(wake)

    def _lend(self, loop: AbstractEventLoop, ready: Callable[[], object], deadline: Deadline) -> None:
        """Run the loop that this thread is blocking, for as long as it has jobs of ours."""
        import nest_asyncio2

        nest_asyncio2.apply(loop)
        task = loop.create_task(self.wait_async(lambda: ready() or not _has_jobs(loop), deadline))
        try:
            loop.run_until_complete(task)
        finally:
            task.cancel()


_jobs_changed = Signal()


def _has_jobs(loop: AbstractEventLoop) -> bool:
    return loop in tuple(_jobs.values())


def running_loop() -> AbstractEventLoop | None:
    """This thread's running event loop, found without importing asyncio."""
    events = sys.modules.get("asyncio.events")
    find = getattr(events, "_get_running_loop", None)
    return find() if find else None


def run_on_loop(job: Coroutine[Any, Any, T], loop: AbstractEventLoop) -> Future[T]:
    """Schedule `job` on `loop`. It runs even while one of our calls blocks the loop's thread."""
    import asyncio

    future = asyncio.run_coroutine_threadsafe(job, loop)
    _jobs[future] = loop
    future.add_done_callback(_jobs.pop)
    _jobs_changed.notify()
    return future


def result_of(future: Future[T], deadline: Deadline, what: str) -> T:
    """The future's result, or a `Timeout` that says we were waiting for `what`."""
    done = Signal()
    future.add_done_callback(lambda _: done.notify())
    if not done.wait(future.done, deadline):
        raise deadline.missed(what)
    return future.result()
