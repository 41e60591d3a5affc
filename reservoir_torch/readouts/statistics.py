"""The spread of the data as its centred products: the fast way to a ridge solution."""

from collections.abc import Sequence
from typing import final

import torch
from torch import Tensor, distributed

from reservoir_torch.kernels import devices
from reservoir_torch.kernels.cpu import tiles
from reservoir_torch.readouts.algebra import add_products
from reservoir_torch.readouts.allowance import Allowance, RoundedProducts
from reservoir_torch.readouts.dual import Dual
from reservoir_torch.readouts.rounded import RoundedRows
from reservoir_torch.readouts.solve import solve
from reservoir_torch.readouts.summary import Alpha, Rows, Summary

# Below these sizes, rounding takes longer than it saves.
_FEWEST_FEATURES = 192
_FEWEST_ROWS = 384


@final
class Statistics(Summary):
    """Keeps the lower triangle of X'X as `gram`, and Y'X as `cross`."""

    solver = "cholesky"
    _allowance = Allowance()

    @property
    def gram(self) -> Tensor:
        """(models, features, features) the centred X'X, in the lower triangle."""
        return self.spread[0]

    @property
    def cross(self) -> Tensor:
        """(models, outputs, features) the centred Y'X."""
        return self.spread[1]

    def _shapes(self) -> list[tuple[int, int]]:
        return [(self.features, self.features), (self.outputs, self.features)]

    @torch.no_grad()
    def add_rows(self, rows: Rows) -> None:
        """By faster products of integers, where `allowance` shows that rounding does no harm."""
        single = all(part.dtype == torch.float32 for part in rows.columns[:-1])
        large = self.features >= max(_FEWEST_FEATURES, self.outputs) and rows.size >= _FEWEST_ROWS
        rounds = single and large and self._allowance.is_worth_trying(rows, self.features)
        if rounds and self.count.is_cpu and tiles.IS_FAST:
            self._add_rounded(rows)
        elif rounds and devices.has_slow_float64(self.count.device):
            self._add_digits(rows)
        else:
            self._allowance = self._allowance.passed_over(rows)
            super().add_rows(rows)

    def _allows(self, products: RoundedProducts | None, rows: Rows) -> bool:
        """If so, they have been added."""
        account = products and self._allowance.add(products, rows, self.gram, self.cross)
        self._allowance = account or self._allowance.refused(rows, self.features)
        return account is not None

    def _add_rounded(self, rows: Rows) -> None:
        rounded = RoundedRows.of(rows, len(self.mean))
        if not self._allows(rounded, rows):
            return super().add_rows(rows)
        assert rounded is not None
        self.scatter += rounded.scatter()
        self._spread_by(self._move_mean(rounded.weight, rounded.mean())[:, None])
        self.double_targets |= rows.columns[-1].dtype == torch.float64

    def _add_digits(self, rows: Rows) -> None:
        from reservoir_torch.kernels.cuda.gram import Digits  # which needs Triton

        centred = self._centred(rows)
        if not self._allows(Digits.of(centred, self.features), rows):
            self._take(centred)

    def _take(self, rows: Tensor) -> None:
        add_products(self.gram, self.cross, rows)

    def _join(self, other: Summary) -> None:
        if isinstance(other, Dual):
            for block in other.spread:
                self._take(block.to(self.mean))
        else:
            for ours, theirs in zip(self.spread, other.spread, strict=True):
                ours += theirs.to(ours)

    def _join_ranks(self) -> None:
        for part in self.spread:
            distributed.all_reduce(part)

    def _solve(self, alphas: Sequence[Alpha], intercept: bool) -> Tensor:
        gram = self.gram
        cross = self.cross
        finite = self.finite()[:, None, None]
        if not intercept:
            x_mean, y_mean = self.mean[:, None].split([self.features, self.outputs], 2)
            gram = gram + self.count * x_mean.mT * x_mean
            cross = cross + self.count * y_mean.mT * x_mean
        if not (gram.is_cpu and finite.all()):  # asking a GPU would cost more than doing it
            gram = gram.where(finite, 0)
            cross = cross.where(finite, 0)
        return solve(gram, cross, alphas)

    def _residuals(self, weight: Tensor) -> Tensor:
        lower = self.gram.tril(-1)
        diagonal = self.gram.diagonal(dim1=1, dim2=2)[:, None, None]
        below = (weight.flatten(1, 2) @ lower).view_as(weight)
        terms = (2 * (below - self.cross[:, None]) + diagonal * weight) * weight
        return terms.sum(3) + self.scatter[:, None]

    def trace(self) -> Tensor:
        return self.gram.diagonal(dim1=1, dim2=2).sum(1)

    def finite(self) -> Tensor:
        return (self.trace() + self.cross.sum((1, 2))).isfinite()
