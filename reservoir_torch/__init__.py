"""Fast reservoir computing for PyTorch.

`reservoir_torch.lightning`, `.sklearn` and `.plots` are imported on their own.
"""

from reservoir_torch import checks, datasets, devices
from reservoir_torch.analysis.diagnostics import echo_state_gap, memory_capacity
from reservoir_torch.analysis.metrics import nrmse, valid_time
from reservoir_torch.data.scale import Scale
from reservoir_torch.engine.sampler import Head, Sampler
from reservoir_torch.engine.stream import Stream
from reservoir_torch.files import load, load_metadata, save
from reservoir_torch.layers import (
    ES2N,
    NVAR,
    Deep,
    DenseWeights,
    Layer,
    Local,
    Parallel,
    Reservoir,
    ReservoirRNN,
    Reversed,
    Squared,
    Stepwise,
    bidirectional,
    intrinsic_plasticity,
)
from reservoir_torch.models.classifier import SequenceClassifier, pool
from reservoir_torch.models.ensemble import Ensemble
from reservoir_torch.models.esn import ESN
from reservoir_torch.models.force import force
from reservoir_torch.models.network import Network
from reservoir_torch.readouts import LMS, RLS, Folds, Ridge, Statistics
from reservoir_torch.readouts.calibration import softmax_sharpness
from reservoir_torch.support.atomic import write_atomically
from reservoir_torch.support.checks import DivergenceError
from reservoir_torch.support.compiling import compiled
from reservoir_torch.sweeps import MAX_SETTINGS, Interval, SweepResult, rank, sample, sweep
from reservoir_torch.weights import spectral_radius

__version__ = "0.2.0"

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
    "Ensemble",
    "Folds",
    "Head",
    "Interval",
    "Layer",
    "Local",
    "Network",
    "Parallel",
    "Reservoir",
    "ReservoirRNN",
    "Reversed",
    "Ridge",
    "Sampler",
    "Scale",
    "SequenceClassifier",
    "Squared",
    "Statistics",
    "Stepwise",
    "Stream",
    "SweepResult",
    "bidirectional",
    "checks",
    "compiled",
    "datasets",
    "devices",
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
    "softmax_sharpness",
    "spectral_radius",
    "sweep",
    "valid_time",
    "write_atomically",
]
