"""Fitting and scoring many settings at once."""

from reservoir_torch.sweeps.ranking import rank
from reservoir_torch.sweeps.sampling import Interval, sample
from reservoir_torch.sweeps.sweep import MAX_SETTINGS, SweepResult, sweep

__all__ = ["MAX_SETTINGS", "Interval", "SweepResult", "rank", "sample", "sweep"]
