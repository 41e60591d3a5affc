"""A step of any built-in layer, as stages that read and write spans of one buffer.

The buffer holds the features, then the channels (inputs and feedback), then whatever is hidden.
`source` and `target` are places in it, and `state` is a place in a lane's state.
"""

from collections.abc import Hashable, Sequence
from typing import Any, NamedTuple, Self

import numpy as np
import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from reservoir_torch.kernels.layout import Weights


class Recur(NamedTuple):
    """A reservoir."""

    source: int
    target: int
    state: int
    weights: Weights
    seeds: np.ndarray  # (S,), added to a lane's seed for the noise
    control: int  # where its six begin in a row of the controls

    @property
    def state_size(self) -> int:
        return self.weights.size


class Delay(NamedTuple):
    """`width` values now, and as they were `stride` steps ago, and so on: `delays` in all."""

    source: int
    target: int
    state: int  # of the last `kept` steps' values, the oldest first
    width: int
    delays: int
    stride: int

    @property
    def kept(self) -> int:
        return (self.delays - 1) * self.stride

    @property
    def state_size(self) -> int:
        return self.kept * self.width


class Products(NamedTuple):
    """For each column of `terms`, the product of the values that it lists. One row is a gather."""

    source: int
    target: int
    terms: Tensor  # (order, count), counted from `source`


class Square(NamedTuple):
    source: int
    target: int
    width: int


type Stage = Recur | Delay | Products | Square


class Program(NamedTuple):
    stages: tuple[Stage, ...]
    features: int
    channels: int
    length: int  # of the buffer
    state_size: int
    models: int
    derived: dict[str, Any]  # a back end's own form of it

    @classmethod
    def of(cls, weights: Weights) -> Self:
        """A lone reservoir."""
        size = weights.size
        channels = weights.channels
        models = weights.leaks.shape[0]
        seeds = np.zeros(models, np.int64)
        stage = Recur(source=size, target=0, state=0, weights=weights, seeds=seeds, control=0)
        return cls(
            stages=(stage,),
            features=size,
            channels=channels,
            length=size + channels,
            state_size=size,
            models=models,
            derived={},
        )

    @property
    def work(self) -> int:
        """Roughly, the multiply-adds in a step."""
        work = self.length
        for stage in self.stages:
            if isinstance(stage, Recur):
                weights = stage.weights
                rows = weights.channels + weights.rotation.shape[1] + 2
                work += weights.links.shape[1] + weights.indices.shape[1] + rows * weights.size
        return work

    @property
    def shape(self) -> Hashable:
        """Programs can be stacked if this is equal."""
        return tuple(map(_shape, self.stages)), self.features, self.channels

    @classmethod
    def stacked(cls, programs: Sequence[Self]) -> Self:
        """Programs of one model each, as one of them all."""
        first = programs[0]
        if len(programs) == 1:
            return first
        alike = zip(*(program.stages for program in programs), strict=True)
        shared: dict[int, Weights] = {}
        stages = tuple(_stacked(same, shared) for same in alike)
        return first._replace(stages=stages, models=len(programs), derived={})


def _shape(stage: Stage) -> Hashable:
    if isinstance(stage, Products):
        return stage.source, stage.target, stage.terms.numpy(force=True).tobytes()
    if not isinstance(stage, Recur):
        return stage
    weights = stage.weights
    forms = weights.diagonals, weights.row_starts.shape, weights.drive.shape, weights.rotation.shape
    return stage.source, stage.target, forms, weights.input_size, weights.activation


def _joined(tensors: list[Tensor]) -> Tensor:
    """Along the model axis. Padding, which compressed rows need, takes a launch a model."""
    if len({tensor.shape for tensor in tensors}) == 1:
        return torch.cat(tensors)
    return pad_sequence([tensor[0] for tensor in tensors], batch_first=True)


def _stacked(stages: Sequence[Stage], shared: dict[int, Weights]) -> Stage:
    """Stages that had the same weights still do, through `shared`."""
    first = stages[0]
    if not isinstance(first, Recur):
        return first
    reservoirs = [stage for stage in stages if isinstance(stage, Recur)]
    key = id(first.weights)
    if key not in shared:
        tensors: dict[str, Any] = {
            name: _joined([getattr(stage.weights, name) for stage in reservoirs])
            for name in first.weights.tensors
        }
        shared[key] = first.weights._replace(**tensors)
    seeds = np.concatenate([stage.seeds for stage in reservoirs])
    return first._replace(weights=shared[key], seeds=seeds)
