"""The points in time at which the bass may play: sixteenths, unless the band plays otherwise."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy import ndarray as Array

from tasks.bass.song import Song

_DIVISIONS = np.array([4, 6, 8])  # of a quarter note; 6 has the triplets and the swing
_MISS = 0.2  # sixteenths by which a note is off a grid, and not just played by a human
_PENALTIES = np.array([0, 0.12, 0.2])  # of each division, in missed notes for each note
_NEIGHBOURS = np.hanning(11)  # weights of the quarter notes around one


@dataclass(frozen=True)
class Grid:
    times: Array  # in sixteenths, with one more for the end

    @classmethod
    def straight(cls, song: Song) -> Self:
        return cls(np.arange(song.steps + 1.0))

    @classmethod
    def following(cls, song: Song) -> Self:
        """Each quarter note is divided as the notes in and around it ask."""
        starts = song.onsets
        count = song.steps // 4 + 1
        quarter = np.minimum((starts + _MISS) // 4, count - 1).astype(int)
        misses = []
        for division in _DIVISIONS:
            error = abs((starts * division / 4 + 0.5) % 1 - 0.5) * 4 / division
            # A finer grid has to fit more closely, or it would win on sloppy playing.
            tolerance = _MISS if division == 4 else _MISS / 2
            missed = np.bincount(quarter, error > tolerance, count)
            around = np.convolve(missed, _NEIGHBOURS)[5:-5] / _NEIGHBOURS.sum()
            misses.append(missed + around)
        notes = np.bincount(quarter, minlength=count)
        penalty = _PENALTIES[:, None] * (notes + 4)
        divisions = _DIVISIONS[(misses + penalty).argmin(0)]
        part = np.arange(divisions.sum()) - np.repeat(divisions.cumsum() - divisions, divisions)
        quarters = np.repeat(np.arange(count), divisions)
        times = 4 * (quarters + part / np.repeat(divisions, divisions))
        return cls(np.append(times[times < song.steps], song.steps))

    def __len__(self) -> int:
        return len(self.times) - 1

    @property
    def swung(self) -> Array:
        """(steps,) whether each is a sixth of a quarter note."""
        return abs(np.diff(self.times) - 4 / 6) < 0.01

    def nearest(self, times: Array) -> Array:
        """The step of each time; `len(self)` past the end."""
        return ((self.times[:-1] + self.times[1:]) / 2).searchsorted(times, "right")

    def within(self, times: Array) -> Array:
        """As `nearest`, but the last step for what is past the end."""
        return self.nearest(times).clip(max=len(self) - 1)

    def as_played(self, onsets: Array) -> Array:
        """The times, moved to where the band plays them: ahead, behind, or lightly swung."""
        steps = self.nearest(onsets)
        counts = np.bincount(steps, minlength=len(self.times))
        means = np.bincount(steps, onsets, len(self.times)) / counts.clip(1)
        return np.where(counts > 0, means, self.times)[:-1]
