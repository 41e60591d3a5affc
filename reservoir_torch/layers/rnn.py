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
from reservoir_torch.support.configured import Configured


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
        settings |= {"device": device, "dtype": dtype} | ({} if bias else {"bias_scaling": 0})
        for level in range(checks.integer("num_layers", num_layers, 1, 1000)):
            own: Any = {"input_scaling": scaling_for(width)} | settings
            ways: list[Layer] = []
            for way in range(1 + bool(bidirectional)):
                own["seed"] = None if seed is None else seed + 2 * level + way
                reservoir = Reservoir(width, hidden_size, **own).learn(*learnable)
                ways.append(Reversed(reservoir) if way else reservoir)
            levels.append(Parallel(*ways))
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
        self, input: Any, hx: Tensor | None = None, *, step: Any = None
    ) -> tuple[Any, Tensor]:
        """The last layer's states, and `h_n`: (layers * directions, B, hidden_size).

        With noise, a carried `hx` needs `step`, as in `Reservoir.forward`.
        """
        ways = 1 + self.bidirectional
        lasts = []
        if hx is not None and hx.shape[0] != ways * self.num_layers:
            raise ValueError(f"hx must have {ways * self.num_layers} rows, got shape {hx.shape}")
        packed = isinstance(input, PackedSequence)
        input = input if packed else checks.tensor("the input", input)
        turned = not (packed or self.batch_first) and input.dim() == 3
        x = input.transpose(0, 1) if turned else input
        for place, level in enumerate(self.children()):
            if place and self.dropout:
                dropped = nn.functional.dropout(
                    x.data if packed else x, self.dropout, self.training
                )
                x = x._replace(data=dropped) if packed else dropped
            own = None if hx is None else hx[ways * place : ways * (place + 1)].unbind()
            x, last = level(x, own, step=step)
            lasts += last
        return x.transpose(0, 1).contiguous() if turned else x, torch.stack(lasts)

    def flatten_parameters(self) -> None:
        """There is nothing to do; code written for cuDNN's layers calls it."""

    def settings(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in ("bias", "batch_first", "dropout")}

    @classmethod
    def assemble(cls, *parts: Any, **settings: Any) -> Self:
        """From its parts and `settings()`, as a saved file has them."""
        return cls.__new__(cls)._stack(*parts, **settings)
