"""Note-ons paired with their note-offs."""

from typing import NamedTuple

import numpy as np
from numpy import ndarray as Array

from tasks.midi import codes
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
    # Note-ons and note-offs, sorted so that those of one key of one line are together.
    places = np.flatnonzero(events.status < codes.KEY_PRESSURE)
    line = tracks[places] * codes.CHANNELS + (events.status[places] & codes.CHANNEL_BITS)
    line_and_key = line * 128 + data[events.start[places]].clip(0, 127)
    order = line_and_key.argsort(kind="stable")
    places = places[order]
    line_and_key = line_and_key[order]
    tick = events.tick[places]
    velocity = data[events.start[places] + 1].clip(0, 127)
    is_on = (events.status[places] >= codes.NOTE_ON) & (velocity > 0)
    ons = np.flatnonzero(is_on)
    padded = np.concatenate([[-1], line_and_key, [-1, -1]])

    def same_key(offset: int) -> Array:
        """For each note-on, whether the event so many places after it is of its key."""
        return padded[ons + offset + 1] == line_and_key[ons]

    # A note lasts until the next event of its key, unless that is a late end of the note before.
    next_is_late_end = same_key(-1) & is_on[ons - 1] & same_key(2)
    next_is_late_end &= tick.take(ons + 1, mode="clip") == tick[ons]
    closing = np.where(next_is_late_end, ons + 2, ons + 1)
    is_closed = same_key(1)
    offs = np.where(is_closed, closing, ons)
    keys = Keys(
        line=line_and_key[ons] // 128,
        key=line_and_key[ons] % 128,
        velocity=velocity[ons],
        start=tick[ons],
        end=np.where(is_closed, tick[offs], tick[ons] + resolution),
        is_closed=is_closed,
        pressed=moments(events, places[ons]),
        released=moments(events, places[offs]),
    )
    presses = np.full(len(tracks), -1)
    if len(ons):
        latest_press = is_on.cumsum() - 1
        is_of_same_key = line_and_key[ons[latest_press]] == line_and_key
        presses[places] = np.where(is_of_same_key, latest_press, -1)
    return keys, presses
