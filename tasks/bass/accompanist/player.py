"""What the player's network puts out, and draws in its closed loop."""

import math
from collections.abc import Sequence
from enum import IntEnum, auto
from functools import cache
from typing import NamedTuple, Self

import numpy as np
import torch
from numpy import ndarray as Array
from torch import Tensor

import reservoir_torch as rt
from tasks.bass.accompanist.analysis import SongAnalysis
from tasks.bass.accompanist.chords import ROLES, Role
from tasks.bass.accompanist.grid import Grid
from tasks.midi import Notes

LENGTHS = np.array([0.5, 1, 2, 4, 8, 16])  # the last is "until the next note"


class Output(IntEnum):
    """All but REST and PLAYING are zero where no note starts, so over NOTE they are means."""

    REST = 0  # a constant, which the chance of a note has to beat
    NOTE = 1
    ROLE = 2  # one for each role
    ECHO = ROLE + ROLES  # the note of a given riff
    LENGTH = ECHO + 1  # one for each of LENGTHS
    BELOW = LENGTH + len(LENGTHS)  # the chord's root as the bass placed it
    WITHIN = auto()
    ABOVE = auto()  # by an octave or more
    ACCENT = auto()  # from here on, outputs are read but not drawn
    GATE = auto()  # length over the time to the next note
    MOVE = auto()  # to another pitch class
    STEP = auto()  # by one or two semitones
    JUMP = auto()  # by an octave
    PLAYING = auto()  # anywhere in this bar


OUTPUTS = Output.PLAYING + 1
OF_A_NOTE = slice(Output.NOTE, Output.PLAYING)  # the outputs that are zero at a rest
VELOCITY_UNIT = 10

# Where the sampler's heads start, after the one for rest or note.
_FIRSTS = tuple(map(int, (Output.ROLE, Output.LENGTH, Output.BELOW, Output.ACCENT)))
_IS_FED = np.isin(range(OUTPUTS), range(Output.NOTE, Output.ACCENT)).astype(np.float32)
_LEGATO = 0.7  # of the gap to the next note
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
        within = steps < len(grid)
        return cls(steps[within], notes[order[first]][within])

    def targets(self, analysis: SongAnalysis) -> Array:
        """(steps, OUTPUTS), with REST and ECHO at zero. There must be a note."""
        steps = self.steps
        pitches = self.notes["pitch"]
        lengths = self.notes["end"] - self.notes["start"]
        gaps = np.diff(self.notes["start"], append=np.inf)
        kinds = np.log2(2 * lengths.clip(0.5, LENGTHS[-1])).round().astype(int)
        kinds[lengths >= _LEGATO * gaps] = len(LENGTHS) - 1
        moves = abs(np.diff(pitches, prepend=pitches[0]))
        accents = (self.notes["velocity"] - self.notes["velocity"].mean()) / VELOCITY_UNIT

        rows = np.zeros((len(analysis.grid), OUTPUTS), np.float32)
        rows[steps, Output.NOTE] = 1
        rows[steps, Output.ROLE : Output.ECHO] = analysis.keys[steps] == pitches[:, None] % 12
        rows[steps, Output.LENGTH + kinds] = 1
        rows[steps, Output.WITHIN + self._octaves(analysis)] = 1
        rows[steps, Output.ACCENT] = accents.clip(-2, 2)
        rows[steps, Output.GATE] = (lengths / gaps).clip(0.5, 1)
        rows[steps, Output.MOVE] = moves % 12 != 0
        rows[steps, Output.STEP] = np.isin(moves, (1, 2))
        rows[steps, Output.JUMP] = moves == 12
        rows[:, Output.PLAYING] = (analysis.bars.sums(rows[:, Output.NOTE]) > 0)[
            analysis.bars.of_step
        ]
        return rows

    def _octaves(self, analysis: SongAnalysis) -> Array:
        """-1, 0 or 1, from the lowest root that the bass plays in the same chord and bar."""
        pitches = self.notes["pitch"]
        roots = analysis.keys[self.steps, Role.ROOT]
        stretch = ((analysis.chords.since == 0) | (analysis.bars.positions == 0)).cumsum()[
            self.steps
        ]
        lowest = np.full(stretch[-1] + 1, np.inf)
        np.minimum.at(lowest, stretch, np.where(pitches % 12 == roots, pitches, np.inf))
        usual = roots + 12 * np.round((np.median(pitches) - 2 - roots) / 12)
        placed = np.where(np.isfinite(lowest[stretch]), lowest[stretch], usual)
        return ((pitches - placed) // 12).clip(-1, 1).astype(int)


def corrupted_feedback(targets: Array, fraction: float, rng: np.random.Generator) -> Array:
    """The last step's choices, but for a `fraction` of the time those of another place in the song.

    Fed only the truth, a readout learns to copy its last notes and stops listening.
    """
    stretches = math.ceil(len(targets) / _STRETCH)
    jumps = 16 * rng.integers(1, 2 * stretches + 1, stretches)  # whole bars of 4/4
    jumps *= rng.random(stretches) < fraction
    source = (np.arange(len(targets)) + np.repeat(jumps, _STRETCH)[: len(targets)]) % len(targets)
    choices = targets[source[:-1]] * _IS_FED
    roles = choices[:, Output.ROLE : Output.LENGTH]
    roles *= roles.cumsum(1) == 1  # a note may have several, but one is drawn
    return np.pad(choices, ((1, 0), (0, 0)))


def sampler(power: float, embeddings: Tensor, firsts: Sequence[int]) -> rt.Sampler:
    """Draws rest or note, and then from the outputs that start at each of `firsts`.

    An infinite power always takes the best.
    """
    rule = {"power": power} if power < np.inf else {"temperature": 0}
    onset, *others = embeddings.tensor_split(list(firsts))
    heads = [rt.Head(len(table), table, **rule) for table in others]
    return rt.Sampler([rt.Head(2, onset, rest=0, **rule), *heads])


def heated(power: float, temperature: float) -> float:
    # Cubed, because the power is so high that halving it changes hardly a note.
    return power / min(temperature, 100) ** 3 if temperature > 1e-9 else np.inf


@cache
def note_sampler(power: float) -> rt.Sampler:
    return sampler(power, torch.from_numpy(np.diag(_IS_FED)), _FIRSTS)


def fed_back(tokens: Array) -> Array:
    """(steps, OUTPUTS): what the tokens of `note_sampler` feed back."""
    fed = np.zeros((len(tokens), OUTPUTS), np.float32)
    steps = np.flatnonzero(tokens[:, 0] == Output.NOTE)
    fed[steps[:, None], tokens[steps] + (0, *_FIRSTS)] = 1
    return fed * _IS_FED
