"""Message transports: a WebSocket client, and Chrome's debugging pipe."""

from __future__ import annotations

import contextlib
import socket
import ssl
import struct
from collections.abc import Iterator, Sequence
from typing import Protocol
from urllib.parse import SplitResult, urlsplit

import websocket
from websocket import ABNF

from .. import forks

_READ_BYTES = 1 << 18
_CONNECT_SECONDS = 10.0


class Transport(Protocol):
    """Whole messages, in order. One thread reads; writers take turns."""

    def send(self, message: bytes) -> None:
        """Raises `OSError` once the other side has gone."""

    def messages(self) -> Iterator[bytes]:
        """Blocks for each message, and ends when either side closes."""

    def close(self) -> None:
        """End the conversation, and with it `messages`."""

    def disown(self) -> None:
        """In a forked child: let go of the descriptors without disturbing the parent."""


class WebSocketTransport:
    """websocket-client shakes hands and formats frames; bulk data bypasses its pure-Python copying.

    The constructor raises `OSError`, or `websocket.WebSocketException` for a handshake that is refused or
    takes over `timeout` seconds.
    """

    def __init__(
        self, url: str, timeout: float, *, headers: Sequence[str] = (), binary: bool = False
    ) -> None:
        self._socket = _connect(urlsplit(url), min(timeout, _CONNECT_SECONDS))
        self._socket.settimeout(timeout)
        self._client = websocket.create_connection(
            url, socket=self._socket, header=list(headers), suppress_origin=True, redirect_limit=0
        )
        self._socket.settimeout(None)
        self._opcode = ABNF.OPCODE_BINARY if binary else ABNF.OPCODE_TEXT
        self._loopback = urlsplit(url).hostname in ("127.0.0.1", "localhost", "::1")
        forks.disown_in_children(self)

    def send(self, message: bytes) -> None:
        if not self._loopback:
            frame = ABNF.create_frame(message, self._opcode).format()
        # Masking protects proxies on the way, and loopback has none: a key of zeros leaves the data as it is.
        elif len(message) < 126:
            frame = struct.pack("!BB4x", 0x80 | self._opcode, 0x80 | len(message)) + message
        elif len(message) < 1 << 16:
            frame = struct.pack("!BBH4x", 0x80 | self._opcode, 0x80 | 126, len(message)) + message
        else:
            frame = struct.pack("!BBQ4x", 0x80 | self._opcode, 0x80 | 127, len(message)) + message
        with self._client.lock:
            self._socket.sendall(frame)

    def set_timeout(self, seconds: float | None) -> None:
        """A write that takes longer raises `OSError`, and a read that does ends `messages`."""
        if seconds != self._socket.gettimeout():
            self._socket.settimeout(seconds)

    def messages(self) -> Iterator[bytes]:
        fragments: list[bytes] = []
        ending = contextlib.suppress(OSError, ValueError, websocket.WebSocketException)
        with ending, self._socket, self._socket.makefile("rb", _READ_BYTES) as reader:
            while len(head := reader.read(2)) == 2:
                opcode, size = head[0] & 0x0F, head[1] & 0x7F
                if size >= 126:
                    size = int.from_bytes(reader.read(2 if size == 126 else 8))
                data = reader.read(size)
                if len(data) < size or opcode == ABNF.OPCODE_CLOSE:
                    return
                if opcode == ABNF.OPCODE_PING:
                    self._client.pong(data)
                elif opcode != ABNF.OPCODE_PONG:
                    fragments.append(data)
                    if head[0] & 0x80:
                        message, fragments = b"".join(fragments), []
                        yield message

    def close(self) -> None:
        with contextlib.suppress(OSError):
            # An SSLSocket's own method first drops TLS, and another thread's write would go out in the clear.
            socket.socket.shutdown(self._socket, socket.SHUT_RDWR)

    def disown(self) -> None:
        forks.release(self._socket.fileno())


def _connect(url: SplitResult, seconds: float) -> socket.socket:
    """The library's own socket goes through `http_proxy`, and fails at `localhost` where IPv6 is off."""
    is_secure = url.scheme == "wss"
    plain = socket.create_connection((url.hostname, url.port or (443 if is_secure else 80)), seconds)
    for option in websocket.DEFAULT_SOCKET_OPTION:  # No delay for small writes, and TCP keepalive.
        plain.setsockopt(*option)
    return (
        ssl.create_default_context().wrap_socket(plain, server_hostname=url.hostname) if is_secure else plain
    )


class PipeTransport:
    """Chrome's `--remote-debugging-pipe`: NUL-ended messages. Chrome exits when the pipe closes."""

    def __init__(self, read_fd: int, write_fd: int) -> None:
        self._reader = open(read_fd, "rb", buffering=0)  # noqa: SIM115
        self._writer = open(write_fd, "wb", buffering=0)  # noqa: SIM115
        forks.disown_in_children(self)

    def send(self, message: bytes) -> None:
        rest = memoryview(message + b"\0")
        try:
            while rest:
                rest = rest[self._writer.write(rest) :]
        except ValueError:
            raise BrokenPipeError from None

    def messages(self) -> Iterator[bytes]:
        fragments: list[bytes] = []
        with contextlib.suppress(OSError), self._reader, self._writer:
            while chunk := self._reader.read(_READ_BYTES):
                start = 0
                while (end := chunk.find(0, start)) >= 0:
                    message, fragments = b"".join([*fragments, chunk[start:end]]), []
                    start = end + 1
                    yield message
                fragments.append(chunk[start:])

    def close(self) -> None:
        self._writer.close()

    def disown(self) -> None:
        for file in (self._reader, self._writer):
            if not file.closed:
                forks.release(file.fileno())
