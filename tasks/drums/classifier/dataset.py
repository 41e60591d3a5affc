"""The labelled sounds of a run, how long they last, and their folds."""

import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
from numpy import ndarray as Array
from scipy.sparse import coo_array, csgraph
from sklearn.model_selection import StratifiedGroupKFold

from reservoir_torch import checks
from tasks.common import console
from tasks.common.tables import label_of
from tasks.drums import clips, corpus

LONGEST = 10.0  # seconds that are fitted to; more must be asked for

_SYNTHETIC_KITS = 20
_SURVEYED = 256  # files, from all over the set
_ENDED = 0.01  # of the peak: 40 dB below it


class Extent(NamedTuple):
    """Of a sample of the sounds."""

    seconds: Array  # from the onset of each to where it has died away
    rate: int  # the highest


@dataclass(frozen=True, eq=False)
class Dataset:
    examples: Sequence[corpus.Example]
    labels: list[str]
    truth: Array  # (examples,) places in `labels`
    folds: Array  # (examples,)
    weights: Array  # (labels,) in training, with a mean of 1
    skipped: console.Skipped


@dataclass
class SoundSettings:
    train: str | None  # a folder or a manifest; or None, for synthesised drums
    test: str | None
    folds: int
    weights: dict[Any, float]  # by class; a label such as 7 arrives as a number

    def __post_init__(self) -> None:
        checks.within("data.folds", self.folds, 2, 20)
        for label, weight in self.weights.items():
            checks.within(f"data.weights.{label}", weight, 0.001, 1000.0)


class SoundFiles:
    """The sounds of a run, listed and sampled. How much of each to read depends on the recipes."""

    def __init__(self, settings: SoundSettings) -> None:
        self._settings = settings
        self._entries = [] if settings.train is None else corpus.listed(settings.train)
        self._datasets: dict[float, Dataset] = {}
        self.is_synthetic = settings.train is None
        self.description = "synthetic sounds" if self.is_synthetic else "sounds"
        self.extent = self._survey()

    def _survey(self) -> Extent:
        if self.is_synthetic:
            sounds = [example.sound for example in corpus.synthesised(1, LONGEST)]
        else:
            order = np.random.default_rng(0).permutation(len(self._entries))
            paths = [self._entries[place].path for place in order[:_SURVEYED]]
            # A little over, to tell which of them go on.
            found = chain.from_iterable(clips.read(paths, 1.1 * LONGEST))
            sounds = [sound for sound in found if isinstance(sound, clips.Sound)]
        if not sounds:  # reading them all names the causes
            sounds = [example.sound for example in self._examples(LONGEST, console.Skipped())]
        ends = [np.flatnonzero(abs(sound.samples) > _ENDED)[-1] / sound.rate for sound in sounds]
        return Extent(np.array(ends), max(sound.rate for sound in sounds))

    def _examples(self, seconds: float, skipped: console.Skipped) -> list[corpus.Example]:
        if self.is_synthetic:
            return corpus.synthesised(_SYNTHETIC_KITS, seconds)
        return corpus.read(self._settings.train, self._entries, seconds, skipped)

    def read(self, seconds: float) -> Dataset:
        """The first `seconds` of each training sound. The latest that were read are kept."""
        if seconds not in self._datasets:
            self._datasets.clear()
            self._datasets[seconds] = self._dataset(seconds)
        return self._datasets[seconds]

    def _dataset(self, seconds: float) -> Dataset:
        skipped = console.Skipped()
        examples = self._examples(seconds, skipped)
        labels = sorted({example.label for example in examples})
        if len(labels) < 2:
            raise ValueError(f"there must be two classes or more, but there is only {labels[0]}")
        truth = np.searchsorted(labels, [example.label for example in examples])
        folds = _folds(examples, truth, self._settings.folds)
        weights = _class_weights(self._settings.weights, labels)
        return Dataset(examples, labels, truth, folds, weights, skipped)

    def read_test(self, seconds: float, train: Dataset) -> list[corpus.Example]:
        if self._settings.test is None:
            return []
        examples = corpus.load(self._settings.test, seconds, train.skipped)
        if unknown := {example.label for example in examples} - {*train.labels}:
            raise ValueError(
                f"data.test has classes that data.train lacks: {', '.join(sorted(unknown))}"
            )
        return examples


def _class_weights(given: Mapping[object, float], labels: list[str]) -> Array:
    weights = np.ones(len(labels))
    for key, weight in given.items():
        label = label_of(str(key))
        if label not in labels:
            raise ValueError(
                f"data.weights has {label}, but the classes of data.train are {', '.join(labels)}"
            )
        weights[labels.index(label)] = weight
    return weights / weights.mean()


def _folds(examples: Sequence[corpus.Example], truth: Array, count: int) -> Array:
    """A group stays in one fold, and so do copies of one sound."""
    first: dict[object, int] = {}
    pairs = [
        (place, first.setdefault(key, place))
        for place, example in enumerate(examples)
        for key in (example.group or place, (hash(example.sound.samples.tobytes()),))
    ]
    links = coo_array((np.ones(len(pairs)), np.transpose(pairs)), shape=(len(examples),) * 2)
    distinct, groups = csgraph.connected_components(links, directed=False)
    count = min(count, distinct, int(np.bincount(truth).max()))
    if count < 2:
        raise ValueError("validation needs two groups or more, and two sounds of some class")
    folds = np.empty(len(examples), int)
    with warnings.catch_warnings(action="ignore"):  # of rare classes, which the report names
        for fold, (_, held) in enumerate(StratifiedGroupKFold(count).split(truth, truth, groups)):
            folds[held] = fold
    if len(np.unique(folds)) < 2:
        return groups % count
    return folds
