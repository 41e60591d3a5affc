"""Cross-validation from statistics: every fold and every alpha, for one pass over the data."""

from collections.abc import Callable, Sequence
from contextlib import nullcontext
from itertools import pairwise
from typing import NamedTuple, Self, final

import numpy as np
import torch
from torch import Tensor

from reservoir_torch.data.scale import channel_weights
from reservoir_torch.readouts.algebra import threads_for
from reservoir_torch.readouts.summary import Alpha, Rows, Summary
from reservoir_torch.support import threads

SMALLEST_ALPHA = 1e-6


_THREADED_FROM = 150  # features
_TIE = 1e-11  # of the error of predicting the mean: errors that differ by less are rounding


@final
class Folds:
    """The statistics of several parts of the data.

    Attributes:
        unscored: a part that is always learned from, and never held out.
        sizes: the steps that were dealt to each fold.
    """

    def __init__(
        self, parts: Sequence[Summary], unscored: Summary | None = None, dealt: int = 0
    ) -> None:
        """If rows are `dealt` to more folds than there are parts, the first ones are not scored."""
        self.parts = list(parts)
        self.unscored = unscored
        self.sizes = np.zeros(dealt or len(self.parts), np.int64)

    @property
    def everything(self) -> list[Summary]:
        """The statistics of each fold, and then of the rows that are never scored."""
        return [*self.parts, *([self.unscored] if self.unscored else [])]

    @property
    def first(self) -> int:
        """The number of the fold that the first part is."""
        return len(self.sizes) - len(self.parts)

    @property
    def features(self) -> int:
        """The width of a row."""
        return self.parts[0].features

    @property
    def count(self) -> Tensor:
        """The total weight of the rows."""
        return torch.stack([part.count for part in self.everything]).sum()

    @property
    def nbytes(self) -> int:
        """The memory that it holds."""
        return sum(part.nbytes for part in self.everything)

    def add_rows(self, rows: Rows) -> None:
        """Add each row to the statistics of its fold."""
        assert rows.folds is not None and self.unscored is not None
        edges = np.flatnonzero(np.diff(rows.folds, prepend=-2, append=-2)).tolist()
        for start, end in pairwise(edges):
            place = int(rows.folds[start]) - self.first
            part = self.unscored if place < 0 else self.parts[place]
            part.add_rows(rows.between(start, end))

    def merge(self, other: Self) -> Self:
        """Add what `other` has seen, fold by fold."""
        for ours, theirs in zip(self.everything, other.everything, strict=True):
            ours.merge(theirs)
        self.sizes = self.sizes + other.sizes
        return self

    def all_reduced(self) -> "Folds":
        """What all the processes of `torch.distributed` have seen together. Each must call it."""
        unscored = self.unscored and self.unscored.all_reduced()
        whole = Folds([part.all_reduced() for part in self.parts], unscored)
        whole.sizes = self.sizes
        return whole

    def whole(self, sizes: np.ndarray) -> Summary:
        """The sum of all, which keeps these as its `folds`, of so many steps each."""
        self.sizes = sizes
        whole = self.without(None)
        whole.folds = self
        return whole

    def without(self, fold: int | None) -> Summary:
        """The statistics of all the rows but those of one `fold`; with None, of all."""
        first, *others = (part for place, part in enumerate(self.everything) if place != fold)
        whole = first.copy()
        with threads_for(self.features, first.count.device):
            for part in others:
                whole.merge(part)
        return whole


class Split(NamedTuple):
    fold: int
    learned: Summary
    held_out: Summary


@final
class CrossValidation:
    """Scores alphas on `folds`, whose sum is `whole`. It is false if there is too little data."""

    def __init__(self, folds: Folds, whole: Summary, intercept: bool) -> None:
        self.whole = whole
        self.intercept = intercept
        used = (torch.stack([part.count for part in folds.everything]) > 0).tolist()
        scored = [n for n in range(len(folds.parts)) if used[n] and sum(used) > 1]
        self.splits = self._map(
            lambda n: Split(folds.first + n, folds.without(n), folds.parts[n]), scored
        )

    def __bool__(self) -> bool:
        return bool(self.splits)

    def _map[Fold, Result](
        self, function: Callable[[Fold], Result], folds: Sequence[Fold]
    ) -> list[Result]:
        """On a CPU, a fold to a thread."""
        spread = (
            self.whole.count.is_cpu and len(folds) > 1 and self.whole.features >= _THREADED_FROM
        )
        with threads.single_threaded_blas() if spread else nullcontext():
            return list(threads.imap(function, folds, len(folds) if spread else 1))

    def mean_squares(self, alphas: Sequence[Alpha]) -> Tensor:
        """(S, A, O) of the errors on the held-out parts."""
        count = torch.stack([split.held_out.count for split in self.splits]).sum()

        def errors(split: Split) -> Tensor:
            return split.held_out.errors(*split.learned.solve(alphas, self.intercept))

        return torch.stack(self._map(errors, self.splits)).sum(0) / count

    def scores(self, alphas: Sequence[Alpha]) -> np.ndarray:
        """(S, A) squared NRMSE on the held-out parts, in which every output counts alike."""
        weights = channel_weights(*self.whole.target_moments())
        scores = (self.mean_squares(alphas) * weights[:, None]).sum(2)
        return scores.nan_to_num(np.inf, np.inf).numpy(force=True)

    def best_among(self, alphas: Sequence[Alpha]) -> int:
        """For one model."""
        order = np.argsort([np.mean(alpha) for alpha in alphas], stable=True)
        return int(order[_first_best(self.scores(alphas).mean(0)[None, order])[0]])

    def best(self) -> np.ndarray:
        """(S,) powers of ten: every other one is tried first, and then the best one's neighbours.

        They go from SMALLEST_ALPHA, or less where the features are tiny, to where little is left
        of the weights.
        """
        trace = np.nan_to_num(self.whole.trace().numpy(force=True), nan=1, posinf=1)
        digits = np.log10(np.where(trace > 0, trace, 1))
        lowest = np.clip(np.log10(SMALLEST_ALPHA), digits - 15, digits - 6)
        lowest = 2 * np.floor(lowest / 2)
        powers = np.arange(lowest.min(), np.ceil(digits.max()) + 1)
        allowed = (lowest[:, None] <= powers) & (powers <= np.ceil(digits)[:, None])
        scores = np.full(allowed.shape, np.inf)
        wanted = allowed & (powers % 2 == 0)
        for _ in range(2):
            tried = np.flatnonzero(wanted.any(0))
            if len(tried):
                found = self.scores([float(f"1e{power:.0f}") for power in powers[tried]])
                scores[:, tried] = np.where(wanted[:, tried], found, scores[:, tried])
            best = powers[_first_best(scores)]
            wanted = allowed & (abs(powers - best[:, None]) == 1)
        return np.array([float(f"1e{power:.0f}") for power in best])


def _first_best(scores: np.ndarray) -> np.ndarray:
    return (scores <= scores.min(1, keepdims=True) + _TIE).argmax(1)
