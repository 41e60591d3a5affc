"""The frames at which a drum may have been struck."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy import ndarray as Array

import reservoir_torch as rt
from tasks.drums.transcriber.bands import FRAME_RATE

_LAG = 0.009  # seconds from a hit to the end of its onset's frame
_WEAKEST = 0.05  # low: the readout rejects what is no hit
_BEFORE = 6  # frames before an onset that must all be weaker
_AFTER = 2  # frames after it that must be no stronger, if the readout waits so long


class Onsets(NamedTuple):
    frames: Array  # their numbers, counted from the start of the audio
    levels: Array  # their new power beside the running peak, in decibels

    @property
    def times(self) -> Array:
        """The seconds at which the drums were struck."""
        return (self.frames / FRAME_RATE - _LAG).clip(0)


@rt.compiled(nogil=True)
def _peaks(strengths: Array, wait: int) -> Array:
    found = np.zeros(len(strengths), np.bool_)
    for t in range(_BEFORE, len(strengths) - wait):
        before = strengths[t - _BEFORE : t].max()
        after = strengths[t + 1 : t + 1 + wait].max()
        found[t] = strengths[t] > max(before, _WEAKEST) and strengths[t] >= after
    return np.flatnonzero(found)


class Detector:
    """Knows of each onset by the last of the readout's `delays`."""

    def __init__(self, delays: Sequence[int]) -> None:
        self._wait = min(_AFTER, delays[-1])
        self._recent = np.zeros((_BEFORE + self._wait, 2))
        self._count = 0

    def __call__(self, rises: Array) -> Onsets:
        """`rises` are the next frames', as in `Frames`."""
        both = np.concatenate([self._recent, rises])
        self._recent = both[len(rises) :]
        self._count += len(rises)
        strengths, levels = both.T
        places = _peaks(np.ascontiguousarray(strengths), self._wait)
        return Onsets(places - len(both) + self._count, levels[places + 1])
