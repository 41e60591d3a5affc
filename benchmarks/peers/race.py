"""Running every entrant in turn, each in a process of its own."""

import os
import pickle
import subprocess
import sys
from collections.abc import Iterator, Sequence
from dataclasses import replace
from multiprocessing import Pipe
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import IO, Any

import numpy as np
from scipy import sparse

import reservoir_torch as rt
from benchmarks.peers.adapter import LINKS, RADIUS, SEED
from benchmarks.peers.cell import Cell
from benchmarks.peers.entrants import Entrant
from benchmarks.peers.jobs import JOBS
from benchmarks.peers.measure import Limits

# These pin OpenBLAS to one kind of CPU, where it should choose the best kernels for this one.
PINS = ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE")

Row = tuple[str, int, int]  # job, units, steps


def rows(jobs: Sequence[str], sizes: Sequence[int] | None, quick: bool) -> list[Row]:
    """What to race, small sizes first. An own-matrix job brings the job whose peers it meets."""
    wanted = {*jobs, *(JOBS[name].same_as for name in jobs)}
    return [
        (name, units, min(job.steps_at(units), 500) if quick else job.steps_at(units))
        for name, job in JOBS.items()
        if name in wanted
        for units in sorted(set(sizes or job.sizes))
    ]


def erdos_renyi(units: int) -> Any:
    """A user's own matrix."""
    random = np.random.default_rng(SEED)
    places = random.choice(units**2, LINKS * units, replace=False)
    indices = np.int32(np.divmod(places, units))
    matrix = sparse.csr_array((random.uniform(-1, 1, len(places)), tuple(indices)), (units, units))
    return (matrix * (RADIUS / rt.spectral_radius(matrix))).astype(np.float32)


def race(
    entrants: Sequence[Entrant], wanted: Sequence[Row], limits: Limits, log: IO[str]
) -> Iterator[Cell]:
    """Each cell as it is finished. What the libraries print goes to `log`."""
    matrices = {units: erdos_renyi(units) for units in {units for _, units, _ in wanted}}
    with TemporaryDirectory() as scratch:
        for entrant in entrants:
            cells = [
                Cell(job, units, steps, entrant.name)
                for job, units, steps in wanted
                if job in entrant.jobs and units <= entrant.largest
            ]
            if entrant.versions() is None:
                yield from (replace(cell, status="not installed") for cell in cells)
            elif cells:
                patient = limits._replace(warm_up=limits.warm_up * entrant.patience)
                order = Path(scratch, "order.pickle")
                order.write_bytes(pickle.dumps((entrant, cells, matrices, patient)))
                yield from _work(order, cells, entrant.one_thread, log)


def _work(order: Path, cells: list[Cell], one_thread: bool, log: IO[str]) -> Iterator[Cell]:
    environment = {name: value for name, value in os.environ.items() if name not in PINS} | {
        "JAX_PLATFORMS": "cpu",
        # Compilation is never timed, so cells may as well share it.
        "JAX_COMPILATION_CACHE_DIR": str(order.parent / "jax"),
        "JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS": "0",
    }
    if one_thread:
        environment["OMP_NUM_THREADS"] = "1"
    receiver, sender = Pipe(duplex=False)
    with (
        subprocess.Popen(
            [sys.executable, "-m", f"{__package__}.worker", order, str(sender.fileno())],
            cwd=Path(__file__).parents[2],
            env=environment,
            pass_fds=[sender.fileno()],
            stdout=log,
            stderr=log,
        ),
        receiver,
    ):
        sender.close()
        for cell in cells:
            try:
                yield receiver.recv()
            except EOFError:
                yield replace(cell, status="failed: its process ended")
