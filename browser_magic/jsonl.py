"""The file behind `--save`: JSON Lines, appended, and never left with half a line."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from . import values
from .errors import TransferError


class JsonLines:
    def __init__(self, path: str | os.PathLike[str]) -> None:
        self._path = Path(path).expanduser()
        try:
            self._file = self._path.open("a+b", buffering=0)
            # A file that was edited by hand may lack its last line's end.
            if self._file.seekable() and self._file.seek(0, os.SEEK_END):
                self._file.seek(-1, os.SEEK_END)
                if self._file.read(1) != b"\n":
                    self._file.write(b"\n")
        except OSError as error:
            raise TransferError(f"Cannot save to {self._path}: {error.strerror}.") from None

    def append(self, items: Iterable[Any]) -> None:
        """After a `TransferError` nothing more is written, so the file is always a true beginning."""
        if self._file.closed:
            return
        lines = bytearray()
        try:
            try:
                for item in items:
                    lines += values.to_json(item) + b"\n"
            finally:
                self._write(lines)
        except (OSError, TransferError) as error:
            self.close()
            cause = error.strerror if isinstance(error, OSError) else str(error).rstrip(".")
            raise TransferError(
                f"Cannot save to {self._path}: {cause}. `messages` has what arrived."
            ) from None

    def close(self) -> None:
        self._file.close()

    def _write(self, lines: bytearray) -> None:
        written = 0
        try:
            while written < len(lines):
                written += self._file.write(memoryview(lines)[written:])
        except OSError:
            if partial := written - (lines.rfind(b"\n", 0, written) + 1):
                with contextlib.suppress(OSError):
                    self._file.truncate(self._file.tell() - partial)
            raise
