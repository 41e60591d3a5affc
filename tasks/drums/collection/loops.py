"""The beginnings of loops: random beats and riffs, played on single sounds."""

from collections.abc import Iterator, Sequence

import numpy as np
import torch

from tasks.drums import clips
from tasks.drums.collection.sample import OTHER, SECONDS, Sample

_RATE = 32000
_STEPS = 8  # sixteenths; more than a sound's SECONDS hold at any tempo
# The chance of a hit on the first step, on other eighths, and between them.
_CHANCES = {
    "kick": (0.8, 0.25, 0.1),
    "snare": (0.1, 0.35, 0.1),
    "clap": (0.05, 0.15, 0.02),
    "hihat": (0.7, 0.8, 0.3),
    "tom": (0.05, 0.05, 0.05),
    "cymbal": (0.15, 0.05, 0.0),
    OTHER: (0.3, 0.3, 0.2),
}
_LEVELS = np.array([1, 0.9, 0.7, 0.35, 0.7, 0.3, 0.6])  # in the same order
_SECOND_HIT = 0.5  # seconds; one that comes later is cut off, and leaves a single drum


def loops(samples: Sequence[Sample], count: int, rng: np.random.Generator) -> Iterator[Sample]:
    pools = {
        label: [sample.sound for sample in samples if sample.label == label and sample.sound]
        for label in _CHANCES
    }
    steps = np.arange(_STEPS)
    chances = np.array(list(_CHANCES.values()))[:, np.where(steps == 0, 0, 1 + steps % 2)]
    while count:
        sounds = [pool[rng.integers(len(pool))] for pool in pools.values()]
        kit = clips.stack(sounds, _RATE, SECONDS, torch.device("cpu")).numpy()
        times = steps * 15 / rng.uniform(80, 175)
        hits = rng.random(chances.shape) < chances
        hits &= rng.random((len(kit), 1)) < 0.6  # a loop leaves some drums out
        has_first_hit = hits[:, 0].any()
        has_second_hit = hits[:, (times > 0) & (times < _SECOND_HIT)].any()
        if not (has_first_hit and has_second_hit):
            continue
        mix = np.zeros(3 * _RATE, np.float32)
        levels = _LEVELS * rng.uniform(0.5, 1, len(kit))
        for drum, step in np.argwhere(hits):
            start = round(times[step] * _RATE)
            mix[start : start + kit.shape[1]] += levels[drum] * rng.uniform(0.6, 1) * kit[drum]
        count -= 1
        sound = clips.cut(mix, _RATE, SECONDS)
        yield Sample(f"loop-{count}", OTHER, "sequenced loop", "loop", sound)
