"""What a classifier learns from: frames of every sound and of its augmented copies, in folds."""

import json
import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
import torch
from numpy import ndarray as Array
from scipy.sparse import coo_array, csgraph
from sklearn.model_selection import StratifiedGroupKFold
from torch import Tensor

from tasks.common import checks, console, networks
from tasks.common.networks import Config
from tasks.drums import clips, corpus, synthetic
from tasks.drums.augment import Augmenter
from tasks.drums.classifier.frontends import Frontend

_SYNTHETIC_KITS = 20
_MARGIN = 1.15  # more is read than is heard, for copies that are played faster


@dataclass(frozen=True)
class Lessons:
    examples: Sequence[corpus.Example]  # those that are scored, and then any that only help
    labels: list[str]
    truth: Array  # (examples,) places in `labels`
    folds: Array  # (scored examples,)
    frontend: Frontend
    frames: Tensor  # (copies * examples, frames, channels), normalised; the first copy is plain
    centre: Tensor
    spread: float
    skipped: console.Skipped

    @property
    def copies(self) -> int:
        return len(self.frames) // len(self.examples)


def prepare(config: Config) -> Lessons:
    return _prepare(json.dumps([config[k] for k in ("data", "frontend", "augment", "device")]))


@lru_cache(maxsize=2)
def _examples(source: str | None, seconds: float) -> tuple[list[corpus.Example], console.Skipped]:
    skipped = console.Skipped()
    if source is None:
        return corpus.synthesised(_SYNTHETIC_KITS, seconds), skipped
    return corpus.load(source, seconds, skipped), skipped


@lru_cache(maxsize=4)
def _prepare(text: str) -> Lessons:
    data, settings, augment, device = json.loads(text)
    frontend, device = checks.settings(Frontend, "frontend", settings), networks.find_device(device)
    copies = checks.within("augment.copies", augment.pop("copies"), 0, 1000)
    most = checks.within("augment.most_clips", augment.pop("most_clips"), 0, 10**7)
    kits = checks.within("augment.synthetic_kits", augment.pop("synthetic_kits"), 0, 1000)
    augmenter = checks.settings(Augmenter, "augment", augment)
    count = checks.within("data.folds", data["folds"], 2, 20)

    seconds = frontend.seconds * _MARGIN
    scored, skipped = _examples(data["train"] and str(data["train"]), seconds)
    if len(labels := sorted({example.label for example in scored})) < 2:
        raise ValueError(f"there must be two classes or more, but there is only {labels[0]}")
    if kits and not {*labels} & {*synthetic.DRUMS}:
        raise ValueError(f"augment.synthetic_kits needs a class among {', '.join(synthetic.DRUMS)}")
    examples = scored + [one for one in corpus.synthesised(kits, seconds) if one.label in labels]
    truth = np.searchsorted(labels, [example.label for example in examples])
    folds = _folds(scored, truth[: len(scored)], count)

    copies = 1 + min(copies, most // len(examples))
    shape = frontend(torch.zeros(1, round(seconds * frontend.rate))).shape[1:]
    frames = torch.empty(copies, len(examples), *shape, device=device)
    generator = torch.Generator().manual_seed(0)
    with console.progress("features", len(examples)) as advance:
        for start in range(0, len(examples), clips.BATCH):
            some = [example.sound for example in examples[start : start + clips.BATCH]]
            plain = clips.stack(some, frontend.rate, seconds, device)
            for copy, place in enumerate(frames[:, start : start + clips.BATCH]):
                place.copy_(frontend(augmenter(plain, frontend.rate, generator) if copy else plain))
            advance(len(some))
    # To a total variance of 1, so that one input scaling suits every front end.
    variance, centre = torch.var_mean(frames[0], (0, 1))
    spread = max(float(variance.sum().sqrt()), 1e-6)
    frames = frames.sub_(centre).div_(spread).flatten(0, 1)
    return Lessons(examples, labels, truth, folds, frontend, frames, centre, spread, skipped)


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
