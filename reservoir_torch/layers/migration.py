"""Version 0.1 stored an ES2N as one reservoir of twice the size. This reads its weights back."""

from torch import Tensor

from reservoir_torch.layers import buffers
from reservoir_torch.layers.reservoir import Reservoir
from reservoir_torch.layers.settings import CUSTOM
from reservoir_torch.support import checks
from reservoir_torch.weights.links import rotation_diagonals

_SMALL = 2.0**-30  # the factor on its second half, which held (1 - p) O x


def undoubled(doubled: Reservoir, proximity: float) -> tuple[Reservoir, Tensor]:
    """The ES2N's reservoir and rotation."""
    size = doubled.size // 2
    dense = doubled.dense_weights()
    kept = 1 - checks.fraction("proximity", proximity)
    reservoir = Reservoir.from_weights(
        dense.recurrent[:size, size:] * _SMALL,
        dense.input[:size],
        dense.bias[:size],
        leak_rate=proximity,
        input_offset=doubled.input_offset,
    )
    return reservoir, rotation_diagonals(dense.recurrent[size:, size:] / (kept or 1))


def undouble_state_dict(state: dict[str, Tensor], prefix: str, present: Reservoir) -> None:
    """Rewrite an ES2N's part of `state`. The `present` reservoir has the settings that it lacks."""
    assigned = present.assigned()
    settings = assigned | {
        "size": 2 * present.size,
        "topology": CUSTOM,
        "spectral_radius": float(state.pop(prefix + "0.radius")),
        "leak_rate": 1,
        "input_scaling": 1,
        "bias_scaling": 1,
    }
    tensors = {name: state[f"{prefix}0.{name}"] for name in buffers.NAMES}
    reservoir, rotation = undoubled(Reservoir.restore(settings, tensors), assigned["leak_rate"])
    state.update(reservoir.state_dict(prefix=prefix + "0."))
    state[prefix + "rotation"] = rotation
