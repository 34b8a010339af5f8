"""A hidden page that hears a document's last words. page/catcher.js is its script.

Chrome moves a tab's session to the next document before the old one has unloaded, and whatever the old one
says in between is dropped. A BroadcastChannel still works then, so the document repeats it to a blank page of
its own origin. That page has no tab, makes no request, stores nothing, and ends with our connection.
"""

from __future__ import annotations

import contextlib
import os
import re
import threading
import time
from collections.abc import Callable

from ... import page
from ...errors import BrowserMagicError
from ...interrupts import Future
from ...waiting import Deadline
from .connection import Params, ProtocolError, Session
from .transfers import failure_of

#: An older browser ignores `hidden`, and would show a tab.
_FIRST_VERSION = 138
_OPENING_SECONDS = 10.0
#: A page that said it was leaving is waited for. Another may be hung, and a bridge's end is due in 1 s.
_PATIENT_SECONDS, _HASTY_SECONDS = 5.0, 0.7


class Catcher:
    """The constructor blocks. It raises `BrowserMagicError` if the browser cannot make such a page."""

    def __init__(self, root: Session, url: str, place: Params) -> None:
        deadline = Deadline(_OPENING_SECONDS)
        version = re.search(r"/(\d+)\.", root.call("Browser.getVersion", deadline)["product"])
        if not version or int(version[1]) < _FIRST_VERSION:
            raise BrowserMagicError("This browser has no hidden pages.")
        self.channel = os.urandom(16).hex()
        self.needs: list[Callable[[], bool]] = []
        self._root = root
        made = root.call("Target.createTarget", deadline, url=url, hidden=True, background=True, **place)
        self._target = made["targetId"]
        try:
            self._session = root.attach(self._target, deadline)
            self._session.on("Inspector.targetCrashed", lambda _: self.close())
            self._handle = self._install(url, deadline)
        except BaseException:
            self.close()
            raise

    @property
    def is_open(self) -> bool:
        return not self._session.reason

    def collect(self, key: str, position: int, hear: Callable[[str], None], patiently: bool) -> Future[None]:
        """Give `hear` the texts of document `key` from number `position` on. Done when no more will come."""
        done: Future[None] = Future()
        seconds = _PATIENT_SECONDS if patiently else _HASTY_SECONDS
        timer = threading.Timer(seconds, self._call, ["function(key){this.giveUp(key)}", key])
        timer.daemon = True
        timer.start()

        def take(position: int) -> None:
            def on_reply(_: object) -> None:
                timer.cancel()
                texts, more = ([], False) if failure_of(reply) else reply.result()["result"]["value"]
                for text in texts:
                    hear(text)
                take(position + len(texts)) if more else done.set_result(None)

            reply = self._call("function(a,b){return this.take(a,b)}", key, position)
            reply.add_done_callback(on_reply)

        take(position)
        return done

    def close(self) -> None:
        self._root.send("Target.closeTarget", targetId=self._target)

    def _install(self, url: str, deadline: Deadline) -> str:
        """The target is at about:blank until `url` has replaced that."""
        script = f"(()=>{{{page.bundle('catcher')}return openCatcher('{self.channel}')}})()"
        while True:
            with contextlib.suppress(ProtocolError):
                at = self._session.call("Runtime.evaluate", deadline, expression="location.href")
                if at["result"].get("value") == url:
                    made = self._session.call("Runtime.evaluate", deadline, expression=script)
                    return str(made["result"]["objectId"])
                if at["result"].get("value") != "about:blank":
                    raise BrowserMagicError("The hidden page did not load.")
            time.sleep(0.005)

    def _call(self, function: str, *arguments: object) -> Future[Params]:
        return self._session.call_on(self._handle, function, arguments, awaitPromise=True, returnByValue=True)


class Catchers:
    """One for each origin that has had a bridge in a live document, shared by a browser's tabs."""

    def __init__(self, root: Session) -> None:
        self._root = root
        self._open: dict[tuple[str, str], Catcher] = {}
        self._lock = threading.Lock()

    def acquire(self, tab_id: str, url: str, is_needed: Callable[[], bool]) -> Catcher:
        """Blocks. `url` is a `blob:` URL, which has the origin of the document in that tab that made it.

        A catcher stays until another is asked for, so a bridge that restarts finds it ready.
        """
        deadline = Deadline(_OPENING_SECONDS)
        about = self._root.call("Target.getTargetInfo", deadline, targetId=tab_id)["targetInfo"]
        context = about.get("browserContextId", "")
        key = context, url.rpartition("/")[0]
        with self._lock:
            for other, catcher in list(self._open.items()):
                catcher.needs = [need for need in catcher.needs if need()]
                if not (catcher.is_open and (catcher.needs or other == key)):
                    self._open.pop(other).close()
            if key not in self._open:
                # Chrome accepts only the ids that it lists here, and otherwise means the default profile.
                contexts = self._root.call("Target.getBrowserContexts", deadline)["browserContextIds"]
                place = {"browserContextId": context} if context in contexts else {}
                self._open[key] = Catcher(self._root, url, place)
            self._open[key].needs.append(is_needed)
            return self._open[key]
