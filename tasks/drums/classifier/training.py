"""Cross-validation and calibration, from one pass over the rows."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

import reservoir_torch as rt
from tasks.common import trainers
from tasks.drums.classifier.lessons import Lessons

_HELPERS = -1  # the fold of examples that are always learned and never scored


def balancing_weights(truth: np.ndarray) -> np.ndarray:
    """Equal for each class, and 1 in all."""
    weights = 1 / np.bincount(truth)[truth]
    return weights / weights.sum()


class Folds:
    """The statistics of each fold's rows. Their sums give any fold's readout at any alpha."""

    def __init__(self, lessons: Lessons, rows: Tensor) -> None:
        self.sizes, self.device = (rows.shape[1], len(lessons.labels)), rows.device
        self.plain, self.folds = rows[: len(lessons.folds)], lessons.folds
        self.numbers = np.unique(self.folds).tolist()
        helpers = len(lessons.truth) - len(lessons.folds)
        padded = np.pad(lessons.folds, (0, helpers), constant_values=_HELPERS)
        folds, truth, weights = (
            torch.from_numpy(values).repeat(lessons.copies)
            for values in (padded, lessons.truth, balancing_weights(lessons.truth) / lessons.copies)
        )
        targets, self.readout = (
            torch.eye(self.sizes[1])[truth],
            rt.Ridge(*self.sizes, alpha=0, device=self.device),
        )
        masks = (folds == fold for fold in (*self.numbers, _HELPERS))
        batches = ({"u": rows[m], "y": targets[m], "weights": weights[m]} for m in masks if m.any())
        self.statistics = rt.Folds([trainers.statistics(self.readout, [one]) for one in batches])

    def held_out_scores(self, alphas: Sequence[float]) -> Tensor:
        """(alphas, examples, labels): each example scored by the folds that it is not in."""
        scores = torch.empty(len(alphas), len(self.folds), self.sizes[1], dtype=torch.float64)
        for place, fold in enumerate(self.numbers):
            weight, bias = (
                p.cpu() for p in self.readout.solutions(self.statistics.without(place), alphas)
            )
            held = torch.from_numpy(self.folds == fold)
            scores[:, held] = self.plain[held].cpu().double() @ weight.mT + bias[:, None]
        return scores


def calibrate(scores: Tensor, truth: np.ndarray) -> float:
    """The softmax sharpness under which the held-out labels are likeliest."""
    weights = balancing_weights(truth)
    return rt.softmax_sharpness(scores, torch.from_numpy(truth), torch.from_numpy(weights))
