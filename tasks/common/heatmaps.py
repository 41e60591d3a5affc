"""A sweep's scores as a heat map for each pair of swept keys."""

import math
from collections.abc import Sequence
from itertools import combinations
from pathlib import Path
from typing import Any

import numpy as np

from tasks.common.files import figure
from tasks.common.networks import Row

_MOST_PANELS, _MOST_LABELS, _BANDS = 15, 12, 6


def draw(path: Path, rows: Sequence[Row], keys: Sequence[str], metric: str, maximize: bool) -> None:
    """Each cell has the best mean score over the keys that its panel does not show."""
    scores = np.array([row.get("score_mean", row["score"]) for row in rows])
    pairs = list(combinations(keys, 2))[:_MOST_PANELS] or [("", keys[0] if keys else "")]
    across = min(len(pairs), 3)
    down = math.ceil(len(pairs) / across)
    style = {"cmap": "viridis" if maximize else "viridis_r", "origin": "lower", "aspect": "auto"}
    finite = scores[np.isfinite(scores)]
    limits = {"vmin": finite.min(), "vmax": finite.max()} if len(finite) else {}
    with figure(path, 4 * across + 1, 3.4 * down) as drawing:
        for number, pair in enumerate(pairs, 1):
            axes, places, shape = drawing.add_subplot(down, across, number), [], []
            for key, axis in zip(pair, (axes.yaxis, axes.xaxis), strict=True):
                labels, found = _levels([row.get(key, "") for row in rows], len(keys) > 1)
                every = math.ceil(len(labels) / _MOST_LABELS)
                axis.set_ticks(range(0, len(labels), every), labels[::every])
                axis.set_label_text(key)
                places.append(found)
                shape.append(len(labels))
            cells = np.full(shape, np.nan)
            (np.fmax if maximize else np.fmin).at(cells, tuple(places), scores)
            image = axes.imshow(cells, **style, **limits)  # type: ignore[arg-type]
            if max(shape) <= _MOST_LABELS // 2:
                for (y, x), score in np.ndenumerate(cells):
                    light = np.isnan(score) or sum(image.to_rgba(score)[:3]) > 1.4
                    text = "none" if np.isnan(score) else f"{score:.3g}"
                    axes.text(x, y, text, ha="center", va="center", color="k" if light else "w")
        drawing.colorbar(image, ax=drawing.axes, label=f"best validation {metric}")


def _levels(values: Sequence[Any], paired: bool) -> tuple[list[str], list[int]]:
    """The distinct values as labels, and each value's place among them."""
    numeric = all(isinstance(value, int | float) for value in values)
    levels = sorted(set(values)) if numeric else list(dict.fromkeys(map(str, values)))
    if paired and numeric and len(levels) > max(_MOST_LABELS, 2 * math.isqrt(len(values))):
        # Drawn at random, or too many to show: bands with equally many values in each.
        bands = np.array_split(levels, _BANDS)
        found = np.searchsorted([band[-1] for band in bands], values).tolist()
        return [f"{np.median(band):.2g}" for band in bands], found
    places = {level: place for place, level in enumerate(levels)}
    labels = [f"{level:.4g}" if isinstance(level, float) else str(level)[-20:] for level in levels]
    return labels, [places[value if numeric else str(value)] for value in values]
