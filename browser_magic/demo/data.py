"""The demo's made-up records, the same on every run."""

from __future__ import annotations

import itertools
import random
import sqlite3
from datetime import UTC, datetime, timedelta

ORDERS = 2000
_FIRST_ID = 1_840_000_000_000_000_001  # Far past 2**53, so JSON.parse rounds these.
_COUNTRIES = ("DE", "FR", "JP", "US", "BR")
_COLOURS = ("Amber", "Azure", "Cobalt", "Coral", "Indigo", "Ivory", "Ochre", "Saffron", "Slate", "Teal")
_TRADES = ("Bakery", "Cycles", "Foundry", "Freight", "Optics", "Textiles")
_TEAMS = ("sales", "finance", "support")

_SCHEMA = """
CREATE TABLE users (id INTEGER, login TEXT, team TEXT, country TEXT, active INTEGER);
CREATE TABLE orders (
    id INTEGER UNIQUE, number INTEGER UNIQUE,
    customer TEXT, country TEXT, status TEXT, amount REAL, placed TEXT
);
CREATE VIEW customers AS
    SELECT customer AS name, country, count(*) AS orders, round(sum(amount), 2) AS revenue
    FROM orders GROUP BY customer;
"""
_READING = (sqlite3.SQLITE_SELECT, sqlite3.SQLITE_READ, sqlite3.SQLITE_FUNCTION)
_MOST_STEPS = 5_000_000
_MOST_ROWS = 100_000


class Database:
    """Read-only, since the page may send it any SQL."""

    def __init__(self) -> None:
        self._sqlite = sqlite3.connect(":memory:", check_same_thread=False, isolation_level=None)
        self._sqlite.row_factory = sqlite3.Row
        self._sqlite.executescript(_SCHEMA)
        users = [(n, f"user{n:02}", _TEAMS[n % 3], _COUNTRIES[n % 5], n % 4 > 0) for n in range(1, 13)]
        self._sqlite.executemany("INSERT INTO users VALUES (?, ?, ?, ?, ?)", users)
        self._sqlite.executemany("INSERT INTO orders VALUES (?, ?, ?, ?, ?, ?, ?)", _orders())
        self._sqlite.set_authorizer(
            lambda action, *_: sqlite3.SQLITE_OK if action in _READING else sqlite3.SQLITE_DENY
        )
        self._sqlite.setlimit(sqlite3.SQLITE_LIMIT_LENGTH, 1 << 16)

    def rows(self, sql: str, *values: object) -> list[dict[str, object]]:
        """Raises `sqlite3.Error` for bad SQL, and for a query that would hold up the server."""
        self._sqlite.set_progress_handler(lambda: 1, _MOST_STEPS)
        rows = self._sqlite.execute(sql, values).fetchmany(_MOST_ROWS + 1)
        if len(rows) > _MOST_ROWS:
            raise sqlite3.DataError(f"more than {_MOST_ROWS:,} rows")
        return [dict(row) for row in rows]

    def close(self) -> None:
        self._sqlite.close()


def _orders() -> list[tuple[object, ...]]:
    dice = random.Random(7)
    names = [" ".join(words) for words in itertools.product(_COLOURS, _TRADES)]
    customers = list(zip(names, itertools.cycle(_COUNTRIES)))
    start = datetime(2025, 1, 1, tzinfo=UTC)
    return [
        (
            _FIRST_ID + 2 * number,
            number,
            *dice.choice(customers),
            dice.choices(("paid", "open", "refunded"), (15, 4, 1))[0],
            round(dice.lognormvariate(4.4, 0.8), 2),
            (start + timedelta(minutes=260 * number + dice.randrange(200))).isoformat(),
        )
        for number in range(1, ORDERS + 1)
    ]
