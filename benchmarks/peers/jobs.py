"""The jobs: what is timed, on which data, and how its result is scored."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from benchmarks.peers import data
from benchmarks.peers.adapter import WASHOUT, Adapter, Network, Search

SIZES = (100, 400, 1000, 4000, 10000)
CHANNELS = 8
BATCH = 64
HELD_OUT = 1000
NRMSE = "NRMSE"
VALID_TIME = "valid time"


class Task(NamedTuple):
    """A job made ready. Only `call` is timed."""

    call: Callable[[], Any]
    score: Callable[[Any], float | None] = lambda _: None  # from the result of `call`
    baseline: float | None = None  # the score of repeating the last known value
    warm_up: Callable[[], Any] | None = None  # if not `call` itself


def build(adapter: Adapter, units: int, steps: int, matrix: Any) -> Task:
    return Task(lambda: adapter.build(Network(CHANNELS, units)))


def states(adapter: Adapter, units: int, steps: int, matrix: Any, batch: int = 1) -> Task:
    adapter.build(Network(CHANNELS, units, matrix))
    u = adapter.array(data.noise(batch, steps, CHANNELS))

    def check(x: Any) -> None:
        if x.shape != (batch, steps, units) or not 0 < float(abs(x[-1, -1]).max()) <= 1:
            raise ValueError(f"these are not the states: shape {x.shape}, ending in {x[-1, -1]}")

    return Task(lambda: adapter.states(u), check)


def batch(adapter: Adapter, units: int, steps: int, matrix: Any) -> Task:
    return states(adapter, units, steps, matrix, BATCH)


def generate(adapter: Adapter, units: int, steps: int, matrix: Any, deep: bool = False) -> Task:
    # One forecast of chaos says little, so the score is a mean over several starts.
    known = 3000
    prefix = 50
    starts = range(0, 1200, 300)
    series = data.lorenz(known + starts[-1] + HELD_OUT)
    u = adapter.array(series[: known - 1])
    y = adapter.array(series[1:known])
    if deep:
        adapter.fit_deep(Network(3, units, matrix), u, y)
    else:
        adapter.build(Network(3, units, matrix))
        adapter.fit(u, y)
    run = adapter.generate_deep if deep else adapter.generate
    pasts = [adapter.array(series[known + start - prefix :][:prefix]) for start in starts]
    horizon = min(steps, HELD_OUT)

    def mean_time(forecasts: list[Any]) -> float:
        times = [
            data.valid_time(forecast[:horizon], series[known + start :][:horizon])
            for forecast, start in zip(forecasts, starts, strict=True)
        ]
        return float(np.mean(times))

    return Task(
        lambda: run(pasts[0], steps),
        lambda first: mean_time([first, *(run(past, steps) for past in pasts[1:])]),
        mean_time([data.on_host(past)[-1:] for past in pasts]),
    )


def _narma(adapter: Adapter, units: int, steps: int, matrix: Any) -> tuple[list[Any], float]:
    """Builds the reservoir. Returns training u and y, held-out u and y, and the baseline."""
    adapter.build(Network(1, units, matrix))
    u, y = data.narma(steps + HELD_OUT)
    parts = [adapter.array(part) for part in (u[:steps], y[:steps], u[steps:], y[steps:])]
    return parts, data.nrmse(y[steps - 1 : -1], y[steps:], WASHOUT)


def fit(adapter: Adapter, units: int, steps: int, matrix: Any) -> Task:
    (u, y, test_u, test_y), baseline = _narma(adapter, units, steps, matrix)
    if steps < units:
        adapter.alpha = 1e-2  # or it would learn the steps by heart
    return Task(
        lambda: adapter.fit(u, y),
        lambda _: data.nrmse(adapter.predict(test_u), test_y, WASHOUT),
        baseline,
    )


def step(adapter: Adapter, units: int, steps: int, matrix: Any) -> Task:
    (u, y, test_u, test_y), baseline = _narma(adapter, units, 4000, matrix)
    adapter.fit(u, y)
    rows = [test_u[t : t + 1] for t in range(steps)]

    def call() -> list[Any]:
        take = adapter.stepper()
        return [take(row) for row in rows]

    def score(outputs: list[Any]) -> float:
        return data.nrmse(np.array([np.ravel(one) for one in outputs]), test_y[:steps], WASHOUT)

    return Task(call, score, baseline)


def sweep(adapter: Adapter, units: int, steps: int, matrix: Any) -> Task:
    (u, y, valid_u, valid_y), baseline = _narma(adapter, units, steps, matrix)
    radii = np.linspace(0.5, 1.2, 8).tolist()
    leaks = np.linspace(0.3, 1.0, 8).tolist()
    search = Search(u, y, valid_u, valid_y, radii, leaks, [1e-6, 1e-4, 1e-2, 1e-1, 1.0])
    # Two radii are enough to compile everything and to start the workers.
    warm_up = replace(search, radii=radii[:2])
    return Task(lambda: adapter.sweep(search), float, baseline, lambda: adapter.sweep(warm_up))


@dataclass(frozen=True)
class Job:
    """
    Attributes:
        steps: (units, steps) pairs; the last that the size reaches applies. No larger size is less
            work, so an entrant that is out of time at one size need not try the next.
        same_as: makes this a job for us alone, from a given matrix, against that job's peers.
    """

    title: str
    prepare: Callable[[Adapter, int, int, Any], Task]
    steps: tuple[tuple[int, int], ...]
    metric: str = ""
    sizes: tuple[int, ...] = SIZES
    same_as: str = ""

    def steps_at(self, units: int) -> int:
        return [steps for least, steps in self.steps if units >= least][-1]


JOBS = {
    "build": Job("build", build, ((0, 0),)),
    "states": Job(f"states, batch of {BATCH}", batch, ((0, 400), (4000, 100), (10000, 40))),
    "long": Job("states, one long", states, ((0, 10000), (4000, 2500), (10000, 1000))),
    "short": Job("states, one short", states, ((0, 100),)),
    # At 10,000 units, the fit that has to come first would outlast the rest of the race.
    "generate": Job("generate", generate, ((0, 3000), (4000, 1000)), VALID_TIME, SIZES[:-1]),
    "deep": Job(
        "generate, two layers", partial(generate, deep=True), ((0, 3000),), VALID_TIME, (200,)
    ),
    "step": Job("stream, a call a step", step, ((0, HELD_OUT),), NRMSE, (400,)),
    "fit": Job("fit", fit, ((0, 20000), (4000, 5000), (10000, 2000)), NRMSE),
    "sweep": Job("sweep, 64 x 5", sweep, ((0, 4000),), NRMSE, sizes=(400,)),
}
JOBS |= {
    f"own-{name}": replace(JOBS[name], title=f"own matrix: {JOBS[name].title}", same_as=name)
    for name in ("states", "generate")
}
