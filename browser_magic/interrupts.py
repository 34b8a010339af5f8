"""Keeping Ctrl-C out of the few steps that must not be left half done."""

from __future__ import annotations

import _signal as signal  # type: ignore[import-not-found]  # `signal` adds 10 µs of enum lookups to a call.
import contextlib
import threading
from collections.abc import Callable
from concurrent import futures
from types import FrameType
from typing import ClassVar, TypeVar

T = TypeVar("T")


class Lock:
    """A reentrant lock that an interrupt cannot leave held, which would stop the reader thread for good.

    A plain one can be, on Python 3.14: the interrupt may land after `with` has taken it and before the block.
    """

    # The C method itself, since an interrupt can land at the start of any Python function.
    __slots__ = ("__exit__", "_lock")
    __exit__: Callable[..., None]

    def __init__(self) -> None:
        self._lock = threading.RLock()
        self.__exit__ = self._lock.__exit__

    def __enter__(self) -> None:
        try:
            self._lock.acquire()
        except BaseException:
            self.release()
            raise

    def acquire(self, seconds: float) -> bool:
        """Call this inside the `try` whose `finally` calls `release`."""
        return self._lock.acquire(timeout=min(seconds, threading.TIMEOUT_MAX))

    def release(self) -> None:
        """Does nothing if this thread does not hold it, as after an interrupt while waiting."""
        with contextlib.suppress(RuntimeError):
            self._lock.release()


class _Condition(Lock, threading.Condition):  # type: ignore[misc]
    def __init__(self) -> None:
        Lock.__init__(self)
        threading.Condition.__init__(self, self._lock)


class Future(futures.Future[T]):
    """On any Python, interrupting a plain one's `done` can lock out the thread that is to settle it."""

    def __init__(self) -> None:
        super().__init__()
        self._condition = _Condition()


class Uninterrupted:
    """Holds an interrupt back until the block ends. A second gets through, as the block may be stuck."""

    _is_holding: ClassVar[bool] = False
    _usual: Callable[[int, FrameType | None], object] | None = None
    _interrupted = False

    def __enter__(self) -> None:
        if not Uninterrupted._is_holding and threading.current_thread() is threading.main_thread():
            usual = signal.getsignal(signal.SIGINT)
            if callable(usual):
                self._usual = usual
                signal.signal(signal.SIGINT, self._hold)
                Uninterrupted._is_holding = True

    def __exit__(self, *_: object) -> None:
        if (usual := self._restore()) and self._interrupted:
            usual(signal.SIGINT, None)

    def _hold(self, number: int, frame: FrameType | None) -> None:
        if self._interrupted and (usual := self._restore()):
            usual(number, frame)
        self._interrupted = True

    def _restore(self) -> Callable[[int, FrameType | None], object] | None:
        usual, self._usual = self._usual, None
        if usual:
            Uninterrupted._is_holding = False
            signal.signal(signal.SIGINT, usual)
        return usual
