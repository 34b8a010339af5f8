"""URLs as they may be shown in a notebook that gets shared."""

from __future__ import annotations

import re
from urllib.parse import urlsplit


def public_url(url: str) -> str:
    """`url` without its query, fragment and credentials, and without the content of a data: URL."""
    try:
        parts = urlsplit(url)
    except ValueError:
        return "(a malformed URL)"
    if parts.scheme in ("data", "javascript"):
        return f"{parts.scheme}:…"
    path = re.sub(r";[^/]*", "", parts.path)  # Java servers put the session there: `/login;jsessionid=…`.
    return parts._replace(netloc=parts.netloc.rpartition("@")[2], path=path, query="", fragment="").geturl()


def public_title(title: str, url: str) -> str:
    """`title`, unless it is the URL: Chrome gives that, query included, to a page that has no title."""
    address = public_url(url)
    bare = address.partition("://")[2].rstrip("/") or address.rstrip("…")
    query = url.partition("#")[0].partition("?")[2]
    is_address = title.startswith((address.rstrip("…"), bare)) or (query and query in title)
    return bare if bare and is_address and any(mark in title for mark in "?#,") else title


def origin_of(url: str) -> str:
    """The scheme, host and port. A backslash ends the host, as it does for a browser."""
    parts = urlsplit(url)
    default_port = {"http": ":80", "https": ":443"}.get(parts.scheme, "")
    host = parts.netloc.partition("\\")[0].rpartition("@")[2].lower()
    return f"{parts.scheme}://{host.removesuffix(default_port)}"
