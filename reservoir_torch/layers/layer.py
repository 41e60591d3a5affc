"""What every layer is."""

import inspect
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from copy import deepcopy
from functools import wraps
from itertools import chain, pairwise
from typing import Any, ClassVar

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor, nn
from torch.nn.utils.rnn import PackedSequence, pack_padded_sequence, pad_packed_sequence
from torch.utils._pytree import tree_map, tree_map_only

from reservoir_torch.layers.lowering import Lowering, NoStages, Slots
from reservoir_torch.support import checks
from reservoir_torch.support.aliases import PerSequence

type State = Tensor | tuple[State, ...] | list[State] | Mapping[Any, State] | None
"""What a layer carries from call to call. None is the zero state."""

type Changes = Mapping[int, Mapping[str, Any]]
"""New settings, by the `id` of the layer that they are for."""

POSITION = "step", "sequence_ids", "seed", "controls"


def _position_taken_by(forward: Callable[..., object]) -> tuple[str, ...]:
    parameters = inspect.signature(forward).parameters
    takes_any = any(parameter.kind is parameter.VAR_KEYWORD for parameter in parameters.values())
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

    built_in: ClassVar[bool] = False  # whether it minds lengths, and takes input with no batch axis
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
        weights = (
            tensor for tensor in tensors if tensor.is_floating_point() and tensor is not self._place
        )
        return next(weights, self._place)

    def run(
        self, u: Tensor, state: State, lengths: PerSequence | None, position: Mapping[str, object]
    ) -> tuple[Tensor, State]:
        """Call it with as much of POSITION as it takes, and with what it knows how to handle."""
        given = {k: v for k, v in position.items() if k in self._takes or k not in POSITION}
        if self.built_in:
            return self(u, state, lengths, **given)
        if u.dim() == 2:
            state = map_tensors(lambda part: part[None], state)
            x, last = self.run(u[None], state, lengths, position)
            return x[0], map_tensors(lambda part: part[0], last)
        if lengths is None or not self.causal or torch.compiler.is_compiling():
            return self(u, state, lengths, **given)
        return self._between_ends(u, state, checks.lengths_within("the input", u, lengths), given)

    def _between_ends(
        self, u: Tensor, state: State, lengths: np.ndarray, position: dict[str, Any]
    ) -> tuple[Tensor, State]:
        """From one sequence's end to the next, so that padding moves no state."""
        step = position.get("step")
        pieces = []
        for start, end in pairwise(sorted({0, *lengths.tolist(), u.shape[1]})):
            going = torch.from_numpy(lengths > start).to(u.device)
            if "step" in position:
                position["step"] = start + (0 if step is None else step)
            x, new = self(u[:, start:end].where(going[:, None, None], 0), state, None, **position)
            pieces.append(x.where(going[:, None, None], 0))
            state = _where(going, new, state)
        return torch.cat(pieces, 1) if pieces else u.new_zeros(len(u), 0, self.size), state

    def lower(self, lowering: Lowering, source: int, target: int) -> Slots:
        """Add the stages that read the input at `source` and write the features to `target`."""
        raise NoStages

    def walk(self, path: str = "") -> Iterator[tuple[str, "Layer"]]:
        """This layer and its parts, with their dotted paths."""
        yield path, self

    def listeners(self) -> Iterator["Layer"]:
        """The parts that are fed the input itself."""
        yield self

    def rebuilt(self, changes: Changes, input_size: int) -> "Layer":
        """A layer like this one for `input_size` channels, with the `changes` of its parts."""
        if input_size != self.input_size:
            raise ValueError(f"a {type(self).__name__} takes {self.input_size}, not {input_size}")
        return deepcopy(self)

    def as_batch(self, name: str, values: ArrayLike, width: int | None) -> tuple[Tensor, bool]:
        """`values` as (B, T, width) in this layer's dtype, and whether it had a batch axis."""
        values = checks.tensor(name, values)
        like = self.like
        check_shape(name, values, width)
        values = values.to(like.device, checks.float_dtype(like.dtype))
        return (values, True) if values.dim() == 3 else (values[None], False)


@contextmanager
def evaluating(layers: Iterable[nn.Module]) -> Iterator[None]:
    """With no dropout or the like, whatever their mode."""
    training = [part for layer in layers for part in layer.modules() if part.training]
    try:
        for part in training:
            part.__dict__["training"] = False  # which is no change of a setting
        yield
    finally:
        for part in training:
            part.__dict__["training"] = True


def check_shape(name: str, values: Tensor, width: int | None) -> None:
    if values.dim() not in (2, 3) or width not in (None, values.shape[-1]):
        size = "channels" if width is None else width
        raise ValueError(
            f"{name} must have shape (batch, steps, {size}) or (steps, {size}), "
            f"got {tuple(values.shape)}"
        )


def running(u: Tensor, lengths: PerSequence | None) -> Tensor:
    """(..., T, 1) whether each step of `u` (..., T, K) is within its sequence's length."""
    if lengths is None:
        return u.new_ones(*u.shape[:-1], 1, dtype=torch.bool)
    time = torch.arange(u.shape[-2], device=u.device)
    ends = torch.as_tensor(lengths, device=u.device)
    return (time < ends[..., None]).expand(u.shape[:-1])[..., None]


def takes_packed[Forward: Callable[..., tuple[Tensor, State]]](forward: Forward) -> Forward:
    """Lets a `forward(u, state, lengths)` take and return a PackedSequence."""

    @wraps(forward)
    def either(
        self: nn.Module,
        u: Tensor | PackedSequence,
        state: State = None,
        lengths: PerSequence | None = None,
        **options: object,
    ) -> tuple[Tensor | PackedSequence, State]:
        if not isinstance(u, PackedSequence):
            return forward(self, u, state, lengths, **options)
        if lengths is not None:
            raise ValueError("a PackedSequence has its own lengths")
        padded, lengths = pad_packed_sequence(u, batch_first=True)
        out, last = forward(self, padded, state, lengths, **options)
        if u.sorted_indices is not None:  # its own order, which ties in length leave open
            out = out[u.sorted_indices]
            lengths = lengths[u.sorted_indices.cpu()]
        data = pack_padded_sequence(out, lengths, batch_first=True).data
        return PackedSequence(data, u.batch_sizes, u.sorted_indices, u.unsorted_indices), last

    return either  # type: ignore[return-value]


def map_tensors[Nested: State](function: Callable[[Tensor], Tensor], state: Nested) -> Nested:
    return tree_map_only(Tensor, function, state)


def _where(going: Tensor, new: State, old: State) -> State:
    def choose(new: object, old: Tensor) -> object:
        if not isinstance(new, Tensor) or len(going) not in new.shape[:2]:
            return new
        axis = new.shape.index(len(going))  # the second, in torch's own recurrent layers
        return new.where(going.view(-1, *[1] * (new.dim() - axis - 1)), old)

    return tree_map(choose, new, map_tensors(torch.zeros_like, new) if old is None else old)
