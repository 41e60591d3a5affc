"""Locally coupled reservoirs on a Kuramoto-Sivashinsky field, beside openreservoircomputing's.

Each library first takes its best of the same input scalings and alphas, on another field.
"""

from collections.abc import Callable
from itertools import product

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
import torch
from numpy import ndarray as Array

import reservoir_torch as rt
from benchmarks.timing import best_of

jax.config.update("jax_enable_x64", True)  # orc needs it, and before it is imported
from orc.forecaster import ESNForecaster, train_RCForecaster  # noqa: E402

LENGTH, POINTS, DT = 100, 128, 0.25
GROUPS, OVERLAP, UNITS = 16, 8, 500
TRAINING, WASHOUT, HORIZON, STARTS = 10_000, 100, 600, 10
SCALINGS, ALPHAS = (0.03, 0.08, 0.2), (1e-7, 1e-5, 1e-3)

Forecaster = Callable[[Array], Array]
Fit = Callable[[Array], Forecaster]


def ours(scaling: float, alpha: float, seed: int, dtype: torch.dtype = torch.float32) -> Fit:
    # The radius, leak and bias are openreservoircomputing's defaults.
    settings = {"spectral_radius": 0.8, "leak_rate": 0.6, "bias_scaling": 1.6, "dtype": dtype}
    inputs = POINTS // GROUPS + 2 * OVERLAP
    reservoir = rt.Reservoir(inputs, UNITS, input_scaling=scaling, seed=seed, **settings)
    model = rt.Network(rt.Local(reservoir, GROUPS, OVERLAP), POINTS, alpha=alpha)

    def fit(field: Array) -> Forecaster:
        model.fit(field[:-1], field[1:], washout=WASHOUT)
        return lambda past: model.generate(past, HORIZON).numpy()

    return fit


_train = eqx.filter_jit(
    lambda model, x, beta: train_RCForecaster(model, x, None, WASHOUT, beta=beta)[0]
)


def orc(scaling: float, alpha: float, seed: int) -> Fit:
    shape = {"chunks": GROUPS, "locality": OVERLAP, "quadratic": True}
    blank = ESNForecaster(POINTS, UNITS, embedding_scaling=scaling, seed=seed, **shape)

    def fit(field: Array) -> Forecaster:
        model = jax.block_until_ready(_train(blank, jnp.asarray(field), alpha))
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


def race(name: str, make: Callable[[float, float, int], Fit]) -> None:
    valid, test = field_of(0), field_of(1)

    def score(setting: tuple[float, float]) -> float:
        return float(np.mean(valid_times(make(*setting, 0)(valid[:TRAINING]), valid)))

    setting = max(product(SCALINGS, ALPHAS), key=score)
    fits = [make(*setting, seed) for seed in (1, 2, 3)]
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
