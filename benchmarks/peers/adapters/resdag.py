"""resdag, in inference mode, with its Cholesky readouts."""

from typing import Any

import numpy as np
import resdag
import torch
from torch import Tensor

from benchmarks.peers.adapter import (
    BIAS,
    INPUT_SCALING,
    LEAK,
    RADIUS,
    SEED,
    WASHOUT,
    Adapter,
    Network,
    Search,
)


class ResDag(Adapter):
    """
    Args:
        sparse: hold W as CSR.
        compiled: generate under `torch.compile`. Its compiled open loop is for CUDA only.
    """

    def __init__(self, sparse: bool, compiled: bool = False) -> None:
        self.sparse = sparse
        self.compiled = compiled

    def array(self, values: np.ndarray) -> Tensor:
        return torch.from_numpy(super().array(values)).to(self.device)

    def build(self, network: Network) -> None:
        self.network = network
        self.reservoir = self.layer(network.matrix)

    def layer(self, matrix: Any) -> Any:
        drawn = matrix is None
        layer = resdag.ESNLayer(
            self.network.units,
            self.network.inputs,
            spectral_radius=RADIUS if drawn else None,
            topology=("erdos_renyi", {"p": self.network.density}) if drawn else lambda _: matrix,
            feedback_initializer=("uniform", {"low": -INPUT_SCALING, "high": INPUT_SCALING}),
            bias_scaling=BIAS,
            leak_rate=LEAK,
            sparse=self.sparse,
            seed=SEED,
        )
        return layer.to(self.device).eval()

    @torch.inference_mode()
    def run(self, layer: Any, u: Tensor) -> Tensor:
        return layer.forward_stateless([u], u.new_zeros(len(u), self.network.units))[0]

    def states(self, u: Tensor) -> Tensor:
        return self.run(self.reservoir, u)

    def fit(self, u: Tensor, y: Tensor) -> None:
        self.readout = resdag.CholeskyReadoutLayer(self.network.units, y.shape[1], alpha=self.alpha)
        self.readout.to(self.device).fit(self.states(u[None])[0, WASHOUT:], y[WASHOUT:])
        self.model = None

    @torch.inference_mode()
    def predict(self, u: Tensor) -> Tensor:
        return self.readout(self.states(u[None]))[0]

    def generate(self, prefix: Tensor, steps: int) -> Tensor:
        if self.model is None:
            source = resdag.reservoir_input(self.network.inputs)
            self.model = resdag.ESNModel(source, self.readout(self.reservoir(source))).eval()
            self.model.to(self.device)
        with torch.inference_mode():
            return self.model.forecast(prefix[None], horizon=steps, compile=self.compiled)[0]

    @torch.no_grad()
    def sweep(self, search: Search) -> float:
        # The incremental readout keeps its Gram matrix, so each alpha costs only a solve.
        readout = resdag.IncrementalRidgeReadoutLayer(self.network.units, search.y.shape[1])
        readout.to(self.device)
        predictions = []
        for radius in search.radii:
            layer = self.layer(self.network.matrix * (radius / RADIUS))
            for layer.leak_rate in search.leaks:
                readout.reset_accumulators()
                x = self.run(layer, search.u[None])[0]
                readout.partial_fit(x[WASHOUT:], search.y[WASHOUT:])
                valid = self.run(layer, search.valid_u[None])
                for readout.alpha in search.alphas:
                    readout.finalize()
                    predictions.append(readout(valid)[0])
        return search.best(predictions)
