"""Locally coupled reservoirs for fields that extend in space, after Pathak and others (2018)."""

from typing import Any, final

import torch
from torch import Tensor

from reservoir_torch.kernels.stages import Products
from reservoir_torch.layers.compose import Composite, checked_layer
from reservoir_torch.layers.layer import Changes, Layer, State, takes_packed
from reservoir_torch.layers.lowering import Lowering, Slots
from reservoir_torch.support import checks
from reservoir_torch.support.aliases import PerSequence
from reservoir_torch.support.configured import Settings


@final
class Local(Composite):
    """A ring of channels in equal `groups`, each of which has a state of `layer` to itself.

    A group is fed its own channels and `overlap` more on each side, so it has
    `layer.input_size - 2 * overlap` of them. In a `Network`, a readout for each group gives that
    group's share of the outputs. The state is a tuple, with each group's.
    """

    fixed = *Composite.fixed, "groups", "overlap"
    replaceable = ("overlap",)

    windows: Tensor

    def __init__(self, layer: Layer, groups: int, overlap: int) -> None:
        layer = checked_layer(layer)
        groups = checks.integer("groups", groups, 1, 100_000)
        overlap = checks.integer("overlap", overlap, 0, (layer.input_size - 1) // 2)
        share = layer.input_size - 2 * overlap
        super().__init__([layer], groups * layer.size, groups * share)
        self.groups = groups
        self.overlap = overlap
        starts = share * torch.arange(groups, device=self.like.device)[:, None] - overlap
        windows = (starts + torch.arange(layer.input_size, device=starts.device)) % self.input_size
        self.register_buffer("windows", windows, persistent=False)

    @takes_packed
    def forward(
        self, u: Tensor, state: State = None, lengths: PerSequence | None = None, **position: Any
    ) -> tuple[Tensor, State]:
        """From `u` (B, T, input_size): features (B, T, size), and each group's last state."""
        u, batched = self.as_batch("the input", u, self.input_size)
        u = u if batched else u[0]
        results = [
            self.layers[0].run(u[..., window], first, lengths, position)
            for window, first in zip(self.windows, self.split(state, self.groups), strict=True)
        ]
        return torch.cat([x for x, _ in results], -1), tuple(last for _, last in results)

    def lower(self, lowering: Lowering, source: int, target: int) -> Slots:
        layer = self.layers[0]
        windows = lowering.hidden(self.windows.numel())
        lowering.stages.append(Products(source, windows, self.windows.view(1, -1)))
        return [
            layer.lower(lowering, windows + group * layer.input_size, target + group * layer.size)
            for group in range(self.groups)
        ]

    def rebuilt(self, changes: Changes, input_size: int) -> "Local":
        overlap = checks.integer("overlap", changes.get(id(self), {}).get("overlap", self.overlap))
        layer = self.layers[0].rebuilt(changes, input_size // self.groups + 2 * overlap)
        return Local(layer, self.groups, overlap)

    def settings(self) -> Settings:
        return {"groups": self.groups, "overlap": self.overlap}
