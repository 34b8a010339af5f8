"""A browser's tabs and their frames, as targets to run code in."""

from __future__ import annotations

import contextlib
from abc import abstractmethod
from concurrent.futures import Future
from functools import partial

from ...errors import BrowserMagicError, Closed, ConnectError, TabError, Timeout
from ...fastjson import well_formed
from ...interrupts import Lock
from ...urls import public_url
from ...waiting import Deadline
from ..base import Description, Link, Receiver, Target
from ..transport import Transport
from .catcher import Catchers
from .connection import Connection, Params, ProtocolError, Session
from .documents import Document, Documents, FrameInfo
from .link import CdpLink

#: For what the browser process answers by itself, however busy its pages are.
BROWSER_SECONDS = 10.0

_LOADED = (
    "(async () => document.readyState === 'complete' ||"
    " {then: done => addEventListener('load', () => setTimeout(done), {once: true})})()"
)


class CdpBrowser:
    def __init__(self, transport: Transport) -> None:
        self.keep_awake = True
        self.connection = Connection(transport)
        self.catchers = Catchers(self.connection.root)
        self._tabs: dict[str, CdpTab] = {}
        try:
            self.tabs()
        except (Closed, Timeout, ProtocolError, KeyError):
            self.connection.close()
            advice = "Give the browser's own address, as in its --remote-debugging-port."
            raise ConnectError(
                "The endpoint does not answer in the DevTools protocol.", advice=advice
            ) from None

    def call(self, method: str, /, **params: object) -> Params:
        return self.connection.root.call(method, Deadline(BROWSER_SECONDS), **params)

    def tabs(self) -> list[CdpTab]:
        """In the order first seen. Chrome's own order changes from one call to the next."""
        infos = {
            info["targetId"]: info
            for info in self.call("Target.getTargets")["targetInfos"]
            if info["type"] == "page"
            and not info["url"].startswith("devtools://")
            and not info.get("subtype")
        }
        for target_id in sorted(infos):
            self._tab(target_id).update(infos[target_id])
        return [tab for target_id, tab in list(self._tabs.items()) if target_id in infos]

    def new_tab(self) -> CdpTab:
        return self._tab(self.call("Target.createTarget", url="about:blank")["targetId"])

    def has_forgotten(self, target: Target) -> bool:
        return isinstance(target, CdpTab) and target.id not in self._tabs

    def forget(self, tab: CdpTab) -> None:
        self._tabs.pop(tab.id, None)

    def _tab(self, target_id: str) -> CdpTab:
        return self._tabs.get(target_id) or self._tabs.setdefault(target_id, CdpTab(self, target_id))


class _CdpTarget(Target):
    """A tab's id is also that of its main frame."""

    tab: CdpTab

    @abstractmethod
    def _document(self, deadline: Deadline) -> tuple[Documents, Document]: ...

    def document(self, deadline: Deadline) -> Document:
        """The current document, for DevTools commands of the caller's own."""
        return self._document(deadline)[1]

    def open_link(self, receiver: Receiver, deadline: Deadline) -> Link:
        while True:
            documents, document = self._document(deadline)
            link = CdpLink(document, receiver, partial(self.tab.browser.catchers.acquire, self.tab.id))
            try:
                documents.wait_for(installed := link.install(), deadline)
                installed.result()
                link.follow_document()
            except BaseException as error:
                link.discard()
                if not (isinstance(error, Closed) and error.reason == "navigated"):
                    raise
            else:
                return link

    def wait_loaded(self, deadline: Deadline) -> None:
        while True:
            documents, document = self._document(deadline)
            reply = document.session.send(
                "Runtime.evaluate", expression=_LOADED, awaitPromise=True, uniqueContextId=document.unique_id
            )
            reply.add_done_callback(lambda _: documents.changed.notify())  # noqa: B023
            documents.wait(lambda: reply.done() or document.reason, deadline, "the page to load")  # noqa: B023
            if not (document.reason or reply.exception()):
                return
            documents.changed.wait(lambda: document.reason, Deadline(0.05))  # noqa: B023


class CdpTab(_CdpTarget):
    def __init__(self, browser: CdpBrowser, target_id: str) -> None:
        self.id = target_id
        self.tab = self
        self.browser = browser
        self.last_seen = Description("", "about:blank")
        self._documents: Documents | None = None
        self._attaching = Lock()

    def update(self, info: Params) -> None:
        self.last_seen = Description(well_formed(info["title"]), info["url"])

    def describe(self) -> Description:
        with contextlib.suppress(BrowserMagicError):
            self.update(self.browser.call("Target.getTargetInfo", targetId=self.id)["targetInfo"])
        return self.last_seen

    def new_session(self) -> Session:
        """A session of the caller's own, whose listeners and settings disturb nobody."""
        try:
            return self.browser.connection.root.attach(self.id, Deadline(BROWSER_SECONDS))
        except ProtocolError as error:
            if "No target" in error.message:
                raise Closed("tab closed", "The tab") from None
            raise TabError(f"The browser does not let us attach to this tab: {error.message}.") from None

    def documents(self) -> Documents:
        """Attaches on first use."""
        with self._attaching:
            if not self._documents:
                session = self.new_session()
                session.on("end", lambda _: self.browser.forget(self))
                self._documents = Documents(session, self.browser.keep_awake)
            return self._documents

    def frames(self, deadline: Deadline) -> list[FrameInfo]:
        """The frames inside the tab, nested and cross-site ones too."""
        return self.documents().frames(deadline)[1:]

    def navigate(self, url: str, deadline: Deadline) -> None:
        """Block until the new document is there; it may not have loaded."""
        documents, place = self.documents(), public_url(url)
        documents.wait(lambda: documents.current(self.id) or documents.crashed, deadline)
        before, documents.crashed = documents.current(self.id), False
        reply = documents.session.send("Page.navigate", url=url)
        try:
            documents.wait_for(reply, deadline, place)
            if _loads_document(reply, place):
                documents.wait(lambda: documents.current(self.id) not in (None, before), deadline, place)
        except BaseException:
            if not reply.done():  # Chrome holds back every call to the page until a navigation is settled.
                documents.session.send("Page.stopLoading")
            if not before:
                documents.session.probe()
            raise

    def close(self) -> None:
        with contextlib.suppress(ProtocolError, Closed):  # It was closed already.
            session = self.new_session() if not self._documents else self._documents.session
            deadline = Deadline(BROWSER_SECONDS)
            # Chrome forgets a request that comes while one document is replacing another.
            while not session.reason:
                if not deadline.left:
                    raise deadline.missed("the tab to close")
                self.browser.call("Target.closeTarget", targetId=self.id)
                session.wait_end(Deadline(1))

    def _document(self, deadline: Deadline) -> tuple[Documents, Document]:
        documents = self.documents()
        documents.check()
        return documents, documents.document(self.id, deadline, is_main=True)


def _loads_document(reply: Future[Params], place: str) -> bool:
    """Whether a navigation leads to a new document. Raises `TabError` if it leads nowhere."""
    try:
        result = reply.result()
    except ProtocolError as error:
        raise TabError(f"Cannot go to {place}: {error.message}.") from None
    if result.get("isDownload"):
        raise TabError(f"{place} is a download, not a page. Read it with %bfetch or tab.fetch(url).")
    if "errorText" in result:
        raise TabError(f"Cannot load {place}: {result['errorText']}. Check the address.")
    return "loaderId" in result


class CdpFrame(_CdpTarget):
    """Its title is the frame's name."""

    def __init__(self, tab: CdpTab, info: FrameInfo) -> None:
        self.id = info.id
        self.tab = tab
        self._info = info

    def check_not_removed(self) -> None:
        with contextlib.suppress(Timeout):  # Looking for its next document is what tells.
            self.document(Deadline(2))

    def describe(self) -> Description:
        with contextlib.suppress(BrowserMagicError):
            self._info = next(
                (info for info in self.tab.frames(Deadline(0.5)) if info.id == self.id), self._info
            )
        return Description(self._info.name, self._info.url)

    def _document(self, deadline: Deadline) -> tuple[Documents, Document]:
        documents = self.tab.documents()
        documents.check()
        return documents, documents.document(self.id, deadline, is_main=False)
