"""Readouts, cross-validation and calibration, from one pass over the rows."""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import combinations

import numpy as np
import torch
from numpy import ndarray as Array
from torch import Tensor

import reservoir_torch as rt
from reservoir_torch.devices import to_device
from tasks.common.trainers import DIRECT, Batch, Trainer
from tasks.drums.classifier.features import Features
from tasks.drums.classifier.model import Kinds

_HELPERS = -1  # the fold of examples that are always learned and never scored
_ROWS_AT_ONCE = 8192


def balancing_weights(truth: Array) -> Array:
    """Equal for each class, and 1 in all."""
    weights = 1 / np.bincount(truth)[truth]
    return weights / weights.sum()


class FoldReadouts:
    """The statistics of each fold's rows. Their sums give any fold's readout at any alpha."""

    def __init__(self, features: Features, rows: Tensor, trainer: Trainer = DIRECT) -> None:
        self.trainer = trainer
        self.features = features
        self.rows = rows.unflatten(0, (features.copies, -1))  # (copies, examples, features)
        self.folds = features.data.folds
        self.numbers = np.unique(self.folds).tolist()
        self.blank = self._ridge(len(features.data.labels), 0)
        helpers = len(features.truth) - len(self.folds)
        padded = np.pad(self.folds, (0, helpers), constant_values=_HELPERS)
        truth = features.truth
        weights = balancing_weights(truth) * features.data.weights[truth]
        self.parts: dict[int, rt.Statistics] = {}
        for fold in (*self.numbers, _HELPERS):
            places = np.flatnonzero(padded == fold)
            if len(places):
                self.parts[fold] = self._statistics(
                    self.blank, places, truth[places], weights[places]
                )

    def _statistics(
        self, readout: rt.Ridge, places: Array, truth: Array, weights: Array
    ) -> rt.Statistics:
        """Of every copy of the examples at `places`."""
        copies = len(self.rows)
        step = max(_ROWS_AT_ONCE // copies, 1)

        def batches() -> Iterator[Batch]:
            for start in range(0, len(places), step):
                batch = slice(start, start + step)
                yield {
                    "u": self.rows[:, to_device(places[batch], self.rows.device)].flatten(0, 1),
                    "y": torch.eye(readout.output_size)[truth[batch]].repeat(copies, 1),
                    "weights": torch.from_numpy(weights[batch] / copies).repeat(copies),
                }

        return self.trainer.statistics(readout, batches())

    def _ridge(self, outputs: int, alpha: float) -> rt.Ridge:
        like = self.rows
        return rt.Ridge(like.shape[2], outputs, alpha=alpha, device=like.device, dtype=like.dtype)

    def _without(self, *folds: int) -> rt.Statistics:
        parts = [part for fold, part in self.parts.items() if fold not in folds]
        return rt.Folds(parts).without(None)  # type: ignore[return-value]

    def _scores(self, alphas: Sequence[float], *left_out: int) -> Tensor:
        """(alphas, examples, labels), by the readouts of all the other folds."""
        weight, bias = self.blank.solutions(self._without(*left_out), alphas)
        return (self.rows[0, : len(self.folds)].to(weight) @ weight.mT + bias[:, None]).cpu()

    def held_out_scores(self, alphas: Sequence[float]) -> Tensor:
        """(alphas, examples, labels): each example scored by the folds that it is not in."""
        scores = torch.empty(len(alphas), len(self.folds), self.blank.output_size).double()
        for fold in self.numbers:
            held = torch.from_numpy(self.folds == fold)
            scores[:, held] = self._scores(alphas, fold)[:, held]
        return scores

    def inner_labels(self, alphas: Sequence[float]) -> Array:
        """(alphas, folds, examples): the held-out labels, had each fold been missing altogether.

        That fold's own examples get -1. It needs three folds or more.
        """
        predicted = np.full((len(alphas), len(self.numbers), len(self.folds)), -1)
        for pair in combinations(range(len(self.numbers)), 2):
            labels = self._scores(alphas, *(self.numbers[n] for n in pair)).argmax(2).numpy()
            for missing, scored in (pair, pair[::-1]):
                held = self.folds == self.numbers[scored]
                predicted[:, missing, held] = labels[:, held]
        return predicted

    def readout(self, alpha: float) -> rt.Ridge:
        """Of all the folds."""
        return self._ridge(self.blank.output_size, alpha).solve(self._without())

    def kinds(self, alpha: float) -> dict[str, Kinds]:
        """A further readout for each label of which the data names two kinds or more."""
        found = {}
        for label, names in _kinds_of(self.features).items():
            members = [
                (place, names.index(example.kind))
                for place, example in enumerate(self.features.examples)
                if example.label == label and example.kind in names
            ]
            places, truth = np.transpose(members)
            # The weights sum to 1 again, so fewer sounds need more alpha for the same penalty.
            readout = self._ridge(len(names), alpha * len(self.features.examples) / len(members))
            readout.solve(self._statistics(readout, places, truth, balancing_weights(truth)))
            found[label] = Kinds(names, readout)
        return found


def _kinds_of(features: Features) -> dict[str, list[str]]:
    """A kind goes with its commonest label: whoever corrects a label may leave the old kind."""
    pairs = Counter(
        (example.kind, example.label) for example in features.data.examples if example.kind
    )
    owners = dict(pair for pair, _ in reversed(pairs.most_common()))
    kinds = {
        label: sorted(kind for kind, owner in owners.items() if owner == label)
        for label in features.data.labels
    }
    return {label: names for label, names in kinds.items() if len(names) > 1}


def calibrate(scores: Tensor, truth: Array) -> float:
    """The softmax sharpness under which the held-out labels are likeliest."""
    weights = balancing_weights(truth)
    return rt.softmax_sharpness(scores, torch.from_numpy(truth), torch.from_numpy(weights))
