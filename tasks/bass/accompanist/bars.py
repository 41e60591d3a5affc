"""A song's steps in bars, and which bars the band plays alike."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from numpy import ndarray as Array

from tasks import midi
from tasks.bass.accompanist.grid import Grid
from tasks.bass.song import Song
from tasks.midi import Notes

SLOTS = 16  # of a groove: four to each of four beats. A step that fits none has this number.

_SLOT_OF_A_SIXTH = np.array([0, SLOTS, 1, SLOTS, 2, 3])  # a swung eighth counts as an eighth


def slots_at(position: Array, bar: Array, beat: Array, swung: Array | bool = False) -> Array:
    """Where in a groove these places of a bar are. A beat of 6/8 or 12/8 is a swung one."""
    compound = (beat == 2) & (bar % 6 == 0)
    beats, within = np.divmod(position / np.where(compound, 6, 4) + 1e-4, 1)
    in_sixths = compound | swung
    part, error = np.divmod(within * np.where(in_sixths, 6, 4), 1)
    part = part.astype(int)
    slots = 4 * (beats.astype(int) % 4) + np.where(in_sixths, _SLOT_OF_A_SIXTH[part], part)
    return np.where(error < 0.01, slots.clip(0, SLOTS), SLOTS)


def slot_means(values: Array, slots: Array) -> Array:
    """(SLOTS + 1, K), from (steps, K). The last row is zero."""
    members = (slots == np.arange(SLOTS + 1)[:, None]).astype(np.float32)
    members[SLOTS] = 0
    return np.einsum("st,tk->sk", members, values) / members.sum(1, keepdims=True).clip(1)


@dataclass(frozen=True, eq=False)
class Bars:
    """Where each step lies in its bar.

    Attributes:
        of_step: (steps,) the bar of each.
        firsts: (bars + 1,) each bar's first step, and then the number of steps.
        positions, lengths: (steps,) in sixteenths, how far into its bar each is, and of how many.
        slots: (steps,) its place in a groove.
        twins: (bars,) the first bar in which the band and the drums play the same.
    """

    of_step: Array
    firsts: Array
    positions: Array
    lengths: Array
    slots: Array
    twins: Array

    @classmethod
    def of(cls, song: Song, grid: Grid) -> Self:
        """No bar has a twin yet."""
        times = grid.times[:-1]
        positions, lengths, beats = song.file.bars_at(times + (song.origin or 0) + 1e-6)
        is_first = np.diff((times - positions).round(2), prepend=np.nan) != 0
        firsts = np.append(np.flatnonzero(is_first), len(grid))
        slots = slots_at(positions, lengths, beats, grid.swung)
        return cls(
            of_step=is_first.cumsum() - 1,
            firsts=firsts,
            positions=positions.round(3),
            lengths=lengths,
            slots=slots,
            twins=np.arange(len(firsts) - 1),
        )

    def __len__(self) -> int:
        return len(self.twins)

    def twins_by(self, grid: Grid, *parts: Notes) -> Array:
        """For each bar, the first one with the same steps and the same notes in each part."""
        starts = grid.times[self.firsts[:-1]].round().astype(int)
        contents: list[list[bytes]] = []
        for notes in parts:
            codes = np.unique(128 * midi.steps_of(notes) + notes["pitch"])
            edges = np.append(codes.searchsorted(128 * starts), len(codes))
            codes -= 128 * np.repeat(starts, np.diff(edges))
            contents.append([bar.tobytes() for bar in np.split(codes, edges[1:-1])])
        layouts = [bar.tobytes() for bar in np.split(self.positions, self.firsts[1:-1])]
        first_with: dict[tuple[bytes, ...], int] = {}
        twins = np.arange(len(layouts))
        for bar, (layout, *content) in enumerate(zip(layouts, *contents, strict=True)):
            if any(content):  # a silent bar has no twin
                twins[bar] = first_with.setdefault((layout, *content), bar)
        return twins

    @property
    def halves(self) -> Array:
        """(steps,) the number of each step's half bar."""
        return 2 * self.of_step + (self.positions >= self.lengths / 2)

    @cached_property
    def sources(self) -> Array:
        """(steps,) the same step of the first twin."""
        moves = self.firsts[self.twins] - self.firsts[:-1]
        return np.arange(len(self.of_step)) + moves[self.of_step]

    def pooled(self, values: Array) -> Array:
        """(steps, K), averaged over twins."""
        order = self.sources.argsort(kind="stable")
        _, edges, counts = np.unique(self.sources[order], return_index=True, return_counts=True)
        means = np.add.reduceat(values[order], edges) / counts[:, None].astype(np.float32)
        result = np.empty_like(means, shape=values.shape)
        result[order] = np.repeat(means, counts, 0)
        return result

    def sums(self, values: Array) -> Array:
        """(bars, ...), from (steps, ...)."""
        return np.add.reduceat(values, self.firsts[:-1], dtype=np.float32)
