"""The spread of the data as its own centred rows: the smaller form where they are few."""

from collections.abc import Sequence
from typing import final

import torch
from torch import Tensor

from reservoir_torch.readouts.algebra import row_products, threads_for
from reservoir_torch.readouts.solve import solve
from reservoir_torch.readouts.summary import Alpha, Summary


@final
class Dual(Summary):
    """Keeps blocks (models, rows, features + outputs), and solves for a weight on each row.

    W = Y' (X X' + alpha I)^-1 X is the same solution, from a matrix of rows by rows.
    """

    solver = "cholesky"

    def _shapes(self) -> list[tuple[int, int]]:
        return []

    def _copied_spread(self) -> list[Tensor]:
        return list(self.spread)  # nothing writes to a block

    def _take(self, rows: Tensor) -> None:
        self.spread.append(rows)

    def _join(self, other: Summary) -> None:
        self.spread += other.spread

    def _join_ranks(self) -> None:
        raise NotImplementedError("a pass in several processes makes `Statistics`")

    def _solve(self, alphas: Sequence[Alpha], intercept: bool) -> Tensor:
        blocks = (
            self.spread if intercept else [*self.spread, self.count.sqrt() * self.mean[:, None]]
        )
        rows = torch.cat(blocks, 1) if len(blocks) > 1 else blocks[0]
        if not (rows.is_cpu and self.finite().all()):
            rows = rows.nan_to_num(0, 0, 0)
        x, y = rows.split([self.features, self.outputs], 2)
        with threads_for(rows.shape[1], rows.device):
            products = row_products(x)
        on_rows = solve(products, y.mT, alphas)
        return (on_rows.flatten(1, 2) @ x).unflatten(1, on_rows.shape[1:3])

    def _residuals(self, weight: Tensor) -> Tensor:
        errors = weight.new_zeros(weight.shape[:3])
        for block in self.spread:
            x, y = block.mT.split([self.features, self.outputs], 1)
            outputs = (weight.flatten(1, 2) @ x).unflatten(1, weight.shape[1:3])
            errors += (outputs - y[:, None]).square().sum(3)
        return errors

    def trace(self) -> Tensor:
        trace = self.mean.new_zeros(len(self.mean))
        for block in self.spread:
            trace += torch.linalg.vector_norm(block[..., : self.features], dim=2).square().sum(1)
        return trace

    def finite(self) -> Tensor:
        return self.mean.sum(1).isfinite()
