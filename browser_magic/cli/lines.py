"""A bridge as line-delimited JSON on stdin and stdout."""

from __future__ import annotations

import contextlib
import json
import select
import sys
import threading
from collections.abc import Callable, Iterator
from typing import Any

from .. import fastjson, settings
from ..bridge import Bridge
from ..errors import BrowserMagicError, Closed, ScriptError, TransferError
from ..stream import Stream
from ..values import to_json
from ..waiting import Deadline
from . import interrupts
from .output import complain, say, say_console, write

_END_OF_INPUT = object()


def converse(start: Callable[[], Bridge], timeout: float | None) -> int:
    """Run a bridge to its end, and give the exit status."""
    deadline = Deadline(timeout)
    try:
        bridge = start()
    except ScriptError as error:
        write(_error_line(error) + _closed_line("script error"))
        raise
    with bridge:
        # An exception could tear a line, and lose the messages that are still to be written.
        interrupts.divert_next(lambda: _in_background(bridge.close))
        write(b'{"type":"ready"}\n')
        _in_background(_take_input, bridge)
        _in_background(_stop_when_unread, bridge)
        if timeout:
            _in_background(_stop_at, deadline, bridge)
        console = _in_background(_print_notes, bridge)
        all_written = _print_messages(bridge)
        console.join()
    if bridge.error:
        write(_error_line(bridge.error))
        complain(bridge.error)
    elif bridge.reason == "stopped" and not deadline.left:
        complain(deadline.missed("the script to end", "It has been stopped."))
    write(_closed_line(str(bridge.reason)))
    return {"script ended": 0 if all_written else 1, "script error": 2}.get(str(bridge.reason), 1)


def _closed_line(reason: str) -> bytes:
    return to_json({"type": "closed", "data": reason}) + b"\n"


def _error_line(error: BrowserMagicError) -> bytes:
    text, stack = str(error), ""
    if isinstance(error, ScriptError):
        text, stack = error.message, error.stack or text
    return to_json({"type": "error", "error": text, "stack": stack}) + b"\n"


def _in_background(work: Callable[..., object], *arguments: object) -> threading.Thread:
    thread = threading.Thread(target=work, args=arguments, daemon=True)
    thread.start()
    return thread


def _drain(stream: Stream[Any]) -> Iterator[list[Any]]:
    cursor = stream.cursor()
    stream.keep = 0  # Only what is unread is kept, so a bridge can run for ever.
    return cursor.batches()


def _print_messages(bridge: Bridge) -> bool:
    all_written = True
    for messages in _drain(bridge.stream):
        lines = []
        for message in messages:
            try:
                lines.append(b'{"type":"message","data":%b}\n' % to_json(message))
            except TransferError as error:
                lines.append(_error_line(error))
                all_written = False
        write(b"".join(lines))
    return all_written


def _print_notes(bridge: Bridge) -> None:
    for notes in _drain(bridge.notes):
        for note in notes:
            say_console(note.level, note.text)


def _take_input(bridge: Bridge) -> None:
    with contextlib.suppress(Closed, OSError):
        read_messages(0, bridge.send)
    bridge.finish()


def read_messages(descriptor: int, send: Callable[[Any], object]) -> None:
    """Send each line's `data`, up to a `close` line or the end."""
    limit = settings.MAX_VALUE_BYTES
    # Not sys.stdin: Python aborts at exit if a thread is still reading that.
    with open(descriptor, encoding="utf-8-sig", errors="surrogateescape", closefd=False) as file:
        for number, line in enumerate(iter(lambda: file.readline(limit), ""), 1):
            try:
                if len(line) == limit and line[-1] != "\n":
                    while line and line[-1] != "\n":
                        line = file.readline(limit)
                    raise TransferError(f"it is longer than the limit of {limit // settings.MB} MB.")
                if not line.isspace():
                    if (data := _data_of(line)) is _END_OF_INPUT:
                        return
                    send(data)
            except TransferError as error:
                say(f"Line {number} was skipped: {error}")


def _data_of(line: str) -> Any:
    try:
        event = fastjson.loads(line.encode())
    except UnicodeEncodeError:
        raise TransferError("it is not UTF-8.") from None
    except json.JSONDecodeError as error:
        raise TransferError(f"it is not JSON ({error.msg}, at character {error.pos + 1}).") from None
    except (RecursionError, ValueError):
        raise TransferError("it is nested too deeply, or has too long a number.") from None
    kind = event.get("type", "message") if isinstance(event, dict) else None
    if kind == "close":
        return _END_OF_INPUT
    if kind != "message" or "data" not in event:
        raise TransferError('write it as {"data": VALUE} or {"type": "close"}.')
    return event["data"]


def _stop_when_unread(bridge: Bridge) -> None:
    """Without this, a quiet script would outlive `| head` until its next message."""
    if sys.platform != "win32" and hasattr(select, "poll"):
        stdout = select.poll()
        stdout.register(1, 0)
        if stdout.poll()[0][1] & (select.POLLERR | select.POLLHUP):
            bridge.close()


def _stop_at(deadline: Deadline, bridge: Bridge) -> None:
    threading.Event().wait(min(deadline.left, threading.TIMEOUT_MAX))
    bridge.close()
