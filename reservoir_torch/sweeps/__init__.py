"""Fitting and scoring many settings at once."""

from reservoir_torch.sweeps.ranking import rank
from reservoir_torch.sweeps.sweep import MAX_SETTINGS, SweepResult, sweep

__all__ = ["MAX_SETTINGS", "SweepResult", "rank", "sweep"]
