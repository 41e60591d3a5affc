"""Streaming chunks of rows into statistics, on as many threads as memory allows."""

from collections.abc import Callable, Iterable
from functools import reduce
from itertools import chain, cycle, islice
from typing import Any, TypeVar

import torch

from reservoir_torch.readouts.algebra import threads_for
from reservoir_torch.readouts.folds import Folds
from reservoir_torch.readouts.summary import Rows, Summary
from reservoir_torch.support import threads

Sum = TypeVar("Sum", bound=Summary | Folds)

CPU_MEMORY = 2**30
_CPU_CHUNK_BYTES = 2**23
_DEVICE_CHUNK_BYTES = 2**31


def memory_budget(device: torch.device) -> int:
    """Bytes that a fit or a sweep may use for work in progress."""
    if device.type != "cuda":
        return CPU_MEMORY
    cached = torch.cuda.memory_reserved(device) - torch.cuda.memory_allocated(device)
    return (torch.cuda.mem_get_info(device)[0] + cached) // 2


def chunk_shape(device: torch.device, width: int, models: int = 1) -> tuple[int, int]:
    """Rows in a chunk, and the least number of steps for which a sequence runs at a time.

    A CPU wants chunks that stay in cache; other devices want many sequences at once.
    """
    if device.type == "cpu":
        rows = min(max(_CPU_CHUNK_BYTES // (8 * width), 1024), 8192)
        return rows, rows
    size = min(_DEVICE_CHUNK_BYTES, memory_budget(device) // 4)
    return max(size // (12 * width * models), 64), 64


def accumulate(chunks: Iterable[Rows], empty: Callable[[], Sum], into: Sum | None = None) -> Sum:
    """The statistics of all the chunks. The next chunk is made while earlier ones are added."""
    first, chunks = into or empty(), iter(chunks)
    workers = threads.available() if first.count.is_cpu else 1
    ahead = list(islice(chunks, workers))
    workers = min(len(ahead), workers)
    if workers <= 1 or workers * first.nbytes > CPU_MEMORY:
        with threads_for(first.features, first.count.device):
            for chunk in chain(ahead, chunks):
                first.add_rows(chunk)
        return first
    # Chunks go round in a fixed order, so the sums are the same in every run.
    parts: list[Any] = [first, *(empty() for _ in range(workers - 1))]
    turns = zip(cycle(parts), chain(ahead, chunks))
    del ahead
    with threads.single_threaded_blas():
        for _ in threads.imap(lambda turn: turn[0].add_rows(turn[1]), turns, workers):
            pass
        return reduce(lambda whole, part: whole.merge(part), parts)
