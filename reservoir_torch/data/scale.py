"""Bringing channels to order one, and back."""

from dataclasses import dataclass, field
from typing import Self

import numpy as np
import torch
from numpy import ndarray as Array
from torch import Tensor

from reservoir_torch.kernels import has_float64, to_device
from reservoir_torch.support import checks

_LARGEST = 3.0  # the root mean square that is still of order one
_SMALLEST = 0.05  # and the deviation
_OFFSET = 2.0  # the largest mean of order one, unless it is within three deviations
_SAMPLE = 2**16  # rows from which moments are taken
_TRENDING = 0.7  # the share of a channel's variance that a straight line explains
_HEADROOM = 5.0
_ROUNDING = 1e-28  # a variance below this share of the squared mean is a constant's


@dataclass(frozen=True, eq=False)
class Scale:
    """A model's layer is fed `(value - centre) / spread`. Both are (channels,), in float64."""

    centre: Array
    spread: Array
    is_none: bool = field(init=False, repr=False)  # whether it changes nothing

    def __post_init__(self) -> None:
        for name in ("centre", "spread"):
            values = checks.tensor(f"a scale's {name}", getattr(self, name))
            object.__setattr__(self, name, values.numpy(force=True).astype(float))
        sound = self.centre.ndim == 1 and self.centre.shape == self.spread.shape
        if not (sound and np.isfinite([self.centre, self.spread]).all() and self.spread.all()):
            raise ValueError("a scale needs a finite centre and a spread, not 0, for each channel")
        object.__setattr__(
            self, "is_none", not self.centre.any() and bool((self.spread == 1).all())
        )

    @classmethod
    def none(cls, channels: int) -> Self:
        """The scale that leaves so many channels as they are."""
        return cls(np.zeros(channels), np.ones(channels))

    @classmethod
    def spanning(cls, rows: Array) -> Self:
        """It brings the range of each channel of `rows` (T, channels) to -1..1."""
        low = rows.min(0)
        high = rows.max(0)
        return cls((low + high) / 2, np.where(high > low, (high - low) / 2, abs(low).clip(1)))

    @classmethod
    def of(cls, rows: Array | Tensor, series: bool = False) -> Self:
        """It standardises those channels of `rows` (T, channels) that are not of order one.

        A channel that is mostly zero is not centred, so that it stays sparse and fast. If the rows
        are one `series`, a channel with a trend gets five times the room: it will leave its range.
        """
        values = checks.tensor("the rows", rows)
        centre = np.zeros(values.shape[1])
        spread = np.ones(values.shape[1])
        if not len(values):
            return cls(centre, spread)
        low, high = _extremes(values)
        peak = np.maximum(-low, high)
        narrow = (high - low < 1) & (peak > 0)
        off_centre = np.maximum(low, -high) > 1
        doubtful = np.flatnonzero((peak > _LARGEST) | narrow | off_centre)
        if len(doubtful):
            times = np.arange(len(values))
            if len(values) > _SAMPLE:  # at random, since a stride might be the signal's period
                times = np.sort(np.random.default_rng(0).integers(len(values), size=_SAMPLE))
                values = values[torch.from_numpy(times).to(values.device)]
            values = values.float() if values.itemsize < 4 else values
            sample = values.numpy(force=True).T[doubtful].astype(float)
            found = _standardising(sample, low[doubtful], high[doubtful], times if series else None)
            centre[doubtful], spread[doubtful] = found
        return cls(centre, spread)

    def __len__(self) -> int:
        return len(self.centre)

    def __getitem__(self, channels: slice) -> "Scale":
        return Scale(self.centre[channels], self.spread[channels])

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Scale) and self.tolist() == other.tolist()

    def __hash__(self) -> int:
        return hash((self.centre.tobytes(), self.spread.tobytes()))

    def tolist(self) -> list[list[float]]:
        """The centres and the spreads, as plain numbers."""
        return [self.centre.tolist(), self.spread.tolist()]

    def inward[Rows: (Array, Tensor)](self, rows: Rows, first: int = 0) -> Rows:
        """`rows` (..., K) of the channels from the `first` on, as the layer is fed them."""
        centre, spread = self._beside(rows, first)
        return (rows - centre) / spread

    def outward[Rows: (Array, Tensor)](self, rows: Rows, first: int = 0) -> Rows:
        """`rows` (..., channels) in the user's units. Their first channel is number `first`."""
        centre, spread = self._beside(rows, first)
        return rows * spread + centre

    def _beside[Rows: (Array, Tensor)](self, rows: Rows, first: int) -> tuple[Rows, Rows]:
        """The centres and spreads of the channels of `rows`, on their device."""
        channels = slice(first, first + rows.shape[-1])
        centre = self.centre[channels]
        spread = self.spread[channels]
        if isinstance(rows, Tensor):
            dtype = torch.float64 if has_float64(rows.device) else torch.float32
            return to_device(centre, rows.device, dtype), to_device(spread, rows.device, dtype)
        return centre, spread


def channel_weights(mean: Tensor, variance: Tensor) -> Tensor:
    """(..., O) what each channel's mean squared error counts for in the squared NRMSE.

    A constant channel has no deviation, so its error is taken against its value, or else against 1.
    """
    varies = variance > _ROUNDING * mean.square()
    unit = variance.where(varies, mean.square().where(mean != 0, 1))
    return 1 / (unit * varies.sum(-1, keepdim=True).clamp(min=1))


def _extremes(values: Tensor) -> tuple[Array, Array]:
    if not values.is_cpu or values.itemsize < 4:
        low, high = values.aminmax(dim=0)
        return low.cpu().double().numpy(), high.cpu().double().numpy()
    # NumPy is slow along a short last axis, and torch's threads would spin on afterwards.
    rows = values.numpy(force=True)
    channels = rows.T if rows.shape[1] > 16 else np.ascontiguousarray(rows.T)
    return channels.min(1).astype(float), channels.max(1).astype(float)


def _standardising(
    sample: Array, low: Array, high: Array, times: Array | None
) -> tuple[Array, Array]:
    """The centres and spreads of the channels of `sample` (channels, rows)."""
    peak = np.maximum(-low, high)
    count = sample.shape[1]
    sample = sample / peak[:, None]  # so that no square overflows
    nonzero = np.count_nonzero(sample, axis=1)
    sparse = 2 * nonzero < count
    squares = np.einsum("ij,ij->i", sample, sample)
    size = peak * np.where(nonzero, np.sqrt(squares / np.where(sparse, nonzero, count).clip(1)), 1)
    mean = sample.mean(1)
    sample -= mean[:, None]
    deviation = np.sqrt(np.einsum("ij,ij->i", sample, sample) / count)

    constant = low == high
    spread = np.where(sparse | constant | (deviation == 0), size, deviation * peak)
    order_one = (size <= _LARGEST) & (constant | (spread >= _SMALLEST) | (high - low >= 1))
    order_one &= constant | sparse | (abs(mean) * peak <= np.maximum(_OFFSET, 3 * spread))
    if times is not None and count > 2:
        time = (times - times.mean()) / times.std()
        trend = np.einsum("ij,j->i", sample, time) / count
        spread *= np.where(~constant & (trend**2 > _TRENDING * deviation**2), _HEADROOM, 1)
    return np.where(order_one | sparse, 0, mean * peak), np.where(order_one, 1, spread)
