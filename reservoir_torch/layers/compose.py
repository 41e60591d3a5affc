"""Layers made of layers. Their state is a tuple, with each part's own."""

from collections.abc import Iterator
from itertools import chain, pairwise
from typing import Any, Self, cast, final

import torch
from torch import Tensor, nn

from reservoir_torch.kernels.stages import Square
from reservoir_torch.layers.layer import Changes, Layer, State, running, takes_packed
from reservoir_torch.layers.lowering import Lowering, Slots
from reservoir_torch.layers.reservoir import Reservoir
from reservoir_torch.layers.settings import ELSEWHERE, scaling_for
from reservoir_torch.layers.stepwise import Stepwise, width_of
from reservoir_torch.support import checks
from reservoir_torch.support.aliases import PerSequence
from reservoir_torch.support.configured import Configured, Settings

type Part = Layer | nn.Module  # a plain module is applied at each step


def as_layer(part: Part, input_size: int | None = None) -> Layer:
    if not isinstance(part, Layer):
        return Stepwise(part, width_of(part) or input_size)
    for name in ("input_size", "size"):
        if not hasattr(part, name):
            raise ValueError(f"a {type(part).__name__} must set self.{name}")
    return part


def checked_layer(part: Part, input_size: int | None = None) -> Layer:
    layer = as_layer(part, input_size)
    if layer.feedback_size:
        raise ValueError("a reservoir with feedback can only be in an ESN")
    return layer


def _has_weights(layer: Layer) -> bool:
    tensors = chain(layer.parameters(), layer.buffers())
    return any(tensor.is_floating_point() and tensor.numel() for tensor in tensors)


def _on_one_device(layers: list[Layer]) -> list[Layer]:
    """A part without weights, such as an NVAR, goes to the device of the others."""
    device = next(filter(_has_weights, layers), layers[0]).like.device
    return [
        layer if layer.like.device == device or _has_weights(layer) else layer.to(device)
        for layer in layers
    ]


class Composite(Layer, Configured):
    fixed: tuple[str, ...] = "input_size", "size"
    built_in = True
    elsewhere = ELSEWHERE

    def __init__(self, layers: list[Layer], size: int, input_size: int | None = None) -> None:
        super().__init__()
        if not layers:
            raise ValueError(f"{type(self).__name__} needs at least one layer")
        for place, layer in enumerate(_on_one_device(layers)):
            self.add_module(str(place), layer)
        self.input_size = layers[0].input_size if input_size is None else input_size
        self.size = size
        self.causal = all(layer.causal for layer in layers)

    @property
    def layers(self) -> list[Layer]:
        """The layers that it is made of, in order."""
        return cast("list[Layer]", list(self._modules.values()))

    @property
    def like(self) -> Tensor:
        places = (layer.like for layer in self.layers if not isinstance(layer, Stepwise))
        return next(places, self.layers[0].like)

    def split(self, state: State, count: int) -> list[State]:
        """`state` as so many parts; None stands for the zero state of each."""
        if state is None:
            return [None] * count
        if not isinstance(state, tuple | list) or len(state) != count:
            raise ValueError(f"the state must be a tuple of {count}, as an earlier call gave")
        return list(state)

    def each(self, state: State) -> list[tuple[Layer, State]]:
        """Each layer, with its part of `state`."""
        layers = self.layers
        return list(zip(layers, self.split(state, len(layers)), strict=True))

    def walk(self, path: str = "") -> Iterator[tuple[str, Layer]]:
        yield path, self
        for place, layer in enumerate(self.layers):
            yield from layer.walk(f"{path}.{place}" if path else str(place))

    def listeners(self) -> Iterator[Layer]:
        for layer in self.layers:
            yield from layer.listeners()

    def rebuilt(self, changes: Changes, input_size: int) -> Layer:
        parts = (layer.rebuilt(changes, input_size) for layer in self.layers)
        return self.assemble(*parts, **self.settings())

    @classmethod
    def assemble(cls, *parts: Any, **settings: Any) -> Self:
        """From its parts and `settings()`, as a saved file has them."""
        return cls(*parts, **settings)


@final
class Deep(Composite):
    """Each layer is fed the one before. The features are all of theirs, or the last one's alone.

    A later reservoir that was given no `input_scaling` gets one that suits the width of its input.
    """

    fixed = *Composite.fixed, "concatenate"

    def __init__(self, *parts: Part, concatenate: bool = True) -> None:
        layers: list[Layer] = []
        for part in parts:
            layers.append(checked_layer(part, layers[-1].size if layers else None))
        for place, (earlier, later) in enumerate(pairwise(layers), 1):
            if later.input_size != earlier.size:
                raise ValueError(
                    f"layer {place} takes {later.input_size}, but is fed {earlier.size}"
                )
        shown = layers if checks.flag("concatenate", concatenate) else layers[-1:]
        super().__init__(layers, sum(layer.size for layer in shown))
        self.concatenate = concatenate
        for layer in layers[1:]:
            for listener in layer.listeners():
                if isinstance(listener, Reservoir) and listener.default_scaling:
                    listener.input_scaling = scaling_for(listener.input_size)
                    listener.default_scaling = True

    @takes_packed
    def forward(
        self, u: Tensor, state: State = None, lengths: PerSequence | None = None, **position: Any
    ) -> tuple[Tensor, State]:
        """From `u` (B, T, input_size): features (B, T, size), and each layer's last state."""
        features = []
        lasts = []
        for layer, first in self.each(state):
            u, last = layer.run(u, first, lengths, position)
            features.append(u)
            lasts.append(last)
        return torch.cat(features, -1) if self.concatenate else u, tuple(lasts)

    def lower(self, lowering: Lowering, source: int, target: int) -> Slots:
        slots = []
        for place, layer in enumerate(self.layers, 1):
            shown = self.concatenate or place == len(self._modules)
            output = target if shown else lowering.hidden(layer.size)
            slots.append(layer.lower(lowering, source, output))
            source = output
            target += layer.size if shown else 0
        return slots

    def listeners(self) -> Iterator[Layer]:
        return self.layers[0].listeners()

    def rebuilt(self, changes: Changes, input_size: int) -> "Deep":
        layers: list[Layer] = []
        for layer in self.layers:
            layers.append(layer.rebuilt(changes, layers[-1].size if layers else input_size))
        return Deep(*layers, concatenate=self.concatenate)

    def settings(self) -> Settings:
        return {"concatenate": self.concatenate}


@final
class Parallel(Composite):
    """The features of layers that are all fed the same input."""

    def __init__(self, *parts: Part) -> None:
        width = next((part.input_size for part in parts if isinstance(part, Layer)), None)
        layers = [checked_layer(part, width) for part in parts]
        super().__init__(layers, sum(layer.size for layer in layers))
        if any(layer.input_size != self.input_size for layer in layers):
            raise ValueError("parallel layers need the same input_size")

    @takes_packed
    def forward(
        self, u: Tensor, state: State = None, lengths: PerSequence | None = None, **position: Any
    ) -> tuple[Tensor, State]:
        """From `u` (B, T, input_size): features (B, T, size), and each layer's last state."""
        results = [layer.run(u, first, lengths, position) for layer, first in self.each(state)]
        return torch.cat([x for x, _ in results], -1), tuple(last for _, last in results)

    def lower(self, lowering: Lowering, source: int, target: int) -> Slots:
        slots = []
        for layer in self.layers:
            slots.append(layer.lower(lowering, source, target))
            target += layer.size
        return slots


@final
class Reversed(Composite):
    """A layer run from each sequence's end to its start. The state is the layer's own."""

    def __init__(self, layer: Part) -> None:
        layer = checked_layer(layer)
        super().__init__([layer], layer.size)
        self.causal = False

    @takes_packed
    def forward(
        self, u: Tensor, state: State = None, lengths: PerSequence | None = None, **position: Any
    ) -> tuple[Tensor, State]:
        """From `u` (B, T, input_size): features (B, T, size), and the state at step 0."""
        u, batched = self.as_batch("the input", u, self.input_size)
        real = running(u, lengths)[..., 0]
        time = torch.arange(u.shape[1], device=u.device)
        order = torch.where(real, real.sum(1, keepdim=True) - 1 - time, time)
        places = torch.arange(u.shape[0], device=u.device)[:, None], order
        backwards = u[places] if batched else u[places][0]
        x, last = self.layers[0].run(backwards, state, lengths, position)
        return x[places] if batched else x[order[0]], last


@final
class Squared(Composite):
    """A layer's features, and then their squares. The state is the layer's own."""

    def __init__(self, layer: Part) -> None:
        layer = checked_layer(layer)
        super().__init__([layer], 2 * layer.size)

    @takes_packed
    def forward(
        self, u: Tensor, state: State = None, lengths: PerSequence | None = None, **position: Any
    ) -> tuple[Tensor, State]:
        """From `u` (B, T, input_size): features (B, T, size), and the layer's last state."""
        x, last = self.layers[0].run(u, state, lengths, position)
        return torch.cat([x, x.square()], -1), last

    def lower(self, lowering: Lowering, source: int, target: int) -> Slots:
        slots = self.layers[0].lower(lowering, source, target)
        half = self.size // 2
        lowering.stages.append(Square(target, target + half, half))
        return slots


def bidirectional(layer: Layer, backward: Layer | None = None) -> Parallel:
    """`layer` beside another, by default itself, that runs backwards."""
    return Parallel(layer, Reversed(layer if backward is None else backward))
