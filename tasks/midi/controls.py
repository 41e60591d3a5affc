"""The messages that change how a channel sounds, whichever standard they come in."""

from collections.abc import Iterator
from enum import IntEnum, auto
from typing import NamedTuple

import numpy as np
from numpy import ndarray as Array

from tasks.midi import codes
from tasks.midi.events import Events, payload

EVERY_CHANNEL = -1
PEDAL_DOWN = 64  # the least value of a pedal that is down
FULL_BEND = 8192  # a bend's value is from minus this to just under it
_LAST_TICK = 2**36  # later than any note, and small enough for `moments`


class Control(IntEnum):
    """Controllers by their numbers, and after them the other messages."""

    BANK = 0
    DATA = 6
    DATA_FINE = 38
    SUSTAIN = 64
    SOSTENUTO = 66
    NRPN_FINE = 98
    NRPN = 99
    RPN_FINE = 100
    RPN = 101
    SOUND_OFF = 120
    RESET_CONTROLLERS = 121
    NOTES_OFF = 123
    PROGRAM = codes.PROGRAM
    BEND = codes.BEND
    RESET = auto()  # its value is a Standard
    RHYTHM = auto()
    KEY_SHIFT = auto()
    RECEIVE = auto()  # the channel that a part of the synthesiser listens to


class Standard(IntEnum):
    GM = auto()
    GM2 = auto()
    GS = auto()
    XG = auto()


class _Message(NamedTuple):
    channel: int
    control: Control
    value: int


_FIELDS = np.dtype(
    [(name, int) for name in ("event", "moment", "tick", "track", "channel", "control", "value")]
)
_FOLLOWED = np.isin(range(256), list(Control))

# System-exclusive messages without their second byte, which is the device's number.
_GS = b"\x41\x42\x12"
_XG = b"\x43\x4c"
_RESETS = {
    b"\x7e\x09\x01": Standard.GM,
    b"\x7e\x09\x03": Standard.GM2,
    _GS + b"\x40\x00\x7f": Standard.GS,
    _GS + b"\x00\x00\x7f": Standard.GS,  # the SC-88's "system mode set"
    _XG + b"\x00\x00\x7e": Standard.XG,
    _XG + b"\x00\x00\x7f": Standard.XG,
}
_GS_PARAMETER = _GS + b"\x40"
_XG_PART_PARAMETER = _XG + b"\x08"
_GS_PART_BLOCKS = range(0x10, 0x20)
_GS_CHANNELS = (9, *range(9), *range(10, 16))  # GS counts its parts from the drums
_GS_ADDRESSES = {
    0x00: Control.BANK,
    0x01: Control.PROGRAM,
    0x02: Control.RECEIVE,
    0x15: Control.RHYTHM,
    0x16: Control.KEY_SHIFT,
}
_XG_ADDRESSES = {
    0x01: Control.BANK,
    0x03: Control.PROGRAM,
    0x04: Control.RECEIVE,
    0x07: Control.RHYTHM,
    0x08: Control.KEY_SHIFT,
}


def moments(events: Events, places: Array) -> Array:
    """Numbers that put these events in the order in which a player sends them."""
    return events.tick[places].clip(max=_LAST_TICK) * len(events.tick) + places


def controls_of(data: Array, events: Events, tracks: Array) -> Array:
    """Rows of event, moment, tick, track, channel, control and value, in order of their moment."""
    table = np.concatenate([_channel_messages(data, events), _exclusive_messages(data, events)])
    places, channel, control, value = table.T
    rows = np.empty(len(places), _FIELDS)
    rows["event"] = places
    rows["moment"] = moments(events, places)
    rows["tick"] = events.tick[places]
    rows["track"] = tracks[places]
    rows["channel"] = channel
    rows["control"] = control
    rows["value"] = value
    # A reset is not meant to undo what other tracks set on the same tick.
    is_reset = control == Control.RESET
    rows["moment"][is_reset] -= places[is_reset] + 1
    return rows.take(rows["moment"].argsort(kind="stable"))


def _channel_messages(data: Array, events: Events) -> Array:
    """Rows of the event, the channel, the control and its value."""
    places = np.flatnonzero((events.status >= codes.CONTROLLER) & (events.status < codes.SYSEX))
    messages = events.select(places)
    kind = messages.status & codes.KIND_BITS
    channel = messages.status & codes.CHANNEL_BITS
    first_byte = data[messages.start].clip(0, 127).astype(int)
    last_byte = data[messages.end - 1].clip(0, 127).astype(int)
    control = np.where(kind == codes.CONTROLLER, first_byte, kind)
    value = np.where(kind == codes.BEND, (last_byte << 7 | first_byte) - FULL_BEND, last_byte)
    return np.column_stack([places, channel, control, value])[_FOLLOWED[control]]


def _exclusive_messages(data: Array, events: Events) -> Array:
    """Rows of the event, the channel, the control and its value."""
    found = list[tuple[int, _Message]]()
    for place in np.flatnonzero(events.status == codes.SYSEX).tolist():
        body = payload(data[events.start[place] : events.end[place]].tobytes())
        found += [(place, message) for message in _parse(body)]
    # A part that listens to channel 10 as a second kit says nothing about its own channel.
    listens_to = {
        message.channel: message.value for _, message in found if message.control == Control.RECEIVE
    }
    rows = []
    for place, message in found:
        channel = message.channel
        if message.control != Control.RECEIVE:
            channel = listens_to.get(channel, channel)
        if channel < codes.CHANNELS:
            rows.append((place, channel, message.control.value, message.value))
    return np.array(rows, int).reshape(-1, 4)


def _parse(body: bytes) -> Iterator[_Message]:
    # Master transposition is left out: it moves a new part along with the others.
    body = body[:1] + body[2:].removesuffix(b"\xf7")
    for prefix, standard in _RESETS.items():
        if body.startswith(prefix):
            yield _Message(EVERY_CHANNEL, Control.RESET, standard)
    if body.startswith(_GS_PARAMETER) and len(body) >= len(_GS_PARAMETER) + 4:
        block, address, *values, _checksum = body.removeprefix(_GS_PARAMETER)
        if block in _GS_PART_BLOCKS:
            channel = _GS_CHANNELS[_GS_PART_BLOCKS.index(block)]
            yield from _part_parameters(channel, _GS_ADDRESSES, address, values)
    elif body.startswith(_XG_PART_PARAMETER) and len(body) >= len(_XG_PART_PARAMETER) + 3:
        channel, address, *values = body.removeprefix(_XG_PART_PARAMETER)
        yield from _part_parameters(channel, _XG_ADDRESSES, address, values)


def _part_parameters(
    channel: int, controls: dict[int, Control], first_address: int, values: list[int]
) -> Iterator[_Message]:
    for address, value in enumerate(values, first_address):
        if address in controls:
            yield _Message(channel, controls[address], min(value, 127))
