"""Inputs with their targets, and the walk through them in chunks."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor

from reservoir_torch.data.sequences import (
    Sequences,
    each_array,
    has_masks,
    listed,
    masked_as_nan,
)
from reservoir_torch.kernels import has_float64, to_device
from reservoir_torch.support import checks
from reservoir_torch.support.aliases import Data, PerSequence

type Sizes = tuple[int | None, int | None]  # the channels of the inputs and of the targets


class Chunk(NamedTuple):
    """Steps `first` to `first + lengths` of the sequences `members`, which begin at step 0."""

    members: np.ndarray
    first: int
    lengths: np.ndarray
    skips: np.ndarray  # how many of those steps are washout
    rows: Tensor | slice  # where the steps after washout lie in the data
    folds: np.ndarray | None  # of those rows


@dataclass(frozen=True)
class Examples:
    """Inputs with their targets, row for row. A target of weight 0 may be NaN."""

    inputs: Sequences
    targets: Tensor
    washout: np.ndarray
    weights: Tensor | None = None
    feedback: Tensor | None = None
    one_washout: bool = False  # whether it was one number for all, and not chosen for each
    first: int = 0  # the number of its first sequence, which keys the noise
    folds: np.ndarray | None = None  # of each row

    @classmethod
    def pack(
        cls,
        sizes: Sizes,
        u: Data,
        y: Data,
        lengths: PerSequence | None = None,
        *,
        washout: PerSequence = 0,
        weights: Data | None = None,
        feedback: Data | None = None,
    ) -> Self:
        inputs = Sequences.pack("the input", u, sizes[0], lengths)
        rows = None if weights is None else _weights(inputs, weights)
        targets, rows = _targets(inputs, y, sizes[1], rows)
        return cls(
            inputs,
            targets,
            checks.per_sequence("washout", washout, len(inputs.lengths)),
            rows,
            None if feedback is None else inputs.beside("feedback", feedback, None),
            one_washout=np.ndim(checks.plain(washout)) == 0,
        )

    @classmethod
    def without_targets(cls, inputs: Sequences) -> Self:
        return cls(inputs, inputs.values[:, :0], np.zeros_like(inputs.lengths))

    @classmethod
    def of_batch(cls, sizes: Sizes, batch: object, washout: PerSequence) -> Self:
        """From (u, y), (u, y, lengths), or a dict of `pack`'s arguments."""
        names = {"u", "y", "lengths", "washout", "weights", "feedback"}
        if isinstance(batch, Mapping) and {"u", "y"} <= set(batch) <= names:
            examples = cls.pack(sizes, **{"washout": washout, **batch})
            its_own = "washout" in batch and len(examples.washout) == 1
            return replace(examples, one_washout=False) if its_own else examples
        if isinstance(batch, list | tuple) and len(batch) in (2, 3):
            return cls.pack(sizes, *batch, washout=washout)
        raise ValueError(
            "a batch must be (u, y), (u, y, lengths), or a dict of u, y and any of lengths, "
            f"washout, weights and feedback; got a {type(batch).__name__}"
        )

    @classmethod
    def batches(
        cls, sizes: Sizes, u: Any, y: Data | None, washout: PerSequence = 0, **options: Any
    ) -> Iterable[Self]:
        """The arguments of a `fit`: a list of one batch, or without `y` an iterator of them."""
        if y is not None:
            return [cls.pack(sizes, u, y, washout=washout, **options)]
        if hasattr(u, "shape") or not isinstance(u, Iterable):
            raise ValueError("the target y is missing; only an iterable of batches goes without")
        given = [name for name, value in options.items() if value is not None]
        if given:
            raise ValueError(f"with an iterable of batches, put {given[0]} in each batch's dict")
        return (cls.of_batch(sizes, batch, washout) for batch in u)

    @property
    def nbytes(self) -> int:
        return self.inputs.values.nbytes + self.targets.nbytes

    def copied(self) -> Self:
        """Safe to keep, though the user's loader fills the same arrays again."""
        return replace(
            self,
            inputs=self.inputs.holding(self.inputs.values.clone()),
            targets=self.targets.clone(),
            weights=None if self.weights is None else self.weights.clone(),
            feedback=None if self.feedback is None else self.feedback.clone(),
        )

    def beside(self, like: Tensor) -> Self:
        """With targets and weights on the device of `like`. They keep their precision."""
        dtype = None if has_float64(like.device) else like.dtype
        weights = None if self.weights is None else self.weights.to(like.device, dtype)
        return replace(self, targets=self.targets.to(like.device, dtype), weights=weights)

    def chunks(self, rows: int, stretch: int, padded: bool = False) -> Iterator[Chunk]:
        """Chunks of at most `rows` steps. A sequence runs for at least `stretch` at a time.

        With `padded`, the limit holds for each chunk as a rectangle too.
        """
        lengths = self.inputs.lengths
        starts = self.inputs.starts
        useful = np.flatnonzero(lengths > self.washout)
        costs = np.concatenate([[0], np.minimum(lengths[useful], stretch).cumsum()])
        begin = 0
        while begin < len(useful):
            end = max(begin + 1, int(costs.searchsorted(costs[begin] + rows, "right")) - 1)
            if padded:
                longest = np.maximum.accumulate(np.diff(costs[begin : end + 1]))
                end = begin + max(1, int((longest * np.arange(1, len(longest) + 1) <= rows).sum()))
            members = useful[begin:end]
            first = 0
            begin = end
            last = lengths[members].max()
            while first < last:
                active = int((lengths[members] > first).sum())
                window = max(stretch, rows // (len(members) if padded else active))
                taken = (lengths[members] - first).clip(0, window)
                skips = (self.washout[members] - first).clip(0, taken)
                places = _places(starts[members] + first + skips, taken - skips)
                folds = None if self.folds is None else self.folds[places]
                yield Chunk(members, first, taken, skips, self._index(places), folds)
                first += window

    def scored_rows(self) -> Tensor | slice:
        """Where the steps that count lie in the data: after washout, and of some weight."""
        if self.weights is not None:
            return self._index(np.flatnonzero(self.counted()))
        counts = (self.inputs.lengths - self.washout).clip(0)
        return self._index(_places(self.inputs.starts + self.washout, counts))

    def counted(self) -> np.ndarray:
        """The same as a mask."""
        lengths = self.inputs.lengths
        washed = np.minimum(self.washout, lengths)
        # In runs, since numbering the steps would take some thirty bytes for each.
        runs = np.stack([washed, lengths - washed, self.inputs.spans - lengths], 1)
        counted = np.tile([False, True, False], len(lengths)).repeat(runs.ravel())
        return counted if self.weights is None else counted & (self.weights > 0).numpy(force=True)

    def continued_by(self) -> np.ndarray:
        """(inputs, outputs) whether a target is that input's next value, by a sample of steps."""
        rows = np.flatnonzero(self.inputs.steps() > 0)
        rows = rows[:: len(rows) // 256 + 1]
        inputs = self.inputs.values[rows].cpu().double()
        known = self.targets[rows - 1].cpu().double()
        gaps = [(inputs - target[:, None]).square().nanmean(0) for target in known.T]
        rounding = 1e-13 * inputs.square().mean(0)[:, None]  # float32's
        return ((torch.stack(gaps, 1) <= rounding) & (rounding > 0)).numpy()

    def _index(self, places: np.ndarray | slice) -> Tensor | slice:
        return places if isinstance(places, slice) else to_device(places, self.targets.device)


def _places(starts: np.ndarray, counts: np.ndarray) -> np.ndarray | slice:
    if len(starts) and (starts[1:] == (starts + counts)[:-1]).all():
        return slice(starts[0], starts[-1] + counts[-1])
    return np.repeat(starts - (counts.cumsum() - counts), counts) + np.arange(counts.sum())


def _masked_as_zero(array: ArrayLike) -> ArrayLike:
    return np.ma.filled(array, 0) if has_masks(array) else array


def _weights(inputs: Sequences, weights: Data) -> Tensor:
    """A weight for each row, from one for each step or one for each sequence."""
    weights = each_array(_masked_as_zero, weights)
    if listed(weights, None) is None:
        weights = checks.tensor("weights", weights)
        if weights.shape == inputs.shape:
            weights = weights[..., None]
        elif weights.shape == inputs.lengths.shape:
            spans = torch.from_numpy(inputs.spans)
            weights = inputs.unpack(weights.cpu().repeat_interleave(spans)[:, None])
        elif weights.dim() == 2 and inputs.shape is None and len(weights) == len(inputs.lengths):
            weights = list(weights)
    rows = inputs.zero_padding(inputs.beside("weights", weights, 1))[:, 0]
    if bool((rows < 0).any()):
        raise ValueError("weights must not be negative")
    return rows


def _targets(
    inputs: Sequences, y: Data, width: int | None, weights: Tensor | None
) -> tuple[Tensor, Tensor | None]:
    """The targets, and the weights with zeros where any of a step's targets is masked."""
    if has_masks(y):
        shown = ~inputs.beside("the target", each_array(np.ma.getmaskarray, y), width).any(1)
        shown = inputs.zero_padding(shown.float()[:, None])[:, 0]
        weights = shown if weights is None else weights * shown.to(weights)
        y = each_array(masked_as_nan, y)
    targets = inputs.beside("the target", y, width, finite=weights is None)
    if weights is not None and not checks.is_finite(targets):
        checks.finite("the target", targets.where(weights.to(targets.device)[:, None] > 0, 0))
    return targets, weights
