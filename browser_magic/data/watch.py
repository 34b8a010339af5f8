"""A stream of the page's own traffic."""

from __future__ import annotations

import os
import pickle
from typing import TYPE_CHECKING, Any

from ..backends.cdp.network.exchange import Exchange
from ..backends.cdp.network.listener import Listener
from ..errors import BrowserMagicError, FetchError, Reason
from ..feed import Feed
from ..urls import public_url
from ..waiting import Deadline
from . import paths
from .item import Item

if TYPE_CHECKING:
    from ..tab import Tab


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
        session = target.new_session()
        try:
            super().__init__(tab, _decode, keep=keep, save=save)
            self._listener = Listener(session, pattern or "", websocket, self)
            self._listener.start(deadline)
        except BaseException:
            session.detach()
            raise

    def df(self, items: str | None = None) -> Any:
        """The records at the path `items` in every successful response; or else a row for each item."""
        if items is None:
            return self.frame.to_frame([_row(item) for item in self.messages])
        records: list[Any] = []
        for item in self.messages:
            if item.is_message or (item.status or 500) < 300:
                records += _records(item, items, records)
        return self.frame.to_frame(records)

    def on_traffic(self, exchanges: list[Exchange]) -> None:
        self._append(len(exchanges), pickle.dumps(exchanges))

    def on_warning(self, text: str) -> None:
        self._note("warn", text)

    def on_end(self, reason: Reason, error: BrowserMagicError | None) -> None:
        self._finish(reason, error)

    def _stop(self) -> None:
        self._listener.stop()

    def _saved_form(self, item: Item) -> Any:
        return item.public()


def _row(item: Item) -> dict[str, Any]:
    if not item.is_message:
        request = {"method": item.method, "status": item.status, "url": public_url(item.url)}
        return {"time": item.time, **request, "bytes": None if item.missing else len(item.exchange.body)}
    fields = item.data if isinstance(item.data, dict) else {"data": item.data}
    facts = {"time": item.time, **({"event": item.event} if item.event else {})}
    # The message's own fields keep their names.
    return {f"_{name}" if name in fields else name: value for name, value in facts.items()} | fields


def _records(item: Item, path: str, so_far: list[Any]) -> list[Any]:
    place = public_url(item.url)
    if item.missing:
        raise FetchError(f"The body from {place} is missing: {item.missing}.", url=item.url, partial=so_far)
    try:
        return paths.records_at(item.data, path)
    except FetchError as error:
        advice = f"That answer is from {place}; a narrower pattern leaves it out."
        raise FetchError(
            f"{error} {advice}", url=item.url, status=item.status, body=item.data, partial=so_far
        ) from None
