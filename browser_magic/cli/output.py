"""Data to stdout, as bytes so that no locale changes it; everything else to stderr."""

from __future__ import annotations

import contextlib
import sys
from typing import Any

import click

from ..errors import ScriptError
from ..plaintext import printable


def write(data: bytes) -> None:
    # Under PYTHONUNBUFFERED this is a raw file, which may take only a part.
    rest = memoryview(data)
    while rest:
        rest = rest[sys.stdout.buffer.write(rest) :]
    sys.stdout.buffer.flush()


def write_json(value: Any) -> None:
    from ..values import to_json

    write(to_json(value, indent=2) + b"\n")


def write_text(text: str) -> None:
    """`text` and a final newline. Control characters are replaced only for a terminal."""
    text = printable(text) if sys.stdout.isatty() else text
    write((text if text.endswith("\n") else text + "\n").encode(errors="replace"))


def say(text: str) -> None:
    with contextlib.suppress(OSError):
        click.echo(printable(text), err=True)


def say_console(level: str, text: str) -> None:
    say(f"[{level}] {text}")


def complain(error: Exception) -> None:
    if isinstance(error, ScriptError):
        say(click.unstyle("\n".join(error._render_traceback_())))
    else:
        say(f"Error: {error}")
