"""Activations and random numbers, as the other back ends define them."""

from typing import Any

import numpy as np
from numba import int32, uint32, uint64
from numpy import ndarray as Array

from reservoir_torch.kernels import layout as at
from reservoir_torch.kernels.cpu.parts import inlined
from reservoir_torch.kernels.cpu.simd import clip, is_double, where_positive
from reservoir_torch.kernels.layout import Rule


@inlined
def mix(key: Any, counter: int) -> Any:
    bits = key + uint64(counter + 1) * uint64(at.GOLDEN)
    bits = (bits ^ (bits >> uint64(30))) * uint64(at.MIX_A)
    bits = (bits ^ (bits >> uint64(27))) * uint64(at.MIX_B)
    return bits ^ (bits >> uint64(31))


@inlined
def _tanh(x: Any) -> Any:
    """Lambert's continued fraction at a fraction of x, then the double-angle rule."""
    halvings = 3 if is_double(x) else 1
    t = clip(x, 20.0 if is_double(x) else 9.0) * (0.125 if is_double(x) else 0.5)
    s = t * t
    above = t * (1.0 + s * (17325 / 135135 + s * (378 / 135135 + s * (1 / 135135))))
    below = 1.0 + s * (62370 / 135135 + s * (3150 / 135135 + s * (28 / 135135)))
    for _ in range(halvings):
        above, below = (above + above) * below, above * above + below * below
    return clip(above / below, 1.0)


@inlined
def activate(x: Any, activation: int) -> Any:
    if activation == at.TANH:
        return _tanh(x)
    if activation == at.RELU:
        return where_positive(x, x)
    return 0.5 * _tanh(0.5 * x) + 0.5 if activation == at.SIGMOID else x


@inlined
def draw_noise(noise: Array, size: int, key: Any) -> None:
    pairs = uint64(0x0000FFFF0000FFFF)
    for unit in range(size):
        bits = mix(key, unit)
        halves = (bits & pairs) + ((bits >> uint64(16)) & pairs)
        noise[unit] = int32(uint32(halves) + uint32(halves >> uint64(32)) - at.NOISE_MEAN)


@inlined
def draw_token(scores: Array, rule: int, sharpness: float, bits: Any) -> int:
    """Sample an index, leaving running totals in `scores`."""
    real = scores.dtype.type
    best = 0
    top = scores[0]
    for i in range(1, len(scores)):
        if scores[i] > top:
            best = i
            top = scores[i]
    if rule == Rule.ARGMAX or (rule == Rule.POWER and not top > 0):
        return best
    running = real(0)
    whole_power = int(sharpness) if sharpness <= 8 and sharpness == int(sharpness) else 0
    for i in range(len(scores)):
        if rule == Rule.SOFTMAX:
            running += np.exp((scores[i] - top) * sharpness)
        elif whole_power:
            ratio = chance = max(scores[i], real(0)) / top
            for _ in range(whole_power - 1):
                chance *= ratio
            running += chance
        elif scores[i] > 0:
            running += (scores[i] / top) ** sharpness
        scores[i] = running
    threshold = real(bits >> uint64(40)) / real(2**24) * running
    for i in range(len(scores)):
        if scores[i] > threshold:
            return i
    return best
