"""Named profiles: folders in our home that keep their logins from one launch to the next."""

from __future__ import annotations

import os
import re
import shutil
import socket
import sys
from pathlib import Path

from ... import settings
from ...errors import ConnectError


def folder_of(name: str) -> Path:
    if not re.fullmatch(r"\w[\w .-]{0,63}", name):
        raise ConnectError(
            f"{name!r} is not a profile name.",
            advice="Use letters, digits, spaces, '.', '_' and '-', such as 'work'. It is a name, not a path.",
        )
    folder = settings.home() / "profiles" / name
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    return folder


def holder(folder: Path) -> str | None:
    """What has the profile open on this machine, as a phrase."""
    if sys.platform == "win32":
        return "another process" if _is_locked(folder / "lockfile") else None
    try:
        process = int(os.readlink(folder / "SingletonLock").rpartition("-")[2])
        # The lock outlives a crash or a reboot, after which its id may be any process's.
        with socket.socket(socket.AF_UNIX) as probe:
            probe.settimeout(1)
            probe.connect(os.readlink(folder / "SingletonSocket"))
    except (OSError, ValueError):
        return None
    return f"process {process}"


def _is_locked(path: Path) -> bool:
    """On Windows, a browser keeps this file open and lets nobody else write to it."""
    try:
        path.open("r+b").close()
    except OSError as error:
        return isinstance(error, PermissionError)
    return False


def forget_tabs(folder: Path) -> None:
    """The switch that keeps session cookies would also reopen every tab of every earlier run."""
    for sessions in folder.glob("Default/Sessions*"):
        shutil.rmtree(sessions, ignore_errors=True)
