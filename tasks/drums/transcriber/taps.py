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
        width = reservoir.size + with_frames * reservoir.input_size
        self._recent = np.zeros((delays[-1], width), np.float32)
        self._state: Tensor | None = None
        self._detector = Detector(delays)
        self._onsets = np.zeros(0, int)
        self._levels = np.zeros(0)

    def __call__(self, heard: Frames) -> Iterator[Candidates]:
        if not len(heard.frames):  # as most live blocks are shorter than a frame
            return
        found = self._detector(heard.rises)
        self._onsets = np.concatenate([self._onsets, found.frames])
        self._levels = np.concatenate([self._levels, found.levels])
        kept = len(self._recent)
        for start in range(0, len(heard.frames), _FRAMES_AT_ONCE):
            frames = heard.frames[start : start + _FRAMES_AT_ONCE, : self.reservoir.input_size]
            new, self._state = self.reservoir(
                torch.from_numpy(frames), self._state, step=self.count
            )
            # By NumPy: torch's threads would go on spinning while the next piece is transformed.
            states = np.empty((kept + len(frames), self._recent.shape[1]), np.float32)
            states[:kept] = self._recent
            states[kept:, : self.reservoir.size] = new.cpu().numpy()
            if self._with_frames:
                states[kept:, self.reservoir.size :] = frames
            first = self.count - kept
            self._recent, self.count = states[-kept:], self.count + len(frames)
            if ripe := self._onsets.searchsorted(self.count - kept):
                onsets, self._onsets = np.split(self._onsets, [ripe])
                levels, self._levels = np.split(self._levels, [ripe])
                rows = states[onsets[:, None] + self.delays - first].reshape(ripe, -1)
                yield Candidates(Onsets(onsets, levels), rows)
