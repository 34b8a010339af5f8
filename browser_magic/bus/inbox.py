"""Where a client's messages wait: answers for the `ask` that wants them, the rest in a `Stream`."""

from __future__ import annotations

from ..errors import TransferError
from ..interrupts import Lock
from ..stream import Stream
from .wire import Envelope, pack, read_envelopes

#: Marks the place of a gap. No real message has an empty type.
GAP = Envelope("", "", None, "", b"")


class Inbox:
    """Filled by the follower's thread. It keeps only what some reader has yet to take."""

    def __init__(self) -> None:
        self.stream: Stream[Envelope] = Stream(read_envelopes, keep=0)
        #: The questions being waited on, by id, each with its answer once that has come.
        self.answers: dict[str, Envelope | None] = {}
        self.lost_logs: set[str] = set()
        self.error: TransferError | None = None
        self._sorting = Lock()

    def withdraw(self, question: str) -> Envelope | None:
        """Stop waiting on `question`, and give its answer. One that comes later goes to the stream."""
        with self._sorting:
            return self.answers.pop(question)

    def deliver(self, envelopes: list[Envelope]) -> None:
        rest = []
        with self._sorting:
            for envelope in envelopes:
                if envelope.reply_to and self.answers.get(envelope.reply_to, GAP) is None:
                    self.answers[envelope.reply_to] = envelope
                else:
                    rest.append(envelope)
        if not rest:
            self.stream.changed.notify()
        elif not self.stream.ended:
            try:
                self.stream.append(len(rest), pack(rest))
            except TransferError as error:
                self.error = error
                self.stream.end()

    def mark_gap(self, log: str) -> None:
        self.lost_logs.add(log)
        self.deliver([GAP])
