"""What happens to drums on their way into a file: rooms, desks, microphones and telephones."""

import numpy as np
from numpy import ndarray as Array
from scipy import signal

from tasks.drums.transcriber.kits import RATE

_PHONE_RATE = 8000


def noise(length: int, darkest: float, rng: np.random.Generator) -> Array:
    white = rng.standard_normal(length, np.float32)
    coloured = signal.lfilter([1], [1, -rng.uniform(0, darkest)], white)
    return (coloured / coloured.std()).astype(np.float32)


def equalised(sound: Array, decibels: float, rng: np.random.Generator) -> Array:
    """Through three random peaking filters, whose gains have this deviation."""
    hertz = np.exp(rng.uniform(np.log([50, 300, 2500]), np.log([300, 2500, 13e3])))
    angles = 2 * np.pi / RATE * hertz
    gains = 10 ** (rng.normal(0, decibels, 3) / 40)
    widths = np.sin(angles) * rng.uniform(0.4, 1.5, 3)
    zeros = [1 + widths * gains, -2 * np.cos(angles), 1 - widths * gains]
    poles = [1 + widths / gains, -2 * np.cos(angles), 1 - widths / gains]
    sections = np.ascontiguousarray((np.array(zeros + poles) / poles[0]).T)
    return signal.sosfilt(sections, sound).astype(np.float32)


def reverberated(sound: Array, rng: np.random.Generator) -> Array:
    """Longer by the echo's tail, which is darker than its start, and is sometimes gated."""
    decay = np.exp(rng.uniform(np.log(0.02), np.log(0.3)))
    time = np.arange(int(RATE * min(6 * decay, 1.2)), dtype=np.float32) / RATE
    echo = noise(len(time), 0.6, rng) * np.exp(-time / (decay * rng.uniform(0.4, 1)))
    echo += noise(len(time), 0.98, rng) * np.exp(-time / decay) * rng.random()
    start = rng.uniform(0.003, 0.03)
    end = 0.25 if rng.random() < 0.1 else 2
    echo *= (time > start) & (time < end)
    echo *= 10 ** (rng.uniform(-24, -3) / 20) / np.sqrt(np.square(echo).sum())
    echo[0] = 1
    return signal.fftconvolve(sound, echo)


def _compressed(mix: Array, rng: np.random.Generator) -> Array:
    """It turns up what rings between the hits."""
    step = RATE // 1000
    peaks = abs(mix).reshape(-1, step).max(1)
    fall = np.arange(len(peaks)) / rng.uniform(40, 300)
    envelope = np.maximum.accumulate(np.log(peaks + 10 ** rng.uniform(-1.5, -0.5)) + fall) - fall
    attack = rng.uniform(0.5, 0.9)
    envelope = signal.lfilter([1 - attack], [1, -attack], envelope - envelope.min())
    return mix * np.exp(-rng.uniform(0.3, 0.7) * envelope).astype(np.float32).repeat(step)


def _normalised(mix: Array) -> Array:
    return mix / max(abs(mix).max(), 1e-9)


def _telephoned(mix: Array, rng: np.random.Generator) -> tuple[Array, int]:
    mix = signal.resample_poly(mix, _PHONE_RATE, RATE)
    if rng.random() < 0.6:
        band = rng.uniform(100, 350), rng.uniform(3200, 3900)
        sections = signal.butter(rng.integers(2, 6), band, "bandpass", fs=_PHONE_RATE, output="sos")
        mix = signal.sosfilt(sections, mix)
    if rng.random() < 0.4:  # a codec's noise follows the signal
        mix = mix * (1 + rng.normal(0, rng.uniform(0.01, 0.08), len(mix)))
    if rng.random() < 0.4:
        return signal.resample_poly(mix, 2, 1), 2 * _PHONE_RATE
    return mix, _PHONE_RATE


def recorded(mix: Array, rng: np.random.Generator) -> tuple[Array, int]:
    """Whole seconds at RATE, to as many at a rate that is also returned."""
    if rng.random() < 0.65:
        mix = reverberated(mix, rng)[: len(mix)]
    mix = _normalised(mix)
    rate = RATE
    if rng.random() < 0.3:
        mix = _normalised(_compressed(mix, rng))
    if rng.random() < 0.25:
        drive = rng.uniform(1, 4)
        mix = np.tanh(drive * mix) / np.tanh(drive)
    if rng.random() < 0.8:
        mix = mix + noise(len(mix), 0.99, rng) * 10 ** (rng.uniform(-90, -48) / 20)
    mix = equalised(mix + 1e-7 * rng.standard_normal(len(mix), np.float32), 3, rng)
    medium = rng.choice(
        ["whole", "phone", "low rate", "small microphone"], p=[0.7, 0.15, 0.1, 0.05]
    )
    if medium == "phone":
        mix, rate = _telephoned(mix, rng)
    elif medium == "low rate":
        rate = int(rng.choice([12000, 16000, 22000]))
        mix = signal.resample_poly(mix, rate, RATE)
    elif medium == "small microphone":
        sections = signal.butter(2, rng.uniform(100, 300), "highpass", fs=RATE, output="sos")
        mix = signal.sosfilt(sections, mix)
    return (mix * 10 ** (rng.uniform(-24, 0) / 20)).astype(np.float32), rate
