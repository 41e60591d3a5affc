"""The events of a track chunk, as a table and back.

Taking one part out of a song needs its raw events. symusic and pretty_midi keep neither channels
nor system-exclusive messages, and mido takes longer to parse a song than we have to play it.
"""

from typing import NamedTuple

import numpy as np
from numpy import ndarray as Array

import reservoir_torch as rt
from tasks.midi import codes


class Events(NamedTuple):
    """Event i is its status byte followed by `data[start[i] : end[i]]`."""

    tick: Array
    status: Array
    start: Array
    end: Array

    def select(self, which: Array) -> "Events":
        return Events(*(column[which] for column in self))


def padded(content: bytes) -> Array:
    """A file's bytes, and some zeros, so that any event has bytes after it to peek at."""
    return np.frombuffer(content + bytes(8), np.uint8)


@rt.compiled()
def _variable_length(data: Array, at: int, end: int) -> tuple[int, int]:
    """The number that is written from `at`, seven bits to a byte, and the place after it."""
    value = 0
    for place in range(at, min(at + 4, end)):
        value = value << 7 | data[place] & 0x7F
        if data[place] < 0x80:
            return value, place + 1
    raise ValueError("a track has a broken time or length")


@rt.compiled()
def scan(data: Array, at: int, end: int) -> Array:
    """The columns of `Events` for the track in `data[at:end]`: (4, events)."""
    table = np.empty((4, (end - at) // 2 + 1), np.int64)
    count = 0
    tick = 0
    running_status = 0  # of an event that leaves its own out
    while at < end:
        delta, at = _variable_length(data, at, end)
        tick += delta
        status = running_status
        if at < end and data[at] >= 0x80:
            status = int(data[at])
            at += 1
        start = at
        if status in (codes.SYSEX, codes.ESCAPE, codes.META):
            if status == codes.META:
                at += 1  # its type
            length, at = _variable_length(data, at, end)
            at += length
        elif codes.NOTE_OFF <= status < codes.SYSEX:
            running_status = status
            at += 1 if status & codes.KIND_BITS in (codes.PROGRAM, codes.PRESSURE) else 2
        else:
            raise ValueError("a track has an event of no known kind")
        if at > end:
            raise ValueError("a track ends in the middle of an event")
        table[0, count] = tick
        table[1, count] = status
        table[2, count] = start
        table[3, count] = at
        count += 1
        if status == codes.META and data[start] == codes.END_OF_TRACK:
            break
    return table[:, :count]


def track_chunk(events: Events, data: bytes) -> bytes:
    """A track of `events`, whose bodies are in `data`."""
    delta = np.diff(events.tick, prepend=0)[:, None]
    if delta.max(initial=0) >= 2**28:
        raise ValueError("a silence is too long for a MIDI file")
    # An event's head is its delta, in up to four groups of seven bits, and its status.
    groups = delta >> np.array([21, 14, 7, 0])
    heads = np.column_stack([groups & 0x7F | [0x80, 0x80, 0x80, 0], events.status])
    is_written = np.ones(heads.shape, bool)
    is_written[:, :3] = groups[:, :3] > 0  # leading zeros are left out

    sizes = events.end - events.start
    offsets = sizes.cumsum() - sizes
    places = np.repeat(events.start - offsets, sizes) + np.arange(sizes.sum())
    bodies = np.frombuffer(data, np.uint8)[places]
    head_places = np.repeat(offsets, is_written.sum(1))
    content = np.insert(bodies, head_places, heads[is_written]).tobytes()
    return b"MTrk" + len(content).to_bytes(4) + content


def payload(counted: bytes) -> bytes:
    """What follows the length in a meta or system-exclusive event."""
    end_of_length = next(place for place, byte in enumerate(counted) if byte < 0x80)
    return counted[end_of_length + 1 :]
