"""reservoirpy on NumPy. Its nodes are called directly: a `Model` around them only adds time."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np
from joblib import Parallel, delayed
from reservoirpy import mat_gen, nodes

from benchmarks.peers.adapter import (
    BIAS,
    DEEP_SCALING,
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


class ReservoirPy(Adapter):
    """
    Args:
        dense: hold W as an array, which spares a small reservoir SciPy's cost per call.
        workers: processes for a batch or a sweep; -1 is one a core.
    """

    numpy: Any = np
    nodes: Any = nodes
    mat_gen: Any = mat_gen

    def __init__(self, dense: bool = False, workers: int = 1) -> None:
        self.dense = dense
        self.workers = workers

    def build(self, network: Network, scaling: float = INPUT_SCALING) -> None:
        uniform = self.mat_gen.uniform
        self.reservoir = self.nodes.Reservoir(
            network.units,
            lr=LEAK,
            sr=RADIUS,
            input_scaling=scaling,
            input_connectivity=1.0,
            rc_connectivity=network.density,
            Win=uniform,
            W=uniform if network.matrix is None else self.recurrent(network.matrix),
            bias=uniform(low=-BIAS, high=BIAS),
            dtype=np.float32,
            seed=SEED,
        )
        self.reservoir.initialize(np.zeros((1, network.inputs)))

    def recurrent(self, matrix: Any) -> Array:
        return matrix.toarray() if self.dense else matrix

    def run(self, reservoir: Any, u: Array) -> Array:
        # `reset` makes a float64 state, which would promote every step.
        reservoir.state = {"out": np.zeros(reservoir.units, np.float32)}
        return reservoir.run(u, workers=self.workers if u.ndim == 3 else 1)

    def retuned(self, radius: Any, leak: Any) -> Any:
        """The built reservoir at another setting, with no new draw and no eigenvalues."""
        built = self.reservoir
        return self.nodes.Reservoir(
            built.units, W=built.W * (radius / RADIUS), Win=built.Win, bias=built.bias, lr=leak
        )

    def ridges(self, sums: Any, x: Array, y: Array, search: Search) -> Iterator[Array]:
        """Predictions from the states `x` for each alpha, all from one `Ridge.worker` result."""
        for alpha in search.alphas:
            ridge = self.nodes.Ridge(alpha)
            ridge.initialize(x, y)
            ridge.master(sums)
            yield ridge.run(x)

    def states(self, u: Array) -> Array:
        return self.run(self.reservoir, u[0])[None] if len(u) == 1 else self.run(self.reservoir, u)

    def fit(self, u: Array, y: Array) -> None:
        x = self.states(u[None])[0].astype(self.solve_dtype, copy=False)
        self.ridge = self.nodes.Ridge(self.alpha).fit(x, y.astype(self.solve_dtype), warmup=WASHOUT)

    def predict(self, u: Array) -> Array:
        return self.ridge.run(self.states(u[None])[0])

    def generate(self, prefix: Array, steps: int) -> Array:
        outputs = [self.predict(prefix)[-1]]
        for _ in range(steps - 1):
            outputs.append(self.ridge.step(self.reservoir.step(outputs[-1].astype(np.float32))))
        return np.array(outputs)

    def fit_deep(self, network: Network, u: Array, y: Array) -> None:
        self.build(replace(network, inputs=network.units), DEEP_SCALING)
        self.second = self.reservoir
        self.build(network)
        x = self.both(u).astype(self.solve_dtype)
        self.ridge = self.nodes.Ridge(self.alpha).fit(x, y.astype(self.solve_dtype), warmup=WASHOUT)

    def both(self, u: Array) -> Array:
        first = self.run(self.reservoir, u)
        return self.numpy.hstack([first, self.run(self.second, first)])

    def generate_deep(self, prefix: Array, steps: int) -> Array:
        outputs = [self.ridge.step(self.both(prefix)[-1])]
        for _ in range(steps - 1):
            first = self.reservoir.step(outputs[-1].astype(np.float32))
            outputs.append(self.ridge.step(np.concatenate([first, self.second.step(first)])))
        return np.array(outputs)

    def stepper(self) -> Callable[[Array], Array]:
        self.reservoir.state = {"out": np.zeros(self.reservoir.units, np.float32)}
        return lambda row: self.ridge.step(self.reservoir.step(row[0]))

    def sweep(self, search: Search) -> float:
        calls = (delayed(self.best_at)(radius, search) for radius in search.radii)
        return min(Parallel(self.workers)(calls))

    def best_at(self, radius: float, search: Search) -> float:
        predictions = []
        y = search.y[WASHOUT:].astype(self.solve_dtype)
        for leak in search.leaks:
            reservoir = self.retuned(radius, leak)
            reservoir.initialize(search.u)
            sums = self.nodes.Ridge().worker(self.run(reservoir, search.u)[WASHOUT:], y)
            predictions += self.ridges([sums], self.run(reservoir, search.valid_u), y, search)
        return search.best(predictions)
