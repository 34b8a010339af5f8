"""A bus message, as its addressee sees it."""

from __future__ import annotations

from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any

from ..errors import BrowserMagicError, Timeout, TransferError
from ..settings import MB
from ..values import Payload, decode, encode, to_json
from ..waiting import Deadline
from .wire import MAX_MESSAGE_BYTES, Envelope


@dataclass(frozen=True, slots=True)
class Message:
    """`to` is None for a broadcast. `reply_to` is the `id` of the message that this one answers."""

    seq: int
    time: datetime
    sender: str
    to: str | None
    type: str
    payload: Any
    id: str = field(repr=False)
    reply_to: str | None = field(repr=False)
    #: Whether the sender is waiting in `ask`.
    asked: bool = field(repr=False)

    @classmethod
    def open(cls, e: Envelope) -> Message:
        time = datetime.fromtimestamp(e.time, UTC)
        return cls(e.seq, time, e.sender, e.to, e.type, unpacked(e.payload), e.id, e.reply_to, e.asked)

    def as_dict(self) -> dict[str, Any]:
        """The form that pages, HTTP, the command line and MCP see."""
        return {
            "seq": self.seq,
            "time": self.time,
            "sender": self.sender,
            "to": self.to,
            "type": self.type,
            "payload": self.payload,
            "id": self.id,
            "replyTo": self.reply_to,
        }

    def to_json(self) -> bytes:
        """One line. A payload that JSON cannot hold gives way to an `error`, so that a reader can go on."""
        try:
            return to_json(self.as_dict())
        except TransferError as error:
            return to_json(self.as_dict() | {"payload": None, "error": str(error)})


class Gap(TransferError):
    """The hub came back without its log, so messages may have been missed."""

    def __init__(self) -> None:
        super().__init__(
            "There is a gap: the hub restarted without its log, so messages may have been missed. "
            "Reading goes on with the new log; start the hub with --history FILE to keep it."
        )


def packed(payload: Any) -> bytes:
    data = encode(payload, "payload").pack()
    if len(data) > MAX_MESSAGE_BYTES:
        raise TransferError(
            f"A bus message is limited to {MAX_MESSAGE_BYTES // MB} MB, and this one is "
            f"{len(data) / MB:,.1f} MB. Send it in parts, or send the path of a file."
        )
    return data


def unpacked(data: bytes) -> Any:
    return decode(Payload.unpack(data))


def answer_in(envelope: Envelope) -> Any:
    """The payload of a reply, unless it reports that the question could not be answered."""
    payload = unpacked(envelope.payload)
    if envelope.type == "error":
        raise Unanswered(envelope.sender, payload)
    return payload


class Unanswered(BrowserMagicError):
    """`sender` took the question and failed, for `cause`."""

    def __init__(self, sender: str, cause: object) -> None:
        self.sender = sender
        self.cause = cause
        super().__init__(f"{sender} could not answer: {cause}")


def no_answer(to: str, deadline: Deadline) -> Timeout:
    return deadline.missed(
        f"an answer from {to}", "It must be listening under that name before it is asked, and must reply."
    )
