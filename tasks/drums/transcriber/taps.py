"""The reservoir's states some frames after each onset: what the readout decides by."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import torch
from numpy import ndarray as Array
from torch import Tensor

import reservoir_torch as rt
from tasks.drums.transcriber.ears import Heard, times_of

_FRAMES_AT_ONCE = 2048


class Candidates(NamedTuple):
    times: Array  # seconds
    levels: Array
    rows: Array  # (onsets, delays * units)


class Taps:
    """Is given one `Heard` after another. `delays` rise, and are in frames."""

    def __init__(self, reservoir: rt.Reservoir, delays: Sequence[int]) -> None:
        self.reservoir, self.delays, self.count = reservoir, np.array(delays), 0
        self._recent = np.zeros((delays[-1], reservoir.size), np.float32)
        self._state: Tensor | None = None
        self._onsets, self._levels = np.zeros(0, int), np.zeros(0)

    def __call__(self, heard: Heard) -> Iterator[Candidates]:
        self._onsets = np.concatenate([self._onsets, heard.onsets])
        self._levels = np.concatenate([self._levels, heard.levels])
        kept = len(self._recent)
        for start in range(0, len(heard.frames), _FRAMES_AT_ONCE):
            frames = torch.from_numpy(heard.frames[start : start + _FRAMES_AT_ONCE])
            new, self._state = self.reservoir(frames, self._state, step=self.count)
            # By NumPy: torch's threads would go on spinning while the next piece is transformed.
            states, first = np.concatenate([self._recent, new.cpu().numpy()]), self.count - kept
            self._recent, self.count = states[-kept:], self.count + len(new)
            if ripe := self._onsets.searchsorted(self.count - kept):
                onsets, self._onsets = np.split(self._onsets, [ripe])
                levels, self._levels = np.split(self._levels, [ripe])
                rows = states[onsets[:, None] + self.delays - first].reshape(ripe, -1)
                yield Candidates(times_of(onsets), levels, rows)
