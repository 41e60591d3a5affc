"""Looking into a reservoir. Each draws on matplotlib `axes`, the current ones by default."""

import numpy as np
import torch
from matplotlib import pyplot
from matplotlib.axes import Axes
from numpy.typing import ArrayLike

from reservoir_torch.layers import Reservoir
from reservoir_torch.support import checks

_MOST_UNITS = 5000  # whose eigenvalues take about a minute


def states(values: ArrayLike, units: int = 10, axes: Axes | None = None) -> Axes:
    """Some of the units of (T, N) over time; of (B, T, N), the first sequence's."""
    rows = checks.tensor("the states", values).numpy(force=True)
    if rows.ndim not in (2, 3):
        raise ValueError(f"the states must be (steps, units), or a batch, got {rows.shape}")
    rows = rows[0] if rows.ndim == 3 else rows
    axes = axes or pyplot.gca()
    axes.plot(rows[:, np.unique(np.linspace(0, rows.shape[1] - 1, units).astype(int))], linewidth=1)
    axes.set(xlabel="step", ylabel="state")
    return axes


def spectrum(reservoir: Reservoir, axes: Axes | None = None) -> Axes:
    """The eigenvalues of the recurrent weights, with the unit circle."""
    checks.integer("the size of a reservoir to plot", reservoir.size, 1, _MOST_UNITS)
    values = torch.linalg.eigvals(reservoir.dense_weights().recurrent.cpu().double()).numpy()
    circle = np.exp(2j * np.pi * np.linspace(0, 1, 200))
    axes = axes or pyplot.gca()
    axes.plot(circle.real, circle.imag, color="0.7")
    axes.scatter(values.real, values.imag, s=8)
    axes.set(xlabel="real", ylabel="imaginary", aspect="equal")
    return axes
