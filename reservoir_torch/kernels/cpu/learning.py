"""Recursive least squares inside the closed loop, for FORCE."""

from typing import NamedTuple

import numba
from numba import uint64
from numpy import ndarray as Array

from reservoir_torch.kernels.cpu.simd import Pointer


class RLSArrays(NamedTuple):
    """The arrays are float64."""

    targets: Array  # (T, O), what the readout's linear part should give at each step
    inverse: Array  # (F + 1, F + 1), of the correlations so far; only its lower triangle is kept
    weights: Array  # (O, F + 1), the exact readout with its bias; the loop gets a rounded copy
    spare: Array  # (2, F + 1)
    every: int  # steps from one correction to the next
    intercept: float  # 1 with a bias, and 0 without


@numba.njit(fastmath={"contract", "reassoc"}, error_model="numpy", _nrt=False)
def correct(rls: RLSArrays, step: int, features: Pointer, weight: Array, bias: Array) -> None:
    """Correct the readout, `weight` (O, F) and `bias` (O,), if that is due after `step`."""
    targets, inverse, exact, spare, every, intercept = rls
    if (step + 1) % every and step + 1 < len(targets):
        return
    size = weight.shape[1]
    x = spare[0]
    gain = spare[1]
    for i in range(size):
        x[i] = features[i]
    x[size] = intercept

    for i in range(size + 1):
        row = inverse[i]
        factor = x[i]
        along = 0.0
        for j in range(uint64(i)):
            along += row[j] * x[j]
            gain[j] += row[j] * factor
        gain[i] = along + row[i] * factor
    doubt = 1.0
    for i in range(size + 1):
        doubt += gain[i] * x[i]
    for i in range(size + 1):
        row = inverse[i]
        factor = gain[i] / doubt
        for j in range(uint64(i + 1)):
            row[j] -= factor * gain[j]

    for o in range(len(exact)):
        row = exact[o]
        error = targets[step, o]
        for i in range(size + 1):
            error -= row[i] * x[i]
        for i in range(size + 1):
            row[i] += error / doubt * gain[i]
        for i in range(size):
            weight[o, i] = row[i]
        bias[o] = row[size]
