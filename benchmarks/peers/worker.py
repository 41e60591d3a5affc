"""One entrant's process: `python -m benchmarks.peers.worker ORDER DESCRIPTOR`.

It imports the library once and forks for each cell. Each cell thus has fresh thread pools and its
own peak memory, without paying for the import again.
"""

import os
import pickle
import signal
import sys
import traceback
from contextlib import suppress
from dataclasses import replace
from multiprocessing import Pipe
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

from benchmarks.peers.adapter import WASHOUT, Adapter
from benchmarks.peers.cell import Cell
from benchmarks.peers.entrants import OURS
from benchmarks.peers.gram import gram_seconds
from benchmarks.peers.jobs import JOBS
from benchmarks.peers.measure import OVER, Limits, measure


def _child(adapter: Adapter, cell: Cell, matrix: Any, limits: Limits, out: Connection) -> None:
    try:
        cell = measure(adapter, cell, matrix, limits, out.send)
        signal.alarm(0)
        if (cell.entrant, cell.job) == (OURS, "fit"):
            bare = gram_seconds(cell.steps - WASHOUT, cell.units, limits.budget)
            cell = replace(cell, gram_seconds=bare)
    except Exception as error:
        traceback.print_exc()
        cell = replace(cell, status=f"failed: {type(error).__name__}")
    out.send(cell)


def forked(adapter: Adapter, cell: Cell, matrix: Any, limits: Limits) -> Cell:
    receiver, sender = Pipe(duplex=False)
    if not (child := os.fork()):
        try:
            os.setpgid(0, 0)
            _child(adapter, cell, matrix, limits, sender)
            os._exit(0)
        finally:
            os._exit(1)
    try:
        code = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    finally:
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(child, signal.SIGTERM)  # any workers that the library left behind
    if code not in (0, -signal.SIGALRM):
        return replace(cell, status=f"failed: exit code {code}")
    while receiver.poll():
        cell = receiver.recv()
    return cell


def main(order: Path, out: Connection) -> None:
    entrant, cells, matrices, limits = pickle.loads(order.read_bytes())
    adapter = entrant.load()
    hopeless = set()
    for cell in cells:
        if cell.job in hopeless:
            out.send(replace(cell, status="out of time at a smaller size"))
            continue
        given = entrant.given_matrix or JOBS[cell.job].same_as
        cell = forked(adapter, cell, matrices[cell.units] if given else None, limits)
        if cell.status.startswith(OVER):
            hopeless.add(cell.job)
        out.send(cell)


if __name__ == "__main__":
    main(Path(sys.argv[1]), Connection(int(sys.argv[2]), readable=False))
