"""All that a ridge regression needs to know of its data, in memory that does not grow with it."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from copy import copy
from typing import TYPE_CHECKING, NamedTuple, Self

import numpy as np
import torch
from torch import Tensor, distributed
from torch.types import Device

from reservoir_torch.kernels import blank, for_float64, to_device
from reservoir_torch.support import checks
from reservoir_torch.support.configured import Settings

if TYPE_CHECKING:
    from reservoir_torch.data.scale import Scale
    from reservoir_torch.readouts.folds import Folds

MAX_FEATURES = 50_000  # a Gram matrix of 20 GB

type Alpha = float | Sequence[float]


def alpha_table(alphas: Sequence[Alpha], outputs: int) -> np.ndarray:
    """(A, O)"""
    table = np.empty((len(alphas), outputs))
    for row, alpha in zip(table, alphas, strict=True):
        row[:] = alpha
    return table


def by_table(solutions: Sequence[Tensor], table: np.ndarray) -> Tensor:
    """Weights (S, A, O, F), from those (S, O, F) of each distinct alpha of `table` in order."""
    stacked = torch.stack(list(solutions), 1)
    places = np.unique(table).searchsorted(table)
    if places.tolist() == [[n] * table.shape[1] for n in range(len(solutions))]:
        return stacked
    outputs = torch.arange(table.shape[1], device=stacked.device)
    return stacked[:, to_device(places, stacked.device), outputs]


class Rows(NamedTuple):
    columns: Sequence[Tensor]  # blocks ([models,] R, width) that make up [X, Y]
    weights: Tensor | None  # (R,)
    folds: np.ndarray | None = None  # (R,)
    tolerance: float = 0.0  # the variance that rounding may add to each feature

    @property
    def size(self) -> int:
        return self.columns[0].shape[-2]

    def between(self, start: int, end: int) -> "Rows":
        return self._replace(
            columns=[block[..., start:end, :] for block in self.columns],
            weights=None if self.weights is None else self.weights[start:end],
            folds=None if self.folds is None else self.folds[start:end],
        )


class Summary(ABC):
    """The total weight and the means of features X and targets Y, and their spread, in float64.

    It is a plain object, so that neither `.float()` nor a distributed wrapper can touch it.
    Tensors have a leading axis of `models`: a sweep gathers many at once, on the same rows.

    Attributes:
        scatter: (models, outputs), the targets' summed squares about their mean.
        folds: the same data in parts, if alpha is to be chosen from it.
        scale: the units that the model took the data in.
        made_with: the settings of its layer at the time.
    """

    solver: str  # those of one solver can be merged

    def __init__(self, features: int, outputs: int, *, models: int = 1, device: Device = None):
        self.features = checks.integer("the number of features", features, 1, MAX_FEATURES)
        self.outputs = checks.integer("the number of outputs", outputs, 1)
        device = torch.get_default_device() if device is None else torch.device(device)
        self.count = torch.zeros((), dtype=torch.float64, device=for_float64(device))
        self.mean = self.count.new_zeros(models, features + outputs)
        self.spread = [blank(self.count, (models, *shape), zeroed=True) for shape in self._shapes()]
        self.scatter = self.count.new_zeros(models, outputs)
        self.double_targets = False
        self.folds: Folds | None = None
        self.scale: Scale | None = None
        self.made_with: Settings = {}

    @abstractmethod
    def _shapes(self) -> list[tuple[int, int]]: ...

    @abstractmethod
    def _take(self, rows: Tensor) -> None:
        """Add centred rows (models, R, features + outputs) to the spread."""

    @abstractmethod
    def _join(self, other: "Summary") -> None:
        """Add the spread of `other`, which may be on another device."""

    @abstractmethod
    def _join_ranks(self) -> None: ...

    @abstractmethod
    def _solve(self, alphas: Sequence[Alpha], intercept: bool) -> Tensor:
        """Weights (S, A, O, F)."""

    @abstractmethod
    def _residuals(self, weight: Tensor) -> Tensor:
        """(S, A, O) the squared errors of weights (S, A, O, F), about their mean."""

    @abstractmethod
    def trace(self) -> Tensor:
        """(S,) the features' summed squares about their mean."""

    @abstractmethod
    def finite(self) -> Tensor:
        """(models,) False where the features held infinity or NaN."""

    @property
    def nbytes(self) -> int:
        """The memory that its spread takes."""
        return sum(part.nbytes for part in self.spread)

    def copy(self) -> Self:
        """Without its folds."""
        other = copy(self)
        other.mean = self.mean.clone()
        other.scatter = self.scatter.clone()
        other.folds = None
        other.spread = self._copied_spread()
        return other

    def _copied_spread(self) -> list[Tensor]:
        return [part.clone() for part in self.spread]

    def update(self, x: Tensor, y: Tensor, weights: Tensor | None = None) -> Self:
        """Add rows `x` (R, features) and `y` (R, outputs), each counted `weights` (R,) times."""
        x = checks.finite("x", checks.tensor("x", x))
        y = checks.tensor("y", y)
        if x.dim() != 2 or x.shape[1] != self.features or y.shape != (len(x), self.outputs):
            raise ValueError(
                f"x and y must have shapes (rows, {self.features}) and (rows, {self.outputs}), "
                f"got {tuple(x.shape)} and {tuple(y.shape)}"
            )
        if weights is not None:
            weights = checks.finite("weights", checks.tensor("weights", weights))
            if weights.shape != (len(x),) or bool((weights < 0).any()):
                raise ValueError(f"weights must be {len(x)} numbers, none of them negative")
            y = y.where(weights.to(y.device)[:, None] > 0, 0)
        self.add_rows(Rows([x, checks.finite("y", y)], weights))
        self.folds = None
        return self

    @torch.no_grad()
    def add_rows(self, rows: Rows) -> None:
        """`update` without its checks."""
        if rows.size:
            self._take(self._centred(rows))

    def _centred(self, given: Rows) -> Tensor:
        """Take in the mean and the targets' scatter. Returns the rows that add to the spread."""
        columns = given.columns
        count = given.size
        rows = blank(self.mean, (len(self.mean), count + 1, self.mean.shape[1]), zeroed=False)
        body = rows[:, :count]
        for block, part in zip(body.split([c.shape[-1] for c in columns], 2), columns, strict=True):
            block.copy_(part.to(rows.device))
        if given.weights is None:
            total = torch.full_like(self.count, count)
            mean = body.mean(1)
            body -= mean[:, None]
        else:
            weights = given.weights.to(rows.device).double()
            total = weights.sum()
            mean = weights @ body / total.clamp(min=1e-300)
            body.sub_(mean[:, None]).mul_(weights.sqrt()[:, None])
        rows[:, count] = self._move_mean(total, mean)
        self.scatter += rows[..., self.features :].square().sum(1)
        self.double_targets |= columns[-1].dtype == torch.float64
        return rows

    def _spread_by(self, rows: Tensor) -> None:
        self.scatter += rows[..., self.features :].square().sum(1)
        self._take(rows)

    def merge(self, other: Self) -> Self:
        """Add what `other` has seen."""
        if not isinstance(other, Summary) or other._form() != self._form():
            raise ValueError("statistics of different sizes or solvers cannot be merged")
        if self.scale and other.scale and self.scale != other.scale:
            raise ValueError(
                "these statistics are of models that measured different units: "
                "give both the same normalise=rt.Scale.of(typical_rows)"
            )
        if self.folds and other.folds:
            self.folds.merge(other.folds)
        elif self.folds or other.folds:
            self.folds = None
        count = other.count.to(self.mean)
        mean = other.mean.to(self.mean)
        scatter = other.scatter.to(self.mean)
        self._join(other)
        self.scatter += scatter
        self._spread_by(self._move_mean(count, mean)[:, None])
        self.double_targets |= other.double_targets
        self.scale = self.scale or other.scale
        return self

    def _form(self) -> tuple[str, torch.Size, int]:
        return self.solver, self.mean.shape, self.outputs

    def all_reduced(self) -> Self:
        """What all the processes of `torch.distributed` have seen together. Each must call it."""
        whole = self.copy()
        doubles = torch.full_like(self.count, self.double_targets)
        totals = torch.cat([doubles[None], self.count[None], self.count * self.mean.flatten()])
        distributed.all_reduce(totals)
        doubles, count, sums = totals.tensor_split([1, 2])
        whole.double_targets = bool(doubles)
        whole.count = count[0]
        whole.mean = sums.view_as(self.mean) / whole.count.clamp(min=1e-300)
        whole._spread_by((self.count.sqrt() * (self.mean - whole.mean))[:, None])
        whole._join_ranks()
        distributed.all_reduce(whole.scatter)
        whole.folds = self.folds and self.folds.all_reduced()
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
        """(S, A, O) the summed squared errors of readouts (S, A, O, F) and (S, A, O)."""
        x_mean, y_mean = self.mean[:, None].split([self.features, self.outputs], 2)
        mean_error = (weight @ x_mean[..., None])[..., 0] + bias - y_mean
        return self._residuals(weight) + self.count * mean_error.square()

    def target_moments(self) -> tuple[Tensor, Tensor]:
        """The mean and the variance of the targets, each (S, O)."""
        return self.mean[:, self.features :], self.scatter / self.count
