"""A drum machine with every knob at random: analogue voices, and acoustic ones as if sampled.

Its ranges are far wider than those of `synthetic`, whose drums are all typical.
"""

from collections.abc import Callable
from functools import partial

import numpy as np
from numpy import ndarray as Array
from scipy import signal

from tasks.drums.synthetic import RATE, Circuit

# The partials of a drum's head, over the lowest.
_MODES = 1.0, 1.59, 2.14, 2.3, 2.65, 2.92, 3.16, 3.5


class _Voice(Circuit):
    def maybe(self, chance: float) -> bool:
        return self.rng.random() < chance

    def envelope(self, shortest: float, longest: float) -> Array:
        """From a plain decay, to one that is held and then falls as if compressed."""
        shape = self.between(0.8, 2.5) if self.maybe(0.4) else 1
        return np.exp(-((self.time / self.between(shortest, longest)) ** shape))

    def head(self, hertz: float, bend: Array, seconds: float) -> Array:
        """A struck membrane, whose higher partials die sooner."""
        brightness = self.between(0.1, 0.9)
        head = self.tone(hertz, bend) * np.exp(-self.time / seconds)
        for ratio in _MODES[1:]:
            partial = self.tone(hertz * ratio * self.between(0.93, 1.07), bend)
            decay = self.decay(0.15 * seconds, 0.9 * seconds)
            head += brightness * self.between(0.3, 1.5) / ratio * partial * decay
        return head

    def knock(self, low: float, high: float, seconds: float) -> Array:
        """Noise that falls by 6 dB an octave from `low`, as a stick's or a beater's does."""
        noise = self.rng.standard_normal(len(self.time))
        tilted = signal.lfilter([1], [1, -np.exp(-2 * np.pi * low / RATE)], noise)
        return self.band(low / 2, high, tilted) * self.envelope(seconds / 4, seconds)

    def alloy(self) -> Array:
        """Square waves, plain noise, or the countless partials of a real cymbal."""
        if self.maybe(0.35):
            return self.metal(6)
        noise = self.rng.standard_normal(len(self.time))
        if self.maybe(0.3):
            return noise
        spectrum = np.fft.rfft(noise)
        partials = self.rng.random(len(spectrum)) < self.between(0.004, 0.05)
        spectrum *= self.between(0.02, 0.3) + partials * self.rng.exponential(1, len(spectrum))
        return np.fft.irfft(spectrum, len(noise))


def _kick(v: _Voice) -> Array:
    pitch = v.between(40, 85)
    if v.maybe(0.5):
        bend = v.between(0.3, 2) * v.decay(0.008, 0.04)
        body = v.head(pitch, bend, v.between(0.02, 0.12))
        return body + v.between(0.1, 1.2) * v.knock(v.between(100, 1500), 9000, 0.04)
    if v.maybe(0.2):  # the short ring of a rhythm box
        return v.tone(v.between(55, 125)) * v.envelope(0.012, 0.05)
    bend = v.between(0.1, 8) * v.decay(0.003, 0.04)
    click = v.between(0.005, 0.6) * v.knock(v.between(200, 4000), 12000, 0.02)
    return np.tanh(v.between(0.3, 5) * (v.tone(pitch, bend) * v.envelope(0.02, 0.35) + click))


def _tom(low: float, high: float, v: _Voice) -> Array:
    pitch = v.between(low, high)
    bend = v.between(0.03, 1) * v.decay(0.05, 0.35)
    if v.maybe(0.55):
        body = v.head(pitch, v.between(0.03, 0.6) * bend, v.between(0.07, 0.35))
        stick = v.between(0.04, 1.2) * v.knock(v.between(200, 2500), 12000, 0.16)
        return np.tanh(v.between(0.2, 2) * (body + stick))
    wave = np.tanh(v.between(0.2, 2) * v.tone(pitch, bend))
    noise = v.between(0.005, 0.4) * v.knock(v.between(200, 3000), 10000, 0.2)
    if v.maybe(0.3):  # the long hiss and the deep fall of the eighties
        wave = v.tone(0.8 * pitch, v.between(0.4, 1.5) * v.decay(0.06, 0.25))
        noise = v.band(v.between(200, 1500), v.between(2500, 9000)) * v.envelope(0.04, 0.2)
        noise *= v.between(0.1, 1)
    return wave / wave.max() * v.envelope(0.06, 0.3) + noise


def _snare(v: _Voice) -> Array:
    bend = v.between(0.02, 1) * v.decay(0.004, 0.04)
    if v.maybe(0.55):
        shell = v.head(v.between(160, 480), 0.5 * bend, v.between(0.01, 0.07))
        shell += v.between(0.1, 1) * v.knock(v.between(300, 2000), 8000, 0.08)
        shell += v.between(0.01, 0.4) * v.tone(v.between(400, 1100)) * v.decay(0.02, 0.12)
        wires = v.band(v.between(200, 2500), v.between(3000, 14000)) * v.envelope(0.02, 0.2)
        return shell + v.between(0.15, 2.5) * wires
    pitch = v.between(140, 450)
    shell = v.tone(pitch, bend) + v.between(0.01, 0.8) * v.tone(pitch * v.between(1.4, 2.2), bend)
    wires = v.band(v.between(300, 4000), v.between(5000, 18000)) * v.envelope(0.012, 0.14)
    return shell * v.envelope(0.005, 0.06) + v.between(0.1, 2.2) * wires


def _hihat(shortest: float, longest: float, v: _Voice) -> Array:
    alloy = v.alloy()
    top = v.band(v.between(3500, 10000), v.between(11000, 20000), alloy)
    body = v.between(0.01, 0.5) * v.band(v.between(300, 1500), 5000, alloy)
    sound = top + body if v.maybe(0.5) else top
    return sound * v.envelope(shortest, longest)


def _crash(v: _Voice) -> Array:
    alloy = v.alloy()
    wash = v.band(v.between(1500, 4500), v.between(6000, 13000), alloy) * v.envelope(0.3, 1.2)
    roar = v.band(v.between(300, 1200), 4000, alloy) * v.envelope(0.1, 0.7)
    return wash + v.between(0.05, 1) * roar


def _ride(v: _Voice) -> Array:
    alloy = v.alloy()
    ping = v.band(v.between(3000, 7000), 15000, alloy) * v.decay(0.015, 0.15)
    bell = sum(v.tone(v.between(2200, 7500)) * v.decay(0.15, 0.9) for _ in range(8))
    wash = v.band(v.between(300, 4000), 12000, alloy) * v.decay(0.4, 1.5)
    return ping + v.between(0.03, 0.3) * bell + v.between(0.15, 0.6) * wash


def _clap(v: _Voice) -> Array:
    gaps = v.between(0.006, 0.016) * v.rng.uniform(0.6, 1.4, v.rng.integers(2, 5))
    burst = v.decay(0.002, 0.008)
    envelope = v.rng.uniform(0.3, 1) * burst
    for start in (gaps.cumsum() * RATE).astype(int):
        envelope[start:] = v.rng.uniform(0.5, 1.2) * burst[:-start]
    envelope[start:] += v.between(0.1, 0.9) * v.decay(0.012, 0.12)[:-start]
    centre = v.between(800, 1800)
    noise = v.band(centre / v.between(1.1, 2), centre * v.between(1.2, 3))
    return (noise + v.between(0.03, 0.6) * v.band(centre, 10000)) * envelope


def _shaker(v: _Voice) -> Array:
    """Unlike a hi-hat, it takes time to swell, and is made of grains."""
    swell = 1 - v.decay(0.006, 0.04)
    grains = np.repeat(v.rng.exponential(1, len(v.time)), 30)[: len(v.time)] ** v.rng.random()
    noise = v.band(v.between(2000, 7000), v.between(8000, 16000))
    if v.maybe(0.5):  # the seeds land together, well after the hand has begun to move
        landing = v.between(0.012, 0.07)
        return noise * grains * np.exp(-abs(v.time / landing - 1) * v.between(1, 3))
    return noise * grains * swell ** v.between(1, 3) * v.envelope(0.015, 0.06)


def _tambourine(v: _Voice) -> Array:
    centres = [v.between(4500, 11000) for _ in range(4)] + [v.between(2200, 5000)]
    jingles = sum(v.between(0.3, 1) * v.band(hertz, 1.025 * hertz) for hertz in centres)
    rebound = v.between(0.1, 1.2) * (v.time > v.between(0.012, 0.05)) * v.decay(0.03, 0.15)
    envelope = (v.decay(0.015, 0.08) + rebound) * (1 - v.decay(0.001, 0.02))
    return (jingles + v.between(0.2, 1.5) * v.band(5000, 14000)) * envelope


def _cowbell(v: _Voice) -> Array:
    pitch = v.between(400, 900)
    if v.maybe(0.4):
        squares = np.sign(v.tone(pitch)) + np.sign(v.tone(pitch * v.between(1.35, 1.55)))
        ring = v.band(pitch, v.between(2000, 5000), squares)
        return ring * (v.decay(0.008, 0.03) + v.between(0.1, 0.5) * v.decay(0.04, 0.2))
    ring = v.tone(pitch) * v.decay(0.025, 0.12)
    for _ in range(10):
        ring += v.between(0.08, 0.7) * v.tone(pitch * v.between(1.3, 9)) * v.decay(0.01, 0.08)
    return ring + v.between(0.05, 0.6) * v.knock(2000, 10000, 0.02)


def _block(v: _Voice) -> Array:
    """Claves, wood blocks and bongos."""
    pitch = v.between(380, 2800)
    ring = v.tone(pitch) + v.between(0.01, 0.6) * v.tone(pitch * v.between(1.5, 3))
    return ring * v.decay(0.005, 0.05) + v.between(0.01, 0.4) * v.knock(pitch, 10000, 0.008)


def _percussion(v: _Voice) -> Array:
    voices = _shaker, _shaker, _tambourine, _tambourine, _cowbell, _block
    return voices[v.rng.integers(len(voices))](v)


# The voices of each label, by their finer kind.
VOICES: dict[str, dict[str, Callable[[_Voice], Array]]] = {
    "kick": {"": _kick},
    "snare": {"": _snare},
    "hihat": {
        "closed hihat": partial(_hihat, 0.006, 0.045),
        "open hihat": partial(_hihat, 0.07, 0.28),
    },
    "tom": {
        "low tom": partial(_tom, 62, 105),
        "mid tom": partial(_tom, 105, 145),
        "high tom": partial(_tom, 145, 260),
    },
    "cymbal": {"crash": _crash, "ride": _ride},
    "clap": {"": _clap},
    "other": {"percussion": _percussion},
}


def hit(label: str, kind: str, rng: np.random.Generator) -> Array:
    """A new drum, struck once: float32 samples at RATE, with a peak of 1."""
    samples = VOICES[label][kind](_Voice(rng))
    return (samples / abs(samples).max()).astype(np.float32)
