"""From layers to the stages that the kernels run."""

import math
from typing import TYPE_CHECKING, NamedTuple, Protocol, final

import numpy as np

from reservoir_torch.kernels import CONTROLS, Program, Weights
from reservoir_torch.kernels.stages import Recur, Stage

if TYPE_CHECKING:
    from reservoir_torch.layers.reservoir import Reservoir


class NoStages(Exception):
    """A layer that only its own `forward` can run."""


class Slot(NamedTuple):
    """A tensor of a layer's state, within the flat state of a lane."""

    start: int
    shape: tuple[int, ...]  # after the batch


type Slots = Slot | list[Slots]
"""Nested as the layer's state is."""


class HasWeights(Protocol):
    def kernel_weights(self) -> Weights: ...


@final
class Lowering:
    """Collects stages, and hands out places in the buffer and in the state."""

    def __init__(self, features: int, channels: int) -> None:
        self.features = features
        self.channels = channels
        self.stages: list[Stage] = []
        self.reservoirs: list[Reservoir] = []  # one for each `Recur`
        self._length = features + channels
        self._state_size = 0
        self._weights: dict[int, Weights] = {}

    def hidden(self, size: int) -> int:
        """A place in the buffer for values that are not features."""
        self._length += size
        return self._length - size

    def slot(self, *shape: int) -> Slot:
        slot = Slot(self._state_size, shape)
        self._state_size += math.prod(shape)
        return slot

    def recur(self, reservoir: "Reservoir", owner: HasWeights, source: int, target: int) -> Slot:
        """A stage for `reservoir`, with the `kernel_weights()` of `owner`."""
        if id(owner) not in self._weights:
            self._weights[id(owner)] = owner.kernel_weights()
        slot = self.slot(reservoir.size)
        control = len(CONTROLS) * len(self.reservoirs)
        self.reservoirs.append(reservoir)
        seeds = np.array([reservoir.seed - self.reservoirs[0].seed])
        self.stages.append(
            Recur(source, target, slot.start, self._weights[id(owner)], seeds, control)
        )
        return slot

    def program(self) -> Program:
        return Program(
            stages=tuple(self.stages),
            features=self.features,
            channels=self.channels,
            length=self._length,
            state_size=self._state_size,
            models=1,
            derived={},
        )
