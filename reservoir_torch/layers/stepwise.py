"""A plain torch module as a layer."""

from collections.abc import Callable
from typing import final

import torch
from torch import Tensor, nn

from reservoir_torch.layers.layer import Layer, State, evaluating, running, takes_packed
from reservoir_torch.support import checks
from reservoir_torch.support.aliases import PerSequence


@final
class Stepwise(Layer):
    """Applies a module or function from (rows, input_size) to (rows, size) at each step.

    It has no state. `input_size` may be left out if the module begins with an `nn.Linear`.
    """

    built_in = True

    def __init__(self, module: Callable[[Tensor], Tensor], input_size: int | None = None) -> None:
        super().__init__()
        if not callable(module) or isinstance(module, type):
            kind = type(module).__name__
            raise ValueError(f"a layer such as a Reservoir, or a module, is needed; got a {kind}")
        self.module = module
        input_size = width_of(module) if input_size is None else input_size
        if input_size is None:
            raise ValueError(
                f"the input size of a {type(module).__name__} is not known: "
                "give rt.Stepwise(module, input_size)"
            )
        self.input_size = checks.integer("input_size", input_size, 1)
        self.size = self._measure()

    @torch.no_grad()
    def _measure(self) -> int:
        try:
            with evaluating([self]):  # or a batch norm would learn from the probe
                rows = self.module(self.like.new_zeros(2, self.input_size))
        except RuntimeError as error:
            raise ValueError(f"the module cannot take {self.input_size} values: {error}") from error
        if not isinstance(rows, Tensor) or rows.dim() != 2 or len(rows) != 2:
            raise ValueError("the module must give one tensor (rows, size); or subclass rt.Layer")
        return rows.shape[1]

    @takes_packed
    def forward(
        self, u: Tensor, state: State = None, lengths: PerSequence | None = None
    ) -> tuple[Tensor, None]:
        """From `u` (B, T, input_size): features (B, T, size), and None, as it has no state."""
        u = checks.tensor("the input", u)
        like = self.like
        if like is not self._place or not u.is_floating_point():
            u = u.to(like)
        # A copy, since the module may work in place.
        u = u.clone() if lengths is None else u.where(running(u, lengths), 0)
        x = self.module(u.reshape(-1, self.input_size)).reshape(*u.shape[:-1], self.size)
        return x if lengths is None else x * running(x, lengths), None


def width_of(module: object) -> int | None:
    while isinstance(module, nn.Sequential) and len(module):
        module = module[0]
    return getattr(module, "in_features", None)
