"""Noticing a tab's download, and reading the file as it passes, without changing where it goes."""

from __future__ import annotations

import contextlib
from concurrent.futures import Future
from queue import SimpleQueue
from typing import NamedTuple, Self

import pybase64

from ....errors import BrowserMagicError, FetchError, Reason
from ....settings import MB
from ....urls import public_url
from ....waiting import Deadline, Signal, result_of
from ..connection import Params, ProtocolError, Session
from ..targets import CdpTab
from .exchange import is_attachment, lower_keys

#: As base64 a file has to fit in one reply, and Chrome never delivers those over 256 MiB.
MAX_BYTES = 190 * MB
#: Silence passes for a Save As dialog, so a browser that is merely slow must not reach this.
_VERDICT_SECONDS = 5.0


class Response(NamedTuple):
    """A navigation's response, as which all downloads from a server start.

    One that `may_be_file` is held up until `release`.
    """

    id: str
    frame: str
    #: Before redirects.
    asked: str
    url: str
    status: int
    headers: dict[str, str]

    @property
    def disposition(self) -> str:
        return self.headers.get("content-disposition", "")

    @property
    def may_be_file(self) -> bool:
        is_page = "html" in self.headers.get("content-type", "").lower()
        has_body = 200 <= self.status < 300 and self.status != 204
        return has_body and (is_attachment(self.disposition) or not is_page)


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
        self._begun: dict[str, str] = {}
        self._progress: dict[str, Params] = {}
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

    def read(self, response: Response, deadline: Deadline) -> bytes:
        """Release it, and give its whole body."""
        declared = response.headers.get("content-length", "")
        size = int(declared) if declared.isdecimal() else 0
        too_large = f"is over {MAX_BYTES // MB} MB, too large to catch. The browser saves it as usual."
        if size > MAX_BYTES:
            raise _failure(response, too_large)
        is_measured = size and "content-encoding" not in response.headers
        if response.frame in self.popups and not is_measured:
            self._hear_all_tabs(deadline)
        reply = self._browser.send("Fetch.getResponseBody", requestId=response.id)
        reply.add_done_callback(lambda _: self.changed.notify())
        self.release(response)
        # Chrome goes on only after its reply, so a download that begins first means that the reply was lost.
        if not self.changed.wait(lambda: reply.done() or response.url in self._begun, deadline):
            raise deadline.missed("the download to end")
        if not reply.done():
            raise _failure(response, too_large)
        if not reply.exception():
            # The reply does not say whether the server got to the end.
            body = pybase64.b64decode(reply.result()["body"])
            if len(body) == size if is_measured else not self._was_interrupted(response.url):
                return body
        raise _failure(response, "broke off before its end. Try again.")

    def _hear_all_tabs(self, deadline: Deadline) -> None:
        """A new tab closes as its download begins, so only the browser can say how that ends.

        It tells whoever has set the download behaviour of any context: a throwaway one changes nothing.
        """
        self._browser.on(
            "Browser.downloadWillBegin", lambda event: self._begun.update({event["url"]: event["guid"]})
        )
        self._browser.on("Browser.downloadProgress", self._on_progress)
        with contextlib.suppress(ProtocolError):  # A policy may forbid private contexts.
            spare = self._browser.call("Target.createBrowserContext", deadline, disposeOnDetach=True)
            self._browser.call(
                "Browser.setDownloadBehavior", deadline, behavior="default", eventsEnabled=True, **spare
            )

    def _was_interrupted(self, url: str) -> bool:
        """Chrome's verdict on its own copy, for which a Save As dialog is not waited out."""

        def latest() -> Params:
            return self._progress.get(self._begun.get(url, ""), {})

        seen: Params = {}
        while self.changed.wait(lambda: latest() != seen, Deadline(_VERDICT_SECONDS)):
            if (seen := latest())["state"] != "inProgress":
                # One that is cancelled before any data came was refused by a policy.
                return bool(seen["state"] == "canceled" and seen["mostBytes"])
        return False

    def release(self, response: Response) -> None:
        self._browser.send("Fetch.continueRequest", requestId=response.id)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        # This also releases whatever is still held up.
        for session in [self._browser, *reversed(self._sessions)]:
            session.detach()

    def _follow(self, session: Session) -> None:
        """A download is reported only to the session of the frame that began it."""
        self._sessions.append(session)
        session.on("Page.downloadWillBegin", self._on_begun)
        session.on("Page.downloadProgress", self._on_progress)
        session.on("Target.attachedToTarget", lambda event: self._follow(session.child(event["sessionId"])))
        self._ready += [session.send("Page.enable"), session.attach_children()]

    def _put(self, event: Response | Begun | Reason) -> None:
        self.events.put(event)
        self.changed.notify()

    def _on_begun(self, event: Params) -> None:
        self._begun[event["url"]] = event["guid"]
        self._put(Begun(event["url"], event["suggestedFilename"]))

    def _on_progress(self, event: Params) -> None:
        most = max(event["receivedBytes"], self._progress.get(event["guid"], {}).get("mostBytes", 0))
        self._progress[event["guid"]] = {"state": event["state"], "mostBytes": most}
        self.changed.notify()

    def _on_target(self, event: Params) -> None:
        if event["targetInfo"].get("openerId") == self._tab.id:
            self.popups.add(event["targetInfo"]["targetId"])

    def _on_paused(self, event: Params) -> None:
        url, status = event["request"]["url"], event.get("responseStatusCode", 0)
        asked = self._first_urls.pop(event.get("redirectedRequestId", ""), url)
        headers = lower_keys({each["name"]: each["value"] for each in event.get("responseHeaders", ())})
        response = Response(event["requestId"], event["frameId"], asked, url, status, headers)
        if not response.may_be_file:
            self.release(response)
        if 300 <= status < 400:
            self._first_urls[response.id] = asked
        elif status:
            self._put(response)


def _failure(response: Response, problem: str) -> FetchError:
    return FetchError(
        f"The file from {public_url(response.url)} {problem}", url=response.url, status=response.status
    )
