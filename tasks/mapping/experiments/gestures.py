"""The data of the paper's experiments, which they make themselves."""

from collections.abc import Callable

import numpy as np
from numpy import ndarray as Array

from tasks.mapping.experiments.task import TableSettings, TakeSplits
from tasks.mapping.training import Take


def gesture(steps: int, axes: int, rng: np.random.Generator) -> Array:
    """A hand on controls from 0 to 1: it glides to a place, quickly or slowly, and may rest."""
    times = np.cumsum(rng.integers(5, 120, steps // 5 + 2)) - 120
    places = rng.uniform(-0.15, 1.15, (len(times), axes)).clip(0, 1)
    places = places[np.maximum.accumulate(np.arange(len(times)) * (rng.random(len(times)) > 0.2))]
    whole, part = np.divmod(np.interp(np.arange(steps), times, np.arange(len(times))), 1)
    eased = (1 - np.cos(np.pi * part[:, None])) / 2
    return places[whole.astype(int)] * (1 - eased) + places[whole.astype(int) + 1] * eased


def generated(data: TableSettings, make: Callable[[np.random.Generator], Take]) -> TakeSplits:
    if data.train or data.test:
        raise ValueError("the paper's experiments make their own data; leave out experiment=")
    train, valid, test = ([make(np.random.default_rng(seed))] for seed in range(3))
    return TakeSplits(train, valid, test)
