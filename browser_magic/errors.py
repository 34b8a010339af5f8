"""Every error that browser_magic raises. Each holds its facts as attributes."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, Literal

Reason = Literal[
    "script ended",
    "script error",
    "stopped",
    "navigated",
    "tab closed",
    "tab crashed",
    "browser disconnected",
    "limit reached",
]


class BrowserMagicError(Exception):
    """The base of all our errors. The text names the cause and the next step."""

    #: What a call of several steps, such as a paged fetch, had gathered before it failed.
    partial: Any = None

    def _render_traceback_(self) -> list[str]:
        """IPython shows these lines in place of Python frames."""
        return f"\x1b[31m{type(self).__name__}\x1b[0m: {self}".splitlines()

    def __reduce__(self) -> tuple[Any, ...]:
        # The default calls __init__ with the finished text, which subclasses do not take.
        return _blank, (type(self),), {"args": self.args, **vars(self)}


def _blank(kind: type[BrowserMagicError]) -> BrowserMagicError:
    return (OSError if issubclass(kind, OSError) else Exception).__new__(kind)


class ConnectError(BrowserMagicError):
    """No browser or hub could be reached. `tried` has one line for each attempt."""

    def __init__(self, problem: str, tried: Sequence[str] = (), advice: str = "") -> None:
        self.tried = list(tried)
        super().__init__("\n".join(filter(None, [problem, *(f"  - {line}" for line in tried), advice])))


class TabError(BrowserMagicError):
    """A tab, frame or element is missing, ambiguous or unusable. `candidates` lists the choices."""

    def __init__(self, problem: str, candidates: Sequence[str] = ()) -> None:
        self.candidates = list(candidates)
        super().__init__("\n".join([problem, *(f"  {line}" for line in candidates)]))


class ScriptError(BrowserMagicError):
    """JavaScript threw, or did not compile. `line` counts from 1 in the script's own text."""

    _FRAMES_SHOWN = 6

    def __init__(
        self, name: str, message: str, stack: str = "", line: int | None = None, source_line: str = ""
    ) -> None:
        self.name = name
        self.message = message
        self.stack = stack
        self.line = line
        self.source_line = source_line
        super().__init__(f"{name}: {message}" + (f" (line {line})" if line else ""))

    def _render_traceback_(self) -> list[str]:
        lines = f"\x1b[31m{self.name}\x1b[0m: {self.message}".splitlines()
        if self.line:
            lines.append(f"\x1b[32m--> {self.line}\x1b[0m {self.source_line}")
        frames = [frame for frame in self.stack.splitlines() if frame.startswith("    at ")]
        return lines + frames[: self._FRAMES_SHOWN]


class Timeout(BrowserMagicError, TimeoutError):
    """A wait ran out. `cause` says what held it up, where that is known."""

    def __init__(self, what: str, seconds: float | None, cause: str = "") -> None:
        self.seconds = seconds
        self.cause = cause
        super().__init__(f"Timed out after {seconds:g} s waiting for {what}. {cause}".strip())


class Closed(BrowserMagicError):
    """The stream, tab or browser has ended, for `reason`."""

    def __init__(self, reason: Reason, what: str = "The call") -> None:
        self.reason = reason
        super().__init__(f"{what} has ended: {reason}. {_NEXT_STEP[reason]}")


_NEXT_STEP: dict[Reason, str] = {
    "script ended": "Start it again, or keep it open with `for await (const msg of messages)`.",
    "script error": "Its `error` attribute has the cause.",
    "stopped": "Start it again to go on.",
    "navigated": "Run it again on the new page; a bridge does so by itself with --restart.",
    "tab closed": "Choose another tab: %browser lists them.",
    "tab crashed": "Load the page again with %browser goto URL, or tab.goto(url).",
    "browser disconnected": "Connect again with %browser, or bm.connect().",
    "limit reached": "Its `error` attribute names the limit.",
}


class TransferError(BrowserMagicError):
    """A value could not cross, or could not be kept. `path` is its place, such as `rows[3].owner`."""

    def __init__(self, problem: str, path: str = "") -> None:
        self.problem = problem
        self.path = path
        super().__init__(f"{path}: {problem}" if path else problem)


class FetchError(BrowserMagicError):
    """A request from the page failed. `partial` keeps what was read before it."""

    def __init__(
        self, cause: str, *, url: str = "", status: int | None = None, body: Any = None, partial: Any = None
    ) -> None:
        self.cause = cause
        self.url = url
        self.status = status
        self.body = body
        self.partial = partial
        super().__init__(cause)


class Unsupported(BrowserMagicError):
    """This tab's backend cannot do `feature`; `instead` is the way that works."""

    def __init__(self, feature: str, instead: str) -> None:
        self.feature = feature
        self.instead = instead
        super().__init__(f"{feature} is not available here. {instead}")
