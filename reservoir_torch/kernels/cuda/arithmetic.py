"""Activations and random numbers, as the other back ends define them."""

import triton
import triton.language as tl
from triton.language import constexpr, tensor

from reservoir_torch.kernels import layout as at

_GOLDEN, _MIX_A, _MIX_B = map(constexpr, (at.GOLDEN, at.MIX_A, at.MIX_B))
_NOISE_MEAN, _TANH, _SIGMOID = map(constexpr, (at.NOISE_MEAN, at.TANH, at.SIGMOID))
_NOISE_SCALE, _RELU = map(constexpr, (at.NOISE_SCALE, at.RELU))


@triton.jit
def mix(key: tensor, counter: tensor) -> tensor:
    bits = key.to(tl.uint64) + (counter.to(tl.int64) + 1).to(tl.uint64) * _GOLDEN
    bits = (bits ^ (bits >> 30)) * _MIX_A
    bits = (bits ^ (bits >> 27)) * _MIX_B
    return bits ^ (bits >> 31)


@triton.jit
def noise(key: tensor, units: tensor, level: tensor) -> tensor:
    bits = mix(key, units)
    total = (bits & 0xFFFF) + (bits >> 16 & 0xFFFF) + (bits >> 32 & 0xFFFF) + (bits >> 48)
    return (total.to(tl.int32) - _NOISE_MEAN).to(level.dtype) * (level * _NOISE_SCALE)


@triton.jit
def _clip(x: tensor, limit: constexpr) -> tensor:
    return tl.where(x > limit, limit, tl.where(x < -limit, -limit, x))  # NaN stays NaN


@triton.jit
def _tanh(x: tensor) -> tensor:
    """Lambert's continued fraction at a fraction of x, then the double-angle rule."""
    halvings: constexpr = 3 if x.dtype == tl.float64 else 1
    t = _clip(x, 20 if x.dtype == tl.float64 else 9) * (1 / (1 << halvings))
    s = t * t
    above = t * (135135 + s * (17325 + s * (378 + s)))
    below = 135135 + s * (62370 + s * (3150 + s * 28))
    for _ in tl.static_range(halvings):
        above, below = (above + above) * below, above * above + below * below
    return _clip(above / below, 1)


@triton.jit
def activate(x: tensor, activation: tensor) -> tensor:
    """A constant `activation` leaves no branch in the code."""
    if activation == _TANH:
        x = _tanh(x)
    elif activation == _SIGMOID:
        x = 0.5 * _tanh(0.5 * x) + 0.5
    elif activation == _RELU:
        x = tl.where(x < 0, 0, x)
    return x
