"""Starting code in the page exactly once, stopping it, and turning what it throws into an exception."""

from __future__ import annotations

import itertools
import os
import re
from collections.abc import Callable, Iterable, Mapping
from concurrent.futures import Future
from typing import Any, NamedTuple

from . import fastjson, values, wire
from .callables import Functions
from .errors import BrowserMagicError, Reason, ScriptError, TransferError, Unsupported
from .interrupts import Uninterrupted
from .runtime import Runtime
from .script import Script
from .values import Payload
from .values.encoding import path_text
from .waiting import Deadline
from .wire import WireFrame

#: By their number on the wire.
CONSOLE_LEVELS = ("log", "info", "debug", "warn", "error")

_START_ALLOWANCE_SECONDS = 0.1
# The token keeps apart the runs of two kernels in one page.
_URL_PREFIX = f"browser-magic-{os.urandom(4).hex()}-cell-"
_OUR_PLACE = re.compile(rf"{_URL_PREFIX}(\d+):(\d+):\d+")
# Firefox shows a cell's function by the name that splicing gave it, which ends in `$`.
_FIREFOX_FRAME = re.compile(r"^(?:async\*)?([^@\s]*?)\$?@(\S.*:\d+:\d+)$", re.MULTILINE)
# The backend's call into the runtime shares the cell's URL.
_DELIVERY_FRAME = re.compile(r"^.*\breceive \(browser-magic-runtime.*\n.*$", re.MULTILINE)
_SPLICED_CALL = re.compile(r"\(0 ?, ([\w$]+)\)")
_RESERVED = frozenset(
    """await break case catch class const continue debugger default delete do else enum export extends
    false finally for function if import in instanceof new null return super switch this throw true
    try typeof var void while with""".split()  # noqa: SIM905
)

_numbers = itertools.count(1)


class Job(NamedTuple):
    """What a run is to do: a script, or else the tool that `options` names."""

    script: Script | None
    inputs: Payload | None
    functions: Functions
    options: Mapping[str, Any]


def script_job(
    script: Script,
    inputs: Mapping[str, Any] | None,
    safe: Iterable[str] | None,
    *,
    is_cell: bool,
    **options: Any,
) -> Job:
    if inputs is not None and not isinstance(inputs, Mapping):
        raise TypeError(f"The inputs must be a dict of names and values, not {type(inputs).__name__}.")
    for name in inputs or ():
        if not (isinstance(name, str) and name.replace("$", "_").isidentifier()) or name in _RESERVED:
            raise TransferError(f"{name!r} cannot name an input: it has to be a JavaScript variable name.")
    if safe is not None:
        if script.imports:  # It is syntax, which no scope can withhold.
            raise ScriptError("ReferenceError", "import() is not available in safe mode.")
        options["safe"] = (
            [name.strip() for name in safe.split(",") if name] if isinstance(safe, str) else list(safe)
        )
    options.update(
        parameters=script.parameters, declared=script.declared, probed=script.probed, instant=script.instant
    )
    functions = Functions(is_cell)
    return Job(
        script, values.encode(dict(inputs), "", functions.register) if inputs else None, functions, options
    )


class Run:
    """One execution of a job. Subclasses hear its frames, on the reader thread."""

    def __init__(self, runtime: Runtime, job: Job, deadline: Deadline) -> None:
        self.number = next(_numbers)
        self.url = f"{_URL_PREFIX}{self.number}"
        self.runtime = runtime
        self.job = job
        self.deadline = deadline
        self.started = False
        self.aborted = False
        self.start_call: Future[None] | None = None
        self._allowance = _START_ALLOWANCE_SECONDS

    def on_failure(self, error: BrowserMagicError) -> None:
        raise NotImplementedError

    def on_end(self, reason: Reason, lost: bool) -> None:
        raise NotImplementedError

    def on_loss(self) -> None:
        self.on_failure(
            TransferError("The browser could not hand over a large value. It may be short of memory or disk.")
        )

    def adopt_call(self, call: Callable[[], None]) -> bool:
        return False

    def on_frame(self, frame: WireFrame) -> None:
        if frame.kind == "started":
            self.started = True
            self.runtime.set_clock(frame.numbers[0])
        elif frame.kind == "late":
            self.runtime.set_clock(frame.numbers[0])
            self._allowance *= 2
            self._request_start()

    def start(self) -> None:
        with Uninterrupted():
            self._dispatch()

    def _dispatch(self) -> None:
        runtime, (script, inputs, functions, _) = self.runtime, self.job
        runtime.add(self.number, self)
        runtime.functions.update(functions)
        if script and script.error_line:
            runtime.link.check_syntax(script.code).add_done_callback(self._on_syntax_checked)
            return
        if script and script.may_spin_later:
            runtime.link.expect_loops()
        staging = [WireFrame("inputs", self.number, (), inputs)] if inputs else []
        if inputs and (inputs.buffers or len(inputs.text) > wire.TEXT_PACKET_BYTES // 2):
            runtime.send(*staging).add_done_callback(lambda _: self._request_start())
        else:
            self._request_start(*staging)

    def abort(self, *, keep_output: bool = False) -> str:
        """Stop the work, spinning or not. Returns what else holds the page, if anything does."""
        self.aborted = True
        link, call = self.runtime.link, self.start_call
        if not keep_output:
            link.abandon(self.number)
        self.runtime.send(WireFrame("abort", self.number))
        if self.job.script is None:
            return ""
        return link.free(self._is_own_stack, self.started and call is not None and not call.done())

    def forget(self) -> None:
        self.runtime.runs.pop(self.number, None)

    def error_from(self, payload: Payload) -> BrowserMagicError:
        """The exception for what the page says was thrown."""
        thrown = values.decode(payload)
        if "refused" in thrown:
            return TransferError(thrown["refused"], path_text("value", thrown["steps"]))
        if thrown["name"] == "SafeModeError":
            return Unsupported("This tool", "The page allows only safe mode: connect it with --full.")
        stack = _FIREFOX_FRAME.sub(r"    at \1 (\2)", _DELIVERY_FRAME.sub("", thrown["stack"]))
        own_lines = [int(line) for number, line in _OUR_PLACE.findall(stack) if int(number) == self.number]
        line = own_lines[0] if own_lines else thrown["line"]
        return ScriptError(
            thrown["name"],
            _SPLICED_CALL.sub(r"\1", thrown["message"]),
            self._readable(stack),
            line,
            self.job.script.line_text(line) if self.job.script else "",
        )

    def _readable(self, stack: str) -> str:
        """Without the runtime's own frames, and without columns, which splicing has moved."""
        lines = [line for line in stack.splitlines() if "browser-magic-runtime" not in line]

        def place(found: re.Match[str]) -> str:
            return f"{'cell' if int(found[1]) == self.number else 'an earlier cell'}, line {found[2]}"

        return _OUR_PLACE.sub(place, _SPLICED_CALL.sub(r"\1", "\n".join(lines)))

    def _is_own_stack(self, urls: list[str]) -> bool:
        """A function kept from a finished cell counts as ours, unless another live run called it."""
        others = {run.url for run in tuple(self.runtime.runs.values())}
        ours = [url for url in urls if url.startswith(_URL_PREFIX)]
        return self.url in ours or (self.started and bool(ours) and others.isdisjoint(ours))

    def _request_start(self, *before: WireFrame) -> None:
        """The page refuses a start that reaches it late, since by then it may have been given up."""
        if self.aborted or not (left := self.deadline.left):
            return
        script, options = self.job.script, Payload(fastjson.dumps({"url": self.url, **self.job.options}))
        start = WireFrame("start", self.number, [self.runtime.page_time(min(self._allowance, left))], options)
        if script:
            packet = wire.pack_text(*before, start)
            self.start_call = self.runtime.link.define(
                script.source(self.url), "safe" in self.job.options, packet
            )
        else:
            self.start_call = self.runtime.send(*before, start)
        self.start_call.add_done_callback(self._on_start_returned)

    def _on_start_returned(self, call: Future[None]) -> None:
        error = call.exception()
        if isinstance(error, ScriptError) and self.job.script and not self.started:
            line = error.line or self.job.script.error_line
            self.on_failure(
                self.job.script.syntax_error(error.message, line) if error.name == "SyntaxError" else error
            )
        elif isinstance(error, BrowserMagicError) and not self.started:
            self.on_failure(error)

    def _on_syntax_checked(self, check: Future[None]) -> None:
        assert self.job.script is not None
        if check.exception():
            self._on_start_returned(check)
        else:
            self.on_failure(
                self.job.script.syntax_error(
                    "This line cannot be parsed. Try a `;` before or after it.", self.job.script.error_line
                )
            )
