"""What the magics of one kernel share: its settings, its browser and its outputs."""

from __future__ import annotations

import contextlib
import weakref
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from ..urls import public_title, public_url
from .browsers import BrowserMagics, Browsers
from .console import Console
from .feeds import Feeds
from .live import Painter
from .markup import View
from .publish import Publisher
from .results import Results

if TYPE_CHECKING:
    from IPython.core.interactiveshell import ExecutionInfo, InteractiveShell

    from ..browser import Browser
    from ..feed import Feed
    from ..frame import Frame
    from ..tab import Tab


class Workspace:
    def __init__(self, shell: InteractiveShell) -> None:
        self.shell = shell
        self.settings = BrowserMagics(parent=shell)
        self.browsers = Browsers(self.settings)
        self.publisher = Publisher(shell) if hasattr(getattr(shell, "kernel", None), "iopub_socket") else None
        self.painter = Painter(self.publisher)
        self.console = Console()
        self.results = Results(shell)
        self.feeds = Feeds(shell.user_ns)
        self._started: weakref.WeakSet[Feed[Any]] = weakref.WeakSet()
        self._shown: list[Feed[Any]] = []
        self._cleanups = contextlib.ExitStack()

    @property
    def browser(self) -> Browser:
        """The current browser, found or launched if there is none."""
        return self.browsers.current(reconnect=True)

    def tab(self, selector: str | None) -> Tab:
        return self.browsers.current(reconnect=False).find(selector)

    def frame(self, tab: str | None, frame: str | None, timeout: float | None) -> Frame:
        return self.tab(tab) if frame is None else self.tab(tab).frame(frame, timeout=timeout)

    def tab_names(self) -> list[str]:
        # Not `tabs()`, which would renumber the table that the user is looking at.
        tabs = attached.survey() if (attached := self.browsers.attached) else {}
        return [
            tab.name or public_title(title, url) or public_url(url) for tab, (_, title, url) in tabs.items()
        ]

    def show(self, view: View) -> None:
        self.shell.display_pub.publish(view.bundle())

    def show_feed(self, feed: Feed[Any]) -> None:
        """Add a live card to the running cell, unless it has one for `feed`."""
        if feed not in self._shown:
            self._shown.append(feed)
            self.feeds.register(feed)
            self.painter.show(feed)

    def keep(self, feed: Feed[Any], name: str) -> None:
        self.shell.user_ns[name] = feed
        self._started.add(feed)
        self.feeds.register(feed, name)
        self.show_feed(feed)

    def on_unload(self, cleanup: Callable[[], object]) -> None:
        self._cleanups.callback(cleanup)

    def begin_cell(self, cell: ExecutionInfo) -> None:
        self.feeds.begin_cell(cell.cell_id or cell.raw_cell)
        if self.publisher:
            self.publisher.note_cell()
        if cell.cell_id:
            self.painter.forget_cell(cell.cell_id)

    def end_cell(self, _result: object) -> None:
        self.results.forget()
        self._shown.clear()
        # An unattended run saves the cards as they are when its last cell ends.
        self.painter.refresh()

    def close(self) -> None:
        with self._cleanups:
            from ..feed import close_together

            close_together(list(self._started))
            self.browsers.close()
            self.painter.close()
            self.results.forget()
