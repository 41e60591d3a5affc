"""Reservoirs in the place of `torch.nn.GRU`."""

from collections.abc import Sequence
from typing import Any, Self, final

import torch
from torch import Tensor, nn
from torch.nn.utils.rnn import PackedSequence
from torch.types import Device

from reservoir_torch.layers.compose import Parallel, Reversed
from reservoir_torch.layers.layer import Layer
from reservoir_torch.layers.reservoir import Reservoir
from reservoir_torch.layers.settings import ELSEWHERE, scaling_for
from reservoir_torch.support import checks
from reservoir_torch.support.aliases import PerSequence
from reservoir_torch.support.configured import Configured, Settings


@final
class ReservoirRNN(Configured):
    """Takes the arguments of `nn.GRU`, and gives its shapes, from frozen reservoirs.

    Args:
        learnable: settings for each reservoir to `learn`.
        seed: the first reservoir's; the others count on from it.
        settings: any others of a `Reservoir`.
    """

    adoptable = "bias", "batch_first", "dropout"
    elsewhere = ELSEWHERE

    def __init__(
        self,
        input_size: int,
        hidden_size: int,
        num_layers: int = 1,
        bias: bool = True,
        batch_first: bool = False,
        dropout: float = 0.0,
        bidirectional: bool = False,
        device: Device = None,
        dtype: torch.dtype | None = None,
        *,
        learnable: Sequence[str] = (),
        seed: int | None = None,
        **settings: Any,
    ) -> None:
        levels = []
        width = input_size
        learnable = [learnable] if isinstance(learnable, str) else learnable
        settings |= {"device": device, "dtype": dtype}
        if not bias:
            settings["bias_scaling"] = 0
        for level in range(checks.integer("num_layers", num_layers, 1, 1000)):
            options: Settings = {"input_scaling": scaling_for(width)} | settings
            directions: list[Layer] = []
            for direction in range(2 if bidirectional else 1):
                options["seed"] = None if seed is None else seed + 2 * level + direction
                reservoir = Reservoir(width, hidden_size, **options).learn(*learnable)
                directions.append(Reversed(reservoir) if direction else reservoir)
            levels.append(Parallel(*directions))
            width = levels[-1].size
        self._stack(*levels, bias=bool(bias), batch_first=bool(batch_first), dropout=dropout)

    def _stack(self, *levels: Parallel, bias: bool, batch_first: bool, dropout: float) -> Self:
        super().__init__()
        for place, level in enumerate(levels):
            self.add_module(str(place), level)
        self.bidirectional = len(levels[0].layers) == 2
        self.num_layers = len(levels)
        self.input_size = levels[0].input_size
        self.hidden_size = levels[0].layers[0].size
        self.bias = bias
        self.batch_first = batch_first
        self.dropout = dropout and checks.fraction("dropout", dropout)
        return self

    def forward(
        self,
        input: Tensor | PackedSequence,
        hx: Tensor | None = None,
        *,
        step: PerSequence | None = None,
    ) -> tuple[Tensor | PackedSequence, Tensor]:
        """The last layer's states, and `h_n`: (layers * directions, B, hidden_size).

        With noise, a carried `hx` needs `step`, as in `Reservoir.forward`.
        """
        directions = 2 if self.bidirectional else 1
        rows = directions * self.num_layers
        if hx is not None and hx.shape[0] != rows:
            raise ValueError(f"hx must have {rows} rows, got shape {hx.shape}")
        x = input if isinstance(input, PackedSequence) else checks.tensor("the input", input)
        x = self._with_axes_swapped(x)
        lasts = []
        for place, level in enumerate(self.children()):
            if place and self.dropout:
                x = self._dropped(x)
            first = directions * place
            state = None if hx is None else hx[first : first + directions].unbind()
            x, last = level(x, state, step=step)
            lasts += last
        x = self._with_axes_swapped(x)
        return x if isinstance(x, PackedSequence) else x.contiguous(), torch.stack(lasts)

    def _with_axes_swapped(self, x: Tensor | PackedSequence) -> Tensor | PackedSequence:
        """From the user's order of time and batch to the layers', or back."""
        if self.batch_first or isinstance(x, PackedSequence) or x.dim() != 3:
            return x
        return x.transpose(0, 1)

    def _dropped(self, x: Tensor | PackedSequence) -> Tensor | PackedSequence:
        if isinstance(x, PackedSequence):
            return x._replace(data=nn.functional.dropout(x.data, self.dropout, self.training))
        return nn.functional.dropout(x, self.dropout, self.training)

    def flatten_parameters(self) -> None:
        """There is nothing to do; code written for cuDNN's layers calls it."""

    def settings(self) -> Settings:
        return {name: getattr(self, name) for name in ("bias", "batch_first", "dropout")}

    @classmethod
    def assemble(cls, *parts: Parallel, **settings: Any) -> Self:
        """From its parts and `settings()`, as a saved file has them."""
        return cls.__new__(cls)._stack(*parts, **settings)
