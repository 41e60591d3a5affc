"""Samples in memory: their channels and their rate."""

from fractions import Fraction
from functools import lru_cache

import numpy as np
import torch
from numpy import ndarray as Array
from numpy.typing import ArrayLike
from torch import Tensor

# The filter's size is the product of the ratio's terms: 4 GB from 44,101 Hz, were it exact.
_LARGEST_TERM = 640
_MOST_CHANNELS = 1024


def as_frames(samples: ArrayLike | Tensor) -> Array:
    """(samples,) or (samples, channels) as float32 (samples, channels), with full scale at 1."""
    given = samples.numpy(force=True) if isinstance(samples, Tensor) else np.asarray(samples)
    frames = given[:, None] if given.ndim == 1 else given
    has_channels = frames.ndim == 2 and 0 < frames.shape[1] <= _MOST_CHANNELS
    if not has_channels or given.dtype.kind not in ("i", "f"):
        raise ValueError(
            f"audio must be (samples,) or (samples, channels) of floats or signed integers, "
            f"got {given.shape} of {given.dtype}"
        )
    if given.dtype.kind == "i":
        frames = frames / -float(np.iinfo(given.dtype).min)
    if not np.isfinite(frames).all():
        raise ValueError("the audio has samples that are NaN or infinite")
    return frames.astype(np.float32, copy=False)


def mixed(frames: Array) -> Array:
    """(samples, channels) to their mean, (samples,).

    Any channel that would cancel the loudest is turned over.
    """
    if frames.shape[1] == 1 or not len(frames):
        return frames[:, 0]
    channels = np.ascontiguousarray(frames.T)
    loudest = channels[abs(channels).max(1).argmax()]
    opposes_loudest = np.einsum("t,ct->c", loudest, channels) < 0
    gains = np.where(opposes_loudest, -1, 1) / len(channels)
    return np.einsum("ct,c->t", channels, gains.astype(np.float32))


@lru_cache(maxsize=16)
def _resampler(old: int, new: int, device: torch.device) -> torch.nn.Module:
    from torchaudio.transforms import Resample

    ratio = Fraction(min(old, new), max(old, new)).limit_denominator(_LARGEST_TERM)
    if old > new:
        ratio = 1 / ratio
    return Resample(ratio.numerator, ratio.denominator, lowpass_filter_width=16).to(device)


def resample(samples: Tensor, old: int, new: int) -> Tensor:
    """(..., samples) at the rate `old`, to the rate `new` within 0.1%."""
    return samples if old == new else _resampler(old, new, samples.device)(samples)
