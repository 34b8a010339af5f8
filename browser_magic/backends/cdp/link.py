"""The link to our runtime in one document, over CDP. page/cdp.js is the other end."""

from __future__ import annotations

import contextlib
import logging
import os
import re
import threading
from collections import deque
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from ... import page
from ...errors import BrowserMagicError, Closed, Reason, ScriptError
from ...fastjson import well_formed
from ...interrupts import Future, Lock
from ...waiting import Deadline, result_of
from ..base import Link, Packet, Receiver, Undelivered
from .arrivals import Arrivals
from .catcher import Catcher
from .connection import Params, ProtocolError, function_call
from .transfers import Upload

if TYPE_CHECKING:
    from .documents import Document

_ATTACH = "return attachOverCdp(a,b)\n//# sourceURL=browser-magic-runtime\n"
_RECEIVE = "function(packet){return this.deliver(packet)}"
_NO_SUCH_DOCUMENT = ("Cannot find context", "Could not find object", "Invalid remote object id")
_CATCHER_WAIT_SECONDS = 3.0


def script_error(details: Params) -> ScriptError:
    description = well_formed(details.get("exception", {}).get("description", details["text"]))
    name, _, message = description.split("\n    at ")[0].partition(": ")
    return ScriptError(name, message, line=details["lineNumber"] + 1)


class _Call:
    """Takes the reply to a call into the page, which may carry a text of the page's."""

    def __init__(self, link: CdpLink, outcome: Future[None] | None) -> None:
        self.outcome: Future[None] = outcome or Future()
        self._link = link

    def set_result(self, result: Params) -> None:
        if details := result.get("exceptionDetails"):
            return self.outcome.set_exception(script_error(details))
        try:
            if (reply := result.get("result", {}).get("value")) and reply["said"]:
                self._link._arrivals.hear(reply["said"])
        except Exception:  # As with a listener, this must not end the reader.
            logging.getLogger("browser_magic").exception("A packet could not be handled.")
        return self.outcome.set_result(None)

    def set_exception(self, error: BaseException) -> None:
        self.outcome.set_exception(self._link._explain(error) if isinstance(error, ProtocolError) else error)


class CdpLink(Link):
    def __init__(
        self,
        document: Document,
        receiver: Receiver,
        get_catcher: Callable[[str, Callable[[], bool]], Catcher],
    ) -> None:
        self._document = document
        self._session = document.session
        self._reason: Reason | None = None
        self._handle = ""
        # A name of its own, or two kernels on one page would get each other's packets.
        self._binding = f"_{os.urandom(8).hex()}"
        self._arrivals = Arrivals(self._session, self._call_page, receiver)
        self._outgoing: deque[tuple[Packet, int, Future[None]]] = deque()
        self._upload: Upload | None = None
        self._installed: Future[None] = Future()
        self._lock = Lock()
        self._is_released = False
        self._get_catcher = get_catcher
        self._catcher: Catcher | None = None
        self._catcher_sought: Future[None] | None = None
        self._unsubscribe = [
            self._session.on("Runtime.bindingCalled", self._on_binding),
            self._session.on("Runtime.exceptionThrown", self._on_uncaught),
        ]

    def install(self) -> Future[None]:
        context = self._document.context
        self._session.send("Runtime.addBinding", name=self._binding, executionContextId=context)
        reply = self._session.send(
            "Runtime.callFunctionOn",
            functionDeclaration=f"function(a,b){{{page.bundle('cdp')}{_ATTACH}}}",
            uniqueContextId=self._document.unique_id,
            arguments=[{"value": self._binding}, {"value": self._document.probe_name}],
        )

        def take_handle(_: object) -> None:
            if not reply.exception():
                self._handle = reply.result()["result"].get("objectId", "")

        reply.add_done_callback(take_handle)
        return self._outcome(reply, self._installed)

    def follow_document(self) -> None:
        """Once installed: end when the document does."""
        self._document.add_ending(self._end)

    def discard(self) -> None:
        """After a failed or abandoned install, which may yet happen: the runtime then leaves at once."""

        def leave(_: object) -> None:
            self._call_page("function(){this.dispose()}")
            self.close()

        self._installed.add_done_callback(leave)

    @property
    def transfer(self) -> tuple[int, int] | None:  # type: ignore[override]
        moving = self._upload or self._arrivals.download
        return (moving.moved, moving.size) if moving else None

    def send(self, packet: Packet, run: int = 0) -> Future[None]:
        with self._lock:
            if isinstance(packet, str) and not self._outgoing:
                return self._hand_over(_RECEIVE, packet)
            sent: Future[None] = Future()
            self._outgoing.append((packet, run, sent))
            self._send_queued()
            return sent

    def define(self, source: str, strict: bool, packet: str) -> Future[None]:
        # V8 compiles a function in parentheses at once, where it would otherwise parse it again when called.
        value = f'(function(){{"use strict";return({source})}})()' if strict else f"({source})"
        factory = f"(function(){{with(arguments[0])return {value}}})"
        return self._hand_over(f"function(){{return this.deliver(arguments[0],{factory})}}", packet)

    def check_syntax(self, body: str) -> Future[None]:
        reply = self._session.send(
            "Runtime.compileScript",
            expression=f"async function cell(){{{body}\n}}",
            sourceURL="",
            persistScript=False,
            executionContextId=self._document.context,
        )
        return self._outcome(reply)

    def abandon(self, run: int) -> None:
        with self._lock:
            if self._upload and self._outgoing[0][1] == run:
                self._upload.cancel()
                self._upload = None
            self._outgoing = deque(entry for entry in self._outgoing if entry[1] != run)
            self._send_queued()
        self._arrivals.abandon(run)

    def complete(self, path: list[str], typed: str, deadline: Deadline) -> list[list[str]]:
        # The page's top-level `const` and `let` are no properties of `window`: only their names reach them.
        lexical = []
        if not path:
            context = self._document.context
            reply = self._session.call(
                "Runtime.globalLexicalScopeNames", deadline, executionContextId=context
            )
            lexical = [[name, "property"] for name in reply["names"]]
        root = path[0] if path and path[0].replace("$", "_").isidentifier() else ""
        reply = self._session.call(
            "Runtime.callFunctionOn",
            deadline,
            functionDeclaration=f"function(_$,$_){{return this.complete(_$,$_,function(){{return {root}}})}}",
            objectId=self._handle,
            arguments=[{"value": path}, {"value": typed}],
            throwOnSideEffect=True,
            returnByValue=True,
        )
        return [] if "exceptionDetails" in reply else lexical + reply["result"]["value"]

    @property
    def is_over(self) -> bool:  # type: ignore[override]
        return self._reason is not None

    def expect_messages(self, deadline: Deadline) -> None:
        with self._lock:
            if not (sought := self._catcher_sought):
                sought = self._catcher_sought = Future()
                threading.Thread(target=self._seek_catcher, args=[sought], daemon=True).start()
        with contextlib.suppress(BrowserMagicError):
            result_of(sought, Deadline(min(deadline.left, _CATCHER_WAIT_SECONDS)), "the browser")

    def expect_loops(self) -> None:
        self._document.spin_guard.arm()

    def free(self, is_ours: Callable[[list[str]], bool], inside_call: bool) -> str:
        return "" if self._reason else self._document.spin_guard.free(is_ours, inside_call)

    def close(self) -> None:
        self._reason = self._reason or "stopped"
        self._is_released = self._arrivals.is_stopped = True
        for unsubscribe in self._unsubscribe:
            unsubscribe()
        self._document.remove_ending(self._end)
        self._session.send("Runtime.removeBinding", name=self._binding)
        self._session.send("Runtime.releaseObject", objectId=self._handle)

    def _call_page(self, function: str, *arguments: Any) -> Future[Params]:
        return self._session.call_on(self._handle, function, arguments)

    def _seek_catcher(self, sought: Future[None]) -> None:
        """Without one, the document's farewell may not arrive, and its bridges then say so."""
        try:
            reply = self._call_page("function(){return this.blankPage()}")
            url, origin = (
                result_of(reply, Deadline(), "the page")["result"].get("value"),
                self._document.origin,
            )
            # The page could name any address, and the browser would open it as if the user had typed it.
            if origin.startswith("http") and re.fullmatch(rf"blob:{re.escape(origin)}/[0-9a-f-]+", str(url)):
                self._catcher = self._get_catcher(url, lambda: not self._is_released)
        except BrowserMagicError:
            pass
        finally:
            self._call_page("function(name){this.repeatOn(name)}", self._catcher and self._catcher.channel)
            sought.set_result(None)

    def _hand_over(self, function: str, packet: str, outcome: Future[None] | None = None) -> Future[None]:
        call = _Call(self, outcome)
        params = function_call(self._handle, function, [packet]) | {"returnByValue": True}
        self._session.post("Runtime.callFunctionOn", params, call)
        return call.outcome

    def _outcome(self, reply: Future[Params], outcome: Future[None] | None = None) -> Future[None]:
        call = _Call(self, outcome)
        reply.add_done_callback(
            lambda _: (
                call.set_exception(error) if (error := reply.exception()) else call.set_result(reply.result())
            )
        )
        return call.outcome

    def _explain(self, error: ProtocolError) -> Exception:
        if error.message.startswith(_NO_SUCH_DOCUMENT) or "uniqueContextId not found" in error.message:
            if not self._reason:  # A closed link has released its handle, though its document may live.
                self._document.end("navigated")
            return Undelivered("navigated")
        if "navigated or closed" in error.message or "context was destroyed" in error.message:
            return Closed(self._reason or "navigated", "The script")
        return error

    def _send_queued(self) -> None:
        while self._outgoing and not self._upload:
            packet, _, sent = self._outgoing[0]
            if isinstance(packet, str):
                self._outgoing.popleft()
                self._hand_over(_RECEIVE, packet, sent)
            else:
                self._upload = Upload(self._call_page, packet, self._lock, self._on_uploaded)
                self._upload.send_more()

    def _on_uploaded(self, reply: Future[Params]) -> None:
        with self._lock:
            if not self._upload:
                return
            _, _, sent = self._outgoing.popleft()
            self._upload = None
            self._send_queued()
        self._outcome(reply, sent)

    def _on_uncaught(self, event: Params) -> None:
        """Chrome fires no `error` or `unhandledrejection` event in the page for code that came over CDP."""
        details = event["exceptionDetails"]
        frames = details.get("stackTrace", {}).get("callFrames", ())
        stack = "".join(f"\n    at {at['url']}:{at['lineNumber'] + 1}:0" for at in frames)
        is_muted = "exception" not in details and details.get("executionContextId") == self._document.context
        if is_muted and "browser-magic-" in stack:
            self._call_page("function(text,stack){this.uncaught(text,stack)}", details["text"], stack)

    def _on_binding(self, event: Params) -> None:
        if event["name"] == self._binding:
            self._arrivals.hear(event["payload"])

    def _end(self, reason: Reason) -> None:
        arrivals = self._arrivals
        with self._lock:
            if self._reason:
                return None
            self._reason, arrivals.is_stopped = reason, True
        if self._catcher and reason in ("navigated", "tab closed"):
            rest = self._catcher.collect(self._binding, arrivals.count, arrivals.add, arrivals.is_leaving)
            # A closing tab keeps its session to the end, so there `collect` only clears up.
            if reason == "navigated" and not arrivals.has_left:
                return rest.add_done_callback(lambda _: self._finish(reason))
        return self._finish(reason)

    def _finish(self, reason: Reason) -> None:
        with self._lock:
            unsent, self._outgoing, upload, self._upload = self._outgoing, deque(), self._upload, None
        self.close()
        if upload:
            upload.cancel()
        self._arrivals.finish(reason)
        for _, _, sent in unsent:
            sent.set_exception(Closed(reason))
