"""Locally coupled reservoirs on a Kuramoto-Sivashinsky field, beside openreservoircomputing's.

Each library first takes its best of the same settings, on another field.
"""

from collections.abc import Callable
from itertools import product
from typing import NamedTuple

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from numpy import ndarray as Array

import reservoir_torch as rt
from benchmarks.timing import best_of

jax.config.update("jax_enable_x64", True)  # orc needs it, and before it is imported
from orc.forecaster import ESNForecaster, train_RCForecaster  # noqa: E402

LENGTH = 100
POINTS = 128
DT = 0.25
GROUPS = 16
OVERLAP = 8
UNITS = 500
TRAINING = 10_000
WASHOUT = 100
HORIZON = 600
STARTS = 10
# orc's defaults; both libraries do worse at a scaling of 0.03 or 0.2
SCALING = 0.08
BIAS = 1.6

Forecaster = Callable[[Array], Array]
Fit = Callable[[Array], Forecaster]


class Setting(NamedTuple):
    radius: float
    leak: float
    alpha: float
    squares: bool  # we add the square of every unit, and orc squares every other one


SETTINGS = [
    Setting(radius, leak, alpha, squares)
    for (radius, leak), alpha, squares in product(
        [(0.8, 0.6), (0.1, 1.0)], [1e-5, 1e-3], [False, True]
    )
]


def ours(setting: Setting, seed: int) -> Fit:
    reservoir = rt.Reservoir(
        POINTS // GROUPS + 2 * OVERLAP,
        UNITS,
        spectral_radius=setting.radius,
        leak_rate=setting.leak,
        input_scaling=SCALING,
        bias_scaling=BIAS,
        seed=seed,
    )
    group = rt.Squared(reservoir) if setting.squares else reservoir
    model = rt.Network(rt.Local(group, GROUPS, OVERLAP), POINTS, alpha=setting.alpha)

    def fit(field: Array) -> Forecaster:
        model.fit(field[:-1], field[1:], washout=WASHOUT)
        return lambda past: model.generate(past, HORIZON).numpy()

    return fit


_train = eqx.filter_jit(
    lambda model, x, beta: train_RCForecaster(model, x, None, WASHOUT, beta=beta)[0]
)


def orc(setting: Setting, seed: int) -> Fit:
    blank = ESNForecaster(
        POINTS,
        UNITS,
        Wr_spectral_radius=setting.radius,
        leak_rate=setting.leak,
        embedding_scaling=SCALING,
        bias=BIAS,
        seed=seed,
        chunks=GROUPS,
        locality=OVERLAP,
        quadratic=setting.squares,
    )

    def fit(field: Array) -> Forecaster:
        model = jax.block_until_ready(_train(blank, jnp.asarray(field), setting.alpha))
        return lambda past: np.asarray(model.forecast_from_IC(HORIZON, jnp.asarray(past)))

    return fit


def field_of(seed: int) -> Array:
    steps = TRAINING + STARTS * HORIZON
    return rt.datasets.kuramoto_sivashinsky(steps, LENGTH, POINTS, DT, seed=seed).numpy()


def valid_times(forecaster: Forecaster, field: Array) -> list[float]:
    return [
        rt.valid_time(forecaster(field[t - WASHOUT : t]), field[t : t + HORIZON], step=DT)
        for t in range(TRAINING, len(field), HORIZON)
    ]


def race(name: str, make: Callable[[Setting, int], Fit]) -> None:
    valid = field_of(0)
    test = field_of(1)

    def score(setting: Setting) -> float:
        return float(np.mean(valid_times(make(setting, 0)(valid[:TRAINING]), valid)))

    setting = max(SETTINGS, key=score)
    fits = [make(setting, seed) for seed in (1, 2, 3)]
    forecasters = [fit(test[:TRAINING]) for fit in fits]
    low, median, high = np.percentile([valid_times(f, test) for f in forecasters], [10, 50, 90])
    fitting = best_of(lambda: fits[0](test[:TRAINING]), warmups=0)
    running = best_of(lambda: forecasters[0](test[:WASHOUT])) / (WASHOUT + HORIZON)
    print(
        f"{name} at {setting}: valid for {median:.1f} ({low:.1f} to {high:.1f}), "
        f"fit {fitting:.2f} s, {1e6 * running:.0f} us a step",
        flush=True,
    )


if __name__ == "__main__":
    held = valid_times(lambda past: np.tile(past[-1], (HORIZON, 1)), field_of(1))
    print(f"holding the last value: valid for {np.median(held):.1f}")
    race("reservoir_torch", ours)
    race("openreservoircomputing", orc)
