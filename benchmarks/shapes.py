"""Seeded tables of several shapes. The page gets them as an app would, from a JSON response."""

import json
import random
from datetime import UTC, datetime

WORDS = "order refund invoice pending München 東京 shipped late priority customer note call again".split()  # noqa: SIM905


def mixed(rng, i):
    return {
        "id": 1_000_000 + i,
        "customer": f"Customer {rng.randrange(5000)}",
        "email": f"user{i}@example.test",
        "country": rng.choice(["DE", "FR", "JP", "US", "BR"]),
        "amount": round(rng.uniform(1, 5000), 2),
        "quantity": rng.randrange(1, 50),
        "discount": rng.random() if rng.random() < 0.7 else None,
        "paid": rng.random() < 0.8,
        "status": rng.choice(["open", "shipped", "returned"]),
        "at": 1_700_000_000_000 + rng.randrange(10**10),
    }


def wide(rng, i):
    return {f"m{k}": rng.random() if k % 3 else rng.randrange(1000) for k in range(200)}


def nested(rng, i):
    address = {"city": rng.choice(WORDS), "zip": f"{rng.randrange(99999):05}"}
    tags = rng.sample(WORDS, rng.randrange(4))
    return {"id": i, "user": {"name": f"user {i}", "address": address}, "tags": tags, "total": rng.random()}


def text(rng, i):
    return {"id": i, "title": " ".join(rng.choices(WORDS, k=6)), "body": " ".join(rng.choices(WORDS, k=120))}


def sparse(rng, i):
    return {"id": i} | {
        f"f{k}": rng.randrange(100) if k % 2 else rng.choice(WORDS) for k in rng.sample(range(60), 5)
    }


def rows_of(shape, count):
    rng = random.Random(count)
    return [shape(rng, i) for i in range(count)]


def loader(stage, rows):
    """JavaScript that puts `rows` in `window.rows`, with `at` as a Date."""
    url = stage.site.add("/rows", json.dumps(rows).encode())
    dates = "rows.forEach(row => { row.at = new Date(row.at) })" if "at" in rows[0] else ""
    return f"fetch('{url}').then(reply => reply.json()).then(rows => {{ {dates}; window.rows = rows }})"


def with_dates(rows):
    return [
        row | {"at": datetime.fromtimestamp(row["at"] / 1000, UTC)} if "at" in row else row for row in rows
    ]


def frame_checker(rows):
    """Whether a DataFrame has every cell of `rows`, whatever its dtypes and its order of columns."""
    import pandas as pd

    expected = pd.json_normalize(with_dates(rows)) if "user" in rows[0] else pd.DataFrame(with_dates(rows))

    def check(frame):
        for name, wanted in expected.items():
            column, present = frame[name], wanted.notna()
            if not (column.notna().equals(present) and (column[present] == wanted[present]).all()):
                return False
        return frame.shape == expected.shape

    return check


def events(rng, i):
    """Irregular, as logs are: keys that come and go, lists of objects, and a field of mixed types."""
    event = {
        "seq": i,
        "kind": rng.choice(WORDS),
        "value": rng.choice([rng.random(), rng.choice(WORDS), None]),
    }
    if rng.random() < 0.5:
        event["spans"] = [
            {"name": rng.choice(WORDS), "ms": rng.randrange(900)} for _ in range(rng.randrange(3))
        ]
    if rng.random() < 0.2:
        event["error"] = {"code": rng.randrange(400, 600), "text": " ".join(rng.choices(WORDS, k=5))}
    return event
