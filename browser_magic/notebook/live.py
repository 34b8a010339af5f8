"""Keeps cards up to date: redrawn in their cells in a notebook, or printed line by line in a terminal."""

from __future__ import annotations

import threading
from collections import OrderedDict
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from .card import ORPHANED, Card
from .markup import View, printable

if TYPE_CHECKING:
    from ..feed import Feed
    from .publish import Publisher, Slot

_REDRAW_SECONDS = 0.25
_REMEMBERED = 100


class Painter:
    """Draws on one thread, which runs only while a card is live. With no `publisher`, it prints."""

    def __init__(self, publisher: Publisher | None) -> None:
        self._publisher = publisher
        self._live: dict[Card, Callable[[], None]] = {}
        # For a JupyterLab page that was away when a card ended.
        self._frames: OrderedDict[Slot, View] = OrderedDict()
        self._lock = threading.RLock()
        self._thread: threading.Thread | None = None
        self._stopping = threading.Event()

    def show(self, feed: Feed[Any]) -> None:
        """Add a card for `feed` to the running cell."""
        card = Card(feed)
        draw = self._draw_in_cell(card, self._publisher) if self._publisher else _print_in_terminal(card)
        if not card.closed:
            with self._lock:
                self._live[card] = draw
                if self._thread is None:
                    self._thread = threading.Thread(
                        target=self._paint, name="browser_magic cards", daemon=True
                    )
                    self._thread.start()

    def _draw_in_cell(self, card: Card, publisher: Publisher) -> Callable[[], None]:
        card.catch_up()
        view = card.view()
        slot = publisher.show(view, {"orphaned": ORPHANED})
        self._remember(slot, view)

        def draw() -> None:
            card.catch_up()
            view = card.view()
            self._remember(slot, view)
            slot.draw(view)

        return draw

    def _remember(self, slot: Slot, view: View) -> None:
        with self._lock:
            self._frames[slot] = view
            self._frames.move_to_end(slot)
            while len(self._frames) > _REMEMBERED + len(self._live):
                self._frames.popitem(last=False)

    def refresh(self) -> None:
        """Draw the cards that have changed."""
        with self._lock:
            for card, draw in list(self._live.items()):
                if card.outdated:
                    draw()
                if card.closed:
                    del self._live[card]

    def roll_call(self) -> list[str]:
        """Send each card's latest frame again, and give their ids."""
        with self._lock:
            for slot, view in self._frames.items():
                slot.draw(view)
            return [slot.id for slot in self._frames]

    def close(self) -> None:
        self._stopping.set()
        if thread := self._thread:
            thread.join()
        self.refresh()

    def _paint(self) -> None:
        while not self._stopping.wait(_REDRAW_SECONDS):
            with self._lock:
                self.refresh()
                if not self._live:
                    self._thread = None
                    return


def _print_in_terminal(card: Card) -> Callable[[], None]:
    def draw() -> None:
        before = card.count
        rows = card.catch_up()
        skipped = card.count - before - sum(not row.level for row in rows)
        lines = [f"… {skipped:,} more"] * (skipped > 0) + [f"{row.clock}  {row.text}" for row in rows]
        lines = [f"[{card.feed.name}] {line}" for line in lines] + [card.heading] * card.closed
        if lines:
            print(printable("\n".join(lines)), flush=True)

    print(printable(card.heading))
    draw()
    return draw
