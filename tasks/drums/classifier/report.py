"""How well a set of sounds was labelled."""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy import ndarray as Array

import reservoir_torch as rt
from tasks.common import console, files
from tasks.common.networks import Row
from tasks.drums.classifier.training import balancing_weights
from tasks.drums.corpus import Example

_BINS = 10  # of confidence, for the calibration error
_MOST_LABELLED = 20  # classes, up to which the picture's cells show their counts


class Report(NamedTuple):
    labels: Sequence[str]
    examples: Sequence[Example]
    truth: Array
    chances: Array  # (sounds, labels)

    def confusion(self) -> Array:
        """(true labels, predicted labels) counts."""
        counts = np.zeros((len(self.labels), len(self.labels)), int)
        np.add.at(counts, (self.truth, self.chances.argmax(1)), 1)
        return counts

    def scores(self) -> dict[str, float]:
        weights = balancing_weights(self.truth)
        confidence = self.chances.max(1)
        right = self.chances.argmax(1) == self.truth
        gaps = np.bincount((confidence * _BINS).astype(int), weights * (confidence - right))
        return {
            "balanced_accuracy": float(weights @ right),
            "accuracy": float(right.mean()),
            "calibration_error": float(abs(gaps).sum()),
        }

    def classes(self) -> list[Row]:
        counts = self.confusion()
        right = counts.diagonal()
        true = counts.sum(1)
        predicted = counts.sum(0)
        with np.errstate(invalid="ignore"):
            precision = right / predicted
            recall = right / true
            f1 = 2 * right / (true + predicted)
        return [
            {
                "label": label,
                "sounds": int(true[n]),
                "precision": float(precision[n]),
                "recall": float(recall[n]),
                "f1": float(f1[n]),
            }
            for n, label in enumerate(self.labels)
        ]

    def kinds(self) -> list[Row]:
        """How often the sounds of each finer kind get their label."""
        found = defaultdict(list)
        for example, right in zip(self.examples, self.chances.argmax(1) == self.truth, strict=True):
            if example.kind:
                found[example.label, example.kind].append(right)
        return [
            {"label": label, "kind": kind, "sounds": len(right), "recall": float(np.mean(right))}
            for (label, kind), right in sorted(found.items())
        ]

    def misclassified(self) -> list[Row]:
        """The most confident mistake first."""
        predicted = self.chances.argmax(1)
        confidence = self.chances.max(1)
        return [
            {
                "path": self.examples[n].name,
                "label": self.labels[self.truth[n]],
                "predicted": self.labels[predicted[n]],
                "confidence": round(float(confidence[n]), 4),
            }
            for n in np.argsort(-confidence)
            if predicted[n] != self.truth[n]
        ]

    def write(self, folder: Path, title: str) -> None:
        classes = self.classes()
        files.write_table(folder / "classes.csv", classes)
        console.show_table(list(classes[0]), [list(row.values()) for row in classes])
        if kinds := self.kinds():
            files.write_table(folder / "kinds.csv", kinds)
        columns = "path", "label", "predicted", "confidence"
        files.write_table(folder / "misclassified.csv", self.misclassified(), columns)
        rows = zip(self.labels, self.confusion().tolist(), strict=True)
        table = files.table(["true label", *self.labels], ([label, *row] for label, row in rows))
        rt.write_atomically(folder / "confusion.csv", table)
        self._draw(folder / "confusion.png", title)

    def _draw(self, path: Path, title: str) -> None:
        counts = self.confusion()
        side = min(3.5 + 0.25 * len(self.labels), 20)
        fractions = counts / counts.sum(1, keepdims=True).clip(1)
        with files.figure(path, side + 1, side) as drawing:
            axes = drawing.add_subplot(title=title, xlabel="predicted", ylabel="true")
            image = axes.imshow(fractions, cmap="Blues", vmin=0, vmax=1)
            drawing.colorbar(image, label="share of the true class")
            axes.set_xticks(range(len(counts)), self.labels, rotation=45, ha="right")
            axes.set_yticks(range(len(counts)), self.labels)
            if len(counts) <= _MOST_LABELLED:
                for y, x in np.argwhere(counts):
                    colour = "w" if fractions[y, x] > 0.5 else "k"
                    axes.text(x, y, str(counts[y, x]), ha="center", va="center", color=colour)
