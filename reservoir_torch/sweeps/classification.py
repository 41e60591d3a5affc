"""A batch of sequence classifiers: each layer's pooled features serve all its alphas."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import torch
from torch import Tensor

from reservoir_torch.data.sequences import Sequences
from reservoir_torch.engine.runner import Runner
from reservoir_torch.layers import Layer
from reservoir_torch.models.classifier import Labelled, SequenceClassifier
from reservoir_torch.readouts.ridge import bytes_to_fit
from reservoir_torch.support import checks
from reservoir_torch.support.aliases import Batch
from reservoir_torch.sweeps.ranking import Row
from reservoir_torch.sweeps.trial import Measure, Score, Variant, measured, row_of


def accuracy(predicted: Tensor, labels: Tensor) -> float:
    return float((predicted == labels).double().mean())


def _labelled(model: SequenceClassifier, data: object) -> tuple[Sequences, Labelled]:
    if not isinstance(data, list | tuple) or len(data) not in (2, 3):
        raise ValueError("a classifier's data must be (u, labels) or (u, labels, lengths)")
    u, labels, *lengths = data
    inputs = model.sequences(u, *lengths)
    return inputs, model.labelled(len(inputs.lengths), labels, None)


@dataclass(frozen=True)
class Classification:
    model: SequenceClassifier  # with the units of the training data
    train: Sequences
    train_labels: Labelled
    valid: Sequences
    valid_labels: Labelled
    score: Score
    measure: Measure | None

    @classmethod
    def of(
        cls,
        model: SequenceClassifier,
        train: Batch,
        valid: Batch,
        score: Score,
        measure: Measure | None,
    ) -> Self:
        inputs, labels = _labelled(model, train)
        model.units.scale = model.units_of(inputs).scale
        return cls(model, inputs, labels, *_labelled(model, valid), score, measure)

    def bytes_for(self, layer: Layer, variants: Sequence[Variant], count: int) -> int:
        width = layer.size * (len(self.model.splits) + 1)
        sequences = len(self.train.lengths) + len(self.valid.lengths)
        longest = max(self.train.lengths.max(), self.valid.lengths.max())
        values = sequences * width + int(longest) * layer.size
        return count * (bytes_to_fit(width, groups=1, folded=True) + 16 * values)

    def _fitted(self, layer: Layer, variant: Variant, pooled: Tensor) -> SequenceClassifier:
        model = self.model.around(layer, alpha=variant.alpha)
        model.units.scale = self.model.units.scale
        model.learn(pooled, self.train_labels)
        return model

    def fit(self, layer: Layer, variant: Variant) -> SequenceClassifier:
        pooled = self.model.pooled_by(Runner([layer]), self.train, self.model.units)
        return self._fitted(layer, variant, pooled[0])

    def run(self, layers: Sequence[Layer], variants: Sequence[Variant]) -> list[Row]:
        runner = Runner(layers)
        units = self.model.units
        train = self.model.pooled_by(runner, self.train, units)
        valid = self.model.pooled_by(runner, self.valid, units)
        given_order = np.argsort(self.valid_labels.order)
        valid = valid[:, self.valid_labels.order[given_order]]
        labels = self.valid_labels.labels[given_order]

        def row(layer: Layer, variant: Variant, learned: Tensor, held_out: Tensor) -> Row:
            if not (checks.is_finite(learned) and checks.is_finite(held_out)):
                return row_of(math.nan)
            model = self._fitted(layer, variant, learned)
            with torch.no_grad():
                found = row_of(self.score(model.readout(held_out).argmax(1).cpu(), labels))
            if variant.alpha is None:
                found["chosen_alpha"] = model.readout.alpha
            return measured(found, self.measure, model, None) if self.measure else found

        cells = list(zip(layers, train, valid, strict=True))
        return [row(layer, variant, *pooled) for variant in variants for layer, *pooled in cells]
