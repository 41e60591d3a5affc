"""From one drum's sample to that of another drum like it."""

import numpy as np
from numpy import ndarray as Array

from tasks.drums.transcriber import rooms
from tasks.drums.transcriber.kits import RATE, Drum

_ATTACK = RATE // 20  # the samples whose level is a drum's


def altered(drum: Drum, rng: np.random.Generator) -> Array:
    """At a level of 0 dB. The same `rng` alters each layer of a drum alike."""
    sound, is_cymbal = drum.samples, drum.label == "cymbal"
    speed = 2 ** (rng.normal(0, 1.5 if drum.label in ("kick", "snare") else 2.2) / 12)
    places = np.arange(0, len(sound) - 1, speed)
    whole = places.astype(int)
    sound = sound[whole] + (places - whole).astype(np.float32) * np.diff(sound)[whole]
    time = np.arange(len(sound), dtype=np.float32) / RATE
    if rng.random() < 0.4:  # damped; or, for a cymbal, washier
        damping = rng.uniform(-2.5, 1.5) if is_cymbal else rng.uniform(0, 10)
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
