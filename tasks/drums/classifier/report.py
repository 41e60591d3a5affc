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

_BINS = 10
_MOST_LABELLED = 20


class Report(NamedTuple):
    labels: Sequence[str]
    examples: Sequence[Example]
    truth: Array
    chances: Array  # (sounds, labels)

    def confusion(self) -> Array:
        counts = np.zeros((len(self.labels),) * 2, int)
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
        said = counts.sum(0)
        with np.errstate(invalid="ignore"):
            columns = true, right / said, right / true, 2 * right / (true + said)
        names = "label", "sounds", "precision", "recall", "f1"
        rows = zip(self.labels, *(column.tolist() for column in columns), strict=True)
        return [dict(zip(names, row, strict=True)) for row in rows]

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

    def write(self, folder: Path, title: str) -> None:
        files.write_table(folder / "classes.csv", classes := self.classes())
        console.show_table([*classes[0]], [[*row.values()] for row in classes])
        if kinds := self.kinds():
            files.write_table(folder / "kinds.csv", kinds)
        said = self.chances.argmax(1)
        confidence = self.chances.max(1)
        wrong = [
            {
                "path": self.examples[n].name,
                "label": self.labels[self.truth[n]],
                "predicted": self.labels[said[n]],
                "confidence": round(float(confidence[n]), 4),
            }
            for n in np.argsort(-confidence)
            if said[n] != self.truth[n]
        ]
        columns = "path", "label", "predicted", "confidence"
        files.write_table(folder / "misclassified.csv", wrong, columns)
        rows = zip(self.labels, self.confusion().tolist(), strict=True)
        table = files.table(["true label", *self.labels], ([label, *row] for label, row in rows))
        rt.write_atomically(folder / "confusion.csv", table)
        self._draw(folder / "confusion.png", title)

    def _draw(self, path: Path, title: str) -> None:
        counts = self.confusion()
        side = min(3.5 + 0.25 * len(self.labels), 20)
        shares = counts / counts.sum(1, keepdims=True).clip(1)
        with files.figure(path, side + 1, side) as drawing:
            axes = drawing.add_subplot(title=title, xlabel="predicted", ylabel="true")
            image = axes.imshow(shares, cmap="Blues", vmin=0, vmax=1)
            drawing.colorbar(image, label="share of the true class")
            axes.set_xticks(range(len(counts)), self.labels, rotation=45, ha="right")
            axes.set_yticks(range(len(counts)), self.labels)
            for y, x in np.argwhere(counts * (len(counts) <= _MOST_LABELLED)):
                colour = "w" if shares[y, x] > 0.5 else "k"
                axes.text(x, y, str(counts[y, x]), ha="center", va="center", color=colour)
