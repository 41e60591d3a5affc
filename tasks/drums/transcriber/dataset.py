"""From the `data` part of a config to training, validation and test takes."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np

from reservoir_torch import checks
from tasks.common import console
from tasks.common.task import Splits
from tasks.drums import corpus, general_midi
from tasks.drums.transcriber import patterns, rendering
from tasks.drums.transcriber.kits import RING
from tasks.drums.transcriber.takes import AnnotatedTake, annotated

_SYNTHETIC_KITS = 20
_SYNTHETIC_PATTERNS = 20


@dataclass
class TakeSettings:
    train: str | None
    test: str | None
    oneshots: str | None
    synthetic_kits: int
    patterns: str | None
    performances: int
    valid_fraction: float

    def __post_init__(self) -> None:
        checks.within("data.valid_fraction", self.valid_fraction, 0.0, 0.9)
        checks.within("data.performances", self.performances, 1, 20_000)
        checks.within("data.synthetic_kits", self.synthetic_kits, 0, 1000)


@dataclass
class AnnotatedSplits(Splits[list[AnnotatedTake]]):
    synthetic: bool
    skipped: console.Skipped


class _Halves[Item](NamedTuple):
    train: list[Item]
    valid: list[Item]

    def merged(self) -> "_Halves[Item]":
        return _Halves(self.train + self.valid, [])


def load(data: TakeSettings) -> AnnotatedSplits:
    skipped = console.Skipped()
    recorded = _recordings("data.train", data.train, skipped)
    test = _recordings("data.test", data.test, skipped)
    tested = {Path(take.name).resolve() for take in test}
    if any(Path(take.name).resolve() in tested for take in recorded):
        raise ValueError("data.train and data.test share a recording")
    train, valid = _split([[take] for take in recorded], data.valid_fraction)
    if data.oneshots is not None or not recorded:
        # Where there are real recordings to validate on, they alone say how good the model is.
        rendered = _rendered(data, skipped, may_hold_out=not valid)
        train += rendered.train
        valid += rendered.valid
    return AnnotatedSplits(train, valid, test, not recorded and data.oneshots is None, skipped)


def _recordings(key: str, source: str | None, skipped: console.Skipped) -> list[AnnotatedTake]:
    if source is None:
        return []
    takes = list(annotated(source, skipped))
    if not takes:
        raise ValueError(f"{key} has no recording with its hits beside it")
    return takes


def _rendered(
    data: TakeSettings, skipped: console.Skipped, may_hold_out: bool
) -> _Halves[AnnotatedTake]:
    """Performances for validation have kits and songs of their own."""
    kits = _split(_kits(data.oneshots, skipped), data.valid_fraction)
    if data.oneshots is not None:
        kits.train.extend(corpus.synthesised(data.synthetic_kits, RING))
    songs = _split([[song] for song in _songs(data.patterns, skipped)], data.valid_fraction)
    if may_hold_out and kits.valid and songs.valid:
        held = round(data.performances * data.valid_fraction)
    else:
        kits = kits.merged()
        songs = songs.merged()
        held = 0

    def perform(studio: rendering.Studio, count: int) -> list[AnnotatedTake]:
        takes = []
        for _ in range(count):
            samples, rate, truth = studio.perform()
            takes.append(AnnotatedTake.of("", [samples[:, None]], rate, truth))
            advance(1)
        return takes

    with console.progress("rendering", data.performances) as advance:
        train = perform(rendering.Studio(kits.train, songs.train, 0), data.performances - held)
        valid = perform(rendering.Studio(kits.valid, songs.valid, 1), held) if held else []
    return _Halves(train, valid)


def _split[Item](groups: Sequence[Sequence[Item]], fraction: float) -> _Halves[Item]:
    """A fraction above 0 holds out at least one group, but never all."""
    fewest = 1 if fraction else 0
    count = min(max(round(len(groups) * fraction), fewest), len(groups) - 1)
    order = np.random.default_rng(0).permutation(len(groups))
    return _Halves(
        train=[item for place in order[count:] for item in groups[place]],
        valid=[item for place in order[:count] for item in groups[place]],
    )


def _kits(source: str | None, skipped: console.Skipped) -> list[list[corpus.Example]]:
    if source is None:
        examples = corpus.synthesised(_SYNTHETIC_KITS, RING)
    else:
        examples = corpus.load(source, RING, skipped)
    known = *general_midi.NOTES, *general_midi.KIND_NOTES
    if unknown := {example.label for example in examples} - {*known}:
        raise ValueError(
            f"one-shots can be {', '.join(known)}; data.oneshots has {', '.join(sorted(unknown))}"
        )
    kits: dict[str, list[corpus.Example]] = {}
    for example in examples:
        kits.setdefault(example.group or example.name, []).append(example)
    return list(kits.values())


def _songs(source: str | None, skipped: console.Skipped) -> list[general_midi.Pattern]:
    if source is None:
        return list(patterns.invented(_SYNTHETIC_PATTERNS))
    return patterns.in_songs(source, skipped)
