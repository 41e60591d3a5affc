"""The spectral radius of a sparse matrix, to 0.1%.

Iterative eigensolvers often pick the wrong one of the many eigenvalues that crowd the rim of a
random matrix's spectrum. How fast repeated products grow does not depend on telling them apart.
"""

import math

import numpy as np
import torch
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from reservoir_torch import kernels
from reservoir_torch.weights.links import Links, sparse_matrix

_DENSE_SIZE = 64  # up to here all eigenvalues are quicker than the products
_FALLBACK_SIZE = 2000
_STRIDE = 128  # products between looks at the vector's length
_FIRST_LOOKS, _MOST_LOOKS = 44, 2560
_AGREEMENT = 2e-4


def _dense_radius(matrix: sparse.csr_array) -> float:
    return float(torch.linalg.eigvals(torch.from_numpy(matrix.toarray())).abs().max())


def _growth_rate(matrix: sparse.csr_array) -> float:
    size = matrix.shape[0]
    unit = float(abs(matrix.data).max())
    links, index, row_starts = (tensor[None] for tensor in Links.pack(matrix / unit))
    ones = torch.ones(1, size, dtype=torch.float32, device="cpu")
    weights = kernels.Weights(
        links=links.float(),
        indices=index,
        row_starts=row_starts,
        drive=0 * ones[None],
        gains=ones[:, :1],
        leaks=ones,
        rotation=ones[None, :0],
        input_size=0,
        activation=kernels.ACTIVATION_CODES["identity"],
    )
    program = kernels.Program.of(weights)
    controls = ones.new_ones(1, 6)
    controls[0, kernels.CONTROLS.index("noise")] = 0
    vector = torch.from_numpy(np.random.default_rng(0).standard_normal((1, size), np.float32))

    # Dividing by the latest rate keeps the vector in range; short runs find that rate.
    longest = _STRIDE * min(max(2048 // size, 1), 8)
    rate, steps, heights = 1.0, 1, [0.0]
    while len(heights) <= _MOST_LOOKS:
        controls[0, 0], skip = 1 / rate, min(steps, _STRIDE) - 1
        lanes, out = kernels.make_lanes([steps], skip=skip), ones.new_empty(steps - skip, size)
        kernels.advance(
            program, lanes, ones.new_empty(steps, 0), controls, vector, out, None, False
        )
        norms = abs(out.numpy()[::_STRIDE]).max(1).tolist()
        if not all(0 < norm < math.inf for norm in norms):
            return _dense_radius(matrix)
        if steps >= _STRIDE:
            base, climb = heights[-1], _STRIDE * math.log(rate)
            heights += [base + n * climb + math.log(norm) for n, norm in enumerate(norms, 1)]
        vector, rate = out[-1:] / norms[-1], rate * norms[-1] ** (1 / steps)
        steps = min(steps * (4 if steps < 64 else 2), longest)
        if len(heights) >= _FIRST_LOOKS and (longest > _STRIDE or not len(heights) % 4):
            half = len(heights) // 2
            early, late = _slope(heights[half // 2 : half]), _slope(heights[half:])
            if abs(late - early) < _AGREEMENT:
                return unit * math.exp(late)
    return _dense_radius(matrix) if size <= _FALLBACK_SIZE else unit * math.exp(late)


def _slope(values: list[float]) -> float:
    """For each product."""
    time = np.arange(len(values)) - (len(values) - 1) / 2
    return float(time @ values / (time @ time)) / _STRIDE


def _connected_radius(matrix: sparse.csr_array) -> float:
    if matrix.nnz == matrix.shape[0]:  # a single cycle
        return float(np.exp(np.log(abs(matrix.data)).mean()))
    return _dense_radius(matrix) if matrix.shape[0] <= _DENSE_SIZE else _growth_rate(matrix)


def spectral_radius(matrix: sparse.sparray | np.ndarray | torch.Tensor) -> float:
    """The largest magnitude among the eigenvalues of a square matrix."""
    matrix = sparse_matrix("the matrix", matrix)
    if matrix.shape[0] != matrix.shape[1]:
        raise ValueError(f"the matrix must be square, got shape {matrix.shape}")
    matrix.eliminate_zeros()
    # Links between strongly connected parts change no eigenvalue, but would mimic growth.
    count, labels = connected_components(matrix, connection="strong")
    if count == 1 and matrix.nnz:
        return _connected_radius(matrix)
    sizes = np.bincount(labels)
    radius = float(abs(matrix.diagonal()[sizes[labels] == 1]).max(initial=0))
    order, ends = np.argsort(labels, kind="stable"), sizes.cumsum()
    matrix = matrix[order][:, order]
    for label in np.flatnonzero(sizes > 1):
        part = slice(ends[label] - sizes[label], ends[label])
        radius = max(radius, _connected_radius(matrix[part, part]))
    return radius


def normalise(matrix: sparse.csr_array) -> tuple[Links, float]:
    """The matrix over its scale, and that scale: its radius, or failing that its largest weight."""
    scale = spectral_radius(matrix) or float(abs(matrix.data).max(initial=0))
    # Rounded, so that a seed gives the same weights on CPUs that round the products differently.
    scale = float(f"{scale:.5g}")
    return Links.pack(matrix / (scale or 1.0)), scale
