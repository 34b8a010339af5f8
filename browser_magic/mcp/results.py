"""Results as text that fits in an agent's context."""

from __future__ import annotations

from typing import Any

from ..values import to_json

MAX_CHARACTERS = 20_000


def cut(text: str, how_to_get_less: str, most: int = MAX_CHARACTERS) -> str:
    if len(text) <= most:
        return text
    note = f"Cut: these are the first {most:,} of {len(text):,} characters. {how_to_get_less}"
    return f"{text[:most]}\n[{note.strip()}]"


def json_text(value: Any, how_to_get_less: str = "Ask for a smaller part.") -> str:
    size = f"It is a list of {len(value):,} items. " if isinstance(value, list) else ""
    return cut(to_json(value).decode(), size + how_to_get_less)
