"""The spread of the data as its centred products: the fast way to a ridge solution."""

from collections.abc import Sequence
from typing import final

from torch import Tensor, distributed

from reservoir_torch.readouts.algebra import add_products
from reservoir_torch.readouts.solve import solve
from reservoir_torch.readouts.summary import Alpha, Summary


@final
class Statistics(Summary):
    """Keeps the lower triangle of X'X as `gram`, and Y'X as `cross`."""

    @property
    def gram(self) -> Tensor:
        return self.spread[0]

    @property
    def cross(self) -> Tensor:
        return self.spread[1]

    def _shapes(self) -> list[tuple[int, int]]:
        return [(self.features, self.features), (self.outputs, self.features)]

    def _take(self, rows: Tensor) -> None:
        add_products(self.gram, self.cross, rows)

    def _join(self, spread: Sequence[Tensor]) -> None:
        for own, other in zip(self.spread, spread, strict=True):
            own += other

    def _join_ranks(self) -> None:
        for part in self.spread:
            distributed.all_reduce(part)

    def _solve(self, alphas: Sequence[Alpha], intercept: bool) -> Tensor:
        gram, cross, finite = self.gram, self.cross, self.finite()[:, None, None]
        if not intercept:
            x_mean, y_mean = self.mean[:, None].split([self.features, self.outputs], 2)
            gram = gram + self.count * x_mean.mT * x_mean
            cross = cross + self.count * y_mean.mT * x_mean
        if not (gram.is_cpu and finite.all()):  # asking a GPU would cost more than doing it
            gram, cross = gram.where(finite, 0), cross.where(finite, 0)
        return solve(gram, cross, alphas)

    def _residuals(self, weight: Tensor) -> Tensor:
        lower, diagonal = self.gram.tril(-1), self.gram.diagonal(dim1=1, dim2=2)[:, None, None]
        below = (weight.flatten(1, 2) @ lower).view_as(weight)
        terms = (2 * (below - self.cross[:, None]) + diagonal * weight) * weight
        return terms.sum(3) + self.scatter[:, None]

    def trace(self) -> Tensor:
        return self.gram.diagonal(dim1=1, dim2=2).sum(1)

    def finite(self) -> Tensor:
        return (self.trace() + self.cross.sum((1, 2))).isfinite()
