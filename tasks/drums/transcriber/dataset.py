"""From the `data` part of a config to training, validation and test takes."""

import json
from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

import numpy as np

from reservoir_torch import checks
from tasks.common import console
from tasks.common.networks import Config
from tasks.drums import corpus, general_midi
from tasks.drums.transcriber import patterns, rendering
from tasks.drums.transcriber.kits import RING
from tasks.drums.transcriber.takes import AnnotatedTake, annotated

_SYNTHETIC_KITS = _SYNTHETIC_PATTERNS = 20


class Sets(NamedTuple):
    train: list[AnnotatedTake]
    valid: list[AnnotatedTake]
    test: list[AnnotatedTake]
    synthetic: bool
    skipped: console.Skipped


def load(config: Config) -> Sets:
    return _load(json.dumps(config["data"]))


@lru_cache(maxsize=1)
def _load(text: str) -> Sets:
    data = json.loads(text)
    skipped = console.Skipped()
    fraction = checks.within("data.valid_fraction", data["valid_fraction"], 0.0, 0.9)
    count = checks.within("data.performances", data["performances"], 1, 20_000)
    recorded, test = (
        [] if data[key] is None else list(annotated(data[key], skipped))
        for key in ("train", "test")
    )
    for key, takes in (("train", recorded), ("test", test)):
        if data[key] is not None and not takes:
            raise ValueError(f"data.{key} has no recording with its hits beside it")
    tested = {Path(take.name).resolve() for take in test}
    if any(Path(take.name).resolve() in tested for take in recorded):
        raise ValueError("data.train and data.test share a recording")
    sides = _split([[take] for take in recorded], fraction)

    if data["oneshots"] is not None or not recorded:
        kits = _split(_kits(data["oneshots"], skipped), fraction)
        extra = checks.within("data.synthetic_kits", data["synthetic_kits"], 0, 1000)
        if data["oneshots"] is not None:
            kits[0].extend(corpus.synthesised(extra, RING))
        songs = _split([[one] for one in _songs(data["patterns"], skipped)], fraction)
        # Where there are real recordings to validate on, they alone say how good the model is.
        if sides[1] or not (kits[1] and songs[1]):
            kits = (kits[0] + kits[1], [])
            songs = (songs[0] + songs[1], [])
            fraction = 0
        held = round(count * fraction)
        with console.progress("rendering", count) as advance:
            for side, wanted in enumerate([count - held, held][: 1 + bool(held)]):
                studio = rendering.Studio(kits[side], songs[side], side)
                for _ in range(wanted):
                    samples, rate, truth = studio.perform()
                    sides[side].append(AnnotatedTake.of("", [samples[:, None]], rate, truth))
                    advance(1)
    return Sets(*sides, test, not recorded and data["oneshots"] is None, skipped)


def _split[Item](
    groups: Sequence[Sequence[Item]], fraction: float
) -> tuple[list[Item], list[Item]]:
    count = min(max(round(len(groups) * fraction), bool(fraction)), len(groups) - 1)
    order = np.random.default_rng(0).permutation(len(groups))
    rest, held = (
        [one for n in part for one in groups[n]] for part in (order[count:], order[:count])
    )
    return rest, held


def _kits(source: object, skipped: console.Skipped) -> list[list[corpus.Example]]:
    if source is None:
        examples = corpus.synthesised(_SYNTHETIC_KITS, RING)
    else:
        examples = corpus.load(source, RING, skipped)
    known = *general_midi.NOTES, *general_midi.KIND_NOTES
    if unknown := {one.label for one in examples} - {*known}:
        raise ValueError(
            f"one-shots can be {', '.join(known)}; data.oneshots has {', '.join(sorted(unknown))}"
        )
    kits: dict[str, list[corpus.Example]] = {}
    for one in examples:
        kits.setdefault(one.group or one.name, []).append(one)
    return list(kits.values())


def _songs(source: object, skipped: console.Skipped) -> list[general_midi.Pattern]:
    if source is None:
        return list(patterns.invented(_SYNTHETIC_PATTERNS))
    return patterns.in_songs(source, skipped)
