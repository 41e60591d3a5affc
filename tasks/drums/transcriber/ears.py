"""From audio, in blocks of any size, to frames and to the onsets among them.

A frame is taken at the audio's own rate, so no resampler adds to the latency. Each depends only
on the samples before its end, and not on where the blocks are cut.
"""

import math
from typing import NamedTuple

import numba
import numpy as np
import torch
from numpy import ndarray as Array

from tasks import audio
from tasks.common.checks import within
from tasks.drums.filterbank import triangles

FRAME_RATE = 250
BANDS = 40
WIDTH = 3 * BANDS
CONFIRMATION = 2  # frames after an onset's own, by which it is known to be one
LAG = 0.009  # seconds from a hit to the end of its onset's frame

_WINDOW, _FALL = 0.03, 0.005  # seconds; a quick fall lets the newest samples count
_TOP_HERTZ = 14000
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


@numba.njit(cache=True, nogil=True)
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


@numba.njit(cache=True, nogil=True)
def _peaks(strengths: Array) -> Array:
    found = np.zeros(len(strengths), np.bool_)
    for t in range(_SPACING, len(strengths) - CONFIRMATION):
        before, after = strengths[t - _SPACING : t], strengths[t + 1 : t + 1 + CONFIRMATION]
        found[t] = strengths[t] > max(before.max(), _ONSET_STRENGTH) and strengths[t] >= after.max()
    return np.flatnonzero(found)


class Ears:
    def __init__(self, rate: int, device: torch.device) -> None:
        self.rate = within("the sample rate", rate, audio.RATES[0], audio.RATES[-1])
        size, fall = round(_WINDOW * rate), round(_FALL * rate)
        rising, falling = np.hanning(2 * (size - fall))[: size - fall], np.hanning(2 * fall)[fall:]
        window = np.concatenate([rising, falling])
        hertz = torch.from_numpy(np.fft.rfftfreq(size, 1 / rate))
        filters = triangles(hertz[hertz < _TOP_HERTZ], 20, _TOP_HERTZ, BANDS, knee=300)
        # Float64, so that sums taken in another order give the same frames.
        home = "cpu" if device.type == "mps" else device
        self._window = torch.from_numpy(window / window.sum()).to(home)
        self._filters = filters.repeat_interleave(2, 0).to(home)  # for real and imaginary parts
        self.count = 0  # frames so far; frame n ends at n / FRAME_RATE seconds
        self.channels = 0
        self._samples, self._start = np.zeros((0, size)), -size
        self._bands, self._peak = np.zeros((_PAST, BANDS)), 0.0
        self._strengths = np.zeros((2, _SPACING + CONFIRMATION))  # and, in the second row, levels

    def __call__(self, block: Array) -> Heard:
        """`block` is (samples, channels)."""
        bands = np.concatenate([self._bands, self._powers(block)])
        count = len(bands) - _PAST
        frames = np.zeros((count, WIDTH), np.float32)
        both = np.concatenate([self._strengths, np.empty((2, count))], 1)
        kept = self._strengths.shape[1]
        self._peak = _follow(bands, self._peak, frames, both[0, kept:], both[1, kept:])
        places = _peaks(both[0])
        heard = Heard(frames, places - kept + self.count, both[1, places + 1])
        self._bands, self._strengths, self.count = (
            bands[count:],
            both[:, count:],
            self.count + count,
        )
        return heard

    def fade(self, length: int) -> Array:
        """Samples to end on: the last ones, mirrored and fading. A sudden stop would be a click."""
        block = np.zeros((length, max(self.channels, 1)), np.float32)
        if self.channels:
            tail = self._samples.T[::-1][:length]
            block[: len(tail)] = tail * np.linspace(1, 0, len(tail))[:, None] ** 2
        return block

    def _powers(self, block: Array) -> Array:
        size = len(self._window)
        if not self.channels:
            self.channels, self._samples = block.shape[1], np.zeros((block.shape[1], size))
        if block.shape[1] != self.channels:
            raise ValueError(f"this audio had {self.channels} channel(s), but now {block.shape[1]}")
        samples = np.concatenate([self._samples, block.T], 1)
        last = (self._start + samples.shape[1]) * FRAME_RATE // self.rate
        starts = np.arange(self.count, last + 2) * self.rate // FRAME_RATE - size - self._start
        self._samples, self._start = samples[:, starts[-1] :], self._start + int(starts[-1])
        if len(starts) == 1:
            return self._bands[:0]
        windows = np.lib.stride_tricks.sliding_window_view(samples, size, 1)[:, starts[:-1]]
        spectra = torch.fft.rfft(torch.from_numpy(windows).to(self._window).mul_(self._window))
        parts = torch.view_as_real(spectra).flatten(2)[..., : len(self._filters)]
        # Powers are mixed, not samples: microphones out of phase do not cancel.
        return (parts.square() @ self._filters).mean(0).cpu().numpy()
