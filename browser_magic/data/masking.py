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
    r"(?:Bearer |Basic )?)[\w.~+/=%-]{6,}",
    re.IGNORECASE,
)
# A `token` as short as this is a coin's symbol or a word, not a credential.
_SHORTEST_SECRET = 6


def masked(value: Any) -> Any:
    """`value` without the JWTs in it, or the text under names like `access_token`."""
    if isinstance(value, str):
        return _SECRET_TEXT.sub(lambda found: (found["label"] or "") + HIDDEN, value)
    if isinstance(value, list):
        return [masked(each) for each in value]
    if isinstance(value, dict):
        return {key: HIDDEN if _is_secret(key, each) else masked(each) for key, each in value.items()}
    return value


def _is_secret(key: str, value: Any) -> bool:
    return isinstance(value, str) and len(value) >= _SHORTEST_SECRET and bool(_SECRET_KEY.search(key))


def quoted(text: str, sent: Iterable[str]) -> str:
    """A server's words, short, and without the `sent` values that it may be echoing."""
    words = {word for value in sent for word in value.split() if len(word) >= _SHORTEST_SECRET}
    for word in sorted(words, key=len, reverse=True):
        text = text.replace(word, HIDDEN)
    text = re.sub(r"(?=[\w+/=-]*\d)[\w+/=-]{20,}", HIDDEN, masked(" ".join(text[:2000].split())))
    return text if len(text) <= 300 else f"{text[:300]}…"
