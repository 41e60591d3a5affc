"""Drums made of oscillators and filtered noise, as analogue drum machines make them."""

from collections.abc import Callable

import numpy as np
from numpy import ndarray as Array
from scipy import signal

RATE = 44100
SECONDS = 0.75


class Circuit:
    """The parts of one drum. Every range is drawn from by equal ratios."""

    time = np.arange(round(RATE * SECONDS)) / RATE

    def __init__(self, rng: np.random.Generator) -> None:
        self.rng = rng

    def between(self, low: float, high: float) -> float:
        return low * (high / low) ** self.rng.random()

    def decay(self, shortest: float, longest: float) -> Array:
        return np.exp(-self.time / self.between(shortest, longest))

    def tone(self, hertz: float, bend: Array | float = 0) -> Array:
        """A sine whose frequency is `1 + bend` times `hertz`."""
        speed = np.broadcast_to(1 + bend, len(self.time))
        return np.sin(2 * np.pi * np.cumsum(speed) * hertz / RATE)

    def band(self, low: float, high: float, source: Array | None = None) -> Array:
        """Noise, or `source`, between two frequencies, at the power of a full sine."""
        source = self.rng.standard_normal(len(self.time)) if source is None else source
        sections = signal.butter(2, [low, min(high, 20000)], "bandpass", fs=RATE, output="sos")
        passed = signal.sosfilt(sections, source)
        return 0.7 * passed / passed.std()

    def metal(self, count: int) -> Array:
        """Square waves at unrelated pitches, with some hiss."""
        squares = sum(np.sign(self.tone(self.between(200, 900))) for _ in range(count))
        return squares + self.between(0.05, 5) * self.rng.standard_normal(len(self.time))


def _kick(c: Circuit) -> Array:
    pitch = c.between(42, 75)
    bend = c.between(0.2, 6) * c.decay(0.005, 0.035)
    body = c.tone(pitch, bend) * c.decay(0.025, 0.3)
    click = c.between(0.01, 0.4) * c.band(c.between(100, 2000), 6000) * c.decay(0.001, 0.015)
    return np.tanh(c.between(0.3, 3) * (body + click))


def _tom(c: Circuit) -> Array:
    pitch = c.between(80, 280)
    bend = c.between(0.03, 0.9) * c.decay(0.04, 0.25)
    overtone = c.between(0.01, 0.4) * c.tone(pitch * c.between(1.5, 2.3), bend) * c.decay(0.02, 0.1)
    stick = c.between(0.005, 0.2) * c.band(c.between(150, 1000), 6000) * c.decay(0.003, 0.06)
    return c.tone(pitch, bend) * c.decay(0.05, 0.25) + overtone + stick


def _snare(c: Circuit) -> Array:
    pitch = c.between(150, 330)
    bend = c.between(0.02, 1) * c.decay(0.004, 0.03)
    shell = c.tone(pitch, bend) + c.between(0.05, 0.8) * c.tone(pitch * c.between(1.5, 2), bend)
    wires = c.band(c.between(300, 3000), c.between(5000, 16000)) * c.decay(0.02, 0.12)
    return shell * c.decay(0.012, 0.06) + c.between(0.15, 1.2) * wires


def _hihat(c: Circuit) -> Array:
    envelope = c.decay(0.008, 0.04) if c.rng.random() < 0.6 else c.decay(0.06, 0.2)
    return c.band(c.between(4500, 9000), c.between(11000, 20000), c.metal(6)) * envelope


def _cymbal(c: Circuit) -> Array:
    metal = c.metal(8)
    wash = c.band(c.between(1500, 4500), c.between(6000, 12000), metal) * c.decay(0.3, 1.2)
    return wash + c.between(0.2, 2) * c.band(6000, 14000, metal) * c.decay(0.03, 0.3)


def _clap(c: Circuit) -> Array:
    gaps = c.between(0.007, 0.014) * c.rng.uniform(0.8, 1.2, c.rng.integers(2, 5))
    burst = c.decay(0.002, 0.006)
    tail = c.between(0.15, 0.7) * c.decay(0.02, 0.12)
    envelope = burst.copy()
    for start in (gaps.cumsum() * RATE).astype(int):
        envelope[start:] = c.rng.uniform(0.7, 1.2) * burst[:-start]
    envelope[start:] += tail[:-start]
    return c.band(c.between(600, 1200), c.between(1500, 6000)) * envelope


DRUMS: dict[str, Callable[[Circuit], Array]] = {
    "kick": _kick,
    "snare": _snare,
    "hihat": _hihat,
    "tom": _tom,
    "cymbal": _cymbal,
    "clap": _clap,
}


def hit(label: str, rng: np.random.Generator) -> Array:
    """A new drum of this kind, struck once: float32 samples at RATE, with a peak of 1."""
    samples = DRUMS[label](Circuit(rng))
    return (samples / abs(samples).max()).astype(np.float32)
