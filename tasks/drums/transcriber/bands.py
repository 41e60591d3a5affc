"""From audio, in blocks of any size, to the power in each band 250 times a second.

A frame is taken at the audio's own rate, so no resampler adds to the latency. Each depends only
on the samples before its end, and not on where the blocks are cut.
"""

import math

import numpy as np
import torch
from numpy import ndarray as Array
from scipy.fft import next_fast_len, rfft

import reservoir_torch as rt
from reservoir_torch.checks import within
from tasks import audio
from tasks.drums.filterbank import triangles

FRAME_RATE = 250
BANDS = 40

_WINDOW = 0.03  # seconds
_FALL = 0.005  # of those, the window's end; a quick fall lets the newest samples count
_TOP_HERTZ = 14000


@rt.compiled(nogil=True, fastmath={"reassoc"})
def _windowed(samples: Array, starts: Array, window: Array, length: int) -> Array:
    frames = np.empty((len(starts), length), np.float32)
    for frame, start in enumerate(starts):
        row = frames[frame]
        part = samples[start : start + len(window)]
        offset = np.float32(0)  # a converter's, which would sound like a kick at the start
        for i in range(len(window)):
            offset += part[i] * window[i]
        for i in range(len(window)):
            row[i] = (part[i] - offset) * window[i]
        row[len(window) :] = 0
    return frames


@rt.compiled(nogil=True)
def _add_powers(powers: Array, spectra: Array, filters: Array, spans: Array) -> None:
    for frame in range(len(spectra)):
        for band, (first, end) in enumerate(spans):
            weights = filters[band, first:end]
            bins = spectra[frame, first:end]
            total = 0.0
            for i in range(len(bins)):
                total += weights[i] * (bins[i].real ** 2 + bins[i].imag ** 2)
            powers[frame, band] += total


@rt.compiled(nogil=True)
def _add_bins(bins: Array, spectra: Array) -> None:
    for frame in range(len(bins)):
        for i in range(bins.shape[1]):
            value = spectra[frame, i]
            bins[frame, i] += value.real * value.real + value.imag * value.imag


class Bands:
    """Keeps the samples that the next frames still need."""

    def __init__(self, rate: int) -> None:
        self.rate = within("the sample rate", rate, audio.RATES[0], audio.RATES[-1])
        size = round(_WINDOW * rate)
        fall = round(_FALL * rate)
        rising = np.hanning(2 * (size - fall))[: size - fall]
        falling = np.hanning(2 * fall)[fall:]
        self._window = np.concatenate([rising, falling], dtype=np.float32)
        self._window /= self._window.sum()
        self._length = 32 * next_fast_len(math.ceil(size / 32), real=True)
        hertz = torch.from_numpy(np.fft.rfftfreq(self._length, 1 / rate))
        filters = triangles(hertz, 20, _TOP_HERTZ, BANDS, knee=300) * size / self._length
        self._filters = np.ascontiguousarray(filters.T)
        used = self._filters > 0
        firsts = used.argmax(1)
        self._spans = np.stack([firsts, firsts + used.sum(1)], 1)  # each band's bins
        self.hertz = hertz[hertz < _TOP_HERTZ + 100].numpy()  # of the bins that it returns
        self.count = 0  # frames so far; frame n ends at n / FRAME_RATE seconds
        self._samples = np.zeros((0, size), np.float32)  # (channels, kept); none before any block
        self._start = -size  # where those begin in the audio

    def __call__(self, block: Array) -> tuple[Array, Array]:
        """(samples, channels), not empty, to the powers (frames, BANDS) and (frames, bins)."""
        samples = self._after_kept(block)
        channels = len(samples)
        last = (self._start + samples.shape[1]) * FRAME_RATE // self.rate
        # Of the windows that are complete, and of the one after them.
        ends = np.arange(self.count, last + 2) * self.rate // FRAME_RATE
        starts = ends - len(self._window) - self._start
        self._samples = samples[:, starts[-1] :]
        self._start += int(starts[-1])
        self.count = last + 1
        powers = np.zeros((len(starts) - 1, BANDS))
        bins = np.zeros((len(powers), len(self.hertz)), np.float32)
        if not len(powers):
            return powers, bins
        # Powers are mixed, not samples: microphones out of phase do not cancel.
        for channel in samples:
            # SciPy's transform rounds a frame the same way in a batch of any size.
            spectra = rfft(_windowed(channel, starts[:-1], self._window, self._length))
            _add_powers(powers, spectra, self._filters, self._spans)
            _add_bins(bins, spectra)
        bins /= channels
        return powers / channels, bins

    def _after_kept(self, block: Array) -> Array:
        """(channels, kept + new). Before the audio begins, its first sample is held."""
        channels = len(self._samples) or block.shape[1]
        if block.shape[1] != channels:
            raise ValueError(f"this audio had {channels} channel(s), but now {block.shape[1]}")
        kept = self._samples.shape[1]
        samples = np.empty((channels, kept + len(block)), np.float32)
        samples[:, :kept] = self._samples if len(self._samples) else block[:1].T
        samples[:, kept:] = block.T
        return samples

    def fade(self, length: int) -> Array:
        """Samples to end on: the last ones, mirrored and fading. A sudden stop would be a click."""
        if not len(self._samples):
            return np.zeros((length, 1), np.float32)
        tail = self._samples.T[::-1][:length]
        rest = self._samples.mean(1)
        tail = (tail - rest) * np.linspace(1, 0, len(tail), dtype=np.float32)[:, None] ** 2
        return np.pad(tail, ((0, length - len(tail)), (0, 0))) + rest
