"""A stream of the page's own traffic."""

from __future__ import annotations

import os
import pickle
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

from ..backends.cdp.network.exchange import Exchange
from ..backends.cdp.network.listener import Listener
from ..errors import BrowserMagicError, FetchError, Reason
from ..feed import Feed
from ..urls import public_url
from ..waiting import Deadline
from . import paths
from .bodies import File
from .item import Item
from .masking import HIDDEN

if TYPE_CHECKING:
    from ..tab import Tab

_HIDING = (
    f"The saved file has {HIDDEN} in place of what looks like a credential, first in the data from {{}}. "
    "`messages`, `df` and `on` give the data as it came."
)


def _decode(data: bytes) -> list[Item]:
    return [Item(exchange) for exchange in pickle.loads(data)]


class Watch(Feed[Item]):
    """It only listens, and lasts across navigation, until it is closed."""

    def __init__(
        self,
        tab: Tab,
        pattern: str | None,
        websocket: bool,
        keep: int | None,
        save: str | os.PathLike[str] | None,
        deadline: Deadline,
    ) -> None:
        target = tab.over_cdp("watch", "Subscribe in a bridge, or open the page with %browser open.")
        if not isinstance(pattern, str | None):
            raise FetchError(f"The pattern is part of a URL, as text; not a {type(pattern).__name__}.")
        self._has_hidden = False
        target.documents()  # Attaching is what keeps the tab awake in the background.
        session = target.new_session()
        try:
            super().__init__(tab, _decode, keep=keep, save=save)
            self._listener = Listener(session, pattern or "", websocket, self)
            self._listener.start(deadline)
        except BaseException:
            session.detach()
            raise

    def df(self, items: str | None = None) -> Any:
        """The records at the path `items` in all that has it; or else a row for each item."""
        rows = [_row(item) for item in self.messages] if items is None else _records(self.messages, items)
        return self.frame.to_frame(rows)

    def on_traffic(self, exchanges: list[Exchange]) -> None:
        self._append(len(exchanges), pickle.dumps(exchanges))

    def on_warning(self, text: str) -> None:
        self._note("warn", text)

    def on_end(self, reason: Reason, error: BrowserMagicError | None) -> None:
        self._finish(reason, error)

    def _stop(self) -> None:
        self._listener.stop()

    def _saved_form(self, item: Item) -> Any:
        saved = item.public()
        if not (self._has_hidden or isinstance(item.data, File) or saved["data"] == item.data):
            self._has_hidden = True
            self._note("warn", _HIDING.format(saved["url"]))
        return saved


def _row(item: Item) -> dict[str, Any]:
    if not item.is_message:
        request = {"method": item.method, "status": item.status, "url": public_url(item.url)}
        return {"time": item.time, **request, "bytes": None if item.missing else len(item.exchange.body)}
    fields = item.data if isinstance(item.data, dict) else {"data": item.data}
    facts = {"time": item.time, **({"event": item.event} if item.event else {})}
    # The message's own fields keep their names.
    return {f"_{name}" if name in fields else name: value for name, value in facts.items()} | fields


def _records(items: Iterable[Item], path: str) -> list[Any]:
    """A watch also catches heartbeats and other queries, so it is no fault that some lack the path."""
    records: list[Any] = []
    sources: set[str] = set()
    missing: list[Item] = []
    latest = None
    for item in items:
        if not item.is_message and not 200 <= (item.status or 0) < 300:
            continue
        if item.missing:
            missing.append(item)
        elif (found := paths.find((latest := item).data, path)) is not None:
            is_one = item.is_message and not isinstance(found, list)
            records += [found] if is_one else paths.records_at(item.data, path)
            sources.add(public_url(item.url))
    for item in missing:
        if not sources or public_url(item.url) in sources:
            cause = f"A body from {public_url(item.url)} is missing: {item.missing}. `partial` has the rest."
            raise FetchError(cause, url=item.url, status=item.status, partial=records)
    return paths.records_at(latest.data, path) if latest and not sources else records
