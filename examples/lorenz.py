"""Forecast the Lorenz attractor for as long as chaos allows."""

import torch

import reservoir_torch as rt


def score(seed: int = 0) -> float:
    series = rt.datasets.lorenz(7000, dt=0.02, seed=seed)
    series = (series - series[:5000].mean(0)) / series[:5000].std(0)
    settings = {"spectral_radius": 0.2, "input_scaling": 0.1, "bias_scaling": 1.0}
    reservoir = rt.Reservoir(3, 400, **settings, seed=seed, dtype=torch.float64)
    esn = rt.ESN(reservoir, 3, alpha=1e-24, solver="qr")
    esn.fit(series[:4999], series[1:5000], washout=200)

    forecast = esn.generate(series[:5000], 2000)
    return rt.valid_time(forecast, series[5000:], 0.5, step=0.02 * rt.datasets.LORENZ_EXPONENT)


if __name__ == "__main__":
    print(f"valid for {score():.1f} Lyapunov times")
