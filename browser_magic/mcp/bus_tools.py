"""Tools for the hub's message bus."""

from __future__ import annotations

import asyncio
import threading
from typing import Any

from ..bus import Bus
from ..errors import BrowserMagicError
from ..waiting import Deadline
from .results import MAX_CHARACTERS, cut, json_text
from .session import Register, Session

_GET_LESS = "Ask its sender for less."
_POLL_SECONDS = 0.01


def register(tool: Register, session: Session) -> None:
    clients: dict[str, Bus] = {}
    lock = threading.Lock()

    def client(name: str, since: int | None = None) -> Bus:
        """Kept between calls, so that what arrives meanwhile waits for the next read."""
        with lock:
            older = clients.get(name)
            if not older or since is not None:
                clients[name] = session.resources.enter_context(Bus(name, since))
                if older:
                    older.close()
            return clients[name]

    @tool
    def bus_send(to: str, type: str, payload: Any = None, name: str = "agent", reply_to: str = "") -> str:
        """Send a message on the hub's bus, as `name`. `to` is a client's name, or "*" for everyone.

        To answer a message, give its `id` as `reply_to` and its sender as `to`. Returns the message's seq.
        """
        if to == "*":
            return json_text({"seq": client(name).broadcast(type, payload)})
        return json_text({"seq": client(name).send(to, type, payload, reply_to=reply_to or None)})

    @tool
    def bus_ask(to: str, type: str, payload: Any = None, name: str = "agent", timeout: float = 30) -> str:
        """Send a message on the bus, and wait up to `timeout` seconds for the payload of its reply."""
        return json_text(client(name).ask(to, type, payload, timeout), _GET_LESS)

    @tool
    async def bus_read(name: str = "agent", since: int | None = None, wait: float = 1) -> str:
        """The unread messages for `name`, one JSON object to a line, waiting up to `wait` seconds for one.

        A name starts at its first use. With `since`, reading starts again after that seq (0: from the start).
        """
        bus, deadline = await asyncio.to_thread(client, name, since), Deadline(wait)
        # Not on a thread, which would outlive a cancelled call and take the next message for nobody.
        while not (lines := _unread(bus)) and deadline.left:
            await asyncio.sleep(_POLL_SECONDS)
        return "\n".join(lines) or "[No new messages.]"


def _unread(bus: Bus) -> list[str]:
    """As many messages as fit. Those already taken cannot be put back, so an error follows them as a line."""
    lines: list[str] = []
    room = MAX_CHARACTERS
    try:
        while room > 0 and (messages := bus.poll(most=1)):
            lines.append(cut(messages[0].to_json().decode(), _GET_LESS))
            room -= len(lines[-1])
    except BrowserMagicError as error:
        if not lines:
            raise
        return [*lines, f"[{' '.join(str(error).split())}]"]
    return lines if room > 0 else [*lines, "[There may be more: read again.]"]
