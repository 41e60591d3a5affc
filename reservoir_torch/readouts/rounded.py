"""Products of float32 rows on a CPU, by way of the integers that `kernels.cpu.rounding` describes.

They are the exact products of slightly different rows, so they stay positive and consistent: the
rounding acts as a little more ridge. Products that are rounded themselves do far more harm.
"""

from collections.abc import Callable
from typing import NamedTuple, Self

import numpy as np
import torch
from numpy import ndarray as Array
from torch import Tensor

from reservoir_torch.kernels import blank
from reservoir_torch.kernels.cpu import rounding
from reservoir_torch.kernels.cpu.tiles import BLOCK, TILE_COLUMNS
from reservoir_torch.kernels.packing import padded
from reservoir_torch.readouts.algebra import add_symmetric
from reservoir_torch.readouts.summary import Rows
from reservoir_torch.support import threads

# The rows that directions are found in: at random, since a stride could meet the data's period.
_SAMPLE = np.random.default_rng(0).random(3 * rounding.MOST_DIRECTIONS)
_FLAT = 3e-3  # of the variance, left by all the directions
_SMALLEST_VARIANCE = 1e-20  # well above what float32 can square
_MARGIN = 4  # for the columns and rows whose rest is larger than the sample's
_DIRECTIONS_CHEAP_FROM = 1000  # features, beside whose products they count for ever less
_ARITHMETIC = 2.0**-46  # the variance that float32 adds to a centred value, over its own
_WORK_PER_THREAD = 2**26  # multiply-adds


def _in_shares(run: Callable[[int, int], None], work: int) -> None:
    shares = min(max(work // _WORK_PER_THREAD, 1), threads.available())
    threads.each(lambda share: run(share, shares), shares)


def _doubles(values: Tensor) -> Array:
    return np.ascontiguousarray(values.numpy(force=True), np.float64)


def _directions(sample: Array, tolerance: float) -> Array:
    """As few as keep the variance that rounding adds to centred rows like these in `tolerance`."""
    count, features = sample.shape
    rests = np.zeros((count, padded(features)), np.float32)
    rests[:, :features] = sample
    enough = features * tolerance / rounding.NOISE_SHARE / _MARGIN
    enough /= max(features / _DIRECTIONS_CHEAP_FROM, 1) ** 2
    directions = np.zeros((rounding.MOST_DIRECTIONS, padded(features)), np.float32)
    found = rounding.find_directions(rests, enough, directions)
    # Data that is spread over very many directions is rarely narrow in any.
    is_flat = found == len(directions) and _squares(rests).sum() > _FLAT * _squares(sample).sum()
    return directions[: 0 if is_flat else found]


def _squares(rows: Array) -> Array:
    return np.einsum("rc,rc->c", rows, rows)


class _Model(NamedTuple):
    mean: Array  # (F + O,)
    scatter: Array  # (O,)
    noise: Array  # (F,)
    directions: Array  # (K, F)
    integers: Array
    steps: Array

    @classmethod
    def of(cls, x: Array, y: Array, weights: Array, tolerance: float) -> Self:
        """From rows (R, F) of float32, and (R, O) and (R,) of float64."""
        rows, features = x.shape
        shares = weights / weights.sum()
        x_mean = rounding.column_sums(x, shares)
        y_mean = rounding.column_sums(y, shares)
        centre = x_mean.astype(np.float32)
        roots = np.sqrt(weights).astype(np.float32)
        sampled = (_SAMPLE * rows).astype(np.int64)
        sample = (x[sampled] - centre) * roots[sampled, None]
        variances = _squares(sample) / len(sample)
        directions = _directions(sample, tolerance)

        centred = (y - y_mean) * roots[:, None]
        scatter = _squares(centred)
        unit_y = (centred / np.sqrt(scatter).clip(1e-300)).astype(np.float32)
        groups = -(-(features + len(directions) + 2 * y.shape[1]) // TILE_COLUMNS)
        blocks = -(-rows // BLOCK)
        shape = groups, blocks, BLOCK // 2, TILE_COLUMNS
        integers = blank(torch.from_numpy(centre), shape, zeroed=False).numpy().view(np.int32)
        steps = np.empty((groups, blocks, TILE_COLUMNS))

        def run(share: int, shares: int) -> None:
            span = blocks * share // shares, blocks * (share + 1) // shares
            rounding.round_blocks(*span, x, centre, roots, unit_y, directions, integers, steps)

        _in_shares(run, 256 * x.size)
        noise = np.square(steps).sum(1).ravel()[:features] * BLOCK / 12
        noise += _ARITHMETIC * rows * variances
        if not variances.sum() > _SMALLEST_VARIANCE:
            noise[:] = np.inf
        mean = np.concatenate([x_mean, y_mean])
        return cls(mean, scatter, noise, directions[:, :features].astype(float), integers, steps)

    def add_to(self, gram: Array, cross: Array) -> None:
        outputs, features = cross.shape
        count = len(self.directions)
        rest = np.zeros((count + 2 * outputs, features + count + 2 * outputs))

        def run(share: int, shares: int) -> None:
            rounding.multiply(share, shares, self.integers, self.steps, gram, rest)

        _in_shares(run, self.integers.size * features)
        with_rest = rest[:, :features]
        with_z = rest[:, features : features + count]
        # With Z'Z cut along its diagonal, X'X = R'R + V'M + M'V.
        with_z[np.diag_indices(count)] /= 2
        products = with_rest + np.einsum("ek,kf->ef", with_z, self.directions)
        mixed, targets, remainders = np.split(products, [count, count + outputs])
        if count:
            add_symmetric(gram, self.directions, mixed)
        cross += (targets + remainders) * np.sqrt(self.scatter)[:, None]


class RoundedRows(NamedTuple):
    """Centred on their own mean, for each of S models."""

    weight: Tensor  # of all the rows
    models: list[_Model]

    @classmethod
    def of(cls, rows: Rows, models: int) -> Self | None:
        """None if the rows have no weight."""
        *features, y = (part.expand(models, -1, -1) for part in rows.columns)
        features = [part.detach().cpu() for part in features if part.shape[2]]
        x = (torch.cat(features, 2) if len(features) > 1 else features[0]).numpy()
        weights = np.ones(rows.size) if rows.weights is None else _doubles(rows.weights)
        if not weights.any():
            return None
        with np.errstate(all="ignore"):  # a model that diverged ends with a noise of NaN
            each = [
                _Model.of(np.ascontiguousarray(model_x), model_y, weights, rows.tolerance)
                for model_x, model_y in zip(x, _doubles(y), strict=True)
            ]
        return cls(torch.from_numpy(np.asarray(weights.sum())), each)

    def mean(self) -> Tensor:
        return torch.from_numpy(np.stack([model.mean for model in self.models]))

    def scatter(self) -> Tensor:
        return torch.from_numpy(np.stack([model.scatter for model in self.models]))

    def noise(self) -> Tensor:
        return torch.from_numpy(np.stack([model.noise for model in self.models]))

    def add_to(self, gram: Tensor, cross: Tensor) -> None:
        for model, model_gram, model_cross in zip(
            self.models, gram.numpy(), cross.numpy(), strict=True
        ):
            model.add_to(model_gram, model_cross)
