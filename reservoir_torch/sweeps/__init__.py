"""Fitting and scoring many settings at once."""

from reservoir_torch.sweeps.grid import MAX_SETTINGS
from reservoir_torch.sweeps.ranking import rank
from reservoir_torch.sweeps.sampling import Interval, sample
from reservoir_torch.sweeps.sweep import SweepResult, sweep

__all__ = ["MAX_SETTINGS", "Interval", "SweepResult", "rank", "sample", "sweep"]
