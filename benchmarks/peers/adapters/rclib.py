"""rclib: C++, float64 only.

It draws its own matrix, with a rough radius from power iteration, and a bias uniform in [-1, 1].
"""

from collections.abc import Callable
from itertools import product

import numpy as np
import rclib

from benchmarks.peers.adapter import (
    DEEP_SCALING,
    INPUT_SCALING,
    LEAK,
    RADIUS,
    SEED,
    WASHOUT,
    Adapter,
    Network,
    Search,
)


class RcLib(Adapter):
    states_dtype = "float64"

    def build(self, network: Network, radius: float = RADIUS, leak: float = LEAK) -> None:
        self.network = network
        self.model = rclib.ESN()
        self.model.add_reservoir(
            rclib.reservoirs.RandomSparse(
                network.units,
                radius,
                network.density,
                leak,
                INPUT_SCALING,
                include_bias=True,
                seed=SEED,
            )
        )
        # Input weights are drawn at the first step.
        self.model.get_reservoir(0).advance(np.zeros((1, network.inputs)))

    def states(self, u: np.ndarray) -> np.ndarray:
        # States reach Python only through `advance`, which takes one step of one sequence.
        reservoir = self.model.get_reservoir(0)
        x = np.empty((*u.shape[:2], self.network.units))
        advance = reservoir.advance
        for sequence, out in zip(u, x, strict=True):
            reservoir.resetState()
            for t, step in enumerate(sequence[:, None]):
                out[t] = advance(step)
        return x

    def fit(self, u: np.ndarray, y: np.ndarray) -> None:
        # "auto" turns to conjugate gradients on large reservoirs, which is slow at a small alpha.
        solver = "cholesky" if len(u) > self.network.units else "dual_cholesky"
        self.model.set_readout(rclib.readouts.Ridge(self.alpha, include_bias=True, solver=solver))
        self.model.fit(u, y, WASHOUT)

    def predict(self, u: np.ndarray) -> np.ndarray:
        return self.model.predict(u)

    def generate(self, prefix: np.ndarray, steps: int) -> np.ndarray:
        self.model.reset_reservoirs()
        return self.model.predict_generative(prefix, steps)

    def fit_deep(self, network: Network, u: np.ndarray, y: np.ndarray) -> None:
        self.build(network)
        settings = network.units, RADIUS, network.density, LEAK, DEEP_SCALING
        second = rclib.reservoirs.RandomSparse(*settings, include_bias=True, seed=SEED + 1)
        self.model.add_reservoir(second)
        self.fit(u, y)

    def stepper(self) -> Callable[[np.ndarray], np.ndarray]:
        self.model.reset_reservoirs()
        return self.model.predict_online

    def sweep(self, search: Search) -> float:
        # Its bound C++ readout lets alphas share the states, though not the Gram matrix.
        predictions = []
        for radius, leak in product(search.radii, search.leaks):
            self.build(self.network, radius, leak)
            x, valid = (
                np.asfortranarray(part)
                for part in (
                    self.states(search.u[None])[0, WASHOUT:],
                    self.states(search.valid_u[None])[0],
                )
            )
            for alpha in search.alphas:
                readout = rclib._rclib.RidgeReadout(alpha, True)
                readout.fit(x, search.y[WASHOUT:])
                predictions.append(readout.predict(valid))
        return search.best(predictions)
