"""Named profiles: folders in our home that keep their logins from one launch to the next."""

from __future__ import annotations

import os
import re
import shutil
import socket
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


def holder(folder: Path) -> int | None:
    """The id of the process on this machine that has the profile open. Windows does not tell."""
    try:
        process = int(os.readlink(folder / "SingletonLock").rpartition("-")[2])
        # The lock outlives a crash or a reboot, after which its id may be any process's.
        with socket.socket(socket.AF_UNIX) as probe:
            probe.settimeout(1)
            probe.connect(os.readlink(folder / "SingletonSocket"))
    except (OSError, ValueError):
        return None
    return process


def forget_tabs(folder: Path) -> None:
    """The switch that keeps session cookies would also reopen every tab of every earlier run."""
    for sessions in folder.glob("Default/Sessions*"):
        shutil.rmtree(sessions, ignore_errors=True)
