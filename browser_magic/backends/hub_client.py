"""Finding the hub through `hub.json`, and connecting to its control routes."""

from __future__ import annotations

import json
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any
from urllib.parse import urlencode, urlsplit

from .. import settings
from ..errors import BrowserMagicError, ConnectError
from . import hub_lock

if TYPE_CHECKING:
    from .transport import WebSocketTransport

DEFAULT_PORT = 7331
START_ONE = "Start one with `browser-magic serve`, or `%browser serve` in a notebook."

_ANSWER_SECONDS = 5.0
_LONGEST_NAME = 100


def hub_file() -> Path:
    return settings.home() / "hub.json"


def checked_name(name: object, what: str) -> str:
    """`name`, if it can name a tab, a bus client or a type of message."""
    if isinstance(name, str) and name.strip() and len(name) <= _LONGEST_NAME and name.isprintable():
        return name
    raise BrowserMagicError(f"{what} must be 1 to {_LONGEST_NAME} printable characters, not {name!r:.60}.")


@dataclass(frozen=True)
class HubAddress:
    """What `hub.json` holds."""

    url: str
    token: str = field(repr=False)

    @classmethod
    def read(cls, path: Path | None = None) -> HubAddress:
        """The hub that is running. Raises `ConnectError` if there is none."""
        path = path or hub_file()
        try:
            saved = json.loads(path.read_text(encoding="utf-8-sig"))
            address = cls(saved["url"], saved["token"])
            if not (address.port and address.token.isascii() and address.token.isprintable()):
                raise ValueError
        except FileNotFoundError:
            raise ConnectError(f"No hub is running: there is no {path}.", advice=START_ONE) from None
        except (OSError, ValueError, LookupError, TypeError, AttributeError):
            raise ConnectError(f"{path} is damaged; a new hub replaces it.", advice=START_ONE) from None
        # Whatever has taken a killed hub's port must not get the code and messages that were meant for it.
        if not hub_lock.is_held(path.parent):
            raise ConnectError(f"{path} is stale: the hub at {address.url} has ended.", advice=START_ONE)
        return address

    @property
    def port(self) -> int:
        return urlsplit(self.url).port or 0

    def get(self, path: str) -> Any:
        """The JSON at a control route."""
        import http.client

        # Not urllib, which would send the token through `http_proxy`.
        connection = http.client.HTTPConnection("127.0.0.1", self.port, timeout=_ANSWER_SECONDS)
        try:
            connection.request("GET", path, headers={"Authorization": f"Bearer {self.token}"})
            response = connection.getresponse()
            if response.status != 200:
                raise ValueError
            return json.load(response)
        except (OSError, ValueError, http.client.HTTPException) as error:
            raise self._unreachable(error) from None
        finally:
            connection.close()

    def socket(
        self, path: str, seconds: float = _ANSWER_SECONDS, /, **query: str | int
    ) -> WebSocketTransport:
        """A WebSocket on a control route, if the hub answers within `seconds`."""
        import websocket

        from .transport import WebSocketTransport

        url = f"ws://127.0.0.1:{self.port}{path}?{urlencode(query)}"
        headers = [f"Authorization: Bearer {self.token}"]
        try:
            return WebSocketTransport(url, seconds, headers=headers, binary=True)
        except websocket.WebSocketTimeoutException:
            raise self._unreachable(TimeoutError(), seconds) from None
        except (OSError, ValueError, websocket.WebSocketException) as error:
            raise self._unreachable(error, seconds) from None

    def _unreachable(self, error: Exception, seconds: float = _ANSWER_SECONDS) -> ConnectError:
        if isinstance(error, TimeoutError):
            return ConnectError(
                f"The hub at {self.url} did not answer within {seconds:g} s.",
                advice="If it runs in a notebook, wait for that kernel; otherwise restart it.",
            )
        cause = "nothing listens" if isinstance(error, ConnectionRefusedError) else "that hub is no longer"
        return ConnectError(f"{hub_file()} is stale: {cause} at {self.url}.", advice=START_ONE)
