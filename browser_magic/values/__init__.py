"""The one codec for results, inputs, messages and callables. `tables` adds DataFrames, on demand."""

from .decoding import decode, decode_batch
from .encoding import encode
from .payload import Opaque, Payload
from .plain import to_json

__all__ = ["Opaque", "Payload", "decode", "decode_batch", "encode", "to_json"]
