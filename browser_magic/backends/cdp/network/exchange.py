"""One piece of traffic, as it crossed the wire."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import NamedTuple


class Exchange(NamedTuple):
    """A request and its response, or one frame or event, whose text is a `str`.

    `sent` is None if the request had a body that Chrome did not keep. `missing` says why there is no `body`.
    """

    url: str
    method: str
    time: float
    body: bytes | str = b""
    status: int | None = None
    content_type: str = ""
    disposition: str = ""
    headers: Mapping[str, str] = {}
    sent: bytes | None = b""
    credentials: str | None = None
    event: str = ""
    missing: str = ""

    def __repr__(self) -> str:
        return f"<Exchange {self.method}>"  # The fields hold tokens.


#: Work for the listener's own thread, where it may wait for Chrome's replies.
Job = Callable[[], list[Exchange]]


def lower_keys(headers: Mapping[str, str]) -> dict[str, str]:
    return {name.lower(): value for name, value in headers.items()}


def is_attachment(disposition: str) -> bool:
    """Whether a Content-Disposition header asks for a download."""
    return disposition.partition(";")[0].strip().lower() == "attachment"


def as_event(request: Exchange, name: str, text: str) -> Exchange:
    """One server-sent event of `request`."""
    return request._replace(method="SSE", body=text, event="" if name == "message" else name)
