"""The bass's sweep from the command line, on the GPU and then on all the cores of its host."""

import csv
import re
import subprocess
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from time import perf_counter
from typing import NamedTuple

import numpy as np
import torch

from benchmarks.gpu.bench import Bench


class _Sweep(NamedTuple):
    scoring: float  # seconds, with reading the songs
    whole: float  # also with the imports, and the best setting's own run
    best: float  # note F1

    @classmethod
    def run(cls, arguments: Sequence[str], device: str) -> "_Sweep":
        with TemporaryDirectory() as folder:
            own = f"device={device}", f"hydra.sweep.dir={folder}"
            start = perf_counter()
            said = subprocess.check_output(
                [sys.executable, "-m", "tasks.bass", "-m", *arguments, *own], text=True
            )
            whole = perf_counter() - start
            with (Path(folder) / "results.csv").open(encoding="utf-8-sig") as table:
                best = float(next(csv.DictReader(table))["score"])
        return cls(float(re.findall(r"settings in (\S+) s", said)[0]), whole, best)


def _values(name: str, low: float, high: float, count: int) -> str:
    return f"model.{name}=" + ",".join(f"{value:.3f}" for value in np.linspace(low, high, count))


def bass_sweep(bench: Bench) -> Iterator[str]:
    side = bench.scaled(16)
    arguments = [
        "model=thesis",
        f"model.size={bench.scaled(1000)}",
        f"data.max_steps={bench.scaled(250_000)}",
        _values("spectral_radius", 0.3, 1.2, side),
        _values("leak_rate", 0.25, 1, side),
    ]
    if bench.songs:
        arguments.append(f"data.train='{bench.songs}'")
    card = _Sweep.run(arguments, bench.device)
    host = _Sweep.run(arguments, "cpu")
    yield f"{side**2} bass settings, on the GPU and on {torch.get_num_threads()} cores:"
    ratio = host.scoring / card.scoring
    yield f"  scored in {card.scoring:.1f} s and {host.scoring:.1f} s: {ratio:.1f}x (target 10)"
    yield f"  the whole command takes {card.whole:.1f} s and {host.whole:.1f} s"
    yield f"  best note F1 {card.best:.3f} and {host.best:.3f}"
