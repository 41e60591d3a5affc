"""Model the tenth-order NARMA system, from a reservoir's states and their squares."""

import torch

import reservoir_torch as rt


def score(seed: int = 0) -> float:
    u, y = rt.datasets.narma(7000, seed=seed)
    settings = {"spectral_radius": 0.9, "input_scaling": 0.03, "bias_scaling": 0.1}
    reservoir = rt.Reservoir(1, 400, **settings, seed=seed, dtype=torch.float64)
    network = rt.Network(rt.Squared(reservoir), 1)
    network.fit(u[:5000], y[:5000], washout=200, alphas=[10.0**-n for n in range(4, 13)])
    return rt.nrmse(network.predict(u)[5000:], y[5000:]) ** 2


if __name__ == "__main__":
    print(f"NMSE: {score():.2g}")
