"""From one drum's sample to that of another drum like it."""

import numpy as np
from numpy import ndarray as Array
from scipy import signal

from tasks.drums.transcriber import rooms
from tasks.drums.transcriber.kits import RATE, Drum

_ATTACK = RATE // 20  # the samples whose level is a drum's
_SEMITONES = {"kick": 2.2, "snare": 2.0, "hihat": 2.2, "tom": 2.4, "cymbal": 2.2, "clap": 2.5}


def _retuned(drum: Drum, rng: np.random.Generator) -> Array:
    """A head's pitch may also start higher, and fall."""
    speeds = np.full(3 * len(drum.samples), 2 ** (rng.normal(0, _SEMITONES[drum.label]) / 12))
    if drum.label in ("tom", "kick") and rng.random() < 0.3:
        fall = rng.uniform(0.05, 0.3) if drum.label == "tom" else rng.uniform(0.005, 0.03)
        speeds *= 1 + rng.uniform(0, 0.7) * np.exp(-np.arange(len(speeds)) / (fall * RATE))
    places = speeds.cumsum() - speeds[0]
    places = places[: places.searchsorted(len(drum.samples) - 1)]
    whole = places.astype(int)
    return drum.samples[whole] + (places - whole).astype(np.float32) * np.diff(drum.samples)[whole]


def _with_noise(sound: Array, rng: np.random.Generator) -> Array:
    """As an electronic tom has."""
    decay = np.exp(-np.arange(len(sound), dtype=np.float32) / (rng.uniform(0.005, 0.1) * RATE))
    burst = rooms.noise(RATE, 0.97, rng)[: len(sound)] * decay[:RATE]
    level = abs(sound).max() * 10 ** (rng.uniform(-36, -16) / 20)
    return sound + level * np.pad(burst, (0, len(sound) - len(burst)))


def _clapped_together(sound: Array, rng: np.random.Generator) -> Array:
    """Other hands come a little earlier."""
    starts = (RATE * rng.uniform(0.005, 0.013, rng.integers(1, 3))).astype(int)
    return np.concatenate([*(rng.uniform(0.4, 1) * sound[:start] for start in starts), sound])


def _thinned_or_dulled(sound: Array, rng: np.random.Generator) -> Array:
    """A machine's snare may be nearly all wires, or nearly all shell."""
    if rng.random() < 0.6:
        shape = "highpass"
        hertz = rng.uniform(300, 1200)
    else:
        shape = "lowpass"
        hertz = rng.uniform(800, 3000)
    sections = signal.butter(1, hertz, shape, fs=RATE, output="sos")
    return signal.sosfilt(sections, sound + 1e-9).astype(np.float32)


def _sampled(sound: Array, rng: np.random.Generator) -> Array:
    """By an early drum machine: driven, dull and of few bits."""
    steps = 2 ** rng.uniform(5, 8)
    sound = np.tanh(rng.uniform(0.5, 4) * sound / abs(sound).max())
    sections = signal.butter(4, rng.uniform(5000, 13000), fs=RATE, output="sos")
    # The offset keeps silence from decaying into subnormal numbers, which are slow.
    return signal.sosfilt(sections, np.rint(sound * steps) / steps + 1e-9).astype(np.float32)


def altered(drum: Drum, rng: np.random.Generator) -> Array:
    """At a level of 0 dB. The same `rng` alters each layer of a drum alike."""
    sound = _retuned(drum, rng)
    is_cymbal = drum.label == "cymbal"
    if drum.label == "tom" and rng.random() < 0.25:
        sound = _with_noise(sound, rng)
    if drum.label == "clap" and rng.random() < 0.25:
        sound = _clapped_together(sound, rng)
    if drum.label == "snare" and rng.random() < 0.2:
        sound = _thinned_or_dulled(sound, rng)
    if rng.random() < 0.2:
        sound = _sampled(sound, rng)
    time = np.arange(len(sound), dtype=np.float32) / RATE
    if rng.random() < 0.4:  # damped; or, for a cymbal, washier
        damping = rng.uniform(-2.5, 3) if is_cymbal else rng.uniform(0, 10)
        sound *= np.exp(-damping * (time.clip(max=0.7) if damping < 0 else time))
    if rng.random() < 0.4:  # with more or less of the stick
        emphasis = rng.uniform(-1, 0.5) if is_cymbal else rng.uniform(-0.7, 1)
        sound *= np.exp(emphasis * np.exp(-time / rng.uniform(0.005, 0.08)).clip(1e-6))
    sound = rooms.equalised(sound, 7 if drum.label == "kick" else 4.5, rng)
    if rng.random() < 0.08 and not is_cymbal:  # an old sampler's, which stops with a click
        sound = sound[: int(RATE * rng.uniform(0.08, 0.35))]
        sound = sound + rng.uniform(0, 0.03) * abs(sound).max()
    if rng.random() < 0.2 and drum.label not in ("hihat", "cymbal"):
        sound = rooms.reverberated(sound, rng)
    level = np.sqrt(np.square(sound[:_ATTACK]).sum() / _ATTACK)
    return sound / max(level, 0.1 * abs(sound).max())


def blended(first: Array, second: Array) -> Array:
    blend = np.zeros(max(len(first), len(second)), np.float32)
    blend[: len(first)] += 0.8 * first
    blend[: len(second)] += 0.6 * second
    return blend
