"""The choices of the closed loop: whether to play, which candidate, and for how long."""

from functools import cache
from typing import NamedTuple, Self

import numpy as np
import torch
from numpy import ndarray as Array

import reservoir_torch as rt
from tasks.bass.accompanist.context import CLOCK_WIDTH, Context
from tasks.bass.accompanist.grid import Grid
from tasks.bass.accompanist.harmony import CANDIDATES
from tasks.bass.accompanist.inputs import Inputs
from tasks.midi import Notes

LENGTHS = np.array([0.5, 1, 2, 4, 8, 16])  # the last is "until the next note"
REST, NOTE, FIRST_CANDIDATE = range(3)
FIRST_LENGTH = FIRST_CANDIDATE + CANDIDATES
OUTPUTS = FIRST_LENGTH + len(LENGTHS)
FED = OUTPUTS - NOTE  # a rest feeds back nothing

_LEGATO = 0.85  # of the gap to the next note
_STRETCH = 32  # steps of feedback that are corrupted together


class Played(NamedTuple):
    """A real part on the grid: its lowest note at each step where it has one."""

    steps: Array
    notes: Notes

    @classmethod
    def of(cls, notes: Notes, grid: Grid) -> Self:
        steps = grid.nearest(notes["start"])
        order = np.lexsort((notes["pitch"], steps))
        steps, first = np.unique(steps[order], return_index=True)
        return cls(steps[steps < len(grid)], notes[order[first]][steps < len(grid)])

    def targets(self, keys: Array, threshold: float) -> Array:
        """The rest's score is a constant, which the chance of a note has to beat."""
        lengths = self.notes["end"] - self.notes["start"]
        gaps = np.diff(self.notes["start"], append=np.inf)
        kinds = np.log2(2 * lengths.clip(0.5, LENGTHS[-1])).round().astype(int)
        rows = np.zeros((len(keys), OUTPUTS), np.float32)
        rows[:, REST], rows[self.steps, NOTE] = threshold, 1
        right = keys[self.steps] == self.notes["pitch"][:, None] % 12
        rows[self.steps, FIRST_CANDIDATE:FIRST_LENGTH] = right
        rows[self.steps, np.where(lengths >= _LEGATO * gaps, -1, FIRST_LENGTH + kinds)] = 1
        return rows


def corrupted_feedback(targets: Array, share: float, rng: np.random.Generator) -> Array:
    """The last step's choices, but for a `share` of the time those of another place in the song.

    Fed only the truth, a readout learns to copy its last notes and stops listening.
    """
    stretches = -(-len(targets) // _STRETCH)
    jumps = 16 * rng.integers(1, 2 * stretches + 1, stretches) * (rng.random(stretches) < share)
    source = (np.arange(len(targets)) + np.repeat(jumps, _STRETCH)[: len(targets)]) % len(targets)
    return np.pad(targets[source[:-1], NOTE:], ((1, 0), (0, 0)))


def input_size(inputs: Inputs) -> int:
    return inputs.rhythm.shape[1] + CLOCK_WIDTH + CANDIDATES + 1


def input_rows(inputs: Inputs, context: Context, scores: Array, moved: Array) -> Array:
    """`moved` is whether the best candidate differs from the step before's."""
    return np.concatenate([context.read(inputs.rhythm)[:, 0], scores, moved[:, None]], 1)


@cache
def sampler(power: float) -> rt.Sampler:
    """An infinite power always takes the best."""
    rule = {"power": power} if power < np.inf else {"temperature": 0}
    onset, *others = torch.eye(OUTPUTS)[:, NOTE:].tensor_split([FIRST_CANDIDATE, FIRST_LENGTH])
    heads = [rt.Head(len(table), table, **rule) for table in others]
    return rt.Sampler([rt.Head(2, onset, rest=REST, **rule), *heads])


def with_density(esn: rt.ESN, density: float) -> rt.ESN:
    """A network that needs `density` times less of a reason to play."""
    bias, other = esn.readout.bias.detach().clone(), esn.around(esn.reservoir, esn.alpha)
    bias[REST] /= density
    other.readout.assign(esn.readout.weight, bias)
    return other


@cache
def place(pitch_class: int, previous: float, register: tuple[int, int, int]) -> int:
    """The octave that is near the note before, and near the middle of (low, middle, high)."""
    low, middle, high = register
    options = range(low + (pitch_class - low) % 12, high + 1, 12)
    return min(options, key=lambda pitch: abs(pitch - middle) + 0.6 * abs(pitch - previous))
