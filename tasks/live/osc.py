"""OSC datagrams. python-osc reads and writes them; what it would let through is refused here."""

import math
import re
from collections.abc import Iterator, Sequence

import numpy as np
from pythonosc import osc_message
from pythonosc.osc_message_builder import OscMessageBuilder
from pythonosc.parsing import osc_types

type Value = int | float | str | bytes  # an argument of a message

MAX_DATAGRAM = 65_507  # all that UDP carries

_BUNDLE = b"#bundle\0"
_BUNDLE_HEAD = 16  # bytes, with the time tag
_DEEPEST = 8
_TAGS = re.compile(r",[ifhdsbTF]*")
_FIXED_BYTES = {"i": 4, "f": 4, "h": 8, "d": 8, "T": 0, "F": 0}
_LARGEST_FLOAT = 3e38


def split(datagram: bytes, depth: int = 0) -> Iterator[bytes]:
    """The messages of a datagram. A bundle's time is ignored: its messages act at once."""
    if not datagram.startswith(_BUNDLE):
        yield datagram
        return
    end = _BUNDLE_HEAD
    while end != len(datagram):
        start = end + 4
        size = int.from_bytes(datagram[end:start])  # python-osc loops for ever on a negative one
        end = start + size
        if end > len(datagram) or not size or depth == _DEEPEST:
            raise ValueError("the bundle is cut short, or nested too deep")
        yield from split(datagram[start:end], depth + 1)


def decode(message: bytes) -> tuple[str, list[Value]]:
    """A message's address and arguments."""
    try:
        address, start = osc_types.get_string(message, 0)
        type_string = ","
        if start < len(message):
            type_string, start = osc_types.get_string(message, start)
        if not address.startswith("/"):
            raise ValueError("this is not an OSC message: its address has no /")
        if not _TAGS.fullmatch(type_string):
            raise ValueError("arguments must be numbers, strings or blobs")
        tags = type_string.removeprefix(",")
        size = len(message) - start
        if tags.count("f") == len(tags) and size == 4 * len(tags):  # most, and the longest
            return address, np.frombuffer(message, ">f4", offset=start).tolist()
        values = osc_message.OscMessage(message).params
    except (osc_types.ParseError, osc_message.ParseError, UnicodeDecodeError) as error:
        raise ValueError("this is not an OSC message, or it is cut short") from error
    # python-osc would make up the floats that are missing.
    if size != sum(_encoded_size(tag, value) for tag, value in zip(tags, values, strict=True)):
        raise ValueError("the message's length does not match its arguments")
    return address, values


def _encoded_size(tag: str, value: Value) -> int:
    if isinstance(value, str):
        size = len(value.encode()) + 1  # a zero ends it
    elif isinstance(value, bytes):
        size = 4 + len(value)  # its length comes first
    else:
        size = _FIXED_BYTES[tag]
    return 4 * math.ceil(size / 4)


def encode(address: str, values: Sequence[Value] | np.ndarray) -> bytes:
    """A message. An array, of one dimension, is sent as floats."""
    if isinstance(values, np.ndarray):  # the builder takes a microsecond for each
        head = osc_types.write_string(address) + osc_types.write_string("," + "f" * len(values))
        return head + values.clip(-_LARGEST_FLOAT, _LARGEST_FLOAT).astype(">f4").tobytes()
    builder = OscMessageBuilder(address)
    for value in values:
        builder.add_arg(value)
    return builder.build().dgram
