"""What the forward and backward loops on a CPU share."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numba
import numpy as np
from numpy import ndarray as Array
from torch import Tensor

from reservoir_torch.kernels.cpu.simd import WIDTH, Pointer, after, load, store
from reservoir_torch.support import threads
from reservoir_torch.support.compiling import compiled

# Multiply-adds below which waking a thread costs more than it saves.
WORK_PER_THREAD = 2_000_000

_OPTIONS: dict[str, Any] = {"fastmath": {"contract"}, "error_model": "numpy"}
_INTERNAL: dict[str, Any] = {**_OPTIONS, "no_cpython_wrapper": True, "no_cfunc_wrapper": True}
_allocating = numba.njit(**_INTERNAL)
# Helpers only borrow arrays; counting references to them would cost as much as a small step.
inlined = numba.njit(**_INTERNAL, forceinline=True, _nrt=False)
kernel = partial(compiled, built_from=Path(__file__).parents[1], nogil=True, **_OPTIONS)


@_allocating
def scratch(count: int, like: Array) -> Array:
    """Zeros that start on a cache line, with room for a vector to overhang the end."""
    memory = np.zeros(count + 2 * WIDTH, like.dtype)
    return memory[(64 - np.int64(memory.ctypes.data) % 64) // like.itemsize :]


@inlined
def copy(target: Pointer, to: int, source: Pointer, start: int, count: int) -> None:
    into = after(target, to)
    values = after(source, start)
    if count < WIDTH:
        for i in range(count):
            into[i] = values[i]
        return
    for i in range(0, count - WIDTH, WIDTH):
        store(into, i, load(values, i))
    store(into, count - WIDTH, load(values, count - WIDTH))


@inlined
def pack(
    panels: Array, height: int, first: int, source: Array, start: int, rows: int, size: int
) -> None:
    """Lay rows of `size` weights into panels of WIDTH units, in the order a step reads them."""
    for unit in range(0, size, WIDTH):
        for row in range(rows):
            to = unit * height + (first + row) * WIDTH
            copy(panels, to, source, start + row * size + unit, min(WIDTH, size - unit))


def array(tensor: Tensor) -> Array:
    return np.ascontiguousarray((tensor.detach() if tensor.requires_grad else tensor).numpy())


def share(run: Callable[[int, int], None], lengths: Array, work: int) -> None:
    """Calls `run(first, end)` on spans of the lanes, each of whose steps takes `work`."""
    shares = min(len(lengths), threads.available()) if len(lengths) > 1 else 1
    if shares > 1:
        steps = lengths.cumsum()
        shares = min(shares, int(steps[-1]) * work // WORK_PER_THREAD)
    if shares <= 1:
        return run(0, len(lengths))
    cuts = np.searchsorted(steps - lengths / 2, np.arange(1, shares) * steps[-1] / shares).tolist()
    edges = [0, *cuts, len(lengths)]
    threads.each(lambda number: run(edges[number], edges[number + 1]), shares)
