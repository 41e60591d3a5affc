"""Random search, for spaces too large for a grid."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from reservoir_torch.support import checks
from reservoir_torch.support.configured import Settings
from reservoir_torch.sweeps.grid import MAX_SETTINGS


@dataclass(frozen=True)
class Interval:
    """The numbers from `low` to `high`: spread by equal ratios with `log`, and perhaps `whole`."""

    low: float
    high: float
    log: bool = False
    whole: bool = False

    def __post_init__(self) -> None:
        low, high = checks.interval("an interval", (self.low, self.high))
        if (self.log and low <= 0) or (self.whole and (low % 1 or high % 1)):
            raise ValueError(
                f"a log interval must be above 0, and a whole one's ends whole: {self}"
            )

    def at(self, share: float) -> float:
        """The value at this `share` of the way, from 0 to 1."""
        low = self.low
        high = self.high + 1 if self.whole else self.high
        value = low * (high / low) ** share if self.log else low + (high - low) * share
        return min(math.floor(value), int(self.high)) if self.whole else value


def sample(
    space: Mapping[str, Interval | Sequence[object]], count: int, seed: int = 0
) -> list[Settings]:
    """Settings for `sweep`, from an `Interval` or a list of choices for each key.

    They are a Latin hypercube: each key's values cover its range evenly, in random order.
    """
    count = checks.integer("count", count, 1, MAX_SETTINGS)
    rng = np.random.default_rng(seed)
    settings: list[Settings] = [{} for _ in range(count)]
    for name, axis in space.items():
        if not isinstance(axis, Interval) and (
            isinstance(axis, str) or not hasattr(axis, "__len__") or not len(axis)
        ):
            raise ValueError(f"{name} needs an Interval or a list of choices, got {axis!r}")
        shares = (rng.permutation(count) + rng.random(count)) / count
        for setting, share in zip(settings, shares.tolist(), strict=True):
            setting[name] = (
                axis.at(share) if isinstance(axis, Interval) else axis[int(share * len(axis))]
            )
    return settings
