"""Choosing among recipes by cross-validation, and a score that the choice does not flatter."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import NamedTuple

import numpy as np
import torch
from numpy import ndarray as Array
from torch import Tensor

import reservoir_torch as rt
from tasks.common import networks
from tasks.common.trainers import Trainer
from tasks.drums.classifier.dataset import Dataset
from tasks.drums.classifier.features import prepare
from tasks.drums.classifier.pooling import pooled
from tasks.drums.classifier.recipes import Recipe
from tasks.drums.classifier.report import Report
from tasks.drums.classifier.training import FoldReadouts, balancing_weights, calibrate


class Validated(NamedTuple):
    """How one recipe did on held-out sounds."""

    recipe: Recipe
    chances: Array  # (examples, labels)
    sharpness: float
    inner: Array | None  # (folds, examples), as from `FoldReadouts.inner_labels`


class Fitted(NamedTuple):
    """What is shared by recipes that differ only in their alpha."""

    reservoir: rt.Reservoir
    folds: FoldReadouts
    trials: list[Validated]


def accuracy(predicted: Array, truth: Array) -> float:
    """Balanced, over the examples that have a label of 0 or more."""
    scored = predicted >= 0
    return float(balancing_weights(truth[scored]) @ (predicted == truth)[scored])


def trials_of(recipes: Sequence[Recipe], folds: FoldReadouts, nested: bool) -> list[Validated]:
    """The `recipes` differ only in their alpha."""
    alphas = [recipe.alpha for recipe in recipes]
    inner = folds.inner_labels(alphas) if nested and len(folds.numbers) > 2 else None
    trials = []
    for place, scores in enumerate(folds.held_out_scores(alphas)):
        sharpness = calibrate(scores, folds.features.data.truth)
        chances = (sharpness * scores).softmax(1).numpy()
        trials.append(
            Validated(recipes[place], chances, sharpness, None if inner is None else inner[place])
        )
    return trials


def _alike(recipes: Sequence[Recipe], *fields: str) -> list[list[Recipe]]:
    groups: dict[str, list[Recipe]] = {}
    for recipe in recipes:
        groups.setdefault(repr([getattr(recipe, name) for name in fields]), []).append(recipe)
    return [*groups.values()]


def by_reservoir(recipes: Sequence[Recipe]) -> list[list[Recipe]]:
    """The recipes that one pass through a reservoir serves."""
    return _alike(recipes, "frontend", "augment", "reservoir")


def fit(
    recipes: Sequence[Recipe], data: Dataset, device: torch.device, trainer: Trainer, nested: bool
) -> Iterator[Fitted]:
    """Each reservoir runs once, for all its poolings and alphas. One that diverges is left out."""
    for group in by_reservoir(recipes):
        with suppress(rt.DivergenceError):
            yield from _fit_reservoir(group, data, device, trainer, nested)


def _fit_reservoir(
    recipes: Sequence[Recipe], data: Dataset, device: torch.device, trainer: Trainer, nested: bool
) -> Iterator[Fitted]:
    """For one of `by_reservoir`'s groups."""
    features = prepare(data, recipes[0].frontend, recipes[0].augment, device)
    reservoir = networks.reservoir(features.frames.shape[2], recipes[0].reservoir, str(device))
    groups = _alike(recipes, "pooling")
    poolings = [group[0].pooling for group in groups]
    found: list[Tensor] = pooled(reservoir, features.frames, features.lengths, poolings)
    for group, rows in zip(groups, found, strict=True):
        folds = FoldReadouts(features, rows, trainer)
        yield Fitted(reservoir, folds, trials_of(group, folds, nested))


def _best(labels: Sequence[Array], truth: Array) -> int:
    return int(np.argmax([round(accuracy(predicted, truth), 9) for predicted in labels]))


def best(trials: Sequence[Validated], data: Dataset) -> Validated:
    """Of equals, the first."""
    return trials[_best([trial.chances.argmax(1) for trial in trials], data.truth)]


def report(trials: Sequence[Validated], data: Dataset) -> Report:
    """Each fold as labelled by the recipe that the other folds choose.

    Two folds leave none to validate on within the other, so there its held-out labels choose.
    """
    chances = np.empty_like(trials[0].chances)
    for place, fold in enumerate(np.unique(data.folds)):
        held = data.folds == fold
        labels = [
            np.where(held, -1, trial.chances.argmax(1))
            if trial.inner is None
            else trial.inner[place]
            for trial in trials
        ]
        chances[held] = trials[_best(labels, data.truth)].chances[held]
    return Report(data.labels, data.examples, data.truth, chances)
