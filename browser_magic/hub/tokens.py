"""Page tokens: each lets a page register under one name, and nothing else."""

from __future__ import annotations

import hmac
import secrets
import tempfile
from pathlib import Path

from .. import settings


def write_private(path: Path, text: str) -> None:
    """Replace `path` in one step with a file that only its owner can read."""
    with tempfile.NamedTemporaryFile("w", encoding="utf-8", dir=path.parent, delete=False) as file:
        file.write(text)
    Path(file.name).replace(path)


def page_key() -> str:
    """The secret behind all page tokens. It outlives a hub, so that tabs and bookmarklets do too."""
    path = settings.home() / "hub.key"
    if not path.exists() or not path.stat().st_size:
        write_private(path, secrets.token_hex(32))
    return path.read_bytes().hex()


def sign(key: str, text: str) -> str:
    """A page's token is `sign(page_key(), name)`."""
    return hmac.new(key.encode(), text.encode(), "sha256").hexdigest()


def same(given: str, expected: str) -> bool:
    return given.isascii() and hmac.compare_digest(given, expected)
