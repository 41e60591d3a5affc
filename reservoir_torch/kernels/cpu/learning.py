"""Recursive least squares inside the closed loop, for FORCE.

A `lesson` is (targets, inverse, weights, spare, every, intercept), with arrays in float64:

    targets  (T, O), what the readout's linear part should give at each step
    inverse  (F + 1, F + 1), of the correlations so far; only its lower triangle is kept
    weights  (O, F + 1), the exact readout with its bias, of which the loop gets a rounded copy
    spare    (2, F + 1)
"""

from typing import Any

import numba
from numba import uint64
from numpy import ndarray as Array

from reservoir_torch.kernels.cpu.simd import Pointer


@numba.njit(fastmath={"contract", "reassoc"}, error_model="numpy", _nrt=False)
def correct(lesson: Any, step: int, features: Pointer, weight: Array, bias: Array) -> None:
    """Correct the readout, `weight` (O, F) and `bias` (O,), if that is due after `step`."""
    targets, inverse, exact, spare, every, intercept = lesson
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
        own = x[i]
        along = 0.0
        for j in range(uint64(i)):
            along += row[j] * x[j]
            gain[j] += row[j] * own
        gain[i] = along + row[i] * own
    doubt = 1.0
    for i in range(size + 1):
        doubt += gain[i] * x[i]
    for i in range(size + 1):
        row = inverse[i]
        own = gain[i] / doubt
        for j in range(uint64(i + 1)):
            row[j] -= own * gain[j]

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
