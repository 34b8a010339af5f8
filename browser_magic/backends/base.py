"""What a backend provides: targets to run code in, and links to the runtime in a document."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection
from concurrent.futures import Future
from typing import NamedTuple, Protocol

from ..errors import Closed, Reason
from ..waiting import Deadline

#: Opaque to a backend, which must keep text as text, bytes as bytes, and packets in order.
Packet = str | bytes | bytearray


class Undelivered(Closed):
    """The document had gone before a packet reached it, so it is safe to try the next one."""


class Receiver(Protocol):
    """Hears from a link, on the backend's reader thread. It must not block."""

    def on_packet(self, packet: Packet) -> None: ...

    def on_loss(self, run: int) -> None:
        """A packet of `run` could not be read, although the link lives on."""

    def on_end(self, reason: Reason, lost: Collection[int] = ()) -> None:
        """Called once, after the last packet. `lost` names the runs whose packets were cut off."""


class Link(ABC):
    """A line to our runtime in one document. It ends when the document does.

    No method blocks unless it says so. A future fails with `Closed` once the link has ended.
    """

    #: The bytes moved and the total of the large packet now in transit, either way.
    transfer: tuple[int, int] | None = None
    #: The document has gone, although its last packets may still be on their way.
    is_over = False

    @abstractmethod
    def send(self, packet: Packet, run: int = 0) -> Future[None]:
        """Call the runtime's `receive(packet)`. The future is done when that has returned."""

    @abstractmethod
    def define(self, source: str, strict: bool, packet: str) -> Future[None]:
        """Call `receive(packet, factory)`, where `factory(scope)` evaluates `source` inside `with (scope)`.

        `source` is a function expression, and keeps its line numbers. If it does not compile, the future
        fails with a `ScriptError`.
        """

    @abstractmethod
    def check_syntax(self, body: str) -> Future[None]:
        """Compile `body` as that of an async function, without running it; fails as `define` does."""

    @abstractmethod
    def close(self) -> None:
        """Release the link. The receiver is not told."""

    def abandon(self, run: int) -> None:  # noqa: B027
        """Give up the large packets of `run` that are in transit, if the backend can."""

    def complete(self, path: list[str], typed: str, deadline: Deadline) -> list[list[str]] | None:
        """Block for what the `complete` tool gives, with side effects refused. None if the backend cannot."""
        return None

    def expect_messages(self, deadline: Deadline) -> None:  # noqa: B027
        """Block briefly, to prepare for hearing what the document says as it unloads."""

    def expect_loops(self) -> None:  # noqa: B027
        """Prepare for `free` to have to tell whose code is spinning."""

    def free(self, is_ours: Callable[[list[str]], bool], inside_call: bool) -> str:
        """Block briefly, to terminate the code that keeps the page busy if `is_ours(its stack's URLs)`.

        `inside_call` says that the page is known to be in the run's `define`. Returns what else is
        holding the page, as a sentence, or "" if it is free.
        """
        return ""


class Description(NamedTuple):
    title: str
    url: str


class Target(ABC):
    """A tab or frame, across its documents."""

    id: str
    #: What a page that dialled in calls itself.
    name: str | None = None

    @abstractmethod
    def describe(self) -> Description:
        """The title and URL now. Answers even when the page is busy."""

    @abstractmethod
    def open_link(self, receiver: Receiver, deadline: Deadline) -> Link:
        """Block until a runtime is installed in the current document. Raises `Closed` or `Timeout`."""

    @abstractmethod
    def wait_loaded(self, deadline: Deadline) -> None:
        """Block until the current document has fired `load`. Raises `Closed` or `Timeout`."""

    def check_not_removed(self) -> None:  # noqa: B027
        """After its document has ended: raise `TabError` if that was because the target itself has gone."""
