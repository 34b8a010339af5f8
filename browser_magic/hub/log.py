"""The bus's log: numbered messages in SQLite, in a temporary file or in the one named by `--history`."""

from __future__ import annotations

import asyncio
import os
import secrets
import sqlite3
import time
from collections.abc import AsyncGenerator
from pathlib import Path
from typing import Any

from .. import settings
from ..bus.wire import Envelope
from ..errors import BrowserMagicError, TransferError

#: Raise this when the tables or the packing of payloads change.
FORMAT_VERSION = 1

_APPLICATION_ID = int.from_bytes(b"bMag")
_PAGE_BYTES = 4096
_SCAN_ROWS = 2000
_BATCH_BYTES = settings.MB
_GATHER_SECONDS = 0.002

_SCHEMA = f"""
    BEGIN;
    PRAGMA application_id = {_APPLICATION_ID};
    PRAGMA user_version = {FORMAT_VERSION};
    CREATE TABLE log (id TEXT NOT NULL);
    INSERT INTO log VALUES (lower(hex(randomblob(8))));
    CREATE TABLE messages (
        seq INTEGER PRIMARY KEY, time REAL NOT NULL, id TEXT NOT NULL, sender TEXT NOT NULL, addressee TEXT,
        type TEXT NOT NULL, reply_to TEXT, asked INTEGER NOT NULL, payload BLOB NOT NULL
    );
    COMMIT;
"""
_INSERT = "INSERT INTO messages VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)"
_SELECT = """
    SELECT id, sender, addressee, type, payload, reply_to, asked, seq, time FROM messages
    WHERE seq > ?1 AND seq <= ?2 AND (addressee = ?3 OR (addressee IS NULL AND sender != ?3)) ORDER BY seq
"""


class BusLog:
    """Used from the hub's event loop only. `id` tells this log from one that a restart has lost."""

    def __init__(self, path: Path | None = None) -> None:
        self._followers: dict[asyncio.Event, str] = {}
        try:
            if path:
                os.close(os.open(path, os.O_CREAT | os.O_RDWR, 0o600))
            self._db = sqlite3.connect(path or "", timeout=0, isolation_level=None, check_same_thread=False)
        except (OSError, sqlite3.Error) as error:
            raise _unusable(path, getattr(error, "strerror", error)) from None
        try:
            self._prepare(path)
            self.id: str = self._one("SELECT id FROM log")
            self.last: int = self._one("SELECT coalesce(max(seq), 0) FROM messages")
        except (sqlite3.Error, ValueError) as error:
            self._db.close()
            in_use = getattr(error, "sqlite_errorcode", None) == sqlite3.SQLITE_BUSY
            raise _unusable(path, "another hub or program has it open" if in_use else error) from None

    def append(self, envelope: Envelope) -> int:
        """Number and store `envelope`. Once this returns, killing the process cannot lose it."""
        e = envelope
        e.id = e.id or secrets.token_hex(8)
        row = (self.last + 1, time.time(), e.id, e.sender, e.to, e.type, e.reply_to, e.asked, e.payload)
        try:
            self._db.execute(_INSERT, row)
        except sqlite3.Error as error:
            raise TransferError(
                f"The hub could not log the message: {error}. Restart it with --history on a disk with room."
            ) from None
        self.last += 1
        for wake, name in self._followers.items():
            if name == e.to or (e.to is None and name != e.sender):
                wake.set()
        return self.last

    def find(self, message_id: str, after: int) -> int | None:
        """The `seq` of a message that was logged later than `after`."""
        query = "SELECT seq FROM messages WHERE seq > ? AND id = ?"
        row = self._db.execute(query, (min(after, self.last), message_id)).fetchone()
        return row[0] if row else None

    def read(self, name: str, since: int) -> tuple[list[Envelope], int]:
        """A bounded batch of the messages for `name` after `since`, and the `seq` to go on from."""
        end = min(self.last, since + _SCAN_ROWS)
        batch: list[Envelope] = []
        size = 0
        for row in self._db.execute(_SELECT, (since, end, name)):
            envelope = Envelope(*row)
            envelope.asked = bool(envelope.asked)
            batch.append(envelope)
            size += len(envelope.payload)
            if size > _BATCH_BYTES:
                return batch, envelope.seq
        return batch, end

    async def follow(self, name: str, since: int) -> AsyncGenerator[list[Envelope], None]:
        """Batches for `name`, for ever. A slow follower just falls behind in the log, and costs no memory."""
        wake = asyncio.Event()
        self._followers[wake] = name
        try:
            while True:
                if since >= self.last:
                    wake.clear()
                    await wake.wait()
                batch, since = self.read(name, since)
                if batch:
                    yield batch
                if since < self.last:
                    await asyncio.sleep(0)
                elif batch and not (batch[-1].asked or batch[-1].reply_to):
                    # Let a burst gather: waking a follower for each message halves the rate.
                    await asyncio.sleep(_GATHER_SECONDS)
        finally:
            del self._followers[wake]

    def close(self) -> None:
        self._db.close()

    def _prepare(self, path: Path | None) -> None:
        self._db.execute("PRAGMA locking_mode = EXCLUSIVE")
        # A file that is not ours is refused before anything is written to it.
        is_new = not self._one("SELECT count(*) FROM sqlite_master")
        if is_new and path and 0 < os.path.getsize(path) < _PAGE_BYTES:
            raise ValueError("file is not a database")  # SQLite takes a file of one byte for an empty one.
        if not is_new and self._one("PRAGMA application_id") != _APPLICATION_ID:
            raise ValueError("it is another program's database")
        if not is_new and (version := self._one("PRAGMA user_version")) != FORMAT_VERSION:
            raise ValueError(f"its format is version {version}, and this release reads {FORMAT_VERSION}")
        if path:
            self._db.executescript("PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL")
        else:
            pages = settings.MAX_HISTORY_BYTES // _PAGE_BYTES
            self._db.executescript(f"PRAGMA journal_mode = MEMORY; PRAGMA max_page_count = {pages}")
            # With a larger cache a temporary file is written late, and a full disk then makes it unreadable.
            self._db.execute("PRAGMA cache_size = 4")
        if is_new:
            self._db.executescript(_SCHEMA)

    def _one(self, query: str) -> Any:
        return self._db.execute(query).fetchone()[0]


def _unusable(path: Path | None, cause: object) -> BrowserMagicError:
    return BrowserMagicError(f"{path} cannot be the history file: {cause}. Give --history another path.")
