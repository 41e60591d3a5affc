"""Any sparse matrix, so that WIDTH rows are multiplied at once: the sliced ELLPACK format.

The rows are sorted by their number of links and cut into slices of WIDTH, each padded to its
longest row and stored link by link. A directory has each row's rank, then where each slice starts.
"""

import numpy as np
import torch
from numpy import ndarray as Array

from reservoir_torch.kernels.cpu.parts import array, inlined, kernel
from reservoir_torch.kernels.cpu.simd import WIDTH, Pointer, after, gather, load, store, zeros
from reservoir_torch.kernels.layout import Weights
from reservoir_torch.kernels.packing import padded


@kernel()
def _sort_rows(row_starts: Array, directories: Array, rows: int) -> None:
    for model in range(len(row_starts)):
        starts = row_starts[model]
        directory = directories[model]
        size = len(starts) - 1
        most = 0
        for row in range(size):
            most = max(most, starts[row + 1] - starts[row])
        longer = np.zeros(most + 2, np.int32)  # a counting sort, the longest first
        for row in range(size):
            longer[most - (starts[row + 1] - starts[row]) + 1] += 1
        for place in range(most):
            longer[place + 1] += longer[place]
        for row in range(size):
            count = starts[row + 1] - starts[row]
            directory[row] = rank = longer[most - count]
            longer[most - count] += 1
            if rank % WIDTH == 0:
                directory[rows + 1 + rank // WIDTH] = count * WIDTH
        for place in range(rows + 1, len(directory)):
            directory[place] += directory[place - 1]


@kernel()
def _deal(row_starts: Array, directories: Array, rows: int, given: Array, dealt: Array) -> None:
    for model in range(len(row_starts)):
        starts = row_starts[model]
        directory = directories[model]
        for row in range(len(starts) - 1):
            to = directory[rows + directory[row] // WIDTH] + directory[row] % WIDTH
            for link in range(starts[row], starts[row + 1]):
                dealt[model, to] = given[model, link]
                to += WIDTH


def sliced(weights: Weights) -> Weights:
    """With compressed rows as slices, and the directory in the place of `row_starts`."""
    if not weights.row_starts.shape[1]:
        return weights
    row_starts = array(weights.row_starts)
    rows = padded(weights.size)
    directories = np.zeros((len(row_starts), rows + rows // WIDTH + 1), np.int32)
    _sort_rows(row_starts, directories, rows)

    def dealt(given: Array) -> torch.Tensor:
        values = np.zeros((len(given), directories[:, -1].max()), given.dtype)
        _deal(row_starts, directories, rows, given, values)
        return torch.from_numpy(values)

    return weights._replace(
        links=dealt(array(weights.links)),
        indices=dealt(array(weights.indices)),
        row_starts=torch.from_numpy(directories),
    )


@inlined
def multiply(
    ranked: Pointer, x: Pointer, links: Pointer, columns: Pointer, directory: Pointer, rows: int
) -> None:
    """The product with `x`, of so many padded `rows`, in the order of their ranks."""
    starts = after(directory, rows)
    for number in range(rows // WIDTH):
        value = zeros(x)
        for link in range(starts[number], starts[number + 1], WIDTH):
            value += load(links, link) * gather(x, columns, link)
        store(ranked, number * WIDTH, value)
