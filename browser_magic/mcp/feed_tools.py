"""The tools for bridges and watches, which an agent reads from a cursor."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Annotated, Any

from pydantic import Field

from ..bridge import Bridge
from ..data.item import Item
from ..errors import TransferError, Unsupported
from ..feed import Feed
from ..values import to_json
from ..waiting import Deadline
from .results import MAX_CHARACTERS, cut, json_text
from .session import FrameName, Register, Seconds, Session, TabName

_NOTES_SHOWN = 10
_NOTE_CHARACTERS = 400


def register(tool: Register, session: Session) -> None:
    @tool
    def start_bridge(
        code: str,
        inputs: dict[str, Any] | None = None,
        restart: bool = False,
        tab: TabName = None,
        frame: FrameName = None,
    ) -> str:
        """Start JavaScript that stays in the page. Gives the stream's name, for send, read and stop.

        The script gets `send(value)` and the async iterator `messages`. It ends when it returns, unless it
        sends from a callback. `restart` runs it again after each navigation.
        Example: for await (const sql of messages) send(await appAPI.query(sql))
        """
        bridge = session.frame(tab, frame).bridge(code, inputs, restart=restart, timeout=session.seconds)
        return json_text({"stream": session.adopt(bridge)})

    @tool
    def start_watch(url_part: str | None = None, websocket: bool = False, tab: TabName = None) -> str:
        """Follow the page's own requests from now on, or with `websocket` the frames that it receives.

        Gives the stream's name, for read and stop. Headers, queries and request bodies are not shown.
        """
        watch = session.tab(tab).watch(url_part, websocket, timeout=session.seconds)
        return json_text({"stream": session.adopt(watch)})

    @tool
    def send(stream: str, value: Any, reply: bool = False, timeout: Seconds = None) -> str:
        """Send a value to a bridge's `messages`. With `reply`, wait for the script's answer and give that."""
        bridge = session.feed(stream)
        if not isinstance(bridge, Bridge):
            raise Unsupported("Sending", "A watch only listens: start a bridge.")
        if reply:
            return json_text(
                bridge.ask(value, timeout or session.seconds), "Have the script answer with less."
            )
        cursor = bridge.stream.count
        bridge.send(value)
        return json_text({"sent": True, "cursor": cursor})

    @tool
    def read(
        stream: str,
        cursor: Annotated[int, Field(ge=0, description="The `cursor` of the last read; 0 is the start.")] = 0,
        wait: Annotated[
            float, Field(ge=0, le=60, description="Seconds to wait if nothing is there yet.")
        ] = 0,
    ) -> str:
        """Read a bridge's or watch's messages from a cursor, as many as fit. Nothing is consumed.

        Gives `messages`, the next `cursor`, the `total` so far, the last `console` lines, and once the stream
        has ended, `closed` (the reason) and any `error`.
        """
        feed = session.feed(stream)
        if cursor > feed.stream.count:
            raise TransferError(f"The cursor is past the end: {stream} has {feed.stream.count:,} messages.")
        feed.stream.changed.wait(lambda: feed.stream.ended or feed.stream.count > cursor, Deadline(wait))
        state = _state(feed)
        texts = list(_fitting(feed, cursor, state["total"]))
        rest = to_json({"cursor": cursor + len(texts), **state}).decode()
        return f'{{"messages":[{",".join(texts)}],{rest[1:]}'

    @tool
    def stop(stream: str) -> str:
        """Stop a bridge or watch. A script's `finally` runs, and the messages can still be read."""
        feed = session.feed(stream)
        feed.close()
        return json_text(_state(feed))


def _state(feed: Feed[Any]) -> dict[str, Any]:
    # The reason first: once there is one, the count is final.
    state: dict[str, Any] = {"closed": feed.reason, "total": feed.stream.count}
    if feed.error:
        state["error"] = cut(str(feed.error), "", _NOTE_CHARACTERS)
    if notes := feed.notes.tail(_NOTES_SHOWN):
        state["console"] = [cut(f"[{note.level}] {note.text}", "", _NOTE_CHARACTERS) for _, _, note in notes]
    return state


def _fitting(feed: Feed[Any], start: int, end: int) -> Iterator[str]:
    """Each message as JSON, until the result is full. One that cannot fit by itself is cut, as a string."""
    cursor, room = feed.stream.cursor(start), MAX_CHARACTERS
    while messages := cursor.take(end - cursor.position):
        for message in messages:
            try:
                text = to_json(message.public() if isinstance(message, Item) else message).decode()
            except TransferError as error:
                text = to_json(f"[Not shown: {error}]").decode()
            if len(text) > room and room < MAX_CHARACTERS:
                return
            room -= len(text) + 1
            yield text if room >= -1 else to_json(cut(text, "Send less, or fetch a part of it.")).decode()
