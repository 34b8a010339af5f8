"""The client side of the hub's message bus."""

from .client import Bus
from .message import Gap, Message, Unanswered

__all__ = ["Bus", "Gap", "Message", "Unanswered"]
