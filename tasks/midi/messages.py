"""New events, and track chunks of them."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy import ndarray as Array

from tasks.midi import codes
from tasks.midi.events import Events, track_chunk
from tasks.midi.notes import Notes
from tasks.midi.parts import Part

_LONGEST_META = 127  # bytes, so that its length takes one


class TimedMessage(NamedTuple):
    tick: int
    status: int
    body: bytes  # what follows the status


def meta(meta_type: int, content: bytes, tick: int = 0) -> TimedMessage:
    content = content[:_LONGEST_META]
    return TimedMessage(tick, codes.META, bytes([meta_type, len(content)]) + content)


def tempo(seconds_a_sixteenth: float, tick: int) -> TimedMessage:
    microseconds_a_quarter = round(seconds_a_sixteenth * 4e6)
    return meta(codes.TEMPO, microseconds_a_quarter.to_bytes(3), tick)


def metre(beats: int, value: int, tick: int) -> TimedMessage:
    log_value = value.bit_length() - 1
    return meta(codes.METRE, bytes([beats, log_value, 24, 8]), tick)  # a click each quarter note


def program(channel: int, number: int, tick: int) -> TimedMessage:
    return TimedMessage(tick, codes.PROGRAM | channel, bytes([number]))


def controller(channel: int, number: int, value: int, tick: int) -> TimedMessage:
    return TimedMessage(tick, codes.CONTROLLER | channel, bytes([number, value]))


def ticks_of(sixteenths: Array, resolution: int) -> Array:
    return np.rint(sixteenths * resolution / 4).astype(int)


def part_chunk(part: Part, notes: Notes, resolution: int, setup: Sequence[TimedMessage]) -> bytes:
    """A track with the part's name, `setup`, its program and `notes`."""
    starts = ticks_of(notes["start"], resolution)
    ends = np.maximum(ticks_of(notes["end"], resolution), starts + 1)
    bodies = [bytes(pair) for pair in notes[["pitch", "velocity"]].tolist()]
    messages = [
        meta(codes.NAME, part.name.encode(errors="replace")),
        *setup,
        program(part.channel, part.program, tick=0),
    ]
    # On one tick, a note must end before the next of its pitch starts.
    for ticks, kind in ((ends, codes.NOTE_OFF), (starts, codes.NOTE_ON)):
        for tick, body in zip(ticks.tolist(), bodies, strict=True):
            messages.append(TimedMessage(tick, kind | part.channel, body))
    return chunk(messages)


def chunk(messages: Sequence[TimedMessage]) -> bytes:
    """A track. Messages on the same tick stay in the order that they are given in."""
    ordered = sorted(messages, key=lambda message: message.tick)
    ordered.append(meta(codes.END_OF_TRACK, b"", ordered[-1].tick))
    ticks, statuses, bodies = zip(*ordered, strict=True)
    edges = np.cumsum([0, *map(len, bodies)])
    events = Events(np.array(ticks), np.array(statuses), start=edges[:-1], end=edges[1:])
    return track_chunk(events, b"".join(bodies))
