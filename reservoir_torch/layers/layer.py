"""What every layer is."""

from collections.abc import Callable
from functools import wraps
from typing import Any, TypeVar

import torch
from torch import Tensor, nn
from torch.nn.utils.rnn import PackedSequence, pack_padded_sequence, pad_packed_sequence

from reservoir_torch import checks

Forward = TypeVar("Forward", bound=Callable[..., Any])


class Layer(nn.Module):
    """`layer(u, state=None, lengths=None) -> (features, state)`, as `Reservoir.forward` has it.

    Layers of layers also pass on its `step` and `sequence_ids`.
    """

    input_size: int
    size: int  # features at each step
    causal = True  # whether a step depends on earlier ones alone, so that it can run in pieces

    @property
    def like(self) -> Tensor:
        """A tensor of the layer's dtype, on its device."""
        return next(buffer for buffer in self.buffers() if buffer.is_floating_point())

    def as_batch(self, name: str, values: Any, width: int | None) -> tuple[Tensor, bool]:
        """`values` as (B, T, width) in this layer's dtype, and whether it had a batch axis."""
        values, like = checks.tensor(name, values), self.like
        if values.dim() not in (2, 3) or width not in (None, values.shape[-1]):
            size = "channels" if width is None else width
            raise ValueError(
                f"{name} must have shape (batch, steps, {size}) or (steps, {size}), "
                f"got {tuple(values.shape)}"
            )
        values = values.to(like.device, checks.float_dtype(like.dtype))
        return (values, True) if values.dim() == 3 else (values[None], False)


def checked_layer(layer: Any) -> Layer:
    if not isinstance(layer, Layer):
        raise ValueError(f"a layer such as a Reservoir is needed, got a {type(layer).__name__}")
    if getattr(layer, "feedback_size", 0):
        raise ValueError("a reservoir with feedback can only be in an ESN")
    return layer


def running(u: Tensor, lengths: Any) -> Tensor:
    """(..., T, 1) whether each step of `u` (..., T, K) is within its sequence's length."""
    if lengths is None:
        return u.new_ones(*u.shape[:-1], 1, dtype=torch.bool)
    time, ends = (
        torch.arange(u.shape[-2], device=u.device),
        torch.as_tensor(lengths, device=u.device),
    )
    return (time < ends[..., None]).expand(u.shape[:-1])[..., None]


def takes_packed(forward: Forward) -> Forward:
    """Lets a `forward(u, state, lengths)` take and return a PackedSequence."""

    @wraps(forward)
    def either(self: Any, u: Any, state: Any = None, lengths: Any = None, **options: Any) -> Any:
        if not isinstance(u, PackedSequence):
            return forward(self, u, state, lengths, **options)
        if lengths is not None:
            raise ValueError("a PackedSequence has its own lengths")
        padded, lengths = pad_packed_sequence(u, batch_first=True)
        out, last = forward(self, padded, state, lengths, **options)
        if u.sorted_indices is not None:  # its own order, which ties in length leave open
            out, lengths = out[u.sorted_indices], lengths[u.sorted_indices.cpu()]
        return PackedSequence(pack_padded_sequence(out, lengths, True).data, *u[1:]), last

    return either  # type: ignore[return-value]
