"""Random recurrent matrices."""

from collections.abc import Callable

import numpy as np
from scipy import sparse

from reservoir_torch.weights.links import from_diagonals

DEFAULT_LINKS = 10
MAX_LINKS = 200_000_000

_RIGID = "ring", "delay_line", "orthogonal"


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


def _ring(size: int, *_: object) -> sparse.csr_array:
    return from_diagonals(np.ones((1, size)), np.array([size - 1]))


def _delay_line(size: int, *_: object) -> sparse.csr_array:
    return sparse.eye_array(size, k=-1, format="csr")


def _orthogonal(size: int, _: float, __: object, rng: np.random.Generator) -> sparse.csr_array:
    q, r = np.linalg.qr(rng.standard_normal((size, size)))
    return sparse.csr_array(q * np.sign(r.diagonal()))  # the signs make every rotation as likely


def _both_ways(
    size: int, ends: np.ndarray, span: tuple[float, float], rng: np.random.Generator
) -> sparse.csr_array:
    """A link each way between the units of `ends` (2, pairs), with a weight of its own."""
    places = np.unique([ends[0] * size + ends[1], ends[1] * size + ends[0]])
    return sparse.csr_array(
        (rng.uniform(*span, len(places)), np.divmod(places, size)), (size, size)
    )


def _small_world(
    size: int, links: float, span: tuple[float, float], rng: np.random.Generator
) -> sparse.csr_array:
    """Watts and Strogatz: neighbours round a circle, a tenth of them swapped for any unit."""
    units, steps = np.indices((size, max(1, round(links / 2)))).reshape(2, -1)
    steps = np.where(
        rng.random(len(units)) < 0.1, rng.integers(max(size - 1, 1), size=len(units)), steps
    )
    return _both_ways(size, np.stack([units, (units + steps + 1) % size]), span, rng)


def _scale_free(
    size: int, links: float, span: tuple[float, float], rng: np.random.Generator
) -> sparse.csr_array:
    """Barabasi and Albert: each new unit joins earlier ones, the better linked the likelier."""
    each = max(1, round(links / 2))
    ends = np.zeros((max(size - 1, 1), each, 2), int)
    for unit in range(1, size):
        ends[unit - 1, :, 0] = unit
        if unit > 1:  # an end of an earlier link, at random, is a unit in proportion to its links
            ends[unit - 1, :, 1] = ends.ravel()[rng.integers(2 * each * (unit - 1), size=each)]
    return _both_ways(size, ends.reshape(-1, 2).T, span, rng)


TOPOLOGIES: dict[str, Callable[..., sparse.csr_array]] = {
    "diagonals": _diagonals,
    "erdos_renyi": _erdos_renyi,
    "ring": _ring,
    "delay_line": _delay_line,
    "orthogonal": _orthogonal,
    "small_world": _small_world,
    "scale_free": _scale_free,
}


def draw_recurrent(
    topology: str,
    size: int,
    density: float | None,
    span: tuple[float, float],
    rng: np.random.Generator,
) -> sparse.csr_array:
    """A matrix with weights uniform in `span`; without a density, ten links a unit."""
    links = min(DEFAULT_LINKS, size) if density is None else density * size
    if topology in _RIGID and (density is not None or tuple(span) != (-1, 1)):
        raise ValueError(f"the topology {topology} takes no recurrent_density or recurrent_range")
    if (size if topology == "orthogonal" else links) * size > MAX_LINKS:
        raise ValueError(
            f"{size:,} units, {topology} at recurrent_density {density}, need more than "
            f"{MAX_LINKS:,} links"
        )
    return TOPOLOGIES[topology](size, links, span, rng)
