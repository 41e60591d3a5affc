"""Note-ons paired with their note-offs."""

from typing import NamedTuple

import numpy as np
from numpy import ndarray as Array

from tasks.midi import events as kind
from tasks.midi.controls import moments
from tasks.midi.events import Events


class Keys(NamedTuple):
    """Key presses, by track and channel, then by key, then by time. Times are in ticks."""

    line: Array  # 16 times the track, plus the channel
    key: Array
    velocity: Array
    start: Array
    end: Array
    is_closed: Array  # or else its end is made up
    pressed: Array  # the moment of its start
    released: Array

    def select(self, which: slice) -> "Keys":
        return Keys(*(column[which] for column in self))


def keys_of(data: Array, events: Events, tracks: Array, resolution: int) -> tuple[Keys, Array]:
    """The presses, and for each event the one that it starts or ends, or -1."""
    places = np.flatnonzero(events.status & 0xE0 == kind.NOTE_OFF)
    line = tracks[places] * 16 + (events.status[places] & 0x0F)
    code = line * 128 + data[events.start[places]].clip(0, 127)
    order = code.argsort(kind="stable")
    places = places[order]
    code = code[order]
    tick = events.tick[places]
    velocity = data[events.start[places] + 1].clip(0, 127)
    struck = (events.status[places] >= kind.NOTE_ON) & (velocity > 0)
    ons = np.flatnonzero(struck)
    padded = np.concatenate([[-1], code, [-1, -1]])

    def same_key(offset: int) -> Array:
        return padded[ons + offset + 1] == code[ons]

    # A note lasts until the next event of its key, unless that is a late end of the note before.
    late = same_key(-1) & struck[ons - 1] & same_key(2)
    late &= tick.take(ons + 1, mode="clip") == tick[ons]
    is_closed = same_key(1)
    offs = np.where(is_closed, ons + 1 + late, ons)
    keys = Keys(
        line=code[ons] >> 7,
        key=code[ons] & 127,
        velocity=velocity[ons],
        start=tick[ons],
        end=np.where(is_closed, tick[offs], tick[ons] + resolution),
        is_closed=is_closed,
        pressed=moments(events, places[ons]),
        released=moments(events, places[offs]),
    )
    presses = np.full(len(tracks), -1)
    if len(ons):
        latest = struck.cumsum() - 1
        presses[places] = np.where(code[ons[latest]] == code, latest, -1)
    return keys, presses
