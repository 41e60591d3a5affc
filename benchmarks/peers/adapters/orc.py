"""openreservoircomputing. It draws its own matrix, has one bias for all units, and no intercept.

The parts are put together here because `ESNForecaster` fixes its embedding and readout at float64,
and `train_RCForecaster` needs as many outputs as inputs.
"""

from typing import Any

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from orc.drivers import ParallelESNDriver
from orc.embeddings import EnsembleLinearEmbedding
from orc.forecaster import RCForecasterBase
from orc.readouts import ParallelLinearReadout
from orc.utils.regressions import ridge_regression

from benchmarks.peers.adapter import (
    BIAS,
    INPUT_SCALING,
    LEAK,
    RADIUS,
    SEED,
    WASHOUT,
    Adapter,
    Array,
    Network,
    Search,
)
from benchmarks.peers.adapters.jax_tools import each


def run(model: Any, u: Array) -> Array:
    return model.force(u, model.driver.default_state())[:, 0]


@eqx.filter_jit
def run_batch(model: Any, u: Array, vmap: bool) -> Array:
    return each(lambda one: run(model, one), vmap)(u)


@eqx.filter_jit
def solve(model: Any, u: Array, y: Array, alphas: Array) -> Array:
    """(alphas, outputs, units), in the precision of `alphas`. `vmap` forms the Gram matrix once."""
    x, y = (part[WASHOUT:].astype(alphas.dtype) for part in (run(model, u), y))
    return jax.vmap(lambda alpha: ridge_regression(x, y, alpha))(alphas).astype(u.dtype)


@eqx.filter_jit
def trials(model: Any, radius: Array, leaks: Array, alphas: Array, data: Any, vmap: bool) -> Array:
    """Validation outputs (leaks, alphas, T, outputs). Settings are traced, so it compiles once."""
    u, y, valid_u = data

    def at(leak: Array) -> Array:
        changes = model.driver.wr * (radius / RADIUS), leak
        tuned = eqx.tree_at(lambda m: (m.driver.wr, m.driver.leak), model, changes)
        return run(tuned, valid_u) @ solve(tuned, u, y, alphas).mT

    return each(at, vmap)(leaks)


class Orc(Adapter):
    """
    Args:
        vmap: run the sequences of a batch, or the leaks of a sweep, at once.
        solve: the precision of the Gram matrix.
    """

    def __init__(self, vmap: bool = False, solve: str = "float64") -> None:
        self.vmap = vmap
        self.solve_dtype = solve

    def array(self, values: np.ndarray) -> Array:
        return jnp.asarray(super().array(values))

    def build(self, network: Network) -> None:
        inputs = network.inputs
        units = network.units
        dtype = jnp.float32
        with jax.enable_x64(False):  # or its Arnoldi iteration mixes precisions
            driver = ParallelESNDriver(units, LEAK, RADIUS, network.density, BIAS, dtype, seed=SEED)
        embedding = EnsembleLinearEmbedding(inputs, units, INPUT_SCALING, 1, dtype, seed=SEED + 1)
        readout = ParallelLinearReadout(inputs, units, dtype=dtype)
        self.model = jax.block_until_ready(RCForecasterBase(driver, readout, embedding, 1, dtype))

    def states(self, u: Array) -> Array:
        return run_batch(self.model, u, self.vmap).block_until_ready()

    def fit(self, u: Array, y: Array) -> None:
        weights = solve(
            self.model, u, y, np.array([self.alpha], self.solve_dtype)
        ).block_until_ready()
        self.model = self.model.set_readout(self.model.readout.set_wout(weights))

    def predict(self, u: Array) -> Array:
        return self.model.readout.batch_readout(run(self.model, u)[:, None])

    def generate(self, prefix: Array, steps: int) -> Array:
        return self.model.forecast_from_IC(steps, prefix).block_until_ready()

    def sweep(self, search: Search) -> float:
        leaks = np.float32(search.leaks)
        alphas = np.array(search.alphas, self.solve_dtype)
        data = search.u, search.y, search.valid_u
        outputs = [
            trials(self.model, jnp.float32(radius), leaks, alphas, data, self.vmap)
            for radius in search.radii
        ]
        return search.best(np.reshape(outputs, (-1, *search.valid_y.shape)))
