"""From audio to the frames that the reservoir is fed."""

import math
from typing import NamedTuple

import numpy as np
from numpy import ndarray as Array

import reservoir_torch as rt
from tasks.drums.transcriber.bands import BANDS, FRAME_RATE, Bands
from tasks.drums.transcriber.texture import REGIONS, Texture

BAND_WIDTH = 3 * BANDS  # a frame starts with the bands' levels, their rises and their new power
WIDTH = BAND_WIDTH + 2 * REGIONS  # and ends with the texture

_RELEASE = math.exp(-1 / (4 * FRAME_RATE))  # of the running peak: about 1 dB a second
_QUIETEST_PEAK = 1e-7  # power; so that faint hiss is not turned up to the level of drums
_LEVEL_FLOOR = 1e-7  # of the running peak
_RISE_FLOOR = 1e-6
_PAST = 4  # frames, of which the oldest three are what a rise is measured against


class Frames(NamedTuple):
    frames: Array  # (T, WIDTH)
    rises: Array  # (T, 2): how sharply the bands rise, and their new power in decibels


@rt.compiled(nogil=True)
def _follow(bands: Array, peak: float, frames: Array, rises: Array, floors: Array) -> float:
    """Fill the outputs for all but the first _PAST rows of `bands`; returns the running peak."""
    for t in range(len(frames)):
        now = bands[t + _PAST]
        peak = max(peak * _RELEASE, now.max(), _QUIETEST_PEAK)
        floors[t] = math.sqrt(peak * _LEVEL_FLOOR)
        strength = 0.0
        total = 0.0
        for b in range(BANDS):
            power = now[b] / peak
            before = max(bands[t, b], bands[t + 1, b], bands[t + 2, b]) / peak
            frames[t, b] = math.log10(power / _LEVEL_FLOOR + 1) / 3.5 - 1
            if power > before:
                rise = math.log10((power + _RISE_FLOOR) / (before + _RISE_FLOOR))
                frames[t, BANDS + b] = math.sqrt(rise + 0.01) - 0.1
                frames[t, 2 * BANDS + b] = (power - before) ** 0.2
                strength += math.sqrt(rise + 0.05) - math.sqrt(0.05)
                total += power - before
        rises[t, 0] = strength / BANDS
        rises[t, 1] = 10 * math.log10(total + _LEVEL_FLOOR)
    return peak


class Framer:
    """Is called with one block of audio after another, and returns the frames that each ends."""

    def __init__(self, rate: int) -> None:
        self.bands = Bands(rate)
        self._texture = Texture(self.bands.hertz)
        self._powers = np.zeros((_PAST, BANDS))
        self._peak = 0.0

    def __call__(self, block: Array) -> Frames:
        """`block` is (samples, channels)."""
        powers, spectra = self.bands(block)
        powers = np.concatenate([self._powers, powers])
        count = len(powers) - _PAST
        frames = np.zeros((count, WIDTH), np.float32)
        rises = np.empty((count, 2))
        floors = np.empty(count)
        self._peak = _follow(powers, self._peak, frames, rises, floors)
        frames[:, BAND_WIDTH:] = self._texture(spectra, floors)
        self._powers = powers[count:]
        return Frames(frames, rises)
