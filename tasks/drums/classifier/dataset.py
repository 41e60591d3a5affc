"""The labelled sounds of a run, how long they last, and their folds."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import chain
from typing import NamedTuple

import numpy as np
from numpy import ndarray as Array
from scipy.sparse import coo_array, csgraph
from sklearn.model_selection import StratifiedGroupKFold

from reservoir_torch import checks
from tasks.common import console
from tasks.common.tables import label_of
from tasks.drums import clips, corpus

type Weights = tuple[tuple[str, float], ...]  # of the classes that do not weigh 1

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


_listed = lru_cache(maxsize=2)(corpus.listed)


@lru_cache(maxsize=2)
def survey(source: str | None) -> Extent:
    """`source` is a folder or a manifest; or None, for synthesised drums."""
    if source is None:
        sounds = [example.sound for example in corpus.synthesised(1, LONGEST)]
    else:
        entries = _listed(source)
        order = np.random.default_rng(0).permutation(len(entries))[:_SURVEYED]
        # A little over, to tell which of them go on.
        found = chain.from_iterable(clips.read([entries[n].path for n in order], 1.1 * LONGEST))
        sounds = [sound for sound in found if isinstance(sound, clips.Sound)]
    if not sounds:  # reading them all names the causes
        sounds = [example.sound for example in corpus.load(source, LONGEST, console.Skipped())]
    ends = [np.flatnonzero(abs(one.samples) > _ENDED)[-1] / one.rate for one in sounds]
    return Extent(np.array(ends), max(one.rate for one in sounds))


@lru_cache(maxsize=2)
def load(source: str | None, seconds: float, folds: int, weights: Weights = ()) -> Dataset:
    """The first `seconds` of each sound."""
    checks.within("data.folds", folds, 2, 20)
    skipped = console.Skipped()
    if source is None:
        examples = corpus.synthesised(_SYNTHETIC_KITS, seconds)
    else:
        examples = corpus.read(source, _listed(source), seconds, skipped)
    if len(labels := sorted({example.label for example in examples})) < 2:
        raise ValueError(f"there must be two classes or more, but there is only {labels[0]}")
    truth = np.searchsorted(labels, [example.label for example in examples])
    places = _folds(examples, truth, folds)
    return Dataset(examples, labels, truth, places, _class_weights(weights, labels), skipped)


def weights_of(given: object) -> Weights:
    """From `data.weights`."""
    if not isinstance(given, dict):
        raise ValueError("data.weights takes a number for a class, as +data.weights.kick=2")
    return tuple(
        (label_of(str(label)), checks.within(f"data.weights.{label}", weight, 0.001, 1000.0))
        for label, weight in given.items()
    )


def _class_weights(given: Weights, labels: list[str]) -> Array:
    weights = np.ones(len(labels))
    for label, weight in given:
        weights[labels.index(checks.choice("a key of data.weights", label, labels))] = weight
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
    if (count := min(count, distinct, int(np.bincount(truth).max()))) < 2:
        raise ValueError("validation needs two groups or more, and two sounds of some class")
    folds = np.empty(len(examples), int)
    with warnings.catch_warnings(action="ignore"):  # of rare classes, which the report names
        for fold, (_, held) in enumerate(StratifiedGroupKFold(count).split(truth, truth, groups)):
            folds[held] = fold
    if len(np.unique(folds)) < 2:
        return groups % count
    return folds
