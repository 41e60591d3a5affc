"""Readouts, and the statistics that they are solved from."""

from reservoir_torch.readouts.ridge import Ridge
from reservoir_torch.readouts.statistics import Statistics

__all__ = ["Ridge", "Statistics"]
