"""Freeing a page that spins, but only when the spinning code is ours."""

from __future__ import annotations

from collections.abc import Callable

from ...interrupts import Future
from ...waiting import Deadline, Signal
from .connection import Params, Session

_PROBE_SECONDS = 0.15
_PAUSE_SECONDS = 1.0
_SCRIPTS_KNOWN = 10_000
_BUSY = "The page is busy with its own code or with another script, which has been left alone."


class SpinGuard:
    """`obstacle` says whether a dialog holds the page."""

    def __init__(self, session: Session, obstacle: Callable[[], str]) -> None:
        self._session = session
        self._obstacle = obstacle
        self._armed: Future[None] | None = None
        self._urls: dict[str, str] = {}
        self._judges: list[Callable[[list[str]], bool]] = []
        self._changed = Signal()
        session.on("Debugger.scriptParsed", self._on_script)
        session.on("Debugger.paused", self._on_pause)
        session.on("Runtime.executionContextsCleared", self._disarm)

    def arm(self) -> None:
        """The debugger cannot be switched on during a spin, and is slow to start on a heavy page."""
        if self._armed:
            return
        armed = self._armed = Future[None]()

        def ignore_breakpoints(_: object) -> None:
            # Only now: this command jumps the queue, and would get there before `enable`.
            # In a new process V8 may remember "inactive" without being so, and would ignore a repeat of it.
            self._session.send("Debugger.setBreakpointsActive", active=True)
            reply = self._session.send("Debugger.setBreakpointsActive", active=False)
            reply.add_done_callback(lambda _: armed.set_result(None))

        self._session.send("Debugger.enable", maxScriptsCacheSize=0).add_done_callback(ignore_breakpoints)

    def free(self, is_ours: Callable[[list[str]], bool], inside_call: bool) -> str:
        probe = self._session.send("Runtime.evaluate", expression="0")
        probe.add_done_callback(lambda _: self._changed.notify())
        # The browser's own answer shows how much of the wait is a slow or crowded line, and not the page.
        echo = self._session.connection.root.send("Browser.getVersion")
        echo.add_done_callback(lambda _: self._changed.notify())
        self._changed.wait(lambda: probe.done() or echo.done(), Deadline(_PAUSE_SECONDS))
        if self._changed.wait(probe.done, Deadline(_PROBE_SECONDS)):
            return ""
        if obstacle := self._obstacle():
            return obstacle
        verdict = self._judge_by_stack(is_ours, probe) if self._armed and self._armed.done() else None
        if verdict is None and inside_call and not probe.done():
            self._session.send("Runtime.terminateExecution")
            verdict = True
        if verdict is False:  # A paused page answers the probe, and then spins on.
            return _BUSY
        if verdict:
            self._changed.wait(probe.done, Deadline(_PAUSE_SECONDS))
        return "" if probe.done() else _BUSY

    def _judge_by_stack(self, is_ours: Callable[[list[str]], bool], probe: Future[Params]) -> bool | None:
        """None if the page is free by now, or cannot be paused, as inside a regular expression."""
        verdicts: list[bool] = []

        def judge(urls: list[str]) -> bool:
            if not probe.done():
                verdicts.append(is_ours(urls))
            return any(verdicts)

        self._judges.append(judge)
        self._session.send("Debugger.pause")
        self._changed.wait(lambda: verdicts or probe.done(), Deadline(_PAUSE_SECONDS))
        return verdicts[0] if verdicts else None

    def _on_pause(self, event: Params) -> None:
        """A pause that we did not ask for belongs to the user's DevTools, unless we have only just armed."""
        judges, self._judges = self._judges, []
        if judges or (self._armed and not self._armed.done()):
            urls = [self._urls.get(frame["location"]["scriptId"], "") for frame in event["callFrames"]]
            self._session.send("Debugger.resume", terminateOnResume=any([judge(urls) for judge in judges]))  # noqa: C419
            self._changed.notify()

    def _on_script(self, event: Params) -> None:
        if event["url"].startswith("browser-magic-"):
            self._urls[event["scriptId"]] = event["url"]
            if len(self._urls) > _SCRIPTS_KNOWN:
                del self._urls[next(iter(self._urls))]

    def _disarm(self, _: Params) -> None:
        """A new document may forget that breakpoints are off, and its `debugger;` would then freeze it."""
        if self._armed:
            self._armed = None
            self._urls.clear()
            self._session.send("Debugger.disable")
