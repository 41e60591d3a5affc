"""The library's calls on a GPU. Each job yields lines of the report."""

from collections.abc import Iterator
from functools import partial
from itertools import product

import numpy as np
import torch
from torch import Tensor

import reservoir_torch as rt
from benchmarks.gpu import rivals
from benchmarks.gpu.bench import Bench


def _products_of_the_past(bench: Bench, steps: int) -> tuple[Tensor, Tensor]:
    u = bench.noise(steps, 1)
    return u, u.roll(1, 0) * u.roll(3, 0)


def one_sequence(bench: Bench) -> Iterator[str]:
    steps = bench.scaled(20_000)
    reservoir = rt.Reservoir(8, 1000, seed=0, device=bench.device)
    u = bench.noise(steps, 8)
    ours = bench.seconds(lambda: reservoir(u))
    last = reservoir(u)[1].cpu()
    yield f"1,000 units, one sequence: {ours / steps * 1e6:.3f} us a step (target 1)"
    for name, run in rivals.entrants(reservoir, u):
        ratio = bench.seconds(run, budget=0.2) / ours
        error = float((torch.tensor(run().tolist()) - last).abs().max())
        yield f"  {ratio:.1f} times as fast as {name} (target 5); states differ by {error:.0e}"


def other_shapes(bench: Bench) -> Iterator[str]:
    steps = bench.scaled(4000)
    shapes = [(100, 1), (1000, 1), (1000, 256), (4000, 1), (20_000, 1)]
    for (size, batch), topology in product(shapes, ["diagonals", "erdos_renyi"]):
        esn = rt.ESN(rt.Reservoir(3, size, topology=topology, seed=0, device=bench.device), 3)
        esn.readout.assign(bench.noise(3, size) / size, torch.zeros(3))
        u = bench.noise(batch, steps, 3)
        states = bench.seconds(partial(esn.reservoir, u), budget=0.1)
        generated = bench.seconds(partial(esn.generate, u[:, :1], steps), budget=0.1)
        yield (
            f"{size:,} units x {batch}, {topology}: states {states / steps * 1e6:.3f}, "
            f"generation {generated / steps * 1e6:.3f} us a step"
        )


def long_fit(bench: Bench) -> Iterator[str]:
    steps = bench.scaled(1_000_000)
    u, y = _products_of_the_past(bench, steps + 2000)
    for alpha, how in ((1e-4, "a given alpha (target 0.1)"), (None, "choosing alpha")):
        esn = rt.ESN(rt.Reservoir(1, 1000, seed=0, device=bench.device), 1, alpha=alpha)
        time = bench.seconds(partial(esn.fit, u[:steps], y[:steps], washout=100))
        error = rt.nrmse(esn.predict(u[steps:])[100:], y[steps + 100 :])
        yield (
            f"{steps:,} steps fitted at 1,000 units: {time:.3f} s with {how}; "
            f"held-out NRMSE {error:.3f}, against 1 for the mean"
        )


def large_sweep(bench: Bench) -> Iterator[str]:
    side = bench.scaled(32)
    steps = bench.scaled(10_000, least=2000)
    u, y = _products_of_the_past(bench, steps * 6 // 5)
    esn = rt.ESN(rt.Reservoir(1, 500, seed=0, device=bench.device), 1, alpha=1e-4)
    grid = {"spectral_radius": np.linspace(0.3, 1.2, side), "leak_rate": np.linspace(0.2, 1, side)}
    sweep = partial(rt.sweep, esn, grid, (u[:steps], y[:steps]), (u[steps:], y[steps:]), washout=10)
    yield (
        f"{side**2:,} settings of 500 units on {steps:,} steps: {bench.seconds(sweep):.3f} s "
        f"(target 1); best NRMSE {sweep().best['score']:.3f}, against 1 for the mean"
    )
