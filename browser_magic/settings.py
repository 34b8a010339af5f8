"""Where our files live, and the limits that the manual states."""

from __future__ import annotations

import os
import stat
from pathlib import Path

from .errors import ConnectError

MB = 1 << 20

MAX_VALUE_BYTES = 512 * MB
MAX_ITEMS = 50_000_000
MAX_ITERATOR_ITEMS = 5_000_000
MAX_DEPTH = 500
MAX_SCRIPT_BYTES = 8 * MB
MAX_WAITING_BYTES = 256 * MB
MAX_HISTORY_BYTES = 4096 * MB


def home() -> Path:
    """The owner-only folder for profiles and the hub's file, created on first use."""
    chosen = os.environ.get("BROWSER_MAGIC_HOME")
    if not chosen:
        import platformdirs

        chosen = platformdirs.user_data_dir("browser_magic", appauthor=False)
    path = Path(chosen).expanduser()
    path.mkdir(mode=0o700, parents=True, exist_ok=True)
    if path.stat().st_mode & stat.S_ISVTX:
        advice = "Set BROWSER_MAGIC_HOME to a folder of your own."
        raise ConnectError(f"{path} is shared with other users.", advice=advice)
    path.chmod(0o700)
    return path
