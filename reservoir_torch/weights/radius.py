"""The spectral radius of a sparse matrix, to 0.1%.

Iterative eigensolvers often pick the wrong one of the many eigenvalues that crowd the rim of a
random matrix's spectrum. A few hundred products thin that crowd out, until the Ritz values of the
last vectors can be trusted. Where they do not, how fast the products grow tells the radius.
"""

import math
from typing import NamedTuple

import numpy as np
import torch
from numpy import ndarray as Array
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from reservoir_torch import kernels
from reservoir_torch.support import threads
from reservoir_torch.weights.links import Links, sparse_matrix

_DENSE_SIZE = 40  # up to here all eigenvalues are quicker than the products
_FALLBACK_SIZE = 2000
_FIRST_RUNS = 8, 64  # products: few, while the rate is too uncertain to keep more in range
_STRIDE = 128  # products between looks at the vector's length; a round has two
_FEWEST_ROUNDS = 22  # before the rate of growth is trusted
_MOST_ROUNDS = 1280
_AGREEMENT = 2e-4
_RITZ_ROUNDS = 1, 2, 3, 4, 6, 8, 12, 16
_UNITS_A_ROUND = 700  # times its square: the rim of a larger matrix takes longer to thin out
_FEW_LINKS = 4  # to a unit
_RITZ_STRIDE = 8  # this power spreads neighbouring eigenvalues apart
_RITZ_RESIDUAL = 3e-4  # for each product
_NOISE = 1e-10  # of the largest squared singular value: float32's rounding


def _dense_radius(matrix: sparse.csr_array) -> float:
    return float(torch.linalg.eigvals(torch.from_numpy(matrix.toarray())).abs().max())


class _Powers:
    """A vector that is multiplied again and again, by the kernel of a linear reservoir."""

    def __init__(self, links: Links, size: int) -> None:
        values = links.links.numpy()
        self.unit = float(abs(values).max())
        values = (values / self.unit).astype(np.float32)
        ones = np.ones((1, size), np.float32)
        weights = kernels.Weights(
            links=torch.from_numpy(values[None]),
            indices=links.indices[None],
            row_starts=links.row_starts[None],
            drive=torch.from_numpy(0 * ones[None]),
            gains=torch.from_numpy(0 * ones[:, :1]),
            leaks=torch.from_numpy(ones),
            rotation=torch.from_numpy(ones[None, :0]),
            input_size=0,
            activation=kernels.ACTIVATION_CODES["identity"],
        )
        self.program = kernels.Program.of(weights)
        self.vector = np.random.default_rng(0).standard_normal(size, np.float32)
        self.rate = math.sqrt(np.square(values).sum() / size)  # right for random signs

    def run(self, steps: int, kept: int) -> Array:
        """The last `kept` vectors. Each product is divided by the rate, to stay in range."""
        state = torch.from_numpy(self.vector[None])
        settings = {"spectral_radius": 1 / self.rate, "leak_rate": 1}
        controls = np.array([[settings.get(name, 0) for name in kernels.CONTROLS]], np.float32)
        out = kernels.blank(state, (kept, len(self.vector)), zeroed=False)
        lanes = kernels.make_lanes([steps], skip=steps - kept)
        inputs = state.new_empty(steps, 0)
        kernels.forward_loop(self.program, lanes, inputs, torch.from_numpy(controls), state, out)
        vectors = out.numpy()
        length = _length(vectors[-1])
        self.vector = vectors[-1] / length
        self.rate *= length ** (1 / steps)
        return vectors


def _length(vector: Array) -> float:
    length = float(abs(vector).max())
    if not 1e-30 < length < math.inf:
        raise FloatingPointError
    return length


class _Ritz(NamedTuple):
    magnitude: float
    residual: float  # relative to it


def _largest_ritz_value(vectors: Array) -> _Ritz:
    """Of the matrix that takes each of `vectors` to the next."""
    exact = vectors.astype(np.float64)
    products = exact @ exact.T
    squares, axes = np.linalg.eigh(products[:-1, :-1])
    real = squares > _NOISE * squares[-1]
    basis = axes[:, real] / np.sqrt(squares[real])
    values, mixtures = np.linalg.eig(basis.T @ products[:-1, 1:] @ basis)
    largest = abs(values).argmax()
    mixture = basis @ mixtures[:, largest]
    image = (mixture.conj() @ products[1:, 1:] @ mixture).real
    magnitude = float(abs(values[largest]))
    return _Ritz(magnitude, math.sqrt(abs(image - magnitude**2)) / max(magnitude, 1e-300))


def _ritz_rounds(size: int, links: int) -> list[int]:
    if links < _FEW_LINKS * size:
        return [_FEWEST_ROUNDS]  # its modes are local, and the largest can stay hidden for long
    return [number for number in _RITZ_ROUNDS if size <= _UNITS_A_ROUND * number**2]


def _slope(heights: list[float]) -> float:
    """For each product."""
    time = np.arange(len(heights)) - (len(heights) - 1) / 2
    return float(time @ heights / (time @ time)) / _STRIDE


def _iterated_radius(matrix: sparse.csr_array, links: Links) -> float:
    size = matrix.shape[0]
    trusted = _ritz_rounds(size, matrix.nnz)
    powers = _Powers(links, size)
    for steps in _FIRST_RUNS:
        powers.run(steps, kept=1)
    heights = [0.0]  # the logarithm of the vector's length, at each look
    for number in range(1, _MOST_ROUNDS + 1):
        rate = powers.rate
        vectors = powers.run(2 * _STRIDE, kept=_STRIDE + 1)
        if number in trusted:
            ritz = _largest_ritz_value(vectors[::_RITZ_STRIDE])
            if ritz.residual < _RITZ_RESIDUAL * _RITZ_STRIDE:
                return powers.unit * rate * ritz.magnitude ** (1 / _RITZ_STRIDE)
        base = heights[-1]
        for look, vector in enumerate(vectors[::_STRIDE], 1):
            heights.append(base + look * _STRIDE * math.log(rate) + math.log(_length(vector)))
        if number >= _FEWEST_ROUNDS and number % 2 == 0:
            late = _slope(heights[number:])
            if abs(late - _slope(heights[number // 2 : number])) < _AGREEMENT:
                return powers.unit * math.exp(late)
    return _dense_radius(matrix) if size <= _FALLBACK_SIZE else powers.unit * math.exp(late)


def _connected_radius(matrix: sparse.csr_array, links: Links | None = None) -> float:
    if matrix.nnz == matrix.shape[0]:  # a single cycle
        return float(np.exp(np.log(abs(matrix.data)).mean()))
    if matrix.shape[0] <= _DENSE_SIZE:
        return _dense_radius(matrix)
    try:
        with threads.single_threaded_blas():
            return _iterated_radius(matrix, links or Links.pack(matrix))
    except FloatingPointError:
        return _dense_radius(matrix)


def _radius(matrix: sparse.csr_array, links: Links | None = None) -> float:
    """`links` is the same matrix, if it is packed already."""
    if not matrix.data.all():
        matrix = matrix.copy()
        matrix.eliminate_zeros()
    # Links between strongly connected parts change no eigenvalue, but would mimic growth.
    count, labels = connected_components(matrix, connection="strong")
    if count == 1 and matrix.nnz:
        return _connected_radius(matrix, links)
    sizes = np.bincount(labels)
    radius = float(abs(matrix.diagonal()[sizes[labels] == 1]).max(initial=0))
    order = np.argsort(labels, kind="stable")
    ends = sizes.cumsum()
    matrix = matrix[order][:, order]
    for label in np.flatnonzero(sizes > 1):
        part = slice(ends[label] - sizes[label], ends[label])
        radius = max(radius, _connected_radius(matrix[part, part]))
    return radius


def spectral_radius(matrix: sparse.sparray | np.ndarray | torch.Tensor) -> float:
    """The largest magnitude among the eigenvalues of a square matrix."""
    matrix = sparse_matrix("the matrix", matrix)
    if matrix.shape[0] != matrix.shape[1]:
        raise ValueError(f"the matrix must be square, got shape {matrix.shape}")
    return _radius(matrix)


def normalise(matrix: sparse.csr_array) -> tuple[Links, float]:
    """The matrix over its scale, and that scale: its radius, or failing that its largest weight."""
    links = Links.pack(matrix)
    scale = _radius(matrix, links) or float(abs(matrix.data).max(initial=0))
    # Rounded, so that a seed gives the same weights on CPUs that round the products differently.
    scale = float(f"{scale:.5g}")
    return links._replace(links=torch.from_numpy(links.links.numpy() / (scale or 1.0))), scale
