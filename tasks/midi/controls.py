"""The messages that change how a channel sounds, whichever standard they come in."""

from collections.abc import Iterator
from enum import IntEnum, auto
from typing import NamedTuple

import numpy as np
from numpy import ndarray as Array

from tasks.midi import events as kind
from tasks.midi.events import Events

EVERY_CHANNEL = -1
PEDAL_DOWN = 64  # the least value of a pedal that is down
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
    PROGRAM = kind.PROGRAM
    BEND = kind.BEND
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
    family = events.status & 0xF0
    places = np.flatnonzero((family >= kind.CONTROLLER) & (family < kind.SYSEX))
    family = family[places]
    first = data[events.start[places]].clip(0, 127).astype(int)
    last = data[events.end[places] - 1].clip(0, 127).astype(int)
    control = np.where(family == kind.CONTROLLER, first, family)
    value = np.where(family == kind.BEND, (last << 7 | first) - 8192, last)
    voiced = np.column_stack([places, events.status[places] & 0x0F, control, value])
    exclusive = np.array(_exclusive(data, events), int).reshape(-1, 4)
    places, channel, control, value = np.concatenate([voiced[_FOLLOWED[control]], exclusive]).T

    rows = np.empty(len(places), _FIELDS)
    rows["event"] = places
    rows["moment"] = moments(events, places)
    rows["tick"] = events.tick[places]
    rows["track"] = tracks[places]
    rows["channel"] = channel
    rows["control"] = control
    rows["value"] = value
    # A reset is not meant to undo what other tracks set on the same tick.
    resets = control == Control.RESET
    rows["moment"][resets] -= places[resets] + 1
    return rows.take(rows["moment"].argsort(kind="stable"))


def _exclusive(data: Array, events: Events) -> list[tuple[int, int, int, int]]:
    """Rows of the event, the channel, the control and its value."""
    found = [
        (place, message)
        for place in np.flatnonzero(events.status == kind.SYSEX).tolist()
        for message in _parse(kind.payload(data[events.start[place] : events.end[place]].tobytes()))
    ]
    # A part that listens to channel 10 as a second kit says nothing about its own channel.
    moved = {one.channel: one.value for _, one in found if one.control == Control.RECEIVE}
    rows = []
    for place, (channel, control, value) in found:
        heard_on = channel if control == Control.RECEIVE else moved.get(channel, channel)
        if heard_on < 16:
            rows.append((place, heard_on, control.value, value))
    return rows


def _parse(body: bytes) -> Iterator[_Message]:
    # Master transposition is left out: it moves a new part along with the others.
    body = body[:1] + body[2:].removesuffix(b"\xf7")
    for prefix, standard in _RESETS.items():
        if body.startswith(prefix):
            yield _Message(EVERY_CHANNEL, Control.RESET, standard)
    if body.startswith(_GS + b"\x40") and len(body) > 7 and body[4] >> 4 == 1:
        yield from _part(_GS_CHANNELS[body[4] & 0x0F], _GS_ADDRESSES, body[5], body[6:-1])
    elif body.startswith(_XG + b"\x08") and len(body) > 5:
        yield from _part(body[3], _XG_ADDRESSES, body[4], body[5:])


def _part(channel: int, known: dict[int, Control], first: int, values: bytes) -> Iterator[_Message]:
    for address, value in enumerate(values, first):
        if address in known:
            yield _Message(channel, known[address], min(value, 127))
