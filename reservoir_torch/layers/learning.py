"""Settings as parameters, in forms that stay valid whatever an optimiser makes of them."""

from typing import Any, Self

import torch
from torch import Tensor, nn

from reservoir_torch.kernels import CONTROLS

NAMES = "spectral_radius", "leak_rate", "input_scaling"


def raw(name: str, controls: Tensor) -> Tensor:
    value = controls[CONTROLS.index(name)]
    return -value.log() if name == "leak_rate" else value.clone()


def _value(name: str, raw: Tensor) -> Tensor:
    if name == "input_scaling":
        return raw
    size = raw.where(raw >= 0, -raw)  # abs has no gradient at 0, where a leak of 1 starts
    return (-size.clamp(max=20)).exp() if name == "leak_rate" else size


def controls(learned: nn.ParameterDict, fixed: Tensor) -> Tensor:
    pairs = zip(CONTROLS, fixed.unbind(), strict=True)
    return torch.stack([_value(n, learned[n]) if n in learned else value for n, value in pairs])


class _Learned:
    """Stands in for a reservoir's attribute once that is learned."""

    def __set_name__(self, _: type, name: str) -> None:
        self.name = name

    def __get__(self, reservoir: Any, _: type | None = None) -> Self | float | tuple[float, ...]:
        if reservoir is None:
            return self
        value = _value(self.name, reservoir.learned[self.name].detach())
        given = reservoir._given[self.name]
        if isinstance(given, tuple):
            largest = max(map(abs, given), default=0.0)
            return tuple(float(value) * (scale / largest if largest else 1) for scale in given)
        return float(value)


def learnable() -> Any:
    """The default of a reservoir's attribute that can be learned, whatever its type."""
    return _Learned()
