"""Layers of one shape, run together over the same data. A lone model is a stack of one."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import final

import numpy as np
import torch
from torch import Tensor

from reservoir_torch import kernels
from reservoir_torch.data.examples import Chunk, Examples
from reservoir_torch.data.sequences import Sequences
from reservoir_torch.engine.executors import executor_for, shape_of
from reservoir_torch.layers.layer import Layer, State
from reservoir_torch.readouts import Readout
from reservoir_torch.readouts.accumulate import chunk_shape
from reservoir_torch.readouts.summary import Rows
from reservoir_torch.support import checks


def batched_by_shape(layers: Sequence[Layer], most: int) -> Iterator[list[int]]:
    """The places of layers that a runner can take together, at `most` so many at a time."""
    alike = defaultdict(list)
    for place, layer in enumerate(layers):
        alike[shape_of(layer)].append(place)
    for places in alike.values():
        yield from (places[start : start + most] for start in range(0, len(places), most))


@final
class Runner:
    """It takes all the channels scaled. Lanes go by model, then by sequence."""

    def __init__(self, layers: Sequence[Layer]) -> None:
        self.layer = layers[0]
        self.like = self.layer.like
        checks.float_dtype(self.like.dtype)
        self.executor = executor_for(layers)
        self.count = len(layers)

    def lanes(
        self,
        lengths: np.ndarray,
        rows: int,
        target: int | np.ndarray = 0,
        **columns: int | np.ndarray,
    ) -> np.ndarray:
        """A lane for each model and sequence; each model has `rows` of the output."""
        if self.count == 1:
            columns.setdefault("seed", self.executor.seeds[0])
            return kernels.make_lanes(lengths, target=target, **columns)
        models = np.arange(self.count)[:, None]
        shared = {"model": models, "control": models, "seed": self.executor.seeds[:, None]}
        return kernels.make_lanes(
            lengths[None].repeat(self.count, 0), target=models * rows + target, **shared | columns
        )

    @torch.no_grad()
    def features(
        self, examples: Examples, whole: bool = False, in_order: bool = False
    ) -> Iterator[tuple[Chunk, Tensor]]:
        """Chunks of the data, with the features (S, rows, F) of their steps after washout.

        With `whole`, no sequence is cut, and each has as many rows as the longest of its chunk.
        With `in_order`, none starts before the last has ended.
        """
        inputs = examples.inputs
        size = self.layer.size
        state: State = None
        rows, stretch = chunk_shape(self.like.device, size + examples.targets.shape[1], self.count)
        uncut = whole or not self.layer.causal
        if uncut:
            stretch = int(inputs.lengths.max(initial=1))
        elif in_order:
            stretch = rows
        for chunk in examples.chunks(rows, stretch, padded=uncut):
            kept = chunk.lengths - chunk.skips
            spans = np.full_like(kept, kept.max()) if whole else kept
            features = kernels.blank(self.like, (self.count, int(spans.sum()), size), zeroed=whole)
            lanes = self.lanes(
                chunk.lengths,
                features.shape[1],
                source=inputs.starts[chunk.members] + chunk.first,
                target=spans.cumsum() - spans,
                skip=chunk.skips,
                sequence=examples.first + chunk.members,
                step=chunk.first,
            )
            carried = state if chunk.first else None
            state, _ = self.executor.forward_loop(
                lanes, inputs.values, carried, features.flatten(0, 1)
            )
            yield chunk, features

    def rows(
        self, readout: Readout, batches: Iterable[Examples], in_order: bool = False
    ) -> Iterator[Rows]:
        """What readouts like `readout` learn from, one for each model."""
        for examples in map(readout.check_targets, batches):
            direct = examples.inputs.values[:, : readout.input_size - self.layer.size]
            for chunk, features in self.features(examples, in_order=in_order):
                yield readout.beside(examples, chunk, [features, direct[chunk.rows]])

    def settle(self, channels: Sequences, **columns: int | np.ndarray) -> State:
        """The state after `channels`, from the zero state."""
        lengths = channels.lengths
        lanes = self.lanes(lengths, 0, source=channels.starts, skip=lengths, **columns)
        nothing = self.like.new_empty(0, self.layer.size)
        state, _ = self.executor.forward_loop(lanes, channels.values, None, nothing)
        return state
