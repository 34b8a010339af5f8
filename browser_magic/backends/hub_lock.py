"""The lock that a running hub holds. SQLite's is portable, and ends with the process however that ends."""

from __future__ import annotations

import contextlib
import sqlite3
from pathlib import Path

_NAME = "hub.lock"
#: A client's look holds the lock for a moment.
_PATIENCE_SECONDS = 0.25


def claim(home: Path) -> sqlite3.Connection | None:
    """Hold it until the connection is closed. None if another hub does."""
    lock = sqlite3.connect(
        home / _NAME, timeout=_PATIENCE_SECONDS, isolation_level=None, check_same_thread=False
    )
    try:
        lock.executescript("PRAGMA journal_mode = OFF; BEGIN EXCLUSIVE")
    except sqlite3.OperationalError:
        lock.close()
        return None
    return lock


def is_held(home: Path) -> bool:
    try:
        with contextlib.closing(sqlite3.connect(home / _NAME, timeout=0)) as lock:
            lock.execute("PRAGMA schema_version")
    except sqlite3.Error as error:
        return error.sqlite_errorcode == sqlite3.SQLITE_BUSY
    return False
