"""Ridge solutions from a Gram matrix, for any number of alphas and models."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from reservoir_torch.kernels import to_device
from reservoir_torch.readouts.algebra import factorise
from reservoir_torch.readouts.summary import Alpha

_EPSILON = float(np.finfo(np.float64).eps)
_FACTORISATIONS_PER_EIGH = 16
# Without a ridge, a pivot this small beside its diagonal entry may be rounding error alone.
_SAFE_PIVOT = 1e-8


def solve(gram: Tensor, cross: Tensor, alphas: Sequence[Alpha]) -> Tensor:
    """Weights (S, A, O, F), from the lower triangles of X'X (S, F, F) and from Y'X (S, O, F)."""
    table = np.array([np.broadcast_to(alpha, cross.shape[1]) for alpha in alphas], float)
    spectrum, distinct = _Spectrum(gram), np.unique(table).tolist()
    cells = {alpha: to_device(np.argwhere(table == alpha), gram.device).T for alpha in distinct}
    rights = {alpha: cross[:, cell[1]].mT for alpha, cell in cells.items()}
    limit = (
        spectrum.safe_alpha if len(distinct) > _FACTORISATIONS_PER_EIGH and gram.is_cpu else np.inf
    )
    factorised = {a: _by_cholesky(gram, right, a) for a, right in rights.items() if a <= limit}
    failures = [failed.any() for _, failed in factorised.values()]
    # The one wait for the device, once all the work is queued.
    troubled = dict(
        zip(factorised, torch.stack(failures).tolist() if failures else [], strict=True)
    )

    weight = cross.new_empty(len(gram), *table.shape, gram.shape[1])
    for alpha, (place, output) in cells.items():
        if alpha not in factorised:
            solution = spectrum.solve(rights[alpha], alpha)
        else:
            solution, failed = factorised[alpha]
            if troubled[alpha]:
                solution = spectrum.solve(rights[alpha], alpha).where(
                    failed[:, None, None], solution
                )
        weight[:, place, output] = solution.mT
    return weight


def _by_cholesky(gram: Tensor, right: Tensor, alpha: float) -> tuple[Tensor, Tensor]:
    factor = gram.clone(memory_format=torch.contiguous_format)
    diagonal = factor.diagonal(dim1=1, dim2=2).add_(alpha).clone()
    failed = factorise(factor)
    if not alpha:
        failed |= (factor.diagonal(dim1=1, dim2=2).square() < _SAFE_PIVOT * diagonal).any(1)
    halfway = torch.linalg.solve_triangular(factor, right, upper=False)
    return torch.linalg.solve_triangular(factor.mT, halfway, upper=True), failed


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
        return vectors @ (inverse[..., None] * (vectors.mT @ right))
