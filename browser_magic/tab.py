"""A browser tab."""

from __future__ import annotations

import os
import re
import time
from typing import TYPE_CHECKING

from .backends.base import Target
from .backends.cdp.targets import CdpFrame, CdpTab
from .choosing import Candidate, choose
from .data.tools import call_tool
from .errors import Closed, TabError, Timeout, Unsupported
from .frame import Frame, Preferences
from .waiting import Deadline

if TYPE_CHECKING:
    from .backends.cdp.raw import RawTab
    from .data.bodies import File
    from .data.screenshot import Image
    from .data.watch import Watch

_LOAD_SECONDS = 30.0
#: Long enough to sign in by hand.
_SIGN_IN_SECONDS = 120.0
_FRAME_SECONDS = 2.0


class Tab(Frame):
    def __init__(self, target: Target, preferences: Preferences) -> None:
        super().__init__(target, preferences)
        #: Whether `close` was called, as opposed to the tab closing under us.
        self.was_closed = False
        self._frames: dict[str, Frame] = {}
        self._raw: RawTab | None = None

    @property
    def name(self) -> str | None:
        """The name under which it dialled in, if it did."""
        return self.target.name

    @property
    def cdp(self) -> RawTab:
        """A `pychrome.Tab` for raw DevTools calls. Its listeners and settings do not disturb ours."""
        from .backends.cdp.raw import RawTab

        if not (self._raw and self._raw.is_open):
            self._raw = RawTab(self.over_cdp("tab.cdp").new_session(), self.id)
        return self._raw

    def goto(self, url: str, wait: str | None = None, *, timeout: float | None = None) -> None:
        """Load `url`; with `wait`, until an element matches that selector, through any sign-in pages.

        The default timeout is 30 seconds, or 120 with `wait`.
        """
        target = self.over_cdp("goto", "Set location.href in a script, and connect the new page.")
        deadline = Deadline((_SIGN_IN_SECONDS if wait else _LOAD_SECONDS) if timeout is None else timeout)
        runtime = self._runtime
        target.navigate(_with_scheme(url), deadline)
        if runtime:
            runtime.wait_for_last_packets(deadline)
        if wait:
            self._wait_for(wait, deadline)
        else:
            target.wait_loaded(deadline)

    def frame(self, selector: str, *, timeout: float | None = None) -> Frame:
        """The frame with this name, or with this in its name or URL. One that is loading is waited for."""
        target, patience = self.over_cdp("A frame"), Deadline(_FRAME_SECONDS if timeout is None else timeout)
        while True:
            infos = target.frames(Deadline(_LOAD_SECONDS if timeout is None else timeout))
            try:
                info = infos[
                    choose([Candidate((info.name,), *info[1:]) for info in infos], selector, "frame")
                ]
            except TabError:
                if not patience.left:
                    raise
                time.sleep(0.05)
            else:
                return self._frames.setdefault(info.id, Frame(CdpFrame(target, info), self.preferences))

    def watch(
        self,
        pattern: str | None = None,
        websocket: bool = False,
        *,
        keep: int | None = None,
        save: str | os.PathLike[str] | None = None,
        timeout: float | None = None,
    ) -> Watch:
        """Follow the page's fetch, XHR and server-sent events, or its WebSocket frames.

        `pattern` is a part of their URL. `timeout` is for the start alone.
        """
        from .data.watch import Watch

        return Watch(self, pattern, websocket, keep, save, Deadline(timeout))

    def download(
        self, click: str | None = None, *, timeout: float | None = None, frame: Frame | None = None
    ) -> File:
        """The next file that the tab downloads, after a click on that selector or by the user."""
        from .data.download import Download

        return Download(self, frame or self, Deadline(timeout)).catch(click)

    def screenshot(
        self,
        selector: str | None = None,
        *,
        full: bool = False,
        jpeg: bool = False,
        freeze: bool = True,
        save: str | os.PathLike[str] | None = None,
        timeout: float | None = None,
    ) -> Image:
        """A picture of the window, an element or the whole page. Saving as `.jpg` implies `jpeg`."""
        from .data.screenshot import capture, names_a_jpeg

        jpeg = jpeg or names_a_jpeg(save)
        image = capture(self, selector, Deadline(timeout), full=full, jpeg=jpeg, freeze=freeze)
        if save is not None:
            image.save(save)
        return image

    def close(self) -> None:
        """Close the tab in the browser."""
        self.over_cdp("Closing a tab", "Close it in its browser.").close()
        self.was_closed = True

    def detach(self) -> None:
        for frame in list(self._frames.values()):
            frame.detach()
        super().detach()

    def over_cdp(self, feature: str, instead: str = "") -> CdpTab:
        """The tab's CDP side. A tab that dialled in has none."""
        if not isinstance(self.target, CdpTab):
            advice = instead or "It needs a debugging connection: open the page with %browser open."
            raise Unsupported(feature, advice)
        return self.target

    def _wait_for(self, selector: str, deadline: Deadline) -> None:
        while True:
            try:
                call_tool(self, "appear", deadline, selector)
            except Closed as closed:
                if closed.reason != "navigated":
                    raise
            except Timeout:
                raise deadline.missed(repr(selector), f"The tab landed on {self.label}.") from None
            else:
                return


def _with_scheme(url: str) -> str:
    """As the address bar would read it."""
    url = url.strip()
    if re.match(r"[a-zA-Z][\w+.-]*:(?!\d+([/?#]|$))", url):
        return url
    return (
        f"http://{url}" if re.match(r"(localhost|[\d.]+|\[[\d:a-f]+\])([:/?#]|$)", url) else f"https://{url}"
    )
