"""All that a ridge regression needs to know of its data, in memory that does not grow with it."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from copy import deepcopy
from typing import Self

import torch
from torch import Tensor, distributed
from torch.types import Device

from reservoir_torch import checks

MAX_FEATURES = 50_000  # a Gram matrix of 20 GB

Alpha = float | Sequence[float]


class Summary(ABC):
    """The total weight and the means of features X and targets Y, and their spread, in float64.

    It is a plain object, so that neither `.float()` nor a distributed wrapper can touch it.
    Tensors have a leading axis of `models`: a sweep gathers many at once, on the same targets.
    """

    def __init__(self, features: int, outputs: int, *, models: int = 1, device: Device = None):
        self.features = checks.integer("the number of features", features, 1, MAX_FEATURES)
        self.outputs = checks.integer("the number of outputs", outputs, 1)
        device = torch.get_default_device() if device is None else torch.device(device)
        home = "cpu" if device.type == "mps" else device  # MPS has no float64
        self.count = torch.zeros((), dtype=torch.float64, device=home)
        self.mean = self.count.new_zeros(models, features + outputs)
        self.spread = [self.count.new_zeros(models, *shape) for shape in self._shapes()]

    @abstractmethod
    def _shapes(self) -> list[tuple[int, int]]: ...

    @abstractmethod
    def _take(self, rows: Tensor) -> None:
        """Add centred rows (models, R, features + outputs) to the spread."""

    @abstractmethod
    def _join(self, spread: Sequence[Tensor]) -> None: ...

    @abstractmethod
    def _join_ranks(self) -> None: ...

    @abstractmethod
    def _solve(self, alphas: Sequence[Alpha], intercept: bool) -> Tensor:
        """Weights (S, A, O, F)."""

    @abstractmethod
    def _scatter(self, weight: Tensor) -> Tensor:
        """(A,) the first model's squared errors about their mean, less any constant."""

    @abstractmethod
    def finite(self) -> Tensor:
        """(models,) False where the features held infinity or NaN."""

    def update(self, x: Tensor, y: Tensor, weights: Tensor | None = None) -> Self:
        """Add rows `x` (R, features) and `y` (R, outputs), each counted `weights` (R,) times."""
        x, y = checks.finite("x", checks.tensor("x", x)), checks.finite("y", checks.tensor("y", y))
        if x.dim() != 2 or x.shape[1] != self.features or y.shape != (len(x), self.outputs):
            raise ValueError(
                f"x and y must have shapes (rows, {self.features}) and (rows, {self.outputs}), "
                f"got {tuple(x.shape)} and {tuple(y.shape)}"
            )
        if weights is not None:
            weights = checks.finite("weights", checks.tensor("weights", weights))
            if weights.shape != (len(x),) or bool((weights < 0).any()):
                raise ValueError(f"weights must be {len(x)} numbers, none of them negative")
        self.add([x, y], weights)
        return self

    @torch.no_grad()
    def add(self, columns: Sequence[Tensor], weights: Tensor | None) -> None:
        """`update` without its checks, from blocks ([models,] R, width) that make up [X, Y]."""
        count = columns[0].shape[-2]
        if not count:
            return
        rows = self.mean.new_empty(len(self.mean), count + 1, self.mean.shape[1])
        body = rows[:, :count]
        for block, part in zip(body.split([c.shape[-1] for c in columns], 2), columns, strict=True):
            block.copy_(part.to(rows.device))
        if weights is None:
            total, mean = torch.full_like(self.count, count), body.mean(1)
            body -= mean[:, None]
        else:
            weights = weights.to(rows.device).double()
            total = weights.sum()
            mean = weights @ body / total.clamp(min=1e-300)
            body.sub_(mean[:, None]).mul_(weights.sqrt()[:, None])
        rows[:, count] = self._move_mean(total, mean)
        self._take(rows)

    def merge(self, other: Self) -> Self:
        """Add what `other` has seen."""
        if type(other) is not type(self) or (other.mean.shape, other.outputs) != (
            self.mean.shape,
            self.outputs,
        ):
            raise ValueError("statistics of different sizes or solvers cannot be merged")
        count, mean, *spread = (
            part.to(self.mean) for part in (other.count, other.mean, *other.spread)
        )
        self._join(spread)
        self._take(self._move_mean(count, mean)[:, None])
        return self

    def all_reduced(self) -> Self:
        """What all the processes of `torch.distributed` have seen together. Each must call it."""
        whole = deepcopy(self)
        totals = torch.cat([self.count[None], self.count * self.mean.flatten()])
        distributed.all_reduce(totals)
        whole.count, whole.mean = (
            totals[0],
            totals[1:].view_as(self.mean) / totals[0].clamp(min=1e-300),
        )
        whole._take((self.count.sqrt() * (self.mean - whole.mean))[:, None])
        whole._join_ranks()
        return whole

    def _move_mean(self, count: Tensor, mean: Tensor) -> Tensor:
        """Take in another group's mean. Returns the row whose products make up for the move."""
        share = count / (self.count + count).clamp(min=1e-300)
        gap = mean - self.mean
        row = gap * (self.count * share).sqrt()
        self.mean += gap * share
        self.count = self.count + count
        return row

    @torch.no_grad()
    def solve(self, alphas: Sequence[Alpha], intercept: bool) -> tuple[Tensor, Tensor]:
        """Weights (S, A, O, F) and biases (S, A, O) in float64; NaN for a model that diverged."""
        if not self.count > 0:
            raise ValueError(
                "nothing is left to fit: the data is empty, the washout is as long as every "
                "sequence, or all weights are zero"
            )
        weight = self._solve(alphas, intercept).where(self.finite()[:, None, None, None], torch.nan)
        x_mean, y_mean = self.mean[:, None].split([self.features, self.outputs], 2)
        bias = y_mean - (weight @ x_mean[..., None])[..., 0]
        return weight, bias if intercept else torch.zeros_like(bias)

    def errors(self, weight: Tensor, bias: Tensor) -> Tensor:
        """(A,) the squared errors of readouts (A, O, F) and (A, O), less a constant of the data."""
        x_mean, y_mean = self.mean[0].split([self.features, self.outputs])
        return self._scatter(weight) + self.count * (weight @ x_mean + bias - y_mean).square().sum(
            1
        )
