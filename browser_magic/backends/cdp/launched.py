"""The browsers that we left running: one file for each, named after its profile, holding its socket's URL."""

from __future__ import annotations

import contextlib
import os
from pathlib import Path
from urllib.parse import urlsplit

from ... import settings
from .dial import Found, Unreachable, address, dial, socket_path


def record_of(name: str) -> Path:
    folder = settings.home() / "running"
    folder.mkdir(mode=0o700, exist_ok=True)
    return folder / name


def remember(name: str, url: str) -> None:
    # Renamed into place, so that another process never reads half of it.
    draft = settings.home() / f"launching-{os.getpid()}-{name}"
    draft.write_text(url, encoding="utf-8")
    draft.replace(record_of(name))


def names() -> list[str]:
    """Newest first."""
    started = {}
    for record in record_of("").iterdir():
        with contextlib.suppress(FileNotFoundError):
            started[record.name] = record.stat().st_mtime_ns
    return sorted(started, key=started.__getitem__, reverse=True)


def rejoin(name: str) -> Found:
    """Attach to the browser launched as `name`. Raises `Unreachable` if it has ended."""
    try:
        url = urlsplit(record_of(name).read_text(encoding="utf-8"))
    except (FileNotFoundError, ValueError):
        raise Unreachable("it is not running") from None
    # The path holds an id that is new at each start, so a stranger who has the port since is not attached to.
    if url.hostname != "127.0.0.1" or socket_path(url._replace(scheme="http", path="")) != url.path:
        raise Unreachable("it has ended")
    how = f"Attached to the browser launched earlier ({name}) at {address(url)}."
    return Found(dial(url, lambda _: None), how, f"http://{address(url)}")
