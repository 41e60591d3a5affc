"""The spread of the data as the triangle of its QR factorisation, which squares no condition."""

from collections.abc import Sequence
from typing import final

import numpy as np
import torch
from torch import Tensor, distributed

from reservoir_torch.readouts.algebra import add_to_factor
from reservoir_torch.readouts.summary import Alpha, Summary, alpha_table, by_table


@final
class Factor(Summary):
    """Keeps a lower triangle L with L L' = [X, Y]' [X, Y]."""

    solver = "qr"

    def _shapes(self) -> list[tuple[int, int]]:
        return [(self.features + self.outputs,) * 2]

    def _take(self, rows: Tensor) -> None:
        add_to_factor(self.spread[0], rows)

    def _join(self, other: Summary) -> None:
        self._take(other.spread[0].to(self.mean).mT)

    def _join_ranks(self) -> None:
        parts = [torch.empty_like(self.spread[0]) for _ in range(distributed.get_world_size())]
        distributed.all_gather(parts, self.spread[0])
        self.spread[0].zero_()
        for part in parts:
            self._take(part.mT)

    def _solve(self, alphas: Sequence[Alpha], intercept: bool) -> Tensor:
        size = self.features
        lower = self.spread[0].nan_to_num(0, 0, 0)
        if not intercept:
            add_to_factor(lower, self.count.sqrt() * self.mean[:, None].nan_to_num(0, 0, 0))
        table = alpha_table(alphas, self.outputs)
        solutions = []
        ridge = torch.eye(size, lower.shape[1]).to(lower).expand(len(lower), -1, -1)
        for alpha in np.unique(table).tolist():
            if alpha:
                penalised = lower.clone()
                add_to_factor(penalised, alpha**0.5 * ridge)
                left = penalised[:, :size, :size]
                right = penalised[:, size:, :size]
                solution = torch.linalg.solve_triangular(left, right, upper=False, left=False)
            else:
                solution = lower[:, size:, :size] @ torch.linalg.pinv(lower[:, :size, :size])
            solutions.append(solution)
        return by_table(solutions, table)

    def _residuals(self, weight: Tensor) -> Tensor:
        x, y = self.spread[0][:, None].split([self.features, self.outputs], 2)
        return (weight @ x - y).square().sum(3)

    def trace(self) -> Tensor:
        return self.spread[0][:, : self.features].square().sum((1, 2))

    def finite(self) -> Tensor:
        return self.spread[0].sum((1, 2)).isfinite()
