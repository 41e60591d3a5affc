"""What a readout is to say of each onset."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy import ndarray as Array

from tasks.drums import general_midi as gm
from tasks.drums.transcriber.annotations import Truth

MIDDLE_TOM = 120.0  # hertz
LEVEL_UNIT = 10.0  # decibels
PITCH_UNIT = 0.25  # octaves

_SAME_HIT = 0.03  # seconds


@dataclass(frozen=True)
class OutputLayout:
    """A readout's outputs, in order: one for each label, and one for each kind.

    If `measured`, there follow a level for each label, and a tom's pitch above MIDDLE_TOM. Only
    rendered takes can teach those.
    """

    labels: Sequence[str]
    kinds: Sequence[str] = ()
    measured: bool = False

    @classmethod
    def taught_by(cls, truths: Sequence[Truth]) -> Self:
        labels = sorted({str(label) for truth in truths for label in truth.labels})
        kinds = sorted({str(kind) for truth in truths for kind in truth.kinds} - {""})
        return cls(labels, kinds, any(np.isfinite(truth.levels).any() for truth in truths))

    @property
    def first_level(self) -> int:
        return len(self.labels) + len(self.kinds)

    @property
    def size(self) -> int:
        if not self.measured:
            return self.first_level
        return self.first_level + len(self.labels) + 1

    def targets(self, times: Array, truth: Truth) -> Array:
        """(onsets, size) for onsets at `times`; NaN where any output will do."""
        targets = np.full((len(times), self.size), np.nan, np.float32)
        targets[:, : len(self.labels)] = 0
        if not len(times):
            return targets
        # Each hit belongs to the nearest onset, if that is near enough.
        nearest = np.searchsorted((times[1:] + times[:-1]) / 2, truth.times)
        near = abs(times[nearest] - truth.times) < _SAME_HIT
        rows = nearest[near]
        hits = truth.select(near)
        columns = np.searchsorted(self.labels, hits.labels)
        targets[rows, columns] = 1
        for column, kind in enumerate(self.kinds, len(self.labels)):
            known = (hits.labels == gm.KIND_LABELS[kind]) & (hits.kinds != "")
            targets[rows[known], column] = hits.kinds[known] == kind
        if self.measured:
            targets[rows, self.first_level + columns] = hits.levels / LEVEL_UNIT
            toms = hits.labels == "tom"
            targets[rows[toms], -1] = np.log2(hits.pitches[toms] / MIDDLE_TOM) / PITCH_UNIT
        return targets
