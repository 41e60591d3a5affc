"""Fast reservoir computing for PyTorch.

`reservoir_torch.lightning`, `.sklearn` and `.plots` are imported on their own.
"""

from reservoir_torch import datasets
from reservoir_torch.atomic import write_atomically
from reservoir_torch.checks import DivergenceError
from reservoir_torch.classifier import SequenceClassifier, pool
from reservoir_torch.diagnostics import echo_state_gap, memory_capacity
from reservoir_torch.esn import ESN
from reservoir_torch.files import load, load_metadata, save
from reservoir_torch.force import force
from reservoir_torch.layers import (
    ES2N,
    NVAR,
    Deep,
    DenseWeights,
    Layer,
    Parallel,
    Reservoir,
    ReservoirRNN,
    Reversed,
    Squared,
    bidirectional,
    intrinsic_plasticity,
)
from reservoir_torch.metrics import nrmse, valid_time
from reservoir_torch.network import Network
from reservoir_torch.readouts import LMS, RLS, Folds, Ridge, Statistics
from reservoir_torch.sampler import Head, Sampler
from reservoir_torch.stream import Stream
from reservoir_torch.sweeps import MAX_SETTINGS, Interval, SweepResult, rank, sample, sweep
from reservoir_torch.weights import spectral_radius

__version__ = "0.1.0"

__all__ = [
    "ES2N",
    "ESN",
    "LMS",
    "MAX_SETTINGS",
    "NVAR",
    "RLS",
    "Deep",
    "DenseWeights",
    "DivergenceError",
    "Folds",
    "Head",
    "Interval",
    "Layer",
    "Network",
    "Parallel",
    "Reservoir",
    "ReservoirRNN",
    "Reversed",
    "Ridge",
    "Sampler",
    "SequenceClassifier",
    "Squared",
    "Statistics",
    "Stream",
    "SweepResult",
    "bidirectional",
    "datasets",
    "echo_state_gap",
    "force",
    "intrinsic_plasticity",
    "load",
    "load_metadata",
    "memory_capacity",
    "nrmse",
    "pool",
    "rank",
    "sample",
    "save",
    "spectral_radius",
    "sweep",
    "valid_time",
    "write_atomically",
]
