"""Synthetic drums as files, for the tests of the drum commands."""

import numpy as np
import soundfile

from tasks.drums import synthetic

RATE = synthetic.RATE
BEAT = [(0.3 + 0.25 * n, "hihat") for n in range(12)]
BEAT += [(0.3 + 0.5 * n, ("kick", "snare")[n % 2]) for n in range(6)]


def hit(label, seed=100):
    return 0.5 * synthetic.hit(label, np.random.default_rng(seed))


def take(hits=BEAT, seed=100):
    mix = np.zeros(4 * RATE, np.float32)
    for time, label in hits:
        sound, start = hit(label, seed), round(time * RATE)
        mix[start : start + len(sound)] += 0.6 * sound
    return mix


def write(path, samples, rate=RATE, **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    soundfile.write(path, samples, rate, **options)
    return path
