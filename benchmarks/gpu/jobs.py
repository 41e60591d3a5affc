"""What is timed. Each job yields lines of the report; `scale` shrinks it for a trial run."""

from collections.abc import Callable, Iterator

import numpy as np
import torch
from torch import Tensor

import reservoir_torch as rt
from benchmarks.gpu import rivals
from benchmarks.timing import best_of


def _timed(function: Callable[[], object], device: str) -> float:
    def finished() -> None:
        function()
        torch.get_device_module(device).synchronize()

    return best_of(finished, repeats=3, budget=5)


def _noise(device: str, *shape: int) -> Tensor:
    return torch.randn(*shape, generator=torch.Generator().manual_seed(0)).to(device)


def one_sequence(device: str, scale: float) -> Iterator[str]:
    steps = round(20_000 * scale)
    reservoir, u = rt.Reservoir(8, 1000, seed=0, device=device), _noise(device, steps, 8)
    ours, last = _timed(lambda: reservoir(u), device), reservoir(u)[1].cpu()
    yield f"1,000 units, one sequence: {ours / steps * 1e6:.2f} us a step (target 1)"
    for name, run in rivals.entrants(reservoir, u):
        ratio = _timed(run, device) / ours
        error = float((torch.tensor(run().tolist()) - last).abs().max())
        yield f"  {ratio:.1f} times as fast as {name} (target 5); states differ by {error:.0e}"


def other_shapes(device: str, scale: float) -> Iterator[str]:
    steps = round(4000 * scale)
    shapes = [(100, 1), (1000, 1), (1000, 256), (4000, 1), (20_000, 1)]
    for (size, batch), topology in [(s, t) for s in shapes for t in ("diagonals", "erdos_renyi")]:
        esn = rt.ESN(rt.Reservoir(3, size, topology=topology, seed=0, device=device), 3)
        esn.readout.assign(_noise(device, 3, size) / size, torch.zeros(3))
        u = _noise(device, batch, steps, 3)
        calls = lambda e=esn, u=u: e.reservoir(u), lambda e=esn, u=u: e.generate(u[:, :1], steps)
        states, generated = (_timed(call, device) / steps * 1e6 for call in calls)
        yield (
            f"{size:,} units x {batch}, {topology}: "
            f"states {states:.2f}, generation {generated:.2f} us a step"
        )


def large_sweep(device: str, scale: float) -> Iterator[str]:
    side, steps = max(round(32 * scale), 2), round(10_000 * scale)
    u = _noise(device, steps * 6 // 5, 1)
    y = u.roll(1, 0) * u.roll(3, 0)
    esn = rt.ESN(rt.Reservoir(1, 500, seed=0, device=device), 1, alpha=1e-4)
    grid = {"spectral_radius": np.linspace(0.3, 1.2, side), "leak_rate": np.linspace(0.2, 1, side)}
    data = (u[:steps], y[:steps]), (u[steps:], y[steps:])
    results = []
    time = _timed(lambda: results.append(rt.sweep(esn, grid, *data, washout=10)), device)
    yield (
        f"{side**2:,} settings of 500 units on {steps:,} steps: {time:.2f} s (target 1); "
        f"best NRMSE {results[-1].best['score']:.3f}, against 1 for the mean"
    )


def bass_shaped_sweep(device: str, scale: float) -> Iterator[str]:
    """The sizes of the thesis's corpus and network, on random notes: it measures time alone."""
    rng, table = np.random.default_rng(0), _noise("cpu", 57, 6)
    sampler = rt.Sampler(
        [rt.Head(41, table[:41], power=4, rest=0), rt.Head(16, table[41:], power=4)]
    )
    bands, forced, targets = [], [], []
    for length in (rng.integers(1000, 3000, 106) * scale).astype(int):
        tokens = torch.from_numpy(rng.integers([0, 41], [41, 57], (length, 2)))
        targets.append(torch.zeros(length, 57).scatter(1, tokens, 1))
        bands.append(torch.from_numpy(rng.uniform(-1, 1, (length, 8))).float())
        forced.append(torch.cat([bands[-1], targets[-1].roll(1, 0) @ table], 1))
    esn = rt.ESN(rt.Reservoir(14, 100, seed=0, device=device), 57, alpha=1.5, input_to_readout=True)
    grid = {
        "spectral_radius": [0.5, 0.8, 0.95, 1.1],
        "leak_rate": [0.3, 0.5, 0.7, 0.9],
        "size": [100, 200, 400],
    }

    def score(tokens: list[Tensor], truth: list[Tensor]) -> Tensor:
        return torch.cat(truth).gather(1, torch.cat(tokens)[:, :1]).mean()

    data = (forced[:75], targets[:75]), (bands[75:], targets[75:])
    options = {"sampler": sampler, "score": score, "maximize": True}
    time = _timed(lambda: rt.sweep(esn, grid, *data, **options), device)
    steps = sum(map(len, targets))
    yield f"48 bass-shaped settings on {steps:,} steps, with sampled free runs: {time:.2f} s"


JOBS = one_sequence, other_shapes, large_sweep, bass_shaped_sweep
