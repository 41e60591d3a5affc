"""Large arrays. On a CPU, the system takes longer to clear new pages than a kernel to fill them.

So the last few blocks that were let go are used again, as torch does on a GPU.
"""

import math
import weakref
from collections import deque
from collections.abc import Sequence
from contextlib import suppress

import numpy as np
import torch
from torch import Tensor

SPARE_BYTES = 2**28  # the most that is held for later

_LARGE_FROM = 2**20  # bytes
_SLACK = 1.25  # how much larger than its use a block may be
_CACHE_LINE = 64

# Single operations on a deque are atomic. A lock could deadlock, since a finaliser runs anywhere.
_spare = deque[np.ndarray](maxlen=16)


def _keep(block: np.ndarray) -> None:
    if block.nbytes <= SPARE_BYTES:
        _spare.append(block)
    with suppress(IndexError):
        while sum(spare.nbytes for spare in tuple(_spare)) > SPARE_BYTES:
            _spare.popleft()


def _spare_block(size: int) -> np.ndarray | None:
    with suppress(IndexError):
        for _ in range(len(_spare)):
            block = _spare.pop()
            if size <= block.nbytes <= _SLACK * size:
                return block
            _spare.appendleft(block)
    return None


def blank(like: Tensor, shape: Sequence[int], zeroed: bool) -> Tensor:
    """As `new_zeros` or `new_empty`."""
    size = math.prod(shape) * like.itemsize
    if not like.is_cpu or size < _LARGE_FROM:
        return like.new_zeros(shape) if zeroed else like.new_empty(shape)
    block = _spare_block(size + _CACHE_LINE)
    if block is None:  # NumPy asks for huge pages, and torch does not
        allocate = np.zeros if zeroed else np.empty
        block = allocate(size + _CACHE_LINE, np.uint8)
    elif zeroed:
        block.fill(0)
    start = -block.ctypes.data % _CACHE_LINE
    values = block[start : start + size].view(f"f{like.itemsize}").reshape(shape)
    weakref.finalize(values, _keep, block)
    return torch.from_numpy(values)
