"""Recurrent layers."""

from reservoir_torch.layers.reservoir import DenseWeights, Reservoir

__all__ = ["DenseWeights", "Reservoir"]
