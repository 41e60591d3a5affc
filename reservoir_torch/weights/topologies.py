"""Random recurrent matrices."""

import numpy as np
from scipy import sparse

from reservoir_torch.weights.links import from_diagonals

DEFAULT_LINKS = 10
MAX_LINKS = 200_000_000


def _diagonals(
    size: int, links: float, span: tuple[float, float], rng: np.random.Generator
) -> sparse.csr_array:
    while True:
        offsets = np.sort(rng.choice(size, max(1, round(links)), replace=False))
        # Offsets that all share a factor with the size cut the reservoir into islands.
        if np.gcd.reduce(offsets, initial=size) == 1:
            return from_diagonals(rng.uniform(*span, (len(offsets), size)), offsets)


def _erdos_renyi(
    size: int, links: float, span: tuple[float, float], rng: np.random.Generator
) -> sparse.csr_array:
    places = rng.choice(size * size, max(1, round(links * size)), replace=False, shuffle=False)
    values = rng.uniform(*span, len(places))
    return sparse.csr_array((values, np.divmod(places, size)), shape=(size, size))


TOPOLOGIES = {"diagonals": _diagonals, "erdos_renyi": _erdos_renyi}


def draw_recurrent(
    topology: str,
    size: int,
    density: float | None,
    span: tuple[float, float],
    rng: np.random.Generator,
) -> sparse.csr_array:
    """A matrix with weights uniform in `span`; without a density, ten links a unit."""
    links = min(DEFAULT_LINKS, size) if density is None else density * size
    if links * size > MAX_LINKS:
        raise ValueError(
            f"{size:,} units at recurrent_density {density} need more than {MAX_LINKS:,} links"
        )
    return TOPOLOGIES[topology](size, links, span, rng)
