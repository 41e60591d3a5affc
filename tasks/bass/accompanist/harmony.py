"""Which pitch classes suit a step.

One network scores each candidate from where that candidate stands, so what it learns in one key
holds in all twelve. Its reservoir has no memory: the taps are its memory.
"""

from collections.abc import Iterable
from typing import NamedTuple, Self

import numpy as np
import torch
from numpy import ndarray as Array

import reservoir_torch as rt
from tasks.bass.accompanist.context import CLOCK_WIDTH, Context
from tasks.bass.accompanist.inputs import PAST_ONLY, Inputs
from tasks.common import networks, trainers
from tasks.common.networks import Config

CANDIDATES = 4


def _candidates(inputs: Inputs, context: Context) -> tuple[Array, Array]:
    """The pitch classes (steps, CANDIDATES), and the network's inputs for each."""
    keys = (context.anchors[:, None] + np.arange(12)) % 12
    promise = context.read(inputs.shortlist, keys, with_clock=False).sum(2)
    keys = np.take_along_axis(keys, (-promise).argsort(1, kind="stable")[:, :CANDIDATES], 1)
    return keys, context.read(inputs.harmony, keys)


class Harmony(NamedTuple):
    esn: rt.ESN
    inputs: Inputs
    learned: rt.Statistics | None = None

    @property
    def causal(self) -> bool:
        return self.inputs is PAST_ONLY

    @classmethod
    def fit(
        cls,
        inputs: Inputs,
        examples: Iterable[tuple[Context, Array, float]],
        settings: Config,
        device: str,
        earlier: rt.Statistics | None,
    ) -> Self:
        """An example is the steps at which a song's bass plays, its pitches, and a weight."""

        def batches() -> Iterable[Config]:
            for context, pitches, weight in examples:
                keys, rows = _candidates(inputs, context)
                right = (keys == pitches[:, None] % 12)[..., None]
                # A sequence for each candidate, so that the threads can share them.
                u, y = (np.ascontiguousarray(part.swapaxes(0, 1)) for part in (rows, right))
                yield {"u": u, "y": y, "weights": np.full((CANDIDATES, len(keys)), weight)}

        memoryless = {"spectral_radius": 0, "recurrent_density": 1e-9, "input_to_readout": True}
        esn = networks.build(
            inputs.harmony.shape[1] + CLOCK_WIDTH, 1, settings | memoryless, device
        )
        return cls(
            esn, inputs, networks.learn(esn.readout, trainers.statistics(esn, batches()), earlier)
        )

    def rank(self, context: Context) -> tuple[Array, Array]:
        """The candidates (steps, CANDIDATES) from best to worst, and their scores."""
        keys, rows = _candidates(self.inputs, context)
        scores = self.esn.stream()(torch.from_numpy(rows))[..., 0].numpy(force=True)
        order = np.arange(len(keys))[:, None], (-scores).argsort(1, kind="stable")
        return keys[order], scores[order]
