"""The edge-of-stability echo state network of Ceni and Gallicchio."""

from typing import Any, Self, final

import torch
from torch import Tensor

from reservoir_torch import checks
from reservoir_torch.layers.compose import Composite
from reservoir_torch.layers.layer import takes_packed
from reservoir_torch.layers.reservoir import Reservoir

_SMALL = 2.0**-30  # tanh is linear here, even to float64


@final
class ES2N(Composite):
    """x[t] = p tanh(W x[t-1] + W_in u[t] + b) + (1 - p) O x[t-1], with O orthogonal.

    It runs as one reservoir of twice the size, whose state it carries: half the units hold the
    tanh, and half the other term, scaled down so far that their own tanh does nothing.

    Args:
        reservoir: gives W, W_in and b.
        proximity: p. The smaller, the nearer the edge of stability, and the longer the memory.
        rotation: O's topology: "orthogonal", or "ring", which is far faster.
    """

    def __init__(
        self, reservoir: Reservoir, proximity: float = 0.05, rotation: str = "orthogonal"
    ) -> None:
        p, like = (
            checks.fraction("proximity", proximity),
            checks.instance("reservoir", reservoir, Reservoir).like,
        )
        checks.choice("rotation", rotation, ("orthogonal", "ring"))
        plain = {
            "activation": "tanh",
            "leak_rate": 1,
            "leak_spread": 1,
            "noise": 0,
            "feedback_size": 0,
        }
        if other := [name for name, value in plain.items() if getattr(reservoir, name) != value]:
            raise ValueError(f"an ES2N's reservoir must have the default {other[0]}")
        if reservoir.learned:
            raise ValueError("an ES2N's reservoir cannot have learnable settings")
        options: Any = {"spectral_radius": 1, "seed": reservoir.seed, "dtype": torch.float64}
        turn = Reservoir(0, reservoir.size, topology=rotation, **options).dense_weights().recurrent
        # Exactly, and not to the 0.1% of a measured radius.
        turn = (turn / turn[0].norm() * (1 - p)).cpu()
        w, inputs, bias = (part.double().cpu() for part in reservoir.dense_weights()[:3])
        rows = [torch.cat([p * w, w / _SMALL], 1), torch.cat([p * _SMALL * turn, turn], 1)]
        doubled = (torch.cat([part, torch.zeros_like(part)]) for part in (inputs, bias))
        options = {
            "input_offset": reservoir.input_offset,
            "device": like.device,
            "dtype": like.dtype,
        }
        self._wrap(Reservoir.from_weights(torch.cat(rows), *doubled, **options), p)

    def _wrap(self, doubled: Reservoir, proximity: float) -> Self:
        super().__init__(doubled)
        self.size, self.proximity = doubled.size // 2, checks.fraction("proximity", proximity)
        return self

    @takes_packed
    def forward(self, u: Tensor, state: Any = None, lengths: Any = None, **position: Any) -> Any:
        both, last = self.layers[0](u, state, lengths, **position)
        return self.proximity * both[..., : self.size] + both[..., self.size :] / _SMALL, last

    def unfolded(self, weight: Tensor) -> Tensor:
        """Weights (O, size) on the features, as weights on the doubled reservoir's states."""
        return torch.cat([self.proximity * weight, weight / _SMALL], 1)

    def settings(self) -> dict[str, Any]:
        return {"proximity": self.proximity}

    @classmethod
    def assemble(cls, *parts: Any, **settings: Any) -> Self:
        return cls.__new__(cls)._wrap(*parts, **settings)
