"""The reservoir's states some frames after each onset: what the readout decides by."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import torch
from numpy import ndarray as Array
from torch import Tensor

import reservoir_torch as rt
from tasks.drums.transcriber.frontend import Frames
from tasks.drums.transcriber.onsets import Detector, Onsets

_FRAMES_AT_ONCE = 2048


class Candidates(NamedTuple):
    onsets: Onsets
    rows: Array  # (onsets, features): for each delay the state, and maybe the frame


class Taps:
    """Is given one `Frames` after another. `delays` rise, and are in frames."""

    def __init__(self, reservoir: rt.Reservoir, delays: Sequence[int], with_frames: bool) -> None:
        self.reservoir = reservoir
        self.delays = np.array(delays)
        self.count = 0
        self._with_frames = with_frames
        width = reservoir.size + reservoir.input_size if with_frames else reservoir.size
        self._recent = np.zeros((delays[-1], width), np.float32)
        self._state: Tensor | None = None
        self._detector = Detector(delays)
        # The onsets whose last delay is yet to pass.
        self._onsets = np.zeros(0, int)
        self._levels = np.zeros(0)

    def __call__(self, new: Frames) -> Iterator[Candidates]:
        """The onsets whose last delay passes within these frames."""
        if not len(new.frames):  # as most live blocks are shorter than a frame
            return
        found = self._detector(new.rises)
        self._onsets = np.concatenate([self._onsets, found.frames])
        self._levels = np.concatenate([self._levels, found.levels])
        for start in range(0, len(new.frames), _FRAMES_AT_ONCE):
            frames = new.frames[start : start + _FRAMES_AT_ONCE, : self.reservoir.input_size]
            states = self._advance(frames)
            first = self.count - len(states)
            due = self._onsets.searchsorted(self.count - len(self._recent))
            if due:
                onsets, self._onsets = np.split(self._onsets, [due])
                levels, self._levels = np.split(self._levels, [due])
                rows = states[onsets[:, None] + self.delays - first].reshape(due, -1)
                yield Candidates(Onsets(onsets, levels), rows)

    def _advance(self, frames: Array) -> Array:
        """Run the reservoir on; returns the recent states, and then one for each of `frames`."""
        new, self._state = self.reservoir(torch.from_numpy(frames), self._state, step=self.count)
        kept, width = self._recent.shape
        # By NumPy: torch's threads would go on spinning while the next piece is transformed.
        states = np.empty((kept + len(frames), width), np.float32)
        states[:kept] = self._recent
        states[kept:, : self.reservoir.size] = new.cpu().numpy()
        if self._with_frames:
            states[kept:, self.reservoir.size :] = frames
        self._recent = states[-kept:]
        self.count += len(frames)
        return states
