"""From a song to the inputs of the closed loop, and from its tokens back to notes."""

from typing import NamedTuple

import numpy as np
from numpy import ndarray as Array
from torch import Tensor

from tasks import midi
from tasks.bass.accompanist import player
from tasks.bass.accompanist.context import Context
from tasks.bass.accompanist.grid import Grid
from tasks.bass.accompanist.harmony import Harmony
from tasks.bass.song import Song
from tasks.midi import Notes

Register = tuple[int, int, int]

VELOCITY = 96


class Heard(NamedTuple):
    """A song as the closed loop gets it."""

    song: Song
    grid: Grid
    times: Array  # at which the steps are played
    keys: Array  # the candidates
    rows: Array
    may_play: Array

    def line(self, tokens: Tensor, register: Register, velocities: Array | None = None) -> Notes:
        _, candidate, length = tokens.numpy(force=True).T
        steps = np.flatnonzero((candidate >= 0) & self.may_play)
        pitches = [register[1]]
        for key in self.keys[steps, candidate[steps]].tolist():
            pitches.append(player.place(key, pitches[-1], register))
        starts = self.times[steps]
        limits = np.append(starts[1:], self.song.steps + 1)[: len(starts)]
        ends = np.minimum(starts + player.LENGTHS[length[steps]], limits)
        loudness = VELOCITY if velocities is None else velocities[steps]
        return midi.make_notes(starts, ends, pitches[1:], loudness)


def grid_of(song: Song, causal: bool) -> Grid:
    return Grid.straight(song) if causal else Grid.following(song)


def listen(harmony: Harmony, song: Song) -> Heard:
    causal = harmony.causal
    context = Context.of(song, grid := grid_of(song, causal), causal)
    keys, chances = harmony.rank(context)
    moved = np.diff(keys[:, 0], prepend=keys[0, 0]) != 0
    rows = player.input_rows(harmony.inputs, context, chances, moved)
    if causal:
        entry = grid.nearest(song.band["start"]).min(initial=len(grid))
        return Heard(song, grid, grid.times[:-1], keys, rows, context.rows > entry)
    may_play = context.rows >= grid.nearest(song.onsets[0])
    return Heard(song, grid, grid.as_played(song.onsets), keys, rows, may_play)
