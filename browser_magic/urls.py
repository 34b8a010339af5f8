"""URLs as they may be shown in a notebook that gets shared."""

from __future__ import annotations

import re
from urllib.parse import unquote, urlsplit


def public_url(url: str) -> str:
    """`url` without its query, fragment and credentials, and without the content of a data: URL."""
    try:
        parts = urlsplit(url)
    except ValueError:
        return "(a malformed URL)"
    if parts.scheme in ("data", "javascript"):
        return f"{parts.scheme}:…"
    if parts.scheme == "view-source":
        return f"view-source:{public_url(parts.path)}"
    path = re.sub(r";[^/]*", "", parts.path)  # Java servers put the session there: `/login;jsessionid=…`.
    return parts._replace(netloc=parts.netloc.rpartition("@")[2], path=path, query="", fragment="").geturl()


def public_title(title: str, url: str) -> str:
    """`title`, unless it is the URL: Chrome gives that, query included, to a page that has no title."""
    address = public_url(url)
    bare = address.partition("://")[2].rstrip("/") or address.rstrip("…")
    starts_alike = title.startswith((address.rstrip("…"), bare)) and re.search(r"[?#;,]", title)
    # Chrome also decodes it, respells its host and cuts it short, so only the middle can be compared.
    middle = re.search(r"[^/?#;]*[?#;].{1,8}", unquote(title))
    return bare if bare and (starts_alike or (middle and middle[0] in unquote(url))) else title


def origin_of(url: str) -> str:
    """The scheme, host and port. A backslash ends the host, as it does for a browser."""
    parts = urlsplit(url)
    default_port = {"http": ":80", "https": ":443"}.get(parts.scheme, "")
    host = parts.netloc.partition("\\")[0].rpartition("@")[2].lower()
    return f"{parts.scheme}://{host.removesuffix(default_port)}"
