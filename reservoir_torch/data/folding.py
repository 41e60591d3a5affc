"""Which fold each step belongs to. That follows from the data alone, not from chunks or devices."""

from collections.abc import Sequence
from dataclasses import replace
from typing import final

import numpy as np

from reservoir_torch.data.examples import Examples

UNSCORED = -1  # the fold of steps that are always learned from, and never held out
TRANSIENT = 20  # steps in which a reservoir leaves the zero state


@final
class FoldDealer:
    """Deals the groups of batches of one pass out to folds.

    Args:
        sizes: the steps that each fold has already.
        last_only: hold out only the last fold, so that the others can share their statistics.
        transient: steps at the start of a sequence that are unlike the rest. Where a sequence is
            cut, they would fall to one fold alone and decide its error, so they are not scored.
    """

    def __init__(self, sizes: np.ndarray, last_only: bool, transient: int = 0) -> None:
        self.sizes = sizes.copy()
        self.last_only = last_only
        self.transient = transient
        self._earlier = sizes.copy()

    @property
    def dealt(self) -> np.ndarray:
        """The steps that it has added to each fold."""
        return self.sizes - self._earlier

    def __call__(self, group: Sequence[Examples]) -> list[Examples]:
        """A group larger than every fold is cut into stretches; a smaller one stays whole."""
        counted = np.concatenate([examples.counted() for examples in group])
        if counted.sum() <= self.sizes.max():
            folds = np.full(len(counted), self.sizes.argmin(), np.int8)
            self.sizes[self.sizes.argmin()] += counted.sum()
        else:
            folds = self._stretches(group, counted)
        ends = np.cumsum([len(examples.targets) for examples in group])
        parts = zip(group, np.split(folds, ends[:-1]), strict=True)
        return [replace(examples, folds=part) for examples, part in parts]

    def _stretches(self, group: Sequence[Examples], counted: np.ndarray) -> np.ndarray:
        rows = np.flatnonzero(counted)
        count = len(self.sizes)
        spans = np.concatenate([examples.inputs.spans for examples in group])
        starts = spans.cumsum() - spans
        # In counted steps: where the sequences begin, and where equal folds would.
        bounds = np.append(rows.searchsorted(starts), len(rows))
        cuts = np.arange(1, count) * len(rows) // count
        nearest = bounds[abs(bounds[:, None] - cuts).argmin(0)]
        cuts = np.where(2 * count * abs(nearest - cuts) <= len(rows), nearest, cuts)
        self.sizes += np.diff(cuts, prepend=0, append=len(rows))

        edges = np.append(rows, len(counted))[cuts]
        folds = np.arange(count, dtype=np.int8).repeat(
            np.diff(edges, prepend=0, append=len(counted))
        )
        for cut in np.setdiff1d(cuts, bounds):
            sequence = bounds.searchsorted(cut) - 1
            start = starts[sequence]
            folds[start : start + min(self.transient, spans[sequence] // 10)] = UNSCORED
        return folds
