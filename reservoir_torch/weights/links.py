"""A recurrent matrix in the form that the kernels read."""

from typing import Any, NamedTuple

import numpy as np
import torch
from scipy import sparse
from torch import Tensor

from reservoir_torch.support import checks
from reservoir_torch.support.aliases import Matrix

# A stored zero on a diagonal costs about a quarter of a gathered link.
_DIAGONAL_ADVANTAGE = 4


class Links(NamedTuple):
    """Wrapped diagonals, `W[i, (i + indices[d]) % N] = links[d * N + i]`, or compressed rows."""

    links: Tensor
    indices: Tensor
    row_starts: Tensor  # empty for diagonals

    @classmethod
    def pack(cls, matrix: sparse.csr_array) -> "Links":
        """Whichever form multiplies faster: rings, bands and dense matrices are diagonals."""
        size = matrix.shape[0]
        rows = np.repeat(np.arange(size), np.diff(matrix.indptr))
        offsets = (matrix.indices - rows) % size
        occupied = np.bincount(offsets, minlength=size) > 0
        links = matrix.data
        index = matrix.indices
        row_starts = matrix.indptr
        if occupied.sum() * size <= _DIAGONAL_ADVANTAGE * matrix.nnz:
            index = np.flatnonzero(occupied)
            row_starts = row_starts[:0]
            links = np.zeros(len(index) * size)
            links[(occupied.cumsum() - 1)[offsets] * size + rows] = matrix.data
        return cls(
            links=torch.tensor(links, device="cpu"),
            indices=torch.tensor(index, dtype=torch.int32, device="cpu"),
            row_starts=torch.tensor(row_starts, dtype=torch.int32, device="cpu"),
        )

    def matrix(self, size: int) -> sparse.csr_array:
        links = self.links.numpy(force=True)
        index = self.indices.numpy(force=True)
        row_starts = self.row_starts.numpy(force=True)
        if len(row_starts):
            return sparse.csr_array((links, index, row_starts), shape=(size, size))
        return from_diagonals(links.reshape(len(index), size), index)

    def check(self, size: int) -> None:
        """Refuse anything that would send a kernel out of bounds."""
        links, index, starts = self
        sound = all(tensor.dim() == 1 for tensor in self)
        sound = sound and index.dtype == starts.dtype == torch.int32
        if sound and len(starts):
            ends = [len(starts), int(starts[0]), int(starts[-1]), len(index)]
            sound = ends == [size + 1, 0, len(links), len(links)]
            sound = sound and bool((starts[1:] >= starts[:-1]).all())
        elif sound:
            sound = len(links) == len(index) * size
        if not sound or bool(((index < 0) | (index >= size)).any()):
            raise ValueError(f"the recurrent weights do not describe a {size} x {size} matrix")


def sparse_matrix(name: str, given: Matrix) -> sparse.csr_array:
    """A checked copy in float64 of a user's matrix, dense or sparse, from any device."""
    values: Any = given  # SciPy's matrices have no types
    if not sparse.issparse(given):
        values = checks.tensor(name, given).detach().cpu().double()
    if values.ndim != 2:
        raise ValueError(f"{name} must be a matrix, got shape {tuple(values.shape)}")
    if isinstance(values, Tensor):
        entries = values.to_sparse_coo().coalesce()
        places = tuple(entries.indices().numpy())
        values = sparse.coo_array((entries.values().numpy(), places), shape=tuple(entries.shape))
    matrix = sparse.csr_array(values, dtype=np.float64, copy=True)
    matrix.sum_duplicates()
    if not np.isfinite(matrix.data).all():
        raise ValueError(f"{name} has NaN or infinity")
    return matrix


def from_diagonals(values: np.ndarray, offsets: np.ndarray) -> sparse.csr_array:
    count, size = values.shape
    columns = (np.arange(size)[:, None] + offsets) % size
    starts = np.arange(size + 1) * count
    return sparse.csr_array((values.T.ravel(), columns.ravel(), starts), shape=(size, size))


def rotation_diagonals(matrix: Tensor) -> Tensor:
    """An orthogonal (N, N) as `kernels.Weights.rotation` has it."""
    units = torch.arange(len(matrix), device=matrix.device)
    diagonals = matrix[units, (units + units[:, None] - 1) % len(matrix)]
    return diagonals if diagonals[1:].any() else diagonals[:1].clone()
