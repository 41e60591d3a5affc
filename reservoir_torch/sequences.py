"""Users' data, in any of its forms, as checked rows; and the walk through it in chunks."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np
import torch
from torch import Tensor

from reservoir_torch import checks
from reservoir_torch.kernels import to_device

Data = Any
"""(B, T, K) or (T, K), as a tensor or an array, or a list of (T_i, K). K = 1 may be left out."""


@dataclass(frozen=True)
class Sequences:
    """Sequence i is `values[starts[i] : starts[i] + lengths[i]]`."""

    values: Tensor
    starts: np.ndarray
    lengths: np.ndarray
    shape: tuple[int, ...] | None  # the axes before the channels; None for a list

    @classmethod
    def pack(cls, name: str, data: Data, width: int | None, lengths: Any = None) -> Self:
        if isinstance(data, list | tuple) and all(getattr(item, "ndim", 0) for item in data):
            if not data:
                raise ValueError(f"{name} is an empty list")
            if lengths is not None:
                raise ValueError(f"lengths go with a padded batch, but {name} is a list")
            parts = []
            for place, item in enumerate(data):
                label = f"sequence {place} of {name}"
                parts.append(checks.finite(label, _with_channels(label, item, width, (2,))))
                width = parts[0].shape[1]
            lengths = np.array([len(part) for part in parts])
            return cls(torch.cat(parts), lengths.cumsum() - lengths, lengths, None)
        values = _with_channels(name, data, width, (2, 3))
        batch = values if values.dim() == 3 else values[None]
        starts = np.arange(len(batch)) * batch.shape[1]
        lengths = checks.lengths_of(name, batch, lengths)
        return cls(batch.flatten(0, 1), starts, lengths, tuple(values.shape[:-1]))

    def beside(self, name: str, data: Data, width: int | None) -> Tensor:
        """The rows of `data`, which must have a row for each of ours."""
        other = self.pack(name, data, width, None if self.shape is None else self._limits(data))
        ours, theirs = ((*part.starts.tolist(), len(part.values)) for part in (self, other))
        if ours != theirs:
            raise ValueError(f"{name} has {other.describe()}, but the input has {self.describe()}")
        return other.values

    def _limits(self, data: Data) -> np.ndarray | None:
        return self.lengths if tuple(getattr(data, "shape", ()))[:-1] == self.shape else None

    def describe(self) -> str:
        steps = np.diff(self.starts, append=len(self.values))
        return f"{len(steps)} sequence(s) of {np.array2string(steps, threshold=8)} steps"

    def unpack(self, rows: Tensor) -> Any:
        """`rows` in the form that the data came in."""
        if self.shape is None:
            return list(rows.split(self.lengths.tolist()))
        return rows.view(*self.shape, rows.shape[1])

    def after(self, washout: np.ndarray, rows: Tensor) -> Any:
        """As `unpack`, without washout or padding: a list, unless the rest is a rectangle."""
        if self.shape is not None and not np.ptp(washout) and not np.ptp(self.lengths):
            return self.unpack(rows)[..., washout[0] : self.lengths[0], :]
        spans = zip(self.starts + washout, self.starts + self.lengths, strict=True)
        return [rows[start:end] for start, end in spans]

    def delayed(self, rows: Tensor) -> Tensor:
        """`rows` one step later, with zeros at the start of each sequence."""
        return rows.roll(1, 0).index_fill_(
            0, to_device(self.starts[self.lengths > 0], rows.device), 0
        )


def _with_channels(name: str, data: Any, width: int | None, ranks: tuple[int, ...]) -> Tensor:
    values = checks.tensor(name, data).detach()
    if values.dim() == 1 and width in (1, None):
        values = values[:, None]
    if values.dim() not in ranks or width not in (None, values.shape[-1]):
        size = "channels" if width is None else width
        forms = [f"(steps, {size})", f"(batch, steps, {size})"][: len(ranks)]
        raise ValueError(f"{name} must have shape {' or '.join(forms)}, got {tuple(values.shape)}")
    return values if values.is_floating_point() else values.float()


class Chunk(NamedTuple):
    """Steps `first` to `first + lengths` of the sequences `members`, which begin at step 0."""

    members: np.ndarray
    first: int
    lengths: np.ndarray
    skips: np.ndarray  # how many of those steps are washout
    rows: Tensor | slice  # where the steps after washout lie in the data


@dataclass(frozen=True)
class Examples:
    """Inputs with their targets, row for row."""

    inputs: Sequences
    targets: Tensor
    washout: np.ndarray
    weights: Tensor | None
    feedback: Tensor | None
    first: int = 0  # the number of its first sequence, which keys the noise

    @classmethod
    def pack(
        cls,
        sizes: tuple[int | None, int | None],
        u: Data,
        y: Data,
        lengths: Any = None,
        *,
        washout: Any = 0,
        weights: Data = None,
        feedback: Data = None,
    ) -> Self:
        inputs = Sequences.pack("the input", u, sizes[0], lengths)
        return cls(
            inputs,
            inputs.beside("the target", y, sizes[1]),
            checks.per_sequence("washout", washout, len(inputs.lengths)),
            None if weights is None else _weights(inputs, weights),
            None if feedback is None else inputs.beside("feedback", feedback, None),
        )

    @classmethod
    def of_batch(cls, sizes: tuple[int | None, int | None], batch: Any, washout: Any) -> Self:
        """From (u, y), (u, y, lengths), or a dict of `pack`'s arguments."""
        names = {"u", "y", "lengths", "washout", "weights", "feedback"}
        if isinstance(batch, Mapping) and {"u", "y"} <= set(batch) <= names:
            return cls.pack(sizes, **{"washout": washout, **batch})
        if isinstance(batch, list | tuple) and len(batch) in (2, 3):
            return cls.pack(sizes, *batch, washout=washout)
        raise ValueError(
            "a batch must be (u, y), (u, y, lengths), or a dict of u, y and any of lengths, "
            f"washout, weights and feedback; got a {type(batch).__name__}"
        )

    @classmethod
    def batches(
        cls, sizes: tuple[int, int], u: Any, y: Any, washout: Any, **options: Any
    ) -> Iterator[Self]:
        """The arguments of a `fit`: one batch, or without `y` an iterable of them."""
        if y is not None:
            yield cls.pack(sizes, u, y, washout=washout, **options)
            return
        if hasattr(u, "shape") or not isinstance(u, Iterable):
            raise ValueError("the target y is missing; only an iterable of batches goes without")
        if given := [name for name, value in options.items() if value is not None]:
            raise ValueError(f"with an iterable of batches, put {given[0]} in each batch's dict")
        for batch in u:
            yield cls.of_batch(sizes, batch, washout)

    def like(self, weights: Tensor) -> Self:
        """On the device of `weights`, with inputs of its dtype. Targets keep their precision."""
        dtype = weights.dtype if weights.is_mps else None
        return replace(
            self,
            inputs=replace(self.inputs, values=checks.cast(self.inputs.values, weights)),
            targets=self.targets.to(weights.device, dtype),
            weights=None if self.weights is None else self.weights.to(weights.device, dtype),
        )

    def chunks(self, rows: int, stretch: int, padded: bool = False) -> Iterator[Chunk]:
        """Chunks of at most `rows` steps. A sequence runs for at least `stretch` at a time.

        With `padded`, the limit holds for each chunk as a rectangle too.
        """
        lengths, starts = self.inputs.lengths, self.inputs.starts
        useful = np.flatnonzero(lengths > self.washout)
        costs = np.concatenate([[0], np.minimum(lengths[useful], stretch).cumsum()])
        begin = 0
        while begin < len(useful):
            end = max(begin + 1, int(costs.searchsorted(costs[begin] + rows, "right")) - 1)
            if padded:
                longest = np.maximum.accumulate(np.diff(costs[begin : end + 1]))
                end = begin + max(1, int((longest * np.arange(1, len(longest) + 1) <= rows).sum()))
            members, first, begin = useful[begin:end], 0, end
            while active := int((lengths[members] > first).sum()):
                window = max(stretch, rows // (len(members) if padded else active))
                taken = (lengths[members] - first).clip(0, window)
                skips = (self.washout[members] - first).clip(0, taken)
                places = self._places(starts[members] + first + skips, taken - skips)
                yield Chunk(members, first, taken, skips, places)
                first += window

    def scored_rows(self) -> Tensor | slice:
        """Where all the steps after washout lie in the data."""
        counts = (self.inputs.lengths - self.washout).clip(0)
        return self._places(self.inputs.starts + self.washout, counts)

    def _places(self, starts: np.ndarray, counts: np.ndarray) -> Tensor | slice:
        if (starts[1:] == (starts + counts)[:-1]).all():
            return slice(starts[0], starts[-1] + counts[-1])
        places = np.repeat(starts - (counts.cumsum() - counts), counts) + np.arange(counts.sum())
        return to_device(places, self.targets.device)


def _weights(inputs: Sequences, weights: Data) -> Tensor:
    """A weight for each row, from one for each step or one for each sequence."""
    if not (isinstance(weights, list | tuple) and all(getattr(w, "ndim", 0) for w in weights)):
        weights = checks.tensor("weights", weights)
        if weights.shape == inputs.shape:
            weights = weights[..., None]
        elif weights.shape == inputs.lengths.shape:
            spans = torch.from_numpy(np.diff(inputs.starts, append=len(inputs.values)))
            weights = inputs.unpack(weights.cpu().repeat_interleave(spans)[:, None])
    rows = inputs.beside("weights", weights, 1)[:, 0]
    if bool((rows < 0).any()):
        raise ValueError("weights must not be negative")
    return rows
