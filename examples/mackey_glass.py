"""Jaeger's 2001 test: forecast the Mackey-Glass series 84 steps ahead. He reports 2.8e-4."""

import torch

import reservoir_torch as rt


def score(seed: int = 0) -> float:
    series = (rt.datasets.mackey_glass(3001 + 50 * 1084, seed=seed) - 1).tanh()
    settings = {"spectral_radius": 0.71, "leak_rate": 0.41, "input_scaling": 0.8}
    reservoir = rt.Reservoir(1, 400, **settings, bias_scaling=0.72, seed=seed, dtype=torch.float64)
    esn = rt.ESN(reservoir, 1, alpha=1e-18, solver="qr")
    esn.fit(series[:3000], series[1:3001], washout=300)

    trials = series[3001:].view(50, 1084, 1)  # 1,000 steps to listen, and 84 to run free
    forecast = esn.generate(trials[:, :1000], 84)
    errors = forecast[:, -1].atanh() - trials[:, -1].atanh()
    return float(errors.square().mean().sqrt() / series.atanh().std())


if __name__ == "__main__":
    print(f"NRMSE at step 84: {score():.2g}")
