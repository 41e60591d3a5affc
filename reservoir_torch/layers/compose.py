"""Layers made of layers. Their state is a tuple, with each part's own."""

from itertools import pairwise
from typing import Any, Self, final

import torch
from torch import Tensor

from reservoir_torch import checks
from reservoir_torch.layers.layer import Layer, checked_layer, running, takes_packed


class Composite(Layer):
    def __init__(self, *layers: Layer) -> None:
        super().__init__()
        if not layers:
            raise ValueError(f"{type(self).__name__} needs at least one layer")
        for place, layer in enumerate(layers):
            self.add_module(str(place), checked_layer(layer))
        self.input_size, self.size = layers[0].input_size, sum(layer.size for layer in layers)
        self.causal = all(layer.causal for layer in layers)

    @property
    def layers(self) -> list[Any]:
        return list(self._modules.values())

    def each(self, state: Any) -> list[tuple[Any, Any]]:
        layers = self.layers
        if state is not None and (not isinstance(state, tuple | list) or len(state) != len(layers)):
            raise ValueError(f"the state must be a tuple of {len(layers)}, as an earlier call gave")
        return [(layer, None if state is None else state[n]) for n, layer in enumerate(layers)]

    def settings(self) -> dict[str, Any]:
        return {}

    @classmethod
    def assemble(cls, *parts: Any, **settings: Any) -> Self:
        return cls(*parts, **settings)


@final
class Deep(Composite):
    """Each layer is fed the one before. The features are all of theirs, or the last one's alone."""

    def __init__(self, *layers: Layer, concatenate: bool = True) -> None:
        super().__init__(*layers)
        for place, (earlier, later) in enumerate(pairwise(layers), 1):
            if later.input_size != earlier.size:
                raise ValueError(
                    f"layer {place} takes {later.input_size}, but is fed {earlier.size}"
                )
        self.concatenate = checks.flag("concatenate", concatenate)
        self.size = self.size if concatenate else layers[-1].size

    @takes_packed
    def forward(self, u: Tensor, state: Any = None, lengths: Any = None, **position: Any) -> Any:
        features, lasts = [], []
        for layer, own in self.each(state):
            u, last = layer(u, own, lengths, **position)
            features.append(u)
            lasts.append(last)
        return torch.cat(features, -1) if self.concatenate else u, tuple(lasts)

    def settings(self) -> dict[str, Any]:
        return {"concatenate": self.concatenate}


@final
class Parallel(Composite):
    """The features of layers that are all fed the same input."""

    def __init__(self, *layers: Layer) -> None:
        super().__init__(*layers)
        if any(layer.input_size != self.input_size for layer in layers):
            raise ValueError("parallel layers need the same input_size")

    @takes_packed
    def forward(self, u: Tensor, state: Any = None, lengths: Any = None, **position: Any) -> Any:
        results = [layer(u, own, lengths, **position) for layer, own in self.each(state)]
        return torch.cat([x for x, _ in results], -1), tuple(last for _, last in results)


@final
class Reversed(Composite):
    """A layer run from each sequence's end to its start. The state is the layer's own."""

    def __init__(self, layer: Layer) -> None:
        super().__init__(layer)
        self.causal = False

    @takes_packed
    def forward(self, u: Tensor, state: Any = None, lengths: Any = None, **position: Any) -> Any:
        u, batched = self.as_batch("the input", u, self.input_size)
        real, time = running(u, lengths)[..., 0], torch.arange(u.shape[1], device=u.device)
        order = torch.where(real, real.sum(1, keepdim=True) - 1 - time, time)
        places = torch.arange(u.shape[0], device=u.device)[:, None], order
        x, last = self.layers[0](u[places] if batched else u[places][0], state, lengths, **position)
        return x[places] if batched else x[order[0]], last


@final
class Squared(Composite):
    """A layer's features, and then their squares. The state is the layer's own."""

    def __init__(self, layer: Layer) -> None:
        super().__init__(layer)
        self.size *= 2

    @takes_packed
    def forward(self, u: Tensor, state: Any = None, lengths: Any = None, **position: Any) -> Any:
        x, last = self.layers[0](u, state, lengths, **position)
        return torch.cat([x, x.square()], -1), last


def bidirectional(layer: Layer, backward: Layer | None = None) -> Parallel:
    """`layer` beside another, by default itself, that runs backwards."""
    return Parallel(layer, Reversed(layer if backward is None else backward))
