"""Anything that runs code: a tab, or a frame inside one."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Unpack

from . import values
from .backends.base import Target, Undelivered
from .bridge import Bridge
from .callables import Functions
from .data.tools import call_tool
from .errors import Closed, ScriptError, Timeout
from .evaluation import Console, Evaluation
from .feed import Feed, close_together, live_feeds
from .interrupts import Lock
from .run import Job, script_job
from .runtime import Runtime
from .script import compile_script
from .urls import public_title, public_url
from .values import Payload
from .waiting import Deadline, result_of

if TYPE_CHECKING:
    from .data.fetch import FetchAllOptions, FetchOptions
    from .data.inspection import Inspection
    from .data.item import Item

Inputs = Mapping[str, Any] | None
Safe = Iterable[str] | None


@dataclass
class Preferences:
    """Shared by a browser's tabs and frames."""

    dataframe: str = "pandas"


class Frame:
    def __init__(self, target: Target, preferences: Preferences) -> None:
        self.target = target
        self.preferences = preferences
        self._runtime: Runtime | None = None
        self._opening = Lock()

    @property
    def id(self) -> str:
        return self.target.id

    @property
    def title(self) -> str:
        return self.target.describe().title

    @property
    def url(self) -> str:
        return self.target.describe().url

    @property
    def label(self) -> str:
        """The title and URL as they may be shown: without query, fragment or credentials."""
        title, url = self.target.describe()
        return " — ".join(filter(None, [public_title(title, url), public_url(url)]))

    @property
    def has_runtime(self) -> bool:
        """Whether our runtime is in the current document."""
        return bool(self._runtime and self._runtime.is_live)

    def eval(
        self,
        code: str,
        inputs: Inputs = None,
        *,
        timeout: float | None = None,
        safe: Safe = None,
        console: Console | None = None,
    ) -> Any:
        """Run `code` as a console would, and return its value.

        `inputs` become variables. With `safe`, the code sees only the standard built-ins and those globals.
        `console(level, text)` gets its log lines, which are otherwise printed.
        """
        job = script_job(compile_script(code), inputs, safe, is_cell=True)
        return values.decode(self._evaluate(job, Deadline(timeout), console))

    def df(
        self,
        code: str,
        inputs: Inputs = None,
        *,
        timeout: float | None = None,
        safe: Safe = None,
        console: Console | None = None,
    ) -> Any:
        """`eval`, with rows, columns or a `<table>` as the value and a DataFrame as the result."""
        job = script_job(compile_script(code), inputs, safe, is_cell=True, table=True)
        return self.to_frame(
            values.decode(self._evaluate(job, Deadline(timeout), console), keep_columns=True)
        )

    async def aeval(
        self,
        code: str,
        inputs: Inputs = None,
        *,
        timeout: float | None = None,
        safe: Safe = None,
        console: Console | None = None,
    ) -> Any:
        """`eval`, for a coroutine. Cancelling it stops the work in the page."""
        import asyncio

        job, deadline = script_job(compile_script(code), inputs, safe, is_cell=True), Deadline(timeout)
        while True:
            if not self.has_runtime:
                await asyncio.to_thread(self.runtime, deadline)
            try:
                return values.decode(await self._begin(job, deadline, console).wait_async())
            except Undelivered:
                continue

    def bridge(
        self,
        code: str,
        inputs: Inputs = None,
        *,
        keep: int | None = None,
        save: str | os.PathLike[str] | None = None,
        restart: bool = False,
        safe: Safe = None,
        on: Callable[[Any], object] | None = None,
        name: str = "",
        bus: bool = False,
        keep_open: bool | None = None,
        replacing: Feed[Any] | None = None,
        timeout: float | None = None,
    ) -> Bridge:
        """Start `code` with `send` and `messages` in scope, and return once it has started.

        `keep_open` says whether it stays live after the script returns; by default the script's text decides.
        `timeout` is for the start alone. With `bus`, it is also a client of the hub's bus, under `name`.
        `replacing` is closed just before the start, and is left running if this one's arguments are refused.
        """
        script = compile_script(code, bridge=True)
        reads, lingers, answers = script.sending
        lingers = (lingers or (restart and not reads)) if keep_open is None else keep_open
        behaviour = {"readsMessages": reads, "lingers": lingers, "answersBySend": answers}
        job = script_job(script, inputs, safe, is_cell=False, bridge=behaviour)
        bridge = _bridge_class(bus)(self, job, name=name, keep=keep, save=save, restart=restart)
        try:
            if on is not None:
                bridge.on(on)
            if replacing and not replacing.closed:
                with contextlib.suppress(Timeout):  # The old script may be what keeps the page busy.
                    self._check(code, Deadline(0.5))
                replacing.close()
            bridge._start(Deadline(timeout))
        except BaseException:
            bridge._finish("stopped")
            raise
        return bridge

    def _check(self, code: str, deadline: Deadline) -> None:
        """Raise `ScriptError` if `code` does not compile. It is not run."""
        script = compile_script(code, bridge=True)
        try:
            result_of(self.runtime(deadline).link.check_syntax(script.code), deadline, "the page")
        except ScriptError as error:
            raise script.syntax_error(error.message, error.line) from None

    def fetch(self, url: str | Item, **options: Unpack[FetchOptions]) -> Any:
        """Make a request from the page, or repeat one from a watch. Gives parsed JSON, text or a `File`.

        The request: `method`, `params`, `headers`, `json`, `data`, `like`, `credentials`, `timeout`.
        The result: `raw`, `df`, and `items`, the dotted path to the records.
        Paging: `next` (with `param` for a cursor), `offset` or `page`; `max_pages`, `total`.
        """
        from .data.fetch import fetch

        return fetch(self, url, options)

    def fetch_all(
        self, urls: Iterable[str | Item], concurrency: int = 6, **options: Unpack[FetchAllOptions]
    ) -> Any:
        """`fetch` each URL, and give the results in order. If some fail, `error.partial` has the others."""
        from .data.fetch import fetch_all

        return fetch_all(self, urls, concurrency, options)

    def inspect(self, *, timeout: float | None = None) -> Inspection:
        """The globals that the page added, its frames, and the API URLs that it has called."""
        from .data.inspection import inspect

        return inspect(self, Deadline(timeout))

    def html(self, css: str, *, timeout: float | None = None) -> str:
        """The outer HTML of the first element that matches."""
        return str(call_tool(self, "html", Deadline(timeout), css))

    def computed(
        self, css: str, props: str | Iterable[str] | None = None, *, timeout: float | None = None
    ) -> dict[str, str]:
        """The computed styles of the first element that matches: those in `props`, or all."""
        names = props.replace(",", " ").split() if isinstance(props, str) else props
        return dict(call_tool(self, "computed", Deadline(timeout), css, list(names) if names else None))

    def run_tool(self, name: str, *arguments: Any, timeout: float | None = None) -> Any:
        """Call a function of page/tools.js."""
        return values.decode(self._evaluate(_tool_job(name, arguments), Deadline(timeout), None))

    def to_frame(self, value: Any) -> Any:
        from .values.tables import to_frame

        return to_frame(value, self.preferences.dataframe)

    def runtime(self, deadline: Deadline) -> Runtime:
        """The runtime in the current document, installed if need be."""
        if (runtime := self._runtime) and runtime.is_live:
            return runtime
        try:
            while not self._opening.acquire(min(deadline.left, 1)):
                if not deadline.left:
                    raise deadline.missed("the page")
            if not (self._runtime and self._runtime.is_live):
                self._runtime = Runtime(self.target, deadline)
            return self._runtime
        finally:
            self._opening.release()

    def detach(self) -> None:
        """Stop every run here, and leave the page as it was found."""
        close_together([feed for feed in live_feeds() if feed.frame is self])
        if self._runtime:
            self._runtime.close(Deadline(1))

    def __repr__(self) -> str:
        return f"<{type(self).__name__} {self.label}>"

    def _begin(self, job: Job, deadline: Deadline, console: Console | None) -> Evaluation:
        while True:
            evaluation = Evaluation(self.runtime(deadline), job, deadline, console)
            try:
                evaluation.start()
            except Undelivered:  # The document ended just now: the next runtime says why, if it matters.
                continue
            except BaseException:
                evaluation.stop()
                raise
            return evaluation

    def _evaluate(self, job: Job, deadline: Deadline, console: Console | None) -> Payload:
        while True:
            try:
                return self._begin(job, deadline, console).wait()
            except Undelivered:
                continue
            except Closed as closed:
                if closed.reason == "navigated":
                    self.target.check_not_removed()
                raise


def _bridge_class(bus: bool) -> type[Bridge]:
    if not bus:
        return Bridge
    from .bus.bridge import BusBridge

    return BusBridge


def _tool_job(name: str, arguments: tuple[Any, ...]) -> Job:
    functions = Functions(of_cell=True)
    return Job(None, values.encode(arguments, "arguments", functions.register), functions, {"tool": name})
