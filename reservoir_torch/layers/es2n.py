"""The edge-of-stability echo state network of Ceni and Gallicchio."""

from collections.abc import Iterator
from typing import Any, Self, cast, final

import torch
from torch import Tensor

from reservoir_torch import kernels
from reservoir_torch.layers import migration
from reservoir_torch.layers.compose import Composite
from reservoir_torch.layers.layer import Changes, Layer, takes_packed
from reservoir_torch.layers.lowering import Lowering, Slot
from reservoir_torch.layers.reservoir import Reservoir
from reservoir_torch.layers.settings import CUSTOM
from reservoir_torch.support import checks
from reservoir_torch.support.aliases import PerSequence
from reservoir_torch.weights.links import rotation_diagonals

_PLAIN = {"activation": "tanh", "leak_rate": 1, "leak_spread": 1, "noise": 0, "feedback_size": 0}


def _draw(rotation: str, reservoir: Reservoir) -> Tensor:
    if checks.choice("rotation", rotation, ("orthogonal", "ring")) == "ring":
        return reservoir.like.new_ones(1, reservoir.size)
    drawn = Reservoir(
        0, reservoir.size, topology=rotation, seed=reservoir.seed, dtype=torch.float64, device="cpu"
    )
    matrix = drawn.dense_weights().recurrent
    # Exactly, and not to the 0.1% of a measured radius.
    return rotation_diagonals(matrix / matrix[0].norm())


@final
class ES2N(Composite):
    """x[t] = p tanh(W x[t-1] + W_in u[t] + b) + (1 - p) O x[t-1], with O orthogonal.

    Args:
        reservoir: gives W, W_in and b. It is copied, and the copy's leak rate is p.
        proximity: p. The smaller, the nearer the edge of stability, and the longer the memory.
        rotation: O's topology: "orthogonal", or "ring", which is far faster.
    """

    replaceable = (*(name for name in Reservoir.replaceable if name not in _PLAIN), "proximity")

    rotation: Tensor

    def __init__(
        self, reservoir: Reservoir, proximity: float = 0.05, rotation: str = "orthogonal"
    ) -> None:
        checks.instance("reservoir", reservoir, Reservoir)
        for name, default in _PLAIN.items():
            if getattr(reservoir, name) != default:
                raise ValueError(f"an ES2N's reservoir must have the default {name}")
        if reservoir.learned:
            raise ValueError("an ES2N's reservoir cannot have learnable settings")
        copy = reservoir.replace(leak_rate=checks.fraction("proximity", proximity))
        self._wrap(copy, _draw(rotation, reservoir))

    def _wrap(self, reservoir: Reservoir, rotation: Tensor) -> Self:
        super().__init__([reservoir], reservoir.size)
        self.register_buffer("rotation", self._checked(rotation))
        return self

    def _checked(self, rotation: Tensor) -> Tensor:
        if rotation.shape not in ((1, self.size), (self.size, self.size)):
            raise ValueError(f"the rotation is not that of {self.size} units")
        return checks.finite(
            "the rotation", rotation.to(self.like.dtype).to(self.like.device, copy=True)
        )

    @property
    def _reservoir(self) -> Reservoir:
        return cast(Reservoir, self.layers[0])

    @property
    def proximity(self) -> float:
        """The share of the nonlinear part in each step, which is the reservoir's leak."""
        return cast(float, self._reservoir.leak_rate)

    @proximity.setter
    def proximity(self, value: float) -> None:
        self._reservoir.leak_rate = checks.fraction("proximity", value)

    def kernel_weights(self) -> kernels.Weights:
        """The reservoir's, with the rotation."""
        return self._reservoir.kernel_weights()._replace(rotation=self.rotation[None])

    @takes_packed
    def forward(
        self,
        u: Tensor,
        state: Tensor | None = None,
        lengths: PerSequence | None = None,
        **position: Any,
    ) -> tuple[Tensor, Tensor]:
        """From `u` (B, T, input_size): states (B, T, size), and the last one (B, size)."""
        u, batched = self.as_batch("the input", u, self.input_size)
        weights = self.kernel_weights()
        return self._reservoir.drive_with(weights, u, batched, state, lengths, **position)

    def lower(self, lowering: Lowering, source: int, target: int) -> Slot:
        return lowering.recur(self._reservoir, self, source, target)

    def walk(self, path: str = "") -> Iterator[tuple[str, Layer]]:
        yield path, self  # it takes its reservoir's settings as its own

    def rebuilt(self, changes: Changes, input_size: int) -> "ES2N":
        settings = dict(changes.get(id(self), {}))
        old = self._reservoir
        proximity = settings.pop("proximity", self.proximity)
        settings["leak_rate"] = checks.fraction("proximity", proximity)
        new = old.replace(**{"input_size": input_size, **settings})
        rotation = self.rotation
        if new.topology != CUSTOM and (new.size, new.seed) != (old.size, old.seed):
            rotation = _draw("ring" if len(rotation) == 1 else "orthogonal", new)
        return ES2N.around(new, rotation)

    @classmethod
    def around(cls, reservoir: Reservoir, rotation: Tensor) -> Self:
        """From what it stores."""
        checks.instance("an ES2N's part", reservoir, Reservoir)
        return cls.__new__(cls)._wrap(reservoir, rotation)

    def _load_from_state_dict(self, state: dict[str, Any], prefix: str, *rest: Any) -> None:
        if prefix + "rotation" not in state and prefix + "0.radius" in state:
            migration.undouble_state_dict(state, prefix, self._reservoir)
        if prefix + "rotation" in state:  # a ring's has another shape
            self.rotation = self._checked(state[prefix + "rotation"])
        super()._load_from_state_dict(state, prefix, *rest)
