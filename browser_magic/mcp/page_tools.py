"""The tools that act on a tab and return."""

from __future__ import annotations

import asyncio
from typing import Any, Literal

from mcp.server.mcpserver import Image

from ..choosing import records
from ..data.bodies import File
from ..errors import BrowserMagicError, TransferError
from .results import cut, json_text
from .session import FrameName, Register, Seconds, Session, TabName

_CONSOLE_CHARACTERS = 4000
#: As base64 this is 5 MB, the most that hosts commonly take.
_IMAGE_BYTES = 3_750_000


def register(tool: Register, session: Session) -> None:
    @tool
    def list_tabs() -> str:
        """List the browser's tabs. URLs are given without their query."""
        return json_text(records(session.browser().survey().values()))

    @tool
    def open(url: str, wait: str | None = None, timeout: Seconds = None) -> str:
        """Load a URL in a new tab, which becomes the current tab. `wait` is a CSS selector to wait for."""
        tab = session.browser().open(url, wait, timeout=timeout or session.seconds)
        return json_text({"id": tab.id, "page": tab.label})

    @tool
    async def eval(
        code: str,
        inputs: dict[str, Any] | None = None,
        tab: TabName = None,
        frame: FrameName = None,
        timeout: Seconds = None,
    ) -> list[str]:
        """Run JavaScript in a tab. Gives its value as JSON, then its console lines, if any.

        The value is a `return` or the last expression; top-level `await` works. Top-level names and `inputs`
        stay as variables for later calls, unseen by the page, until it navigates. Helpers:
        magic.fetch(url, init) gives the parsed body; magic.waitFor(css), magic.click(css),
        magic.fill(css, text), magic.sleep(ms).
        """
        lines: list[str] = []

        def console() -> list[str]:
            return [cut("\n".join(lines), "Log less.", _CONSOLE_CHARACTERS)] if lines else []

        try:
            target = await asyncio.to_thread(session.frame, tab, frame, timeout)
            value = await target.aeval(
                code,
                inputs,
                timeout=timeout or session.seconds,
                console=lambda level, text: lines.append(f"[{level}] {text}"),
            )
        except BrowserMagicError as error:
            for text in console():
                error.add_note(text)
            raise
        return [
            json_text(value, "Keep it in a variable, and return a slice, a count or fewer fields."),
            *console(),
        ]

    @tool
    def fetch(
        url: str,
        method: str | None = None,
        params: dict[str, Any] | None = None,
        headers: dict[str, str] | None = None,
        json: dict[str, Any] | list[Any] | None = None,
        data: str | None = None,
        credentials: Literal["include", "same-origin", "omit"] | None = None,
        items: str | None = None,
        next: str | None = None,
        param: str | None = None,
        offset: str | None = None,
        page: str | None = None,
        max_pages: int | None = None,
        tab: TabName = None,
        frame: FrameName = None,
        timeout: Seconds = None,
    ) -> str:
        """Request a URL, which may be relative, with the page's cookies. `json` or `data` is the body.

        `items` is the dotted path to the records. To read all pages, add one of: `next`, the path to the next
        URL, or to a cursor that goes in the parameter `param`, or "link" for the Link header; `offset` or
        `page`, the name of the parameter to advance.
        """
        result = session.frame(tab, frame, timeout).fetch(
            url,
            method=method,
            params=params,
            headers=headers,
            json=json,
            data=data,
            credentials=credentials,
            items=items,
            next=next,
            param=param,
            offset=offset,
            page=page,
            max_pages=max_pages,
            timeout=timeout or session.seconds,
        )
        less = "Use `items`, `max_pages` or the API's filters, or reduce it in eval with magic.fetch."
        if isinstance(result, File):
            try:
                result = result.getvalue().decode("utf-8-sig")
            except UnicodeDecodeError:
                return json_text(
                    {"file": result.name, "type": result.type, "bytes": result.size, "text": None}
                )
        return cut(result, less) if isinstance(result, str) else json_text(result, less)

    @tool
    def inspect(tab: TabName = None, frame: FrameName = None) -> str:
        """List the globals that the page added, its frames, and the API URLs that it has called."""
        found = session.frame(tab, frame).inspect(timeout=session.seconds)
        return json_text(found, "Look at one global with eval.")

    @tool
    def screenshot(
        selector: str | None = None, full: bool = False, jpeg: bool = False, tab: TabName = None
    ) -> Image:
        """Take a picture of the window, of the element that matches a CSS selector, or of the `full` page."""
        image = session.tab(tab).screenshot(selector, full=full, jpeg=jpeg, timeout=session.seconds)
        if len(image) > _IMAGE_BYTES:
            raise TransferError(f"The image has {len(image):,} bytes. Ask for `jpeg`, or for one `selector`.")
        return Image(data=bytes(image), format="jpeg" if jpeg else "png")

    @tool
    def html(selector: str, tab: TabName = None, frame: FrameName = None) -> str:
        """Give the outer HTML of the first element that matches a CSS selector."""
        return cut(
            session.frame(tab, frame).html(selector, timeout=session.seconds), "Use a narrower selector."
        )

    @tool
    def computed(
        selector: str, props: list[str] | None = None, tab: TabName = None, frame: FrameName = None
    ) -> str:
        """Give the computed styles of the first element that matches a CSS selector: `props`, or all."""
        styles = session.frame(tab, frame).computed(selector, props, timeout=session.seconds)
        return json_text(styles, "Name the properties in `props`.")
