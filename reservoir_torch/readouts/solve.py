"""Ridge solutions from a Gram matrix, for any number of alphas and models."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from reservoir_torch.kernels import blank
from reservoir_torch.readouts.algebra import factorise, substitute, threads_for
from reservoir_torch.readouts.summary import Alpha, alpha_table, by_table

_EPSILON = float(np.finfo(np.float64).eps)
_FACTORISATIONS_PER_EIGH = 16
# Without a ridge, a pivot this small beside its diagonal entry may be rounding error alone.
_SAFE_PIVOT = 1e-8


def solve(gram: Tensor, cross: Tensor, alphas: Sequence[Alpha]) -> Tensor:
    """Weights (S, A, O, F), from the lower triangles of X'X (S, F, F) and from Y'X (S, O, F)."""
    table = alpha_table(alphas, cross.shape[1])
    distinct = np.unique(table).tolist()
    many = len(distinct) > _FACTORISATIONS_PER_EIGH and gram.is_cpu
    limit = _safe_alpha(gram) if many else np.inf
    factor = blank(gram, gram.shape, zeroed=False)
    solutions = []
    failures = []
    with threads_for(gram.shape[1], gram.device):
        for alpha in distinct:
            solution, failure = (
                _by_cholesky(gram, cross, alpha, factor) if alpha <= limit else _untried(cross)
            )
            solutions.append(solution)
            failures.append(failure)
    del factor
    # The one wait for the device, once all the work is queued.
    failed = torch.stack(failures).numpy(force=True)
    # A model at a time, so that the others pay neither the time nor the memory.
    for model in np.flatnonzero(failed.any(0)).tolist():
        values, vectors = torch.linalg.eigh(gram[model])
        for place in np.flatnonzero(failed[:, model]).tolist():
            solutions[place][model] = _by_spectrum(values, vectors, cross[model], distinct[place])
    return by_table(solutions, table)


def _untried(cross: Tensor) -> tuple[Tensor, Tensor]:
    return torch.empty_like(cross), cross.new_ones(len(cross), dtype=torch.bool)


def _by_cholesky(
    gram: Tensor, cross: Tensor, alpha: float, factor: Tensor
) -> tuple[Tensor, Tensor]:
    """`factor` is memory to work in."""
    diagonal = factor.copy_(gram).diagonal(dim1=1, dim2=2).add_(alpha)
    failed = factorise(factor)
    if not alpha:
        failed |= (diagonal.square() < _SAFE_PIVOT * gram.diagonal(dim1=1, dim2=2)).any(1)
    return substitute(factor, cross), failed


def _safe_alpha(gram: Tensor) -> float:
    """Above this, rounding cannot tell the two routes apart."""
    return 1e6 * _EPSILON * float(gram.diagonal(dim1=1, dim2=2).sum(1).max())


def _by_spectrum(values: Tensor, vectors: Tensor, cross: Tensor, alpha: float) -> Tensor:
    """The pseudo-inverse route, from one model's eigenvalues and eigenvectors."""
    # Negative eigenvalues show how large the rounding error is.
    floor = torch.maximum(-4 * values[0], 4 * _EPSILON * values[-1])
    inverse = torch.where(values + alpha > floor, 1 / (values + alpha), 0)
    return (inverse * (cross @ vectors)) @ vectors.T
