"""Readouts, and the statistics that they are solved from."""

from reservoir_torch.readouts.folds import Folds
from reservoir_torch.readouts.online import LMS, RLS
from reservoir_torch.readouts.readout import Readout
from reservoir_torch.readouts.ridge import Ridge
from reservoir_torch.readouts.statistics import Statistics

__all__ = ["LMS", "RLS", "Folds", "Readout", "Ridge", "Statistics"]
