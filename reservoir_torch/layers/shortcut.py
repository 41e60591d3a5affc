"""When a reservoir's call can take the prepared way of `kernels.cpu.brief`."""

from typing import TYPE_CHECKING, Any, NamedTuple
from weakref import WeakKeyDictionary

import torch
from torch import Tensor

from reservoir_torch.kernels.cpu.brief import Brief
from reservoir_torch.kernels.cpu.launch import SMALL_BYTES
from reservoir_torch.support.configured import Revision

if TYPE_CHECKING:
    from reservoir_torch.layers.reservoir import Reservoir


class _Prepared(NamedTuple):
    revision: object
    addresses: list[int]  # of the buffers, which can be swapped with no revision
    brief: Brief | None

    def serves(self, addresses: list[int]) -> bool:
        if self.revision is not Revision.current or self.addresses != addresses:
            return False
        return self.brief is None or self.brief.is_current()


# Not in the module, which is copied and pickled.
_prepared = WeakKeyDictionary["Reservoir", _Prepared]()


def _is_plain(value: object) -> bool:
    return type(value) is Tensor and value.is_cpu and not value.requires_grad


def _brief(reservoir: "Reservoir", buffers: list[Tensor]) -> Brief | None:
    if reservoir.learned or reservoir.feedback_size or reservoir.noise:
        return None
    if not all(map(_is_plain, buffers)) or sum(tensor.nbytes for tensor in buffers) > SMALL_BYTES:
        return None
    return Brief(reservoir.kernel_weights(), reservoir.controls)


def run(reservoir: "Reservoir", u: Tensor, state: Tensor | None) -> tuple[Tensor, Tensor] | None:
    """As `reservoir(u, state)`, or None."""
    if torch.compiler.is_compiling() or torch.jit.is_tracing():
        return None
    like = reservoir.like
    given = (like, u) if state is None else (like, u, state)
    if not all(_is_plain(tensor) and tensor.dtype == like.dtype for tensor in given):
        return None
    if like.dtype not in (torch.float32, torch.float64):
        return None
    buffers: list[Any] = [*reservoir._buffers.values()]
    addresses = [tensor.data_ptr() for tensor in buffers]
    known = _prepared.get(reservoir)
    if known is None or not known.serves(addresses):
        known = _Prepared(Revision.current, addresses, _brief(reservoir, buffers))
        _prepared[reservoir] = known
    return known.brief(u, state) if known.brief else None
