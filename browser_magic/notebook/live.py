"""Keeps cards up to date: redrawn in their cells in a notebook, or printed line by line in a terminal."""

from __future__ import annotations

import threading
import time
from collections import deque
from typing import TYPE_CHECKING, Any

from ..interrupts import Lock
from ..plaintext import printable
from .card import ORPHANED, Card

if TYPE_CHECKING:
    from ..feed import Feed
    from .publish import Publisher, Slot

_REDRAW_SECONDS = 0.25
#: When large messages make drawing slow, it rests this many times as long, to leave Python to the cells.
_REST = 4
_ENDED_KEPT = 100


class Painter:
    """Draws on one thread, which runs only while a card is live. With no `publisher`, it prints."""

    def __init__(self, publisher: Publisher | None) -> None:
        self._publisher = publisher
        self._live: dict[Card, Slot | None] = {}
        # For a JupyterLab page that was away when they ended.
        self._ended: deque[Slot] = deque(maxlen=_ENDED_KEPT)
        self._lock = Lock()
        self._thread: threading.Thread | None = None
        self._stopping = threading.Event()

    def show(self, feed: Feed[Any]) -> None:
        """Add a card for `feed` to the running cell."""
        card, slot = Card(feed), None
        if self._publisher:
            card.catch_up()
            slot = self._publisher.show(card.view(), {"orphaned": ORPHANED})
        else:
            print(printable(card.heading))
            _print_news(card)
        with self._lock:
            self._live[card] = slot
            self._retire(card)
            if self._live and self._thread is None:
                self._thread = threading.Thread(target=self._paint, name="browser_magic cards", daemon=True)
                self._thread.start()

    def forget_cell(self, cell: str) -> None:
        """A cell that runs again has lost its outputs."""
        with self._lock:
            self._live = {card: slot for card, slot in self._live.items() if not slot or slot.cell != cell}

    def refresh(self) -> None:
        """Draw the cards that have changed."""
        with self._lock:
            for card, slot in list(self._live.items()):
                if not card.outdated:
                    continue
                if slot:
                    card.catch_up()
                    slot.draw(card.view())
                else:
                    _print_news(card)
                self._retire(card)

    def roll_call(self) -> list[str]:
        """Send each card again, and give their ids."""
        with self._lock:
            slots = [*self._ended, *filter(None, self._live.values())]
            for slot in slots:
                slot.draw(slot.view)
        return [slot.id for slot in slots]

    def close(self) -> None:
        self._stopping.set()
        if thread := self._thread:
            thread.join()
        self.refresh()

    def _retire(self, card: Card) -> None:
        if card.settled and (slot := self._live.pop(card)):
            self._ended.append(slot)

    def _paint(self) -> None:
        took = 0.0
        while not self._stopping.wait(max(_REDRAW_SECONDS, took * _REST)):
            with self._lock:
                started = time.thread_time()
                self.refresh()
                took = time.thread_time() - started
                if not self._live:
                    self._thread = None
                    return


def _print_news(card: Card) -> None:
    before = card.count
    rows = card.catch_up()
    skipped = card.count - before - sum(not row.level for row in rows)
    lines = [f"… {skipped:,} more"] * (skipped > 0) + [f"{row.clock}  {row.text}" for row in rows]
    lines = [f"[{card.feed.name}] {line}" for line in lines] + [card.heading] * card.settled
    if lines:
        print(printable("\n".join(lines)), flush=True)
