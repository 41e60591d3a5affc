"""Argument checks. Each returns its value in plain form, or raises an error naming the cause."""

import math
import numbers
from collections.abc import Collection
from typing import Any, TypeGuard

import numpy as np
import torch
from torch import Tensor

from reservoir_torch.support.aliases import PerSequence

_MASKED_UP_TO = 2**18  # values
_DIVERGED = (
    "the network diverged to infinity or NaN: lower spectral_radius or feedback_scaling, "
    "raise alpha, or use a bounded activation"
)


class DivergenceError(ValueError):
    """The settings drove a state or an output to infinity or NaN."""

    def __init__(self, message: str = _DIVERGED) -> None:
        super().__init__(message)


def plain(value: object) -> Any:
    """Python's own numbers and lists, in the place of NumPy's or torch's."""
    return value.tolist() if isinstance(value, Tensor | np.ndarray | np.generic) else value


def integer(name: str, value: object, low: int = 0, high: int = 2**63 - 1) -> int:
    value = plain(value)
    if isinstance(value, bool) or not isinstance(value, int):
        raise ValueError(f"{name} must be an integer, got {value!r}")
    if value < low:
        raise ValueError(f"{name} must be at least {low}, got {value}")
    if value > high:
        raise ValueError(f"{name} must be at most {high:,}, got {value:,}")
    return value


def number(name: str, value: object, low: float = -math.inf) -> float:
    """`value` as a float, which must be finite and at least `low`."""
    value = plain(value)
    if isinstance(value, bool) or not isinstance(value, numbers.Real) or not math.isfinite(value):
        raise ValueError(f"{name} must be a finite number, got {value!r}")
    if value < low:
        raise ValueError(f"{name} must be at least {low:g}, got {value}")
    return float(value)


def within[Number: (int, float)](name: str, value: object, low: Number, high: Number) -> Number:
    """`value`, which must be from `low` to `high`, and whole if they are."""
    value = plain(value)
    whole = isinstance(low, int)
    kind = "a whole number" if whole else "a number"
    if isinstance(value, bool) or not isinstance(value, int if whole else int | float):
        raise ValueError(f"{name} must be {kind}, got {value!r}")
    if not low <= value <= high:
        raise ValueError(f"{name} must be {kind} from {low:,g} to {high:,g}, got {value!r}")
    return type(low)(value)


def fraction(name: str, value: object) -> float:
    share = number(name, value)
    if not 0 < share <= 1:
        raise ValueError(f"{name} must be in (0, 1], got {value}")
    return share


def one_or_each(
    name: str, value: object, count: int, low: float = -math.inf
) -> float | tuple[float, ...]:
    value = plain(value)
    if not isinstance(value, list | tuple):
        return number(name, value, low)
    if len(value) != count:
        raise ValueError(f"{name} needs one value or {count}, got {len(value)}")
    return tuple(number(name, item, low) for item in value)


def interval(name: str, value: object) -> tuple[float, float]:
    """`value` as (low, high): two finite numbers in order."""
    value = plain(value)
    if not isinstance(value, list | tuple) or len(value) != 2:
        raise ValueError(f"{name} must be a pair (low, high), got {value!r}")
    low = number(name, value[0])
    high = number(name, value[1])
    if low > high:
        raise ValueError(f"{name} must have low <= high, got {value!r}")
    return low, high


def choice(name: str, value: object, options: Collection[str]) -> str:
    """`value`, which must be one of `options`."""
    if not isinstance(value, str) or value not in options:
        raise ValueError(f"{name} must be one of {', '.join(options)}; got {value!r}")
    return value


def instance[Kind](name: str, value: object, kind: type[Kind]) -> Kind:
    if not isinstance(value, kind):
        raise ValueError(f"{name} must be a {kind.__name__}, got a {type(value).__name__}")
    return value


def flag(name: str, value: object) -> bool:
    value = plain(value)
    if not isinstance(value, bool):
        raise ValueError(f"{name} must be true or false, got {value!r}")
    return value


def float_dtype(dtype: torch.dtype | None) -> torch.dtype:
    if dtype not in (None, torch.float32, torch.float64):
        raise ValueError(f"dtype must be torch.float32 or torch.float64, got {dtype}")
    return dtype or torch.float32


def is_masked(value: object) -> TypeGuard[np.ma.MaskedArray]:
    return np.ma.is_masked(value)


def unmasked[Value](name: str, value: Value) -> Value:
    if is_masked(value):
        place = tuple(np.argwhere(value.mask)[0].tolist())
        raise ValueError(
            f"{name} is masked at index {place}: only targets may have gaps, "
            "so fill this one, or split the sequence there"
        )
    return value


def tensor(name: str, value: object) -> Tensor:
    """`value` as a real tensor; an array's memory is shared where torch can."""
    if not isinstance(value, Tensor):
        unmasked(name, value)
        try:
            array = np.asarray(value)
            if array.dtype == object and hasattr(value, "to_numpy"):  # pandas, with mixed columns
                array = value.to_numpy(float, na_value=np.nan)
            native = array.dtype.newbyteorder("=")
            value = torch.from_numpy(np.require(array, native, ["C", "W"]))
        except (TypeError, ValueError) as error:
            raise ValueError(f"{name} must be a rectangular array of numbers") from error
    if value.is_complex():
        raise ValueError(f"{name} must be real, got {value.dtype}")
    return value


def per_sequence(name: str, value: object, count: int) -> np.ndarray:
    """One non-negative integer for each of `count` sequences, from one for all or one each."""
    values = np.asarray(plain(unmasked(name, value)))
    if values.size and values.dtype.kind not in "iu":
        raise ValueError(f"{name} must be whole numbers, got {values.dtype}")
    if values.shape not in ((), (count,)):
        raise ValueError(f"{name} needs one value or {count}, got shape {values.shape}")
    if values.min(initial=0) < 0:
        raise ValueError(f"{name} must not be negative, got {values.min()}")
    return np.full(count, values, dtype=np.int64)


def is_finite(values: Tensor) -> bool:
    count = values.numel()
    if not count:
        return True
    values = values.detach() if values.requires_grad else values
    if values.is_cpu and values.dtype in (torch.float32, torch.float64):
        # Not by torch, whose threads would go on spinning while ours run the kernel.
        array = values.numpy()
        if count < _MASKED_UP_TO:
            return np.count_nonzero(np.isfinite(array)) == count
        # Extremes carry any NaN or infinity, and need no mask as large as the data.
        return math.isfinite(array.min()) and math.isfinite(array.max())
    return bool(torch.stack(torch.aminmax(values)).isfinite().all())


def finite(name: str, values: Tensor) -> Tensor:
    if not is_finite(values):
        place = tuple((~values.isfinite()).nonzero()[0].tolist())
        raise ValueError(f"{name} has NaN or infinity at index {place}")
    return values


def cast(values: Tensor, like: Tensor) -> Tensor:
    """`values` with the dtype and device of `like`, which must be able to hold them."""
    narrowed = values.to(like.dtype)
    suspect = narrowed.itemsize < values.itemsize and not is_finite(narrowed)
    if suspect and bool((narrowed.isinf() & values.isfinite()).any()):
        raise ValueError(f"the data has values too large for {like.dtype}")
    return narrowed.to(like.device).contiguous()


def lengths_within(name: str, batch: Tensor, lengths: PerSequence | None) -> np.ndarray:
    """The lengths of a padded (B, T, K) batch."""
    count, steps = batch.shape[:2]
    if lengths is None:
        return np.array([steps]).repeat(count)
    lengths = per_sequence("lengths", lengths, count)
    if lengths.max(initial=0) > steps:
        raise ValueError(f"lengths go up to {lengths.max()}, but {name} has {steps} steps")
    return lengths


def lengths_of(name: str, batch: Tensor, lengths: PerSequence | None) -> np.ndarray:
    """As `lengths_within`, for a batch that must be finite within them."""
    lengths = lengths_within(name, batch, lengths)
    if not is_finite(batch):
        steps = batch.shape[1]
        padding = torch.from_numpy(np.arange(steps) >= lengths[:, None]).to(batch.device)
        finite(name, batch.masked_fill(padding[..., None], 0))
    return lengths
