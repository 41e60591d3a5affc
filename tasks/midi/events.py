"""The events of a track chunk, as a table and back.

Taking one part out of a song needs its raw events. symusic and pretty_midi keep neither channels
nor system-exclusive messages, and mido takes longer to parse a song than we have to play it.
"""

from typing import NamedTuple

import numpy as np
from numpy import ndarray as Array

import reservoir_torch as rt

NOTE_OFF = 0x80
NOTE_ON = 0x90
CONTROLLER = 0xB0
PROGRAM = 0xC0
PRESSURE = 0xD0
BEND = 0xE0
SYSEX = 0xF0
ESCAPE = 0xF7
META = 0xFF
NAME = 0x03
PORT = 0x21
END_OF_TRACK = 0x2F
TEMPO = 0x51
METRE = 0x58


class Events(NamedTuple):
    """Event i is its status byte followed by `data[start[i] : end[i]]`."""

    tick: Array
    status: Array
    start: Array
    end: Array

    def select(self, which: Array) -> "Events":
        return Events(*(column[which] for column in self))


@rt.compiled()
def _quantity(data: Array, at: int, end: int) -> tuple[int, int]:
    value = 0
    for place in range(at, min(at + 4, end)):
        value = value << 7 | data[place] & 0x7F
        if data[place] < 0x80:
            return value, place + 1
    raise ValueError("a track has a broken time or length")


@rt.compiled()
def scan(data: Array, at: int, end: int) -> Array:
    """The columns of `Events` for the track in `data[at:end]`."""
    table = np.empty((4, (end - at) // 2 + 1), np.int64)
    count = tick = running = 0
    while at < end:
        delta, at = _quantity(data, at, end)
        tick = tick + delta
        status = running
        if at < end and data[at] >= 0x80:
            status = int(data[at])
            at = at + 1
        start = at
        if status in (SYSEX, ESCAPE, META):
            length, at = _quantity(data, at + (status == META), end)
            at += length
        elif NOTE_OFF <= status < SYSEX:
            running = status
            at += 1 if status & 0xF0 in (PROGRAM, PRESSURE) else 2
        else:
            raise ValueError("a track has an event of no known kind")
        if at > end:
            raise ValueError("a track ends in the middle of an event")
        table[0, count] = tick
        table[1, count] = status
        table[2, count] = start
        table[3, count] = at
        count += 1
        if status == META and data[start] == END_OF_TRACK:
            break
    return table[:, :count]


def track_chunk(events: Events, data: bytes) -> bytes:
    delta = np.diff(events.tick, prepend=0)[:, None]
    if delta.max(initial=0) >= 2**28:
        raise ValueError("a silence is too long for a MIDI file")
    groups = delta >> np.array([21, 14, 7, 0])
    heads = np.column_stack([groups & 0x7F | [0x80, 0x80, 0x80, 0], events.status])
    used = np.ones(heads.shape, bool)
    used[:, :3] = groups[:, :3] > 0
    sizes = events.end - events.start
    offsets = sizes.cumsum() - sizes
    places = np.repeat(events.start - offsets, sizes) + np.arange(sizes.sum())
    bodies = np.frombuffer(data, np.uint8)[places]
    content = np.insert(bodies, np.repeat(offsets, used.sum(1)), heads[used]).tobytes()
    return b"MTrk" + len(content).to_bytes(4) + content


def payload(counted: bytes) -> bytes:
    """What follows the length in a meta or system-exclusive event."""
    return counted[next(n for n, byte in enumerate(counted, 1) if byte < 0x80) :]
