"""From audio to the frames that the reservoir is fed, and to the onsets among them."""

import math
from typing import NamedTuple

import numpy as np
from numpy import ndarray as Array

import reservoir_torch as rt
from tasks.drums.transcriber.bands import BANDS, FRAME_RATE, Bands

WIDTH = 3 * BANDS
CONFIRMATION = 2  # frames after an onset's own, by which it is known to be one
LAG = 0.009  # seconds from a hit to the end of its onset's frame

_RELEASE = math.exp(-1 / (4 * FRAME_RATE))  # of the running peak: about 1 dB a second
_QUIETEST_PEAK = 1e-7  # power; so that faint hiss is not turned up to the level of drums
_LEVEL_FLOOR, _RISE_FLOOR = 1e-7, 1e-6  # of the running peak
_ONSET_STRENGTH = 0.05  # low: the readout rejects what is no hit
_SPACING = 6  # frames before an onset that must all be weaker
_PAST = 4  # frames, of which the last three are what a rise is measured against


class Heard(NamedTuple):
    frames: Array  # (T, WIDTH)
    onsets: Array  # frame numbers, counted from the start of the audio
    levels: Array  # for each onset, its new power beside the running peak, in decibels


def times_of(onsets: Array) -> Array:
    """From frame numbers to the seconds at which the drums were struck."""
    return (onsets / FRAME_RATE - LAG).clip(0)


@rt.compiled(nogil=True)
def _follow(bands: Array, peak: float, frames: Array, strengths: Array, levels: Array) -> float:
    """Fill the outputs for all but the first _PAST rows of `bands`; returns the running peak."""
    for t in range(len(frames)):
        now = bands[t + _PAST]
        peak = max(peak * _RELEASE, now.max(), _QUIETEST_PEAK)
        strength = total = 0.0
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
        strengths[t], levels[t] = strength / BANDS, 10 * math.log10(total + _LEVEL_FLOOR)
    return peak


@rt.compiled(nogil=True)
def _peaks(strengths: Array) -> Array:
    found = np.zeros(len(strengths), np.bool_)
    for t in range(_SPACING, len(strengths) - CONFIRMATION):
        before, after = strengths[t - _SPACING : t], strengths[t + 1 : t + 1 + CONFIRMATION]
        found[t] = strengths[t] > max(before.max(), _ONSET_STRENGTH) and strengths[t] >= after.max()
    return np.flatnonzero(found)


class Ears:
    def __init__(self, rate: int) -> None:
        self.bands = Bands(rate)
        self._powers, self._peak = np.zeros((_PAST, BANDS)), 0.0
        self._strengths = np.zeros((2, _SPACING + CONFIRMATION))  # and, in the second row, levels

    def __call__(self, block: Array) -> Heard:
        """`block` is (samples, channels)."""
        powers = np.concatenate([self._powers, self.bands(block)])
        count, kept = len(powers) - _PAST, self._strengths.shape[1]
        frames = np.zeros((count, WIDTH), np.float32)
        both = np.concatenate([self._strengths, np.empty((2, count))], 1)
        self._peak = _follow(powers, self._peak, frames, both[0, kept:], both[1, kept:])
        self._powers, self._strengths = powers[count:], both[:, count:]
        places = _peaks(both[0])
        return Heard(frames, places - both.shape[1] + self.bands.count, both[1, places + 1])
