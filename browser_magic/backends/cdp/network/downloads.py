"""Noticing a tab's download, and reading the file as it passes, without changing where it goes."""

from __future__ import annotations

import contextlib
from concurrent.futures import Future
from queue import SimpleQueue
from typing import NamedTuple, Self

from ....errors import BrowserMagicError, Reason
from ....waiting import Deadline, Signal, result_of
from ..connection import Params, Session
from ..targets import CdpTab
from .exchange import lower_keys


class Response(NamedTuple):
    """A navigation's response, held up until `release`. Downloads from a server all start as one."""

    id: str
    frame: str
    #: Before redirects.
    asked: str
    url: str
    status: int
    headers: dict[str, str]


class Begun(NamedTuple):
    """Chrome has started to save `url`, under `name`."""

    url: str
    name: str


class DownloadTap:
    """`events` gets what happens in the tab and in the tabs that it opens, or the reason why it has gone.

    Interception is browser-wide, as nothing narrower sees a link that opens a new tab.
    """

    def __init__(self, tab: CdpTab) -> None:
        self.events: SimpleQueue[Response | Begun | Reason] = SimpleQueue()
        self.changed = Signal()
        self.popups: set[str] = set()
        self._tab = tab
        self._first_urls: dict[str, str] = {}
        self._sessions: list[Session] = []
        self._ready: list[Future[Params]] = []
        self._page = tab.new_session()
        self._browser = self._page.child(tab.browser.call("Target.attachToBrowserTarget")["sessionId"])

    def start(self, deadline: Deadline) -> None:
        self._page.on("end", lambda event: self._put(event["reason"]))
        self._page.on("Inspector.targetCrashed", lambda _: self._put("tab crashed"))
        self._page.send("Inspector.enable")
        self._follow(self._page)
        # The list grows meanwhile: a frame is announced before its parent's reply.
        for ready in self._ready:
            with contextlib.suppress(BrowserMagicError):  # A busy frame is heard once it is free.
                result_of(ready, Deadline(min(deadline.left, 2)), "a frame")
        # Its reply comes after the targets that exist, so only new ones are heard.
        self._browser.call("Target.setDiscoverTargets", deadline, discover=True)
        self._browser.on("Target.targetCreated", self._on_target)
        self._browser.on("Fetch.requestPaused", self._on_paused)
        self._browser.call(
            "Fetch.enable", deadline, patterns=[{"resourceType": "Document", "requestStage": "Response"}]
        )

    def body_of(self, response: Response) -> Future[Params]:
        return self._browser.send("Fetch.getResponseBody", requestId=response.id)

    def release(self, response: Response) -> Future[Params]:
        return self._browser.send("Fetch.continueRequest", requestId=response.id)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        # This also releases whatever is still held up.
        for session in [self._browser, *reversed(self._sessions)]:
            session.detach()

    def _follow(self, session: Session) -> None:
        """A download is reported only to the session of the frame that began it."""
        self._sessions.append(session)
        session.on(
            "Page.downloadWillBegin", lambda event: self._put(Begun(event["url"], event["suggestedFilename"]))
        )
        session.on("Target.attachedToTarget", lambda event: self._follow(session.child(event["sessionId"])))
        frames = {
            "autoAttach": True,
            "waitForDebuggerOnStart": False,
            "flatten": True,
            "filter": [{"type": "iframe"}],
        }
        self._ready += [session.send("Page.enable"), session.send("Target.setAutoAttach", **frames)]

    def _put(self, event: Response | Begun | Reason) -> None:
        self.events.put(event)
        self.changed.notify()

    def _on_target(self, event: Params) -> None:
        if event["targetInfo"].get("openerId") == self._tab.id:
            self.popups.add(event["targetInfo"]["targetId"])

    def _on_paused(self, event: Params) -> None:
        url, status = event["request"]["url"], event.get("responseStatusCode", 0)
        asked = self._first_urls.pop(event.get("redirectedRequestId", ""), url)
        headers = lower_keys({each["name"]: each["value"] for each in event.get("responseHeaders", ())})
        response = Response(event["requestId"], event["frameId"], asked, url, status, headers)
        if 300 <= status < 400:
            self._first_urls[response.id] = asked
        if not status or 300 <= status < 400:
            self.release(response)
        else:
            self._put(response)
