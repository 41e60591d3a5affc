"""Recurrent layers, and what composes them."""

from reservoir_torch.layers.compose import Deep, Parallel, Reversed, Squared, bidirectional
from reservoir_torch.layers.es2n import ES2N
from reservoir_torch.layers.layer import Layer
from reservoir_torch.layers.local import Local
from reservoir_torch.layers.nvar import NVAR
from reservoir_torch.layers.plasticity import intrinsic_plasticity
from reservoir_torch.layers.reservoir import DenseWeights, Reservoir
from reservoir_torch.layers.rnn import ReservoirRNN
from reservoir_torch.layers.stepwise import Stepwise

__all__ = [
    "ES2N",
    "NVAR",
    "Deep",
    "DenseWeights",
    "Layer",
    "Local",
    "Parallel",
    "Reservoir",
    "ReservoirRNN",
    "Reversed",
    "Squared",
    "Stepwise",
    "bidirectional",
    "intrinsic_plasticity",
]
