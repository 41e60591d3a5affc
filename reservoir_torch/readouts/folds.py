"""Cross-validation from statistics: every fold and every alpha, for one pass over the data."""

from collections.abc import Callable, Sequence
from copy import deepcopy
from typing import Self, final

import torch
from torch import Tensor

from reservoir_torch.readouts.summary import Summary


@final
class Folds:
    """The statistics of several parts of the data."""

    def __init__(self, parts: Sequence[Summary]) -> None:
        self.parts, self._turn = list(parts), 0

    @property
    def count(self) -> Tensor:
        return torch.stack([part.count for part in self.parts]).sum()

    @property
    def spread(self) -> list[Tensor]:
        return [tensor for part in self.parts for tensor in part.spread]

    def add(self, columns: Sequence[Tensor], weights: Tensor | None) -> None:
        """Each part gets a stretch of the rows: neighbouring steps would give one another away."""
        count, folds = columns[0].shape[-2], len(self.parts)
        for fold in range(folds):
            own = slice(count * fold // folds, count * (fold + 1) // folds)
            part = self.parts[(fold + self._turn) % folds]
            part.add([c[..., own, :] for c in columns], None if weights is None else weights[own])
        self._turn += count < folds  # or the smallest batches would all go to one part

    def merge(self, other: Self) -> Self:
        for own, part in zip(self.parts, other.parts, strict=True):
            own.merge(part)
        return self

    def without(self, fold: int | None) -> Summary:
        first, *others = (part for place, part in enumerate(self.parts) if place != fold)
        whole = deepcopy(first)
        for part in others:
            whole.merge(part)
        return whole

    def errors(self, solve: Callable[[Summary], tuple[Tensor, Tensor]]) -> Tensor:
        """The squared errors on all held-out parts of what `solve` gives, less a constant."""
        if len(used := [place for place, part in enumerate(self.parts) if part.count > 0]) < 2:
            raise ValueError("there is too little data after the washout to cross-validate")
        return torch.stack([self.parts[n].errors(*solve(self.without(n))) for n in used]).sum(0)
