"""Drawing weight matrices, measuring them, and packing them for the kernels."""

from reservoir_torch.weights.links import Links, sparse_matrix
from reservoir_torch.weights.projections import draw_projection
from reservoir_torch.weights.radius import normalise, spectral_radius
from reservoir_torch.weights.topologies import TOPOLOGIES, draw_recurrent

__all__ = [
    "TOPOLOGIES",
    "Links",
    "draw_projection",
    "draw_recurrent",
    "normalise",
    "sparse_matrix",
    "spectral_radius",
]
