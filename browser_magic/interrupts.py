"""Keeping Ctrl-C out of the few steps that must not be left half done."""

from __future__ import annotations

import threading
from collections.abc import Callable
from types import FrameType
from typing import TYPE_CHECKING, ClassVar

if TYPE_CHECKING:
    import _signal as signal  # type: ignore[import-not-found]  # `signal` wraps each call in slow enum lookups.
else:  # The same functions, without the enum lookups that would add 10 µs to every call to a page.
    import _signal as signal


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
