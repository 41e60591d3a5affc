"""Fast reservoir computing for PyTorch."""

from reservoir_torch.checks import DivergenceError
from reservoir_torch.esn import ESN
from reservoir_torch.files import load, load_metadata, save, write_atomically
from reservoir_torch.layers import DenseWeights, Reservoir
from reservoir_torch.metrics import nrmse
from reservoir_torch.readouts import Ridge, Statistics
from reservoir_torch.sampler import Head, Sampler
from reservoir_torch.stream import Stream
from reservoir_torch.sweeps import MAX_SETTINGS, SweepResult, rank, sweep
from reservoir_torch.weights import spectral_radius

__version__ = "0.1.0"

__all__ = [
    "ESN",
    "MAX_SETTINGS",
    "DenseWeights",
    "DivergenceError",
    "Head",
    "Reservoir",
    "Ridge",
    "Sampler",
    "Statistics",
    "Stream",
    "SweepResult",
    "load",
    "load_metadata",
    "nrmse",
    "rank",
    "save",
    "spectral_radius",
    "sweep",
    "write_atomically",
]
