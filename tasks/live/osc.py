"""OSC datagrams. python-osc reads and writes them; what it would let through is refused here."""

import re
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from pythonosc import osc_message
from pythonosc.osc_message_builder import OscMessageBuilder
from pythonosc.parsing import osc_types

MAX_DATAGRAM = 65_507  # all that UDP carries

_BUNDLE = b"#bundle\0"
_DEEPEST = 8
_TAGS = re.compile(r",[ifhdsbTF]*")
_BYTES = {"i": 4, "f": 4, "h": 8, "d": 8}


def split(datagram: bytes, depth: int = 0) -> Iterator[bytes]:
    """The messages of a datagram. A bundle's time is ignored: its messages act at once."""
    if not datagram.startswith(_BUNDLE):
        yield datagram
        return
    start = 16
    while start != len(datagram):
        # python-osc would loop for ever on a negative size.
        end = start + 4 + int.from_bytes(datagram[start : start + 4])
        if end > len(datagram) or end == start + 4 or depth == _DEEPEST:
            raise ValueError("the bundle is cut short, or nested too deep")
        yield from split(datagram[start + 4 : end], depth + 1)
        start = end


def decode(message: bytes) -> tuple[str, list[Any]]:
    try:
        address, start = osc_types.get_string(message, 0)
        tags, start = osc_types.get_string(message, start) if message[start:] else (",", start)
        if not address.startswith("/"):
            raise ValueError("this is not an OSC message: its address has no /")
        if not _TAGS.fullmatch(tags):
            raise ValueError("arguments must be numbers, strings or blobs")
        if tags.count("f") == len(tags) - 1 == (len(message) - start) / 4:  # most, and the longest
            return address, np.frombuffer(message, ">f4", offset=start).tolist()
        values = osc_message.OscMessage(message).params
    except (osc_types.ParseError, osc_message.ParseError, UnicodeDecodeError) as error:
        raise ValueError("this is not an OSC message, or it is cut short") from error
    for tag, value in zip(tags[1:], values, strict=True):
        start += _BYTES.get(tag, 0) if tag not in "sb" else _padded(value)
    if start != len(message):  # python-osc would make up the floats that are missing
        raise ValueError("the message's length does not match its arguments")
    return address, values


def _padded(value: str | bytes) -> int:
    return len(value.encode()) // 4 * 4 + 4 if isinstance(value, str) else (len(value) + 7) // 4 * 4


def encode(address: str, values: Sequence[Any] | np.ndarray) -> bytes:
    if isinstance(values, np.ndarray):  # the builder takes a microsecond for each
        head = map(osc_types.write_string, (address, "," + "f" * len(values)))
        return b"".join([*head, values.clip(-3e38, 3e38).astype(">f4").tobytes()])
    builder = OscMessageBuilder(address)
    for value in values:
        builder.add_arg(value)
    return builder.build().dgram
