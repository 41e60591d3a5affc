"""Which pitch classes suit a step.

One network scores each candidate from where that candidate stands, so what it learns in one key
holds in all twelve. Its reservoir has no memory: the taps are its memory.
"""

from typing import NamedTuple

import numpy as np
import torch
from numpy import ndarray as Array

import reservoir_torch as rt
from tasks.bass.accompanist import doubling
from tasks.bass.accompanist.bars import Bars
from tasks.bass.accompanist.context import Context
from tasks.bass.accompanist.grid import Grid
from tasks.bass.accompanist.inputs import Inputs
from tasks.bass.song import Song

CANDIDATES = 4


def candidates(inputs: Inputs, context: Context) -> tuple[Array, Array]:
    """The pitch classes (steps, CANDIDATES), and the network's inputs for each."""
    keys = (context.anchors[:, None] + np.arange(12)) % 12
    promise = context.read(inputs.shortlist, keys, with_clock=False).sum(2)
    keys = np.take_along_axis(keys, (-promise).argsort(1, kind="stable")[:, :CANDIDATES], 1)
    return keys, context.read(inputs.harmony, keys)


class Harmony(NamedTuple):
    """The network that scores pitch classes, and that of `doubling`, which feeds it."""

    esn: rt.ESN
    inputs: Inputs
    doubling: rt.ESN | None = None

    @property
    def causal(self) -> bool:
        return self.inputs.causal

    def grid(self, song: Song) -> Grid:
        return Grid.straight(song) if self.causal else Grid.following(song)

    def context(self, song: Song, grid: Grid, bars: Bars) -> Context:
        doubled = None
        if self.doubling is not None:
            doubled = doubling.signals(self.doubling, song, grid, bars)
        return Context.of(song, grid, self.causal, doubled)

    def rank(self, context: Context) -> tuple[Array, Array]:
        """The candidates (steps, CANDIDATES) from best to worst, and their scores."""
        keys, rows = candidates(self.inputs, context)
        scores = self.esn.stream()(torch.from_numpy(rows))[..., 0].numpy(force=True)
        order = np.arange(len(keys))[:, None], (-scores).argsort(1, kind="stable")
        return keys[order], scores[order]
