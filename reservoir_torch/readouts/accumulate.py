"""Streaming chunks of rows into statistics, on as many threads as memory allows."""

from collections.abc import Callable, Iterable, Iterator
from functools import reduce
from itertools import chain, cycle, islice, pairwise
from typing import Any

import torch

from reservoir_torch.readouts.algebra import SHARED_FROM, threads_for
from reservoir_torch.readouts.folds import Folds
from reservoir_torch.readouts.summary import Rows, Summary
from reservoir_torch.support import threads

CPU_MEMORY = 2**30
BYTES_PER_VALUE = 16  # of a chunk: as features, in float64, and as integers
_CPU_CHUNK_BYTES = 2**23
_DEVICE_CHUNK_BYTES = 2**31
# The least that is worth a thread.
_SHARE_WORK = 2**27
_SHARE_ROWS = 1024


def free_memory(device: torch.device) -> int | None:
    """A GPU's, with what torch holds but does not use."""
    if device.type != "cuda":
        return None
    cached = torch.cuda.memory_reserved(device) - torch.cuda.memory_allocated(device)
    free, _ = torch.cuda.mem_get_info(device)
    return free + cached


def memory_budget(device: torch.device) -> int:
    """Bytes that a fit or a sweep may use for work in progress."""
    free = free_memory(device)
    return CPU_MEMORY if free is None else free // 2


def chunk_shape(device: torch.device, width: int, models: int = 1) -> tuple[int, int]:
    """Rows in a chunk, and the least number of steps for which a sequence runs at a time.

    A CPU wants each thread's share to stay in cache; a GPU wants many sequences at once.
    """
    if device.type == "cpu":
        rows = min(max(_CPU_CHUNK_BYTES // (4 * width), 2048), 8192)
        shares = min(threads.available(), max(CPU_MEMORY // (16 * width * rows), 1))
        return rows * shares, rows
    size = min(_DEVICE_CHUNK_BYTES, memory_budget(device) // 4)
    return max(size // (BYTES_PER_VALUE * width * models), 64), 64


def _shares(chunks: Iterable[Rows], features: int, most: int) -> Iterator[Rows]:
    fewest = max(_SHARE_WORK // features**2, _SHARE_ROWS)
    for chunk in chunks:
        count = min(max(chunk.size // fewest, 1), most)
        edges = [chunk.size * number // count for number in range(count + 1)]
        yield from (chunk.between(*span) for span in pairwise(edges))


def accumulate[Sum: Summary | Folds](
    chunks: Iterable[Rows], empty: Callable[[], Sum], into: Sum | None = None
) -> Sum:
    """The statistics of all the chunks. The next chunk is made while earlier ones are added."""
    first = into or empty()
    # Each thread has sums of its own, unless they are so large that threads can share a product.
    workers = threads.available() if first.count.is_cpu and first.features < SHARED_FROM else 1
    workers = workers if workers * first.nbytes <= CPU_MEMORY else 1
    chunks = _shares(chunks, first.features, workers)
    ahead = list(islice(chunks, workers))
    workers = min(len(ahead), workers)
    if workers <= 1:
        with threads_for(first.features, first.count.device):
            for chunk in chain(ahead, chunks):
                first.add_rows(chunk)
        return first
    # Chunks go round in a fixed order, so the sums are the same in every run.
    parts: list[Any] = [first, *(empty() for _ in range(workers - 1))]
    turns = zip(cycle(parts), chain(ahead, chunks))
    del ahead

    def add(turn: tuple[Sum, Rows]) -> None:
        part, chunk = turn
        part.add_rows(chunk)

    with threads.single_threaded_blas():
        for _ in threads.imap(add, turns, workers):
            pass
        return reduce(lambda whole, part: whole.merge(part), parts)
