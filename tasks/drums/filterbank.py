"""Overlapping frequency bands."""

import numpy as np
import torch
from torch import Tensor


def triangles(hertz: Tensor, low: float, high: float, count: int, knee: float = 0) -> Tensor:
    """(bins, count) weights, spaced evenly below `knee` and by equal ratios above it.

    A knee of 700 Hz gives the mel scale, which is too coarse to tell a kick from a floor tom.
    """
    edges = torch.from_numpy(np.geomspace(low + knee, high + knee, count + 2) - knee).to(hertz)
    rising = (hertz[:, None] - edges[:-2]) / (edges[1:-1] - edges[:-2])
    falling = (edges[2:] - hertz[:, None]) / (edges[2:] - edges[1:-1])
    return torch.minimum(rising, falling).clamp(min=0)
