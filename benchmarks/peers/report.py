"""The results as CSV and as Markdown."""

import csv
import os
import platform
import re
from collections.abc import Callable, Sequence
from dataclasses import astuple, fields
from pathlib import Path

import reservoir_torch as rt
from benchmarks.peers.adapter import LINKS
from benchmarks.peers.cell import OK, Cell
from benchmarks.peers.entrants import OURS, Entrant
from benchmarks.peers.jobs import JOBS
from benchmarks.peers.summary import Comparison, compare, times

COLUMNS = (
    "job",
    "units",
    "steps",
    "ours",
    "fastest peer",
    "ratio",
    "accuracy",
    "MB",
    "precision",
    "Gram share",
)
KEY = f"""\
Times are warm, and the best of the repeats that fit a time budget (one, for a slow call), with
{LINKS} links a unit. The ratio is the fastest peer's time over ours.
Pairs are ours, then the peer's. Accuracy is held-out NRMSE on NARMA-10 (lower is
better) or valid time on Lorenz in Lyapunov times (higher is better), with persistence in brackets;
a result no better than that does not count. MB is the rise in peak memory after imports,
with compilation and the fit before a generation, and without worker processes.
Precision is the bits of the states / of the solve.
Gram share is the part of our time that a bare float64 Gram product of the same shape takes."""


def write_csv(cells: Sequence[Cell], path: Path) -> None:
    with path.open("w", newline="") as file:
        csv.writer(file).writerows([[field.name for field in fields(Cell)], *map(astuple, cells)])


def hardware() -> str:
    info = Path("/proc/cpuinfo")
    named = re.search(r"model name\s*: (.+)", info.read_text()) if info.exists() else None
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return f"{named[1] if named else platform.machine()}, {cores} cores"


def outcome(cell: Cell) -> str:
    """A cell's time, or why it has none that counts."""
    if cell.status != OK or cell.seconds is None:
        return cell.status
    return f"{cell.seconds:.3g} s" if cell.seconds >= 0.9995 else f"{cell.seconds * 1e3:.3g} ms"


def _row(comparison: Comparison) -> list[str]:
    ours = comparison.ours
    peer = comparison.peer
    job = JOBS[comparison.ours.job]

    def pair(show: Callable[[Cell], str]) -> str:
        return ", ".join(show(cell) if cell and cell.seconds else "-" for cell in (ours, peer))

    ratio = f"**{times(comparison.ratio)}x**" if comparison.ratio else "-"
    if comparison.float64_ratio and comparison.float64_ratio != comparison.ratio:
        ratio += f" ({times(comparison.float64_ratio)}x in float64)"
    scored = ours.baseline is not None
    return [
        job.title,
        f"{ours.units:,}",
        f"{ours.steps:,}" if ours.steps else "",
        outcome(ours),
        f"{outcome(peer)}, {peer.entrant}" if peer else "none finished",
        ratio,
        f"{pair(lambda cell: f'{cell.score:.3g}')} ({ours.baseline:.2g})" if scored else "",
        pair(lambda cell: f"{cell.memory_mb:.0f}"),
        pair(lambda cell: re.sub("float| ", "", cell.precision)),
        f"{comparison.gram_share:.0%}" if comparison.gram_share else "",
    ]


def markdown(cells: Sequence[Cell], entrants: Sequence[Entrant]) -> str:
    versions = {OURS: rt.__version__, "Python": platform.python_version()}
    for entrant in entrants:
        versions |= entrant.versions() or {}
    table = [COLUMNS, ["---"] * len(COLUMNS), *map(_row, compare(cells))]
    unfinished: dict[str, list[str]] = {}
    for cell in cells:
        if cell.status != OK:
            places = unfinished.setdefault(f"{cell.entrant}, {cell.status}", [])
            places.append(f"{cell.job} {cell.units}")
    parts = [
        f"{hardware()}, {platform.system()}. "
        + ", ".join(f"{name} {version}" for name, version in versions.items())
        + ".",
        "\n".join(f"| {' | '.join(row)} |" for row in table),
        KEY,
    ]
    if unfinished:
        lines = [f"- {why}: {', '.join(places)}" for why, places in unfinished.items()]
        parts += ["Not counted:", "\n".join(lines)]
    return "\n\n".join(parts) + "\n"
