"""All that a ridge regression needs to know of its data, in memory that does not grow with it."""

from collections.abc import Sequence
from typing import Self, final

import torch
from torch import Tensor
from torch.types import Device

from reservoir_torch import checks
from reservoir_torch.readouts.algebra import add_products

MAX_FEATURES = 50_000  # a Gram matrix of 20 GB


@final
class Statistics:
    """The total weight, means and centred products of features X and targets Y, in float64.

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
        self.gram = self.count.new_zeros(models, features, features)  # the lower triangle
        self.cross = self.count.new_zeros(models, outputs, features)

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
        add_products(self.gram, self.cross, rows)

    def merge(self, other: "Statistics") -> Self:
        """Add what `other` has seen."""
        if other.cross.shape != self.cross.shape:
            raise ValueError("statistics of different sizes cannot be merged")
        count, mean, gram, cross = (
            part.to(self.mean.device) for part in (other.count, other.mean, other.gram, other.cross)
        )
        self.gram += gram
        self.cross += cross
        add_products(self.gram, self.cross, self._move_mean(count, mean)[:, None])
        return self

    def _move_mean(self, count: Tensor, mean: Tensor) -> Tensor:
        """Take in another group's mean. Returns the row whose products make up for the move."""
        share = count / (self.count + count).clamp(min=1e-300)
        gap = mean - self.mean
        row = gap * (self.count * share).sqrt()
        self.mean += gap * share
        self.count = self.count + count
        return row

    def finite(self) -> Tensor:
        """(models,) False where the features held infinity or NaN."""
        return (self.gram.diagonal(dim1=1, dim2=2).sum(1) + self.cross.sum((1, 2))).isfinite()
