"""What the hub and its bus clients say to each other, as MessagePack."""

from __future__ import annotations

import math

import msgspec

from ..backends.hub_client import checked_name
from ..settings import MB

#: The hub handles a message in one piece, so this bounds how long it keeps other clients waiting.
MAX_MESSAGE_BYTES = 64 * MB

#: How long an `ask` waits unless told otherwise. Nobody may be listening, so it cannot be for ever.
ASK_SECONDS = 30.0


class Envelope(msgspec.Struct, array_like=True):
    """A message whose payload is still packed. The hub fills in `seq` and `time`."""

    id: str
    sender: str
    to: str | None
    type: str
    payload: bytes
    #: The `id` of the message that this one answers.
    reply_to: str | None = None
    #: Whether the sender is waiting for an answer.
    asked: bool = False
    seq: int = 0
    time: float = 0.0

    def check_names(self) -> None:
        checked_name(self.sender, "The sender's name")
        checked_name(self.type, "A message's type")
        if self.to is not None:
            checked_name(self.to, "The addressee's name")


class Post(msgspec.Struct, array_like=True):
    """A request to log `envelope`. With `resent_after`, it may already be there, later than that `seq`."""

    envelope: Envelope
    resent_after: int | None = None
    #: When its sender will have given up, by the clock of the machine that both are on.
    expires: float = math.inf


class Receipt(msgspec.Struct, array_like=True):
    """The answer to a post, and the first frame to a follower: a place in a log, or a refusal."""

    log: str = ""
    seq: int = 0
    error: str = ""


pack = msgspec.msgpack.Encoder().encode
read_post = msgspec.msgpack.Decoder(Post).decode
read_receipt = msgspec.msgpack.Decoder(Receipt).decode
read_envelopes = msgspec.msgpack.Decoder(list[Envelope]).decode
