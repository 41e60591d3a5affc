"""Users' data, in any of its forms, as checked rows."""

from collections.abc import Callable, Sequence, Sized
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor

from reservoir_torch.kernels import has_float64, to_device
from reservoir_torch.support import checks
from reservoir_torch.support.aliases import Data, Outputs, PerSequence

_EXACT_IN_FLOAT32 = 2**24


def listed(data: object, width: int | None) -> list[Data] | None:
    """The sequences of `data`, if it is a list of them and not one array."""
    if isinstance(data, np.ndarray) and data.dtype == object and data.ndim == 1:
        data = list(data)
    if not isinstance(data, list | tuple):
        return None
    if all(getattr(item, "ndim", 0) for item in data):
        return list(data)
    if not all(isinstance(item, list | tuple) or getattr(item, "ndim", 0) for item in data):
        return None
    lengths = set(map(len, data))
    rows_too_wide = width == 1 and lengths != {1} and not any(map(_is_nested, data))
    return list(data) if len(lengths) > 1 or rows_too_wide else None


def _is_nested(item: Sequence[object]) -> bool:
    return len(item) > 0 and isinstance(item[0], Sized)


def each_array(function: Callable[[Any], ArrayLike], data: Data) -> Data:
    """`data` in the same form, with `function` applied to its array or to each in its list."""
    items = listed(data, None)
    return function(data) if items is None else [*map(function, items)]


def has_masks(data: Data) -> bool:
    return any(map(np.ma.is_masked, data if isinstance(data, list | tuple) else [data]))


def masked_as_nan(array: ArrayLike) -> ArrayLike:
    if not checks.is_masked(array):
        return array
    return np.ma.filled(array.astype(np.result_type(array.dtype, np.float32)), np.nan)


@dataclass(frozen=True)
class Sequences:
    """Sequence i is `values[starts[i] : starts[i] + lengths[i]]`."""

    values: Tensor
    starts: np.ndarray
    lengths: np.ndarray
    shape: tuple[int, ...] | None  # the axes before the channels; None for a list

    @classmethod
    def pack(
        cls,
        name: str,
        data: Data,
        width: int | None,
        lengths: PerSequence | None = None,
        finite: bool = True,
    ) -> Self:
        """Unless `finite`, the values are not checked."""
        items = listed(data, width)
        if items is not None:
            if not items:
                raise ValueError(f"{name} is an empty list")
            if lengths is not None:
                raise ValueError(f"lengths go with a padded batch, but {name} is a list")
            parts = []
            for place, item in enumerate(items):
                label = f"sequence {place} of {name}"
                parts.append(_with_channels(label, item, width, (2,)))
                width = parts[0].shape[1]
                if finite:
                    checks.finite(label, parts[-1])
            lengths = np.array([len(part) for part in parts])
            return cls(torch.cat(parts), lengths.cumsum() - lengths, lengths, None)
        if lengths is not None and checks.is_masked(data) and data.ndim == 3:
            data = _without_masked_padding(data, lengths)
        values = _with_channels(name, data, width, (2, 3))
        batch = values if values.dim() == 3 else values[None]
        starts = np.arange(batch.shape[0]) * batch.shape[1]
        checked_lengths = checks.lengths_of if finite else checks.lengths_within
        lengths = checked_lengths(name, batch, lengths)
        return cls(batch.flatten(0, 1), starts, lengths, tuple(values.shape[:-1]))

    def beside(self, name: str, data: Data, width: int | None, finite: bool = True) -> Tensor:
        """The rows of `data`, which must have a row for each of ours."""
        limits = None if self.shape is None else self._limits(data)
        other = self.pack(name, data, width, limits, finite)
        if len(other.values) != len(self.values) or other.starts.tolist() != self.starts.tolist():
            raise ValueError(f"{name} has {other.describe()}, but the input has {self.describe()}")
        return other.values

    def _limits(self, data: Data) -> np.ndarray | None:
        return self.lengths if tuple(getattr(data, "shape", ()))[:-1] == self.shape else None

    def holding(self, values: Tensor) -> Self:
        return self if values is self.values else replace(self, values=values)

    @property
    def spans(self) -> np.ndarray:
        """The rows of each sequence, its padding included."""
        return np.diff(self.starts, append=len(self.values))

    @property
    def is_batched(self) -> bool:
        return self.shape is None or len(self.shape) > 1

    @property
    def is_padded(self) -> bool:
        return int(self.lengths.sum()) < len(self.values)

    def steps(self) -> np.ndarray:
        """Each row's step in its sequence, or -1 in the padding."""
        steps = np.arange(len(self.values)) - np.repeat(self.starts, self.spans)
        return np.where(steps < np.repeat(self.lengths, self.spans), steps, -1)

    def unpadded(self, rows: Tensor) -> Tensor:
        return rows[to_device(self.steps() >= 0, rows.device)] if self.is_padded else rows

    def zero_padding(self, rows: Tensor) -> Tensor:
        """Of `rows` (..., rows, K)."""
        if not self.is_padded:
            return rows
        return rows.where(to_device(self.steps()[:, None] >= 0, rows.device), 0)

    def last(self, rows: Tensor, otherwise: Tensor | None = None) -> Tensor:
        """(..., B, K) each sequence's last of `rows`. An empty one's is `otherwise`, or zero."""
        if len(self.lengths) == 1 and self.lengths[0]:
            return rows.narrow_copy(-2, int(self.starts[0]) + int(self.lengths[0]) - 1, 1)
        found = rows.new_zeros(*rows.shape[:-2], len(self.lengths), rows.shape[-1])
        if otherwise is not None:
            found.copy_(otherwise)
        nonempty = np.flatnonzero(self.lengths)
        ends = to_device((self.starts + self.lengths - 1)[nonempty], rows.device)
        found[..., to_device(nonempty, rows.device), :] = rows[..., ends, :]
        return found

    def describe(self) -> str:
        return f"{len(self.starts)} sequence(s) of {np.array2string(self.spans, threshold=8)} steps"

    def unpack(self, rows: Tensor) -> Outputs:
        """`rows` in the form that the data came in."""
        if self.shape is None:
            return list(rows.split(self.lengths.tolist()))
        return self.unflatten(rows)

    def unflatten(self, rows: Tensor) -> Tensor:
        """As `unpack`, for data that was no list."""
        assert self.shape is not None
        return rows.view(*self.shape, rows.shape[1])

    def after(self, washout: np.ndarray, rows: Tensor) -> Outputs:
        """As `unpack`, without washout or padding: a list, unless the rest is a rectangle."""
        if self.shape is not None and not np.ptp(washout) and not np.ptp(self.lengths):
            return self.unflatten(rows)[..., washout[0] : self.lengths[0], :]
        spans = zip(self.starts + washout, self.starts + self.lengths, strict=True)
        return [rows[start:end] for start, end in spans]

    def delayed(self, rows: Tensor, first: Tensor | None = None) -> Tensor:
        """`rows` one step later. Each sequence starts with its row of `first`, or with zeros."""
        nonempty = np.flatnonzero(self.lengths)
        later = rows.roll(1, 0)
        starts = to_device(self.starts[nonempty], rows.device)
        if first is None:
            return later.index_fill_(0, starts, 0)
        return later.index_copy_(0, starts, first.to(rows)[to_device(nonempty, rows.device)])


def _without_masked_padding(batch: np.ma.MaskedArray, lengths: PerSequence) -> np.ma.MaskedArray:
    ends = checks.per_sequence("lengths", lengths, len(batch))
    real = np.arange(batch.shape[1])[:, None] < ends[:, None, None]
    return np.ma.array(batch.data, mask=batch.mask & real)


def _with_channels(name: str, data: Data, width: int | None, ranks: tuple[int, ...]) -> Tensor:
    values = checks.tensor(name, data).detach()
    if values.dim() == 1 and width in (1, None):
        values = values[:, None]
    if values.dim() not in ranks or width not in (None, values.shape[-1]):
        size = "channels" if width is None else width
        forms = [f"(steps, {size})", f"(batch, steps, {size})"][: len(ranks)]
        raise ValueError(f"{name} must have shape {' or '.join(forms)}, got {tuple(values.shape)}")
    return floating(values)


def floating(values: Tensor) -> Tensor:
    """Whole numbers as float32, or as float64 if they need it."""
    if values.is_floating_point():
        return values
    floats = values.float()
    large = values.itemsize > 2 and floats.numel() and floats.abs().max() >= _EXACT_IN_FLOAT32
    return values.double() if large and has_float64(values.device) else floats
