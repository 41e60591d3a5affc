"""Ridge solutions from a Gram matrix, for any number of alphas and models."""

from collections.abc import Sequence
from itertools import compress

import numpy as np
import torch
from torch import Tensor

from reservoir_torch.readouts.algebra import factorise, substitute, threads_for
from reservoir_torch.readouts.summary import Alpha, alpha_table, by_table

_EPSILON = float(np.finfo(np.float64).eps)
_FACTORISATIONS_PER_EIGH = 16
# Without a ridge, a pivot this small beside its diagonal entry may be rounding error alone.
_SAFE_PIVOT = 1e-8


def solve(gram: Tensor, cross: Tensor, alphas: Sequence[Alpha]) -> Tensor:
    """Weights (S, A, O, F), from the lower triangles of X'X (S, F, F) and from Y'X (S, O, F)."""
    table = alpha_table(alphas, cross.shape[1])
    spectrum, distinct = _Spectrum(gram), np.unique(table).tolist()
    many = len(distinct) > _FACTORISATIONS_PER_EIGH and gram.is_cpu
    limit = spectrum.safe_alpha if many else np.inf
    factor = torch.empty_like(gram, memory_format=torch.contiguous_format)
    with threads_for(gram.shape[1], gram.device):
        factorised = {a: _by_cholesky(gram, cross, a, factor) for a in distinct if a <= limit}
    failures = [failed for _, failed in factorised.values()]
    # The one wait for the device, once all the work is queued.
    troubled = torch.stack(failures).any(1).tolist() if failures else []

    solutions = {alpha: solution for alpha, (solution, _) in factorised.items()}
    for alpha, failed in compress(zip(factorised, failures, strict=True), troubled):
        solutions[alpha] = spectrum.solve(cross, alpha).where(
            failed[:, None, None], solutions[alpha]
        )
    each = [solutions[a] if a in solutions else spectrum.solve(cross, a) for a in distinct]
    return by_table(each, table)


def _by_cholesky(
    gram: Tensor, cross: Tensor, alpha: float, factor: Tensor
) -> tuple[Tensor, Tensor]:
    """`factor` is memory to work in."""
    diagonal = factor.copy_(gram).diagonal(dim1=1, dim2=2).add_(alpha)
    failed = factorise(factor)
    if not alpha:
        failed |= (diagonal.square() < _SAFE_PIVOT * gram.diagonal(dim1=1, dim2=2)).any(1)
    return substitute(factor, cross), failed


class _Spectrum:
    """The pseudo-inverse route, by an eigendecomposition made when first needed."""

    def __init__(self, gram: Tensor) -> None:
        self.gram = gram
        self.parts: tuple[Tensor, Tensor] | None = None

    @property
    def safe_alpha(self) -> float:
        """Above this, rounding cannot tell this route from Cholesky's."""
        return 1e6 * _EPSILON * float(self.gram.diagonal(dim1=1, dim2=2).sum(1).max())

    def solve(self, right: Tensor, alpha: float) -> Tensor:
        self.parts = self.parts or torch.linalg.eigh(self.gram)
        values, vectors = self.parts
        # Negative eigenvalues show how large the rounding error is.
        floor = torch.maximum(-4 * values[:, :1], 4 * _EPSILON * values[:, -1:])
        inverse = torch.where(values + alpha > floor, 1 / (values + alpha), 0)
        return (inverse[:, None] * (right @ vectors)) @ vectors.mT
