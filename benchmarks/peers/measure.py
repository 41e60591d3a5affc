"""Measuring one cell, in a process that may be killed for taking too long."""

import resource
import signal
import sys
from collections.abc import Callable
from dataclasses import replace
from typing import Any, NamedTuple

from benchmarks.peers.adapter import Adapter
from benchmarks.peers.cell import OK, Cell
from benchmarks.peers.jobs import JOBS, NRMSE
from benchmarks.timing import best_of

OVER = "over"


class Limits(NamedTuple):
    """In seconds."""

    setup: float  # for building, for the fit before a generation, and for scoring
    warm_up: float  # for the first call, which may compile
    call: float  # for a timed call
    budget: float  # after which no other timed call starts


def peak_mb() -> float:
    unit = 1 if sys.platform == "darwin" else 1024
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit / 1e6


def measure(
    adapter: Adapter, cell: Cell, matrix: Any, limits: Limits, fall_back: Callable[[Cell], None]
) -> Cell:
    """Before each stage, `fall_back` is told what to report should the process die in it."""
    job = JOBS[cell.job]

    def allow(seconds: float, stage: str, grace: float = 0) -> None:
        fall_back(replace(cell, status=f"{OVER} {seconds:g} s{stage}"))
        # With no handler the alarm ends the process, even from within native code.
        signal.setitimer(signal.ITIMER_REAL, seconds + grace)

    before = peak_mb()
    allow(limits.setup, " to set up")
    task = job.prepare(adapter, cell.units, cell.steps, matrix)
    allow(limits.warm_up, " at the first call")
    result = (task.warm_up or task.call)()

    def call() -> None:
        nonlocal result
        result = None  # or two results would count toward the peak
        result = task.call()

    allow(limits.call, "", limits.budget)
    seconds = best_of(call, repeats=200, budget=limits.budget, warmups=0)
    memory = peak_mb() - before
    allow(limits.setup, " to score")
    score = task.score(result)
    status = OK
    if score is not None and task.baseline is not None:
        useful = score < task.baseline if job.metric == NRMSE else score > task.baseline
        status = OK if useful else "no better than the baseline"
    return replace(
        cell,
        status=status,
        seconds=seconds,
        memory_mb=memory,
        precision=adapter.states_dtype + (f" / {adapter.solve_dtype}" if job.metric else ""),
        score=score,
        baseline=task.baseline,
    )
