"""Pictures of a tab."""

from __future__ import annotations

import contextlib
import os
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pybase64

from ..errors import TabError
from ..waiting import Deadline
from .bodies import write_file
from .tools import call_tool, hold

if TYPE_CHECKING:
    from ..tab import Tab

#: Chrome gives no error for a tab that it cannot draw.
_DRAWING_SECONDS = 60


class Image(bytes):
    """A PNG or JPEG, which a notebook shows inline."""

    @property
    def mime(self) -> str:
        return "image/png" if self.startswith(b"\x89PNG") else "image/jpeg"

    def save(self, path: str | os.PathLike[str]) -> Path:
        return write_file(Path(path).expanduser(), self)

    def _repr_mimebundle_(self, **_: Any) -> dict[str, str]:
        return {self.mime: pybase64.b64encode_as_string(self), "text/plain": repr(self)}

    def __repr__(self) -> str:
        return f"<Image {self.mime}, {len(self):,} bytes>"

    __str__ = __repr__


def names_a_jpeg(path: str | os.PathLike[str] | None) -> bool:
    return Path(path or "").suffix.lower() in (".jpg", ".jpeg")


def capture(
    tab: Tab, selector: str | None, deadline: Deadline, *, full: bool, jpeg: bool, freeze: bool
) -> Image:
    target = tab.over_cdp("screenshot", "Use tab.html, or open the page with %browser open.")
    if full and selector is not None:
        raise TabError("A picture is of one element or of the whole page: give a selector or `full`.")
    options: dict[str, Any] = {"format": "jpeg", "quality": 90} if jpeg else {"format": "png"}
    with hold(tab) as key, contextlib.ExitStack() as cleanup:
        box = call_tool(tab, "pose", deadline, key, selector, freeze)
        session = target.new_session()
        cleanup.callback(session.detach)
        # A tab in the background draws nothing, so a screenshot of it never comes, unless it is being cast.
        session.send("Page.enable")
        session.send("Page.startScreencast", maxWidth=1, maxHeight=1)
        if box or full:
            layout = session.call("Page.getLayoutMetrics", deadline)
            box = box or layout["cssContentSize"]
            zoom = layout["cssVisualViewport"].get("zoom", 1)
            options["clip"] = {"scale": 1, **{at: box[at] * zoom for at in ("x", "y", "width", "height")}}
            # Only when it must be, since the page is resized for a moment.
            options["captureBeyondViewport"] = not box.get("fits")
        patience = Deadline(_DRAWING_SECONDS) if deadline.seconds is None else deadline
        # A picture that Chrome cannot encode comes back empty, with no error.
        if not (data := session.call("Page.captureScreenshot", patience, **options)["data"]):
            advice = "A JPEG ends at 65,500 pixels a side: take a PNG" if jpeg else "Select a part"
            raise TabError(f"The picture is too large for the browser to encode. {advice}.")
        return Image(pybase64.b64decode(data))
