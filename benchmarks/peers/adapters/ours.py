"""reservoir_torch, through its public names and at its defaults."""

import numpy as np
import torch
from torch import Tensor

import reservoir_torch as rt
from benchmarks.peers import data
from benchmarks.peers.adapter import (
    BIAS,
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


class Ours(Adapter):
    def array(self, values: np.ndarray) -> Tensor:
        return torch.from_numpy(super().array(values)).to(self.device)

    def build(self, network: Network) -> None:
        shared = {"leak_rate": LEAK, "input_scaling": INPUT_SCALING, "bias_scaling": BIAS}
        shared["device"] = self.device
        if network.matrix is None:
            self.reservoir = rt.Reservoir(
                network.inputs, network.units, spectral_radius=RADIUS, seed=SEED, **shared
            )
        else:
            drive = data.noise(network.units, network.inputs + 1)
            self.reservoir = rt.Reservoir.from_weights(
                network.matrix, drive[:, 1:], drive[:, 0], **shared
            )

    @torch.inference_mode()
    def states(self, u: Tensor) -> Tensor:
        return self.reservoir(u)[0]

    def fit(self, u: Tensor, y: Tensor) -> None:
        self.esn = rt.ESN(self.reservoir, y.shape[1], alpha=self.alpha).fit(u, y, washout=WASHOUT)

    def predict(self, u: Tensor) -> Tensor:
        return self.esn.predict(u)

    def generate(self, prefix: Tensor, steps: int) -> Tensor:
        return self.esn.generate(prefix, steps)

    def fit_deep(self, network: Network, u: Tensor, y: Tensor) -> None:
        self.build(network)
        changes = {"input_size": network.units, "input_scaling": DEEP_SCALING, "seed": SEED + 1}
        layers = rt.Deep(self.reservoir, self.reservoir.replace(**changes))
        self.esn = rt.Network(layers, y.shape[1], alpha=self.alpha).fit(u, y, washout=WASHOUT)

    def stepper(self) -> rt.Stream:
        return self.esn.stream()

    def sweep(self, search: Search) -> float:
        result = rt.sweep(
            rt.ESN(self.reservoir, search.y.shape[1]),
            {"spectral_radius": search.radii, "leak_rate": search.leaks, "alpha": search.alphas},
            train=(search.u, search.y),
            valid=(search.valid_u, search.valid_y),
            washout=WASHOUT,
        )
        return result.best["score"] if result.best else float("nan")
