"""What every layer is."""

import inspect
from collections.abc import Callable, Iterator, Mapping
from functools import wraps
from itertools import chain
from typing import Any, ClassVar, TypeVar

import torch
from torch import Tensor, nn
from torch.nn.utils.rnn import PackedSequence, pack_padded_sequence, pad_packed_sequence

from reservoir_torch.layers.lowering import Lowering, NoStages, Slots
from reservoir_torch.support import checks

Forward = TypeVar("Forward", bound=Callable[..., Any])
State = Any
"""A tensor, a tuple of states, or whatever a user's layer likes."""
Changes = Mapping[int, Mapping[str, Any]]
"""New settings, by the `id` of the layer that they are for."""

POSITION = "step", "sequence_ids", "seed", "controls"


def _position_taken_by(forward: Callable[..., Any]) -> tuple[str, ...]:
    parameters = inspect.signature(forward).parameters
    takes_any = any(one.kind is one.VAR_KEYWORD for one in parameters.values())
    return tuple(name for name in POSITION if takes_any or name in parameters)


class Layer(nn.Module):
    """`layer(u, state=None, lengths=None) -> (features, state)`, as `Reservoir.forward` has it.

    A layer of your own sets `input_size` and `size`, and has that `forward`. It is also given
    `step` and `sequence_ids`, if it takes them.
    """

    input_size: int
    size: int  # features at each step
    causal = True  # whether a step depends on earlier ones alone, so that it can run in pieces
    feedback_size = 0
    groups = 1  # shares of the features that are each for one share of the outputs
    replaceable: ClassVar[tuple[str, ...]] = ()  # settings that `rebuilt` takes

    _takes: ClassVar[tuple[str, ...]] = ()
    _place: Tensor

    def __init__(self) -> None:
        super().__init__()
        self.register_buffer("_place", torch.empty(0), persistent=False)  # which follows `.to`

    def __init_subclass__(cls) -> None:
        # Found now, since a compiler cannot trace `inspect`.
        cls._takes = _position_taken_by(cls.forward)

    @property
    def like(self) -> Tensor:
        """A tensor of the layer's dtype, on its device."""
        tensors = chain(self.parameters(), self.buffers())
        own = (one for one in tensors if one.is_floating_point() and one is not self._place)
        return next(own, self._place)

    def run(self, u: Tensor, state: State, lengths: Any, position: Mapping[str, Any]) -> Any:
        """Call it with as much of POSITION as it takes."""
        given = {k: v for k, v in position.items() if k in self._takes or k not in POSITION}
        return self(u, state, lengths, **given)

    def lower(self, lowering: Lowering, source: int, target: int) -> Slots:
        """Add the stages that read the input at `source` and write the features to `target`."""
        raise NoStages

    def walk(self, path: str = "") -> Iterator[tuple[str, "Layer"]]:
        """This layer and its parts, with their dotted paths."""
        yield path, self

    def listeners(self) -> Iterator["Layer"]:
        """The parts that hear the input itself."""
        yield self

    def rebuilt(self, changes: Changes, input_size: int) -> "Layer":
        if input_size != self.input_size:
            raise ValueError(f"a {type(self).__name__} takes {self.input_size}, not {input_size}")
        return self

    def as_batch(self, name: str, values: Any, width: int | None) -> tuple[Tensor, bool]:
        """`values` as (B, T, width) in this layer's dtype, and whether it had a batch axis."""
        values, like = checks.tensor(name, values), self.like
        check_shape(name, values, width)
        values = values.to(like.device, checks.float_dtype(like.dtype))
        return (values, True) if values.dim() == 3 else (values[None], False)


def check_shape(name: str, values: Tensor, width: int | None) -> None:
    if values.dim() not in (2, 3) or width not in (None, values.shape[-1]):
        size = "channels" if width is None else width
        raise ValueError(
            f"{name} must have shape (batch, steps, {size}) or (steps, {size}), "
            f"got {tuple(values.shape)}"
        )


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


def map_tensors(function: Callable[[Tensor], Tensor], state: State) -> State:
    if isinstance(state, tuple | list):
        return tuple(map_tensors(function, part) for part in state)
    return function(state) if isinstance(state, Tensor) else state
