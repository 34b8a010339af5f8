"""The documents of one attached tab, across its frames and their processes."""

from __future__ import annotations

import itertools
import os
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from typing import NamedTuple

from ...errors import Closed, Reason, TabError
from ...fastjson import well_formed
from ...waiting import Deadline, Signal
from .connection import Params, ProtocolError, Session
from .spin import SpinGuard

_RELEASE_LOGS_EVERY = 100
_DISCARDED = (
    "The tab has no page: the browser has discarded it to save memory, or it crashed earlier. "
    "Click on it in the browser, or load it again with %browser goto URL, or tab.goto(url)."
)


class FrameInfo(NamedTuple):
    id: str
    name: str
    url: str


class Document:
    """A frame's JavaScript context, until it navigates."""

    def __init__(self, session: Session, context: Params, spin_guard: SpinGuard, probe_name: str) -> None:
        self.session = session
        self.context: int = context["id"]
        self.unique_id: str = context["uniqueId"]
        self.origin: str = context["origin"]
        self.spin_guard = spin_guard
        self.probe_name = probe_name
        self.reason: Reason | None = None
        self._endings: list[Callable[[Reason], None]] = []

    def add_ending(self, ending: Callable[[Reason], None]) -> None:
        self._endings.append(ending)
        if self.reason:
            ending(self.reason)

    def remove_ending(self, ending: Callable[[Reason], None]) -> None:
        self._endings = [other for other in self._endings if other != ending]

    def end(self, reason: Reason) -> None:
        self.reason = self.reason or reason
        for ending in self._endings:
            ending(self.reason)


class Documents:
    """Follows a tab through `session`. Cross-site frames are attached only once a frame is asked for."""

    def __init__(self, session: Session, keep_awake: bool) -> None:
        self.session = session
        self.changed = Signal()
        self.crashed = False
        self._discarded = False
        self._by_frame: dict[str, Document] = {}
        self._sessions: dict[str, Session] = {}
        self._dialog = ""
        self._follows_frames = False
        self._keep_awake = keep_awake
        self._probe_name = f"_{os.urandom(8).hex()}"
        session.on("Page.javascriptDialogOpening", lambda event: self._set_dialog(event["type"]))
        session.on("Page.javascriptDialogClosed", lambda _: self._set_dialog(""))
        session.on("Inspector.targetReloadedAfterCrash", self._on_revived)
        self._follow(session)

    def obstacle(self) -> str:
        if self._dialog:
            return f"A dialog ({self._dialog}) is open in the tab, and holds the page until you answer it."
        return ""

    def current(self, frame_id: str) -> Document | None:
        document = self._by_frame.get(frame_id)
        return document if document and not document.reason else None

    def check(self) -> None:
        if reason := self.session.reason:
            raise self.session.ending(reason, "The tab")
        if self.crashed:
            raise TabError(_DISCARDED) if self._discarded else Closed("tab crashed", "The tab")

    def wait(self, ready: Callable[[], object], deadline: Deadline, what: str = "the page") -> None:
        """Block until `ready()`. Raises `Closed` as soon as the tab has gone."""
        if not self.changed.wait(lambda: ready() or self.session.reason or self.crashed, deadline):
            raise deadline.missed(
                what, self.obstacle() or "It is busy or still loading, or has a dialog open."
            )
        if not ready():
            self.check()

    def wait_for(
        self, future: Future[Params] | Future[None], deadline: Deadline, what: str = "the page"
    ) -> None:
        future.add_done_callback(lambda _: self.changed.notify())
        self.wait(future.done, deadline, what)

    def frames(self, deadline: Deadline) -> list[FrameInfo]:
        """Every frame now in the tab, the main one first."""
        self._follows_frames = True
        found: dict[str, FrameInfo] = {}
        asked: set[str] = set()
        while sessions := [session for session in list(self._sessions.values()) if session.id not in asked]:
            for session in sessions:
                asked.add(session.id)
                # Its reply comes after those frames have been announced, which adds their sessions.
                self.wait_for(session.attach_children(), deadline)
                self.wait_for(reply := session.send("Page.getFrameTree"), deadline)
                try:
                    found.update((frame.id, frame) for frame in _flatten(reply.result()["frameTree"]))
                except (Closed, ProtocolError):
                    self.check()
        return list(found.values())

    def document(self, frame_id: str, deadline: Deadline, is_main: bool) -> Document:
        """Block until the frame has one."""
        while not (document := self.current(frame_id)):
            if not is_main and frame_id not in (frame.id for frame in self.frames(deadline)):
                raise TabError(
                    "The frame has been removed from its page. Look for it again with tab.frame()."
                )
            pause = Deadline(0.2)
            self.wait(lambda: self.current(frame_id) or not (is_main or pause.left), deadline)  # noqa: B023
        return document

    def _set_dialog(self, kind: str) -> None:
        self._dialog = kind

    def _on_revived(self, _: Params) -> None:
        """Chrome throws away the commands that a crashed tab was sent, so ours may never have been obeyed."""
        self.crashed = False
        self._enable(self.session)

    def _follow(self, session: Session) -> None:
        spin_guard, logs = SpinGuard(session, self.obstacle), itertools.count(1)

        def on_context(event: Params) -> None:
            about = event["context"].get("auxData", {})
            if about.get("isDefault"):
                if earlier := self._by_frame.get(about["frameId"]):
                    earlier.end("navigated")
                self._by_frame[about["frameId"]] = Document(
                    session, event["context"], spin_guard, self._probe_name
                )
                self.crashed = self.crashed and session is not self.session
                self.changed.notify()

        def on_crash(_: Params) -> None:
            if session is self.session and not self.crashed:
                self._discarded, self.crashed, self._dialog = bool(session.probes), True, ""
            self._end(session, "tab crashed")

        def on_end(event: Params) -> None:
            self._sessions.pop(session.id, None)
            if session is self.session:
                self._end(None, event["reason"])
            else:
                self._end(session, self.session.reason or "navigated")

        def on_log(_: Params) -> None:
            # Chrome keeps whatever the page logs alive for as long as we might look at it.
            if next(logs) % _RELEASE_LOGS_EVERY == 0:
                session.send("Runtime.releaseObjectGroup", objectGroup="console")

        session.on("Runtime.executionContextCreated", on_context)
        session.on(
            "Runtime.executionContextDestroyed",
            lambda event: self._end(session, "navigated", event["executionContextId"]),
        )
        session.on("Runtime.executionContextsCleared", lambda _: self._end(session, "navigated"))
        session.on("Runtime.consoleAPICalled", on_log)
        session.on("Runtime.exceptionThrown", on_log)
        session.on("Inspector.targetCrashed", on_crash)
        session.on("Target.attachedToTarget", lambda event: self._follow(session.child(event["sessionId"])))
        session.on("end", on_end)
        self._sessions[session.id] = session
        session.probe()
        self._enable(session)

    def _enable(self, session: Session) -> None:
        session.send("Page.enable")
        # This runs in new frames only while our session lives, which is how the page's watchdog can tell.
        session.send(
            "Page.addScriptToEvaluateOnNewDocument",
            source=f"if(window.name==='{self._probe_name}')window.alive=true",
        )
        session.send("Runtime.enable")
        if self._follows_frames:
            session.attach_children()
        if self._keep_awake and session is self.session:
            session.send("Emulation.setFocusEmulationEnabled", enabled=True)

    def _end(self, session: Session | None, reason: Reason, context: int | None = None) -> None:
        for frame_id, document in list(self._by_frame.items()):
            if session in (None, document.session) and context in (None, document.context):
                self._by_frame.pop(frame_id, None)
                document.end(reason)
        self.changed.notify()


def _flatten(tree: Params) -> Iterator[FrameInfo]:
    frame = tree["frame"]
    yield FrameInfo(
        frame["id"], well_formed(frame.get("name", "")), frame["url"] + frame.get("urlFragment", "")
    )
    for child in tree.get("childFrames", ()):
        yield from _flatten(child)
