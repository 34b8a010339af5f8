"""Keeping tokens out of what is displayed or saved, since notebooks get shared."""

from __future__ import annotations

import re
from collections.abc import Iterable
from typing import Any

HIDDEN = "(hidden)"

_SECRET_NAME = (
    r"(?:(?:access|refresh|id|auth|api|session|bearer|security|authenticity)[-_]?token|[cx]srf[-_]?(?:token)?"
    r"|authorization|cookies?|jwt|passw(?:or)?d|secret|api[-_]?key|session[-_]?(?:id|key))"
)
_SECRET_KEY = re.compile(
    rf"(?:^|[-_]|(?-i:(?<=[a-z])(?=[A-Z]))){_SECRET_NAME}$|^(?:token|sid)$", re.IGNORECASE
)
_SECRET_TEXT = re.compile(
    r"(?<![\w-])eyJ[\w-]{8,}\.[\w-]{4,}\.[\w-]*"
    rf"|(?P<label>\bBearer |\b(?:{_SECRET_NAME}|token|sid)\\?[\"']?\s*[=:]\s*\\?[\"']?"
    r"(?:Bearer |Basic )?)(?P<text>[\w.~+/=%-]{6,})",
    re.IGNORECASE,
)
_SHORTEST_SECRET = 6
# These names also label coins, states and prose, so under them plain words and a public address are data.
_EVERYDAY_NAME = re.compile(r"(?:token|sid|authorization|bearer)\W*", re.IGNORECASE)
_WORD = r"(?:[A-Z]?[a-z]{1,15}|(?:\d|[a-z]{0,3})[A-Z]{1,10}\d?)"
_TELLTALE = r"(?i:(?:basic|bearer) |.*(?:secret|token|pass|key|auth|sess))"
_HARMLESS = re.compile(rf"(?!{_TELLTALE}){_WORD}(?:[-_./ ]{_WORD}){{0,4}}\.?|0x[0-9a-fA-F]{{40}}")


def masked(value: Any) -> Any:
    """`value` without the JWTs in it, or the text under names like `access_token`."""
    if isinstance(value, str):
        return _SECRET_TEXT.sub(_hide, value)
    if isinstance(value, list):
        return [masked(each) for each in value]
    if isinstance(value, dict):
        return {key: HIDDEN if _is_secret(key, each) else masked(each) for key, each in value.items()}
    return value


def _is_secret(key: str, value: Any) -> bool:
    if not (isinstance(value, str) and len(value) >= _SHORTEST_SECRET and _SECRET_KEY.search(key)):
        return False
    return not _is_harmless(key, value)


def _hide(found: re.Match[str]) -> str:
    label = found["label"] or ""
    return found[0] if label and _is_harmless(label, found["text"]) else label + HIDDEN


def _is_harmless(name: str, text: str) -> bool:
    return bool(_EVERYDAY_NAME.fullmatch(name) and _HARMLESS.fullmatch(text))


def quoted(text: str, sent: Iterable[str]) -> str:
    """A server's words, short, and without the `sent` values that it may be echoing."""
    words = {word for value in sent for word in value.split() if len(word) >= _SHORTEST_SECRET}
    for word in sorted(words, key=len, reverse=True):
        text = text.replace(word, HIDDEN)
    text = re.sub(r"(?=[\w+/=-]*\d)[\w+/=-]{20,}", HIDDEN, masked(" ".join(text[:2000].split())))
    return text if len(text) <= 300 else f"{text[:300]}…"
