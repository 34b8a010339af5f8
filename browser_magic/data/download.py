"""The file behind an Export button."""

from __future__ import annotations

import contextlib
from typing import TYPE_CHECKING
from urllib.parse import unquote_to_bytes

import pybase64

from ..backends.cdp.network.downloads import Begun, DownloadTap, Response
from ..backends.cdp.network.exchange import is_attachment
from ..backends.cdp.targets import CdpFrame, CdpTab
from ..errors import Closed, FetchError
from ..progress import Progress
from ..urls import public_url
from ..waiting import Deadline
from . import bodies
from .bodies import File
from .tools import call_tool, hold

if TYPE_CHECKING:
    from ..frame import Frame
    from ..tab import Tab

#: A page that a click led to may be one that says "your download will start shortly".
_LANDING_SECONDS = 3.0


class Download:
    """One wait for a file. `frame` is where the button is, and where a Blob would be made."""

    def __init__(self, tab: Tab, frame: Frame, deadline: Deadline) -> None:
        self._tab = tab
        self._target = tab.over_cdp("download", "If the file has a URL, use tab.fetch(url, raw=True).")
        self._frame = frame
        self._deadline = deadline
        self._passed: dict[str, tuple[Response, File | None]] = {}
        self._astray: tuple[Deadline, FetchError] | None = None

    def catch(self, click: str | None) -> File:
        with DownloadTap(self._target) as tap, hold(self._frame) as key, Progress() as progress:
            tap.start(self._deadline)
            call_tool(self._frame, "keepBlobs", self._deadline, key)
            if click is not None:
                self._click(click)
            while True:
                if not tap.changed.wait(
                    lambda: not tap.events.empty(), Deadline(min(self._deadline.left, 0.25))
                ):
                    self._check_time(click)
                    if not self._frame.has_runtime:  # The user has gone on to the page with the button.
                        with contextlib.suppress(Closed):
                            call_tool(self._frame, "keepBlobs", self._deadline, key)
                    progress.update(
                        "Waiting for the download" + ("…" if click else ": start it in the browser.")
                    )
                elif isinstance(event := tap.events.get(), Begun):
                    return self._begun(event, key)
                elif not isinstance(event, Response):
                    raise Closed(event, "The wait for a download")
                elif file := self._response(tap, event, clicked=click is not None):
                    return file

    def _click(self, selector: str) -> None:
        # Chrome allows a page one download for each real input, and a tap on Shift is the most harmless.
        for kind in ("rawKeyDown", "keyUp"):
            self._target.documents().session.call(
                "Input.dispatchKeyEvent", self._deadline, type=kind, key="Shift"
            )
        if isinstance(target := self._frame.target, CdpTab | CdpFrame):
            # Without a user's gesture, Chrome blocks the new tab that many Export links open.
            document = target.document(self._deadline)
            document.session.send(
                "Runtime.evaluate", expression="0", contextId=document.context, userGesture=True
            )
        try:
            call_tool(self._frame, "click", self._deadline, selector)
        except Closed as closed:
            if closed.reason != "navigated":
                raise

    def _check_time(self, click: str | None) -> None:
        if self._astray and not self._astray[0].left:
            raise self._astray[1]
        if not self._deadline.left:
            cause = (
                f"Clicking `{click}` started none; if it opens a menu, click the entry in it."
                if click
                else ""
            )
            raise self._deadline.missed("a download", cause)

    def _response(self, tap: DownloadTap, response: Response, clicked: bool) -> File | None:
        """The file, if it is one for certain. What may be one is kept until Chrome starts to save it."""
        is_popup = response.frame in tap.popups
        is_top = is_popup or response.frame in (self._tab.id, self._frame.id)
        file = None
        if not response.may_be_file:
            if clicked and is_top and (error := _astray(response)):
                self._astray = Deadline(_LANDING_SECONDS if response.status < 300 else 0), error
        elif is_top or self._has_frame(response.frame):
            labels = (response.headers.get(name, "") for name in ("content-type", "content-disposition"))
            file = bodies.as_file(tap.read(response, self._deadline), response.url, *labels)
        else:
            tap.release(response)
        self._passed[response.url] = response, file
        return file if is_attachment(response.disposition) or is_popup else None

    def _has_frame(self, frame_id: str) -> bool:
        return any(info.id == frame_id for info in self._target.frames(self._deadline))

    def _begun(self, begun: Begun, key: str) -> File:
        response, file = self._passed.get(begun.url.partition("#")[0], (None, None))
        if file:
            return File(file.getvalue(), begun.name, file.type)
        if begun.url.startswith("data:"):
            about, _, text = begun.url.removeprefix("data:").partition(",")
            body = unquote_to_bytes(text)
            is_base64 = about.lower().endswith("base64")
            return File(
                pybase64.b64decode(body + b"==") if is_base64 else body, begun.name, bodies.media_type(about)
            )
        if blob := call_tool(self._frame, "keptBlob", self._deadline, key, begun.url):
            return File(blob["body"], begun.name, bodies.media_type(blob["type"]))
        # Asking again from the start also puts a page that stands in for the file through the usual checks.
        try:
            timeout = self._deadline.seconds and self._deadline.left
            file = self._frame.fetch(response.asked if response else begun.url, raw=True, timeout=timeout)
        except FetchError:
            if not begun.url.startswith("blob:"):
                raise
            raise FetchError(
                f"{begun.name} was built out of reach, in a worker or another site's frame. For a frame, "
                "name it with --frame. The browser has saved the file as usual."
            ) from None
        return File(file.getvalue(), begun.name, file.type)


def _astray(response: Response) -> FetchError | None:
    """What to say if a click led to this page and no file follows."""
    if response.status < 300 and response.asked == response.url:
        return None
    place = public_url(response.url)
    cause = (
        f"{place} gave {response.status}"
        if response.status >= 300
        else f"The click was redirected to {place}"
    )
    return FetchError(
        f"{cause}, not a file. If the login has expired, sign in again in the tab.",
        url=response.url,
        status=response.status,
    )
