"""Python callables that the page may call."""

from __future__ import annotations

import functools
import itertools
from collections.abc import Callable
from concurrent.futures import Executor, Future
from types import CoroutineType
from typing import TYPE_CHECKING, Any, NamedTuple

from . import values, waiting
from .values import Payload

if TYPE_CHECKING:
    from asyncio import AbstractEventLoop

#: Gives the page a call's outcome: whether it succeeded, and the value or the error.
Answer = Callable[[bool, Payload], object]

_numbers = itertools.count(1)


@functools.cache
def workers() -> Executor:
    """For calls that no thread is waiting to run."""
    from concurrent.futures import ThreadPoolExecutor

    return ThreadPoolExecutor(16, "browser_magic-callable")


class Function(NamedTuple):
    """`loop` was running when it was passed in. One `of_cell` prefers the thread that waits for a cell."""

    fn: Callable[..., Any]
    loop: AbstractEventLoop | None
    of_cell: bool

    @classmethod
    def here(cls, fn: Callable[..., Any], of_cell: bool = False) -> Function:
        return cls(fn, waiting.running_loop(), of_cell)

    def call(self, arguments: Payload, answer: Answer) -> None:
        try:
            result = self.fn(*values.decode(arguments))
            if isinstance(result, CoroutineType):
                self.schedule(result).add_done_callback(lambda job: _settle(job.result, answer))
            else:
                _settle(lambda: result, answer)
        except BaseException as error:
            reject(error, answer)
            if not isinstance(error, Exception):
                raise

    def schedule(self, job: CoroutineType[Any, Any, Any]) -> Future[Any]:
        import asyncio

        if self.loop and self.loop.is_running():
            return waiting.run_on_loop(job, self.loop)
        return workers().submit(asyncio.run, job)


class Functions(dict[int, Function]):
    """The callables in a run's inputs and messages, by the number that the page knows them by."""

    def __init__(self, of_cell: bool) -> None:
        self._of_cell = of_cell

    def register(self, fn: Callable[..., Any]) -> int:
        number = next(_numbers)
        self[number] = Function.here(fn, self._of_cell)
        return number


def _settle(result: Callable[[], Any], answer: Answer) -> None:
    try:
        payload = values.encode(result(), "result")
    except Exception as error:
        reject(error, answer)
    else:
        answer(True, payload)


def reject(error: BaseException, answer: Answer) -> None:
    answer(False, values.encode({"name": type(error).__name__, "message": str(error)}))
