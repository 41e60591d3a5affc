"""Nonlinear vector autoregression: the "next-generation" reservoir of Gauthier and others."""

import math
from collections.abc import Mapping
from itertools import combinations_with_replacement
from typing import Any, Self, final

import torch
from torch import Tensor
from torch.types import Device

from reservoir_torch.kernels.stages import Delay, Products
from reservoir_torch.layers.layer import Changes, Layer, running, takes_packed
from reservoir_torch.layers.lowering import Lowering, Slot
from reservoir_torch.readouts.summary import MAX_FEATURES
from reservoir_torch.support import checks
from reservoir_torch.support.aliases import PerSequence
from reservoir_torch.support.configured import Configured, Settings


@final
class NVAR(Layer, Configured):
    """The last `delays` inputs, `stride` steps apart, and then all their products of `order`.

    The state is the inputs that it still needs: (B, (delays - 1) * stride, input_size).
    """

    built_in = True
    replaceable = "delays", "order", "stride"
    fixed = "input_size", "size", *replaceable

    terms: Tensor
    blank: Tensor

    def __init__(
        self,
        input_size: int,
        delays: int = 2,
        order: int = 2,
        stride: int = 1,
        *,
        device: Device = None,
        dtype: torch.dtype | None = None,
    ) -> None:
        super().__init__()
        self.input_size = checks.integer("input_size", input_size, 1, MAX_FEATURES)
        self.delays = checks.integer("delays", delays, 1, MAX_FEATURES)
        self.order = checks.integer("order", order, 1, 16)
        self.stride = checks.integer("stride", stride, 1, 10**6 // delays)
        linear = input_size * delays
        products = math.comb(linear + order - 1, order) if order > 1 else 0
        self.size = checks.integer("the number of features", linear + products, 1, MAX_FEATURES)
        terms = list(combinations_with_replacement(range(linear), order))[:products]
        table = torch.tensor(terms, device=device, dtype=torch.long).view(-1, order).T
        self.register_buffer("terms", table.contiguous(), persistent=False)
        self.register_buffer(
            "blank", torch.zeros(0, device=device, dtype=checks.float_dtype(dtype))
        )

    @takes_packed
    def forward(
        self,
        u: Tensor,
        state: Tensor | None = None,
        lengths: PerSequence | None = None,
        **position: object,
    ) -> tuple[Tensor, Tensor]:
        """From `u` (B, T, input_size): features (B, T, size), and the state.

        That is the last inputs, (B, (delays - 1) * stride, input_size).
        """
        u, batched = self.as_batch("the input", u, self.input_size)
        if not torch.compiler.is_compiling():
            checks.lengths_of("the input", u, lengths)
        batch, steps, width = u.shape
        kept = (self.delays - 1) * self.stride
        if state is None:
            past = u.new_zeros(batch, kept, width)
        else:
            past, _ = self.as_batch("the state", state, width)
        if past.shape[:2] != (batch, kept):
            raise ValueError(f"the state must have shape {(batch, kept, width)}, got {past.shape}")
        real = None if lengths is None else running(u, lengths)
        line = torch.cat([past, u if real is None else u.where(real, 0)], 1)
        linear = torch.cat([line[:, n : n + steps] for n in range(kept, -1, -self.stride)], 2)
        products = linear[..., self.terms[0]]
        for place in range(1, self.order):
            products = products * linear[..., self.terms[place]]
        x = torch.cat([linear, products], 2)
        if real is None:
            last = line[:, steps:]
        else:
            places = real.sum(1, keepdim=True) + torch.arange(kept, device=u.device)[:, None]
            x = x * real
            last = line.gather(1, places.expand(-1, -1, width))
        return (x, last) if batched else (x[0], last[0])

    @property
    def like(self) -> Tensor:
        return self.blank

    def lower(self, lowering: Lowering, source: int, target: int) -> Slot:
        width = self.input_size
        slot = lowering.slot((self.delays - 1) * self.stride, width)
        lowering.stages.append(Delay(source, target, slot.start, width, self.delays, self.stride))
        if self.order > 1:
            lowering.stages.append(Products(target, target + width * self.delays, self.terms))
        return slot

    def rebuilt(self, changes: Changes, input_size: int) -> "NVAR":
        settings = self.settings() | {"input_size": input_size, **changes.get(id(self), {})}
        return NVAR(**settings, device=self.like.device, dtype=self.like.dtype)

    def settings(self) -> Settings:
        return {name: getattr(self, name) for name in ("input_size", "delays", "order", "stride")}

    @classmethod
    def restore(cls, settings: Mapping[str, Any], tensors: Mapping[str, Tensor]) -> Self:
        """The layer with these `settings()` and this `state_dict()`."""
        return cls(**settings, dtype=tensors["blank"].dtype)

    def extra_repr(self) -> str:
        return ", ".join(f"{name}={value}" for name, value in self.settings().items())
