"""A sweep's picture: how much each key matters beside the seed, and a heat map for each pair."""

import math
from collections.abc import Sequence
from itertools import combinations
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy import ndarray as Array

from tasks.common.files import figure
from tasks.common.results import Row

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.image import AxesImage

_MOST_PANELS = 14
_MOST_LABELS = 12
_MOST_BANDS = 6
_ROWS_A_BAND = 4
_NOISES_A_SCALE = 10  # the least that the colours span, so that noise shows as shades of one
_WORST_SHOWN = 90  # percent of the cells; one that blew up would leave the others a single colour


class Key(NamedTuple):
    name: str
    labels: list[str]  # of its distinct values
    places: Array  # of each row's value among those

    @classmethod
    def of(cls, name: str, rows: Sequence[Row], may_band: bool) -> "Key":
        values = [row.get(name, "") for row in rows]
        if not all(isinstance(value, int | float) for value in values):
            texts = {text: place for place, text in enumerate(dict.fromkeys(map(str, values)))}
            places = np.array([texts[str(value)] for value in values])
            return cls(name, [text[-20:] for text in texts], places)
        levels = sorted(set(values))
        too_many = len(levels) > max(_MOST_LABELS, 2 * math.isqrt(len(values)))
        # A value that has a row to itself would be credited with what the other keys did.
        seldom_repeated = 2 * len(levels) > len(values) > 2
        if may_band and (too_many or seldom_repeated):
            count = min(max(len(values) // _ROWS_A_BAND, 2), _MOST_BANDS)
            bands = np.array_split(levels, count)
            places = np.searchsorted([band[-1] for band in bands], values)
            return cls(name, [f"{np.median(band):.2g}" for band in bands], places)
        labels = [f"{level:.4g}" if isinstance(level, float) else str(level) for level in levels]
        return cls(name, labels, np.searchsorted(levels, values))


def medians(scores: Array, *keys: Key) -> Array:
    """For each combination of the keys' values; NaN where no row has a score."""
    shape = [len(key.labels) for key in keys]
    cells = np.ravel_multi_index([key.places for key in keys], shape)
    sound = np.isfinite(scores)
    found = np.full(shape, np.nan)
    for cell in np.unique(cells[sound]):
        found.flat[cell] = np.median(scores[sound & (cells == cell)])
    return found


def effect(scores: Array, key: Key) -> float:
    """From the median score of its worst value to that of its best."""
    each = medians(scores, key)
    return float(np.nanmax(each) - np.nanmin(each))


def colour_range(cells: Array, noise: float, maximize: bool) -> tuple[float, float]:
    """The lowest and the highest score that have a colour of their own."""
    errors = -cells if maximize else cells
    best = float(np.nanmin(errors))
    worst = float(np.nanpercentile(errors, _WORST_SHOWN, method="lower"))
    worst = max(worst, best + _NOISES_A_SCALE * noise)
    if worst == best:
        worst = float(np.nanmax(errors))
    return (-worst, -best) if maximize else (best, worst)


def _draw_effects(axes: "Axes", effects: dict[str, float], noise: float, metric: str) -> None:
    names = sorted(effects, key=lambda name: effects[name])
    bars = axes.barh(names, [effects[name] for name in names], 0.6)
    axes.bar_label(bars, fmt="{:.2g}", padding=2)
    axes.margins(x=0.25)
    axes.set(title="how much each key matters", xlabel=f"change in the median {metric}")
    if noise:
        label = f"what a seed changes (2 deviations: {2 * noise:.2g})"
        axes.axvspan(0, 2 * noise, color="0.5", alpha=0.45, linewidth=0, label=label)
        axes.set_ylim(bottom=-1.2)
        axes.legend(loc="lower left", fontsize="small", frameon=False)


def _draw_map(axes: "Axes", cells: Array, pair: Sequence[Key], **style: Any) -> "AxesImage":
    for key, axis in zip(pair, (axes.yaxis, axes.xaxis), strict=True):
        every = math.ceil(len(key.labels) / _MOST_LABELS)
        axis.set_ticks(range(0, len(key.labels), every), key.labels[::every])
        axis.set_label_text(key.name)
    image = axes.imshow(cells, origin="lower", aspect="auto", **style)
    if max(cells.shape) <= _MOST_LABELS // 2:
        for (y, x), score in np.ndenumerate(cells):
            is_light = np.isnan(score) or sum(image.to_rgba(score)[:3]) > 1.4
            text = "none" if np.isnan(score) else f"{score:.3g}"
            axes.text(x, y, text, ha="center", va="center", color="k" if is_light else "w")
    return image


def draw(
    path: Path, rows: Sequence[Row], names: Sequence[str], noise: float, metric: str, maximize: bool
) -> None:
    """`noise` is a score's standard deviation over seeds. Some row must have a score."""
    scores = np.array([row["score"] for row in rows], float)
    keys = [Key.of(name, rows, may_band=len(names) > 1) for name in names]
    effects = {key.name: effect(scores, key) for key in keys}
    keys.sort(key=lambda key: -effects[key.name])
    while len(keys) < 2:
        keys.insert(0, Key.of("", rows, may_band=False))
    pairs = list(combinations(keys, 2))[:_MOST_PANELS]
    maps = [medians(scores, *pair) for pair in pairs]
    low, high = colour_range(np.concatenate(maps, axis=None), noise, maximize)
    colours = "viridis" if maximize else "viridis_r"

    across = min(len(pairs) + 1, 3 if len(pairs) != 3 else 2)
    down = math.ceil((len(pairs) + 1) / across)
    with figure(path, 4.6 * across + 1, 3.4 * down) as drawing:
        _draw_effects(drawing.add_subplot(down, across, 1), effects, noise, metric)
        for number, (pair, cells) in enumerate(zip(pairs, maps, strict=True), 2):
            axes = drawing.add_subplot(down, across, number)
            image = _draw_map(axes, cells, pair, cmap=colours, vmin=low, vmax=high)
        label = f"median validation {metric}"
        drawing.colorbar(image, ax=drawing.axes, label=label, extend="min" if maximize else "max")
