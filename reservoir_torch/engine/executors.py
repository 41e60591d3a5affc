"""The two ways to take layers along lanes: as compiled stages, or by calling them."""

from collections.abc import Hashable, Sequence
from typing import cast, final

import numpy as np
import torch
from torch import Tensor

from reservoir_torch import kernels
from reservoir_torch.kernels import Loop, Program, op, reference, to_device
from reservoir_torch.kernels import layout as at
from reservoir_torch.layers.layer import Layer, State, evaluating, map_tensors
from reservoir_torch.layers.lowering import Lowering, NoStages, Slot, Slots
from reservoir_torch.layers.reservoir import Reservoir
from reservoir_torch.readouts.accumulate import chunk_shape
from reservoir_torch.support import checks
from reservoir_torch.support.aliases import Controls


def _lowered(layer: Layer) -> tuple[Lowering, Slots]:
    lowering = Lowering(layer.size, layer.input_size + layer.feedback_size)
    return lowering, layer.lower(lowering, layer.size, 0)


def shape_of(layer: Layer) -> Hashable:
    """Layers can run together if this is equal."""
    try:
        lowering, _ = _lowered(layer)
        return lowering.program().shape
    except NoStages:
        return layer.size


def executor_for(layers: Sequence[Layer]) -> "Compiled | Eager":
    try:
        return Compiled(layers)
    except NoStages:
        return Eager(layers)


@final
class Compiled:
    """Its state is one tensor (lanes, state size)."""

    def __init__(self, layers: Sequence[Layer]) -> None:
        lowerings, slots = zip(*map(_lowered, layers), strict=True)
        self.like = layers[0].like
        self.slots: Slots = slots[0]
        self.reservoirs: list[list[Reservoir]] = [lowering.reservoirs for lowering in lowerings]
        self.program = Program.stacked([lowering.program() for lowering in lowerings])
        self.seeds = np.array([model[0].seed if model else 0 for model in self.reservoirs])
        self.is_learning = any(part.learned for model in self.reservoirs for part in model)
        self._controls: Tensor | None = None

    def controls(self, given: Controls | None = None, batch: int = 1, steps: int = 1) -> Tensor:
        """(models, width); or with `given` ones, for one model, (B or 1, T or 1, width)."""
        first = self.reservoirs[0]
        if not first:
            if given:
                raise ValueError("controls are for reservoirs, and this layer has none")
            return self.like.new_zeros(len(self.reservoirs), 0)
        if given:
            parts = [reservoir.kernel_controls(given, batch, steps).detach() for reservoir in first]
            op.check_controls(parts[0])
            return torch.cat(parts, 2)
        if self._controls is None or self.is_learning:
            rows = [reservoir.controls for model in self.reservoirs for reservoir in model]
            joined = torch.cat(rows) if len(rows) > 1 else rows[0]
            self._controls = joined.detach().view(len(self.reservoirs), -1)
        return self._controls

    def forward_loop(
        self,
        lanes: np.ndarray,
        inputs: Tensor,
        state: State,
        out: Tensor,
        loop: Loop | None = None,
        given: Controls | None = None,
    ) -> tuple[Tensor, Tensor]:
        if given:
            controls = self.controls(given, len(lanes), len(inputs) // max(len(lanes), 1))
            batch, steps = controls.shape[:2]
            lanes[:, at.CONTROL] = np.arange(len(lanes)) * steps if batch > 1 else 0
            lanes[:, at.CONTROL_STRIDE] = 1 if steps > 1 else 0
            controls = controls.flatten(0, 1)
        else:
            controls = self.controls()
        if state is None:
            state = self.like.new_zeros(len(lanes), self.program.state_size)
        assert isinstance(state, Tensor)
        return kernels.forward_loop(self.program, lanes, inputs, controls, state, out, loop)

    def flat(self, state: State | np.ndarray, batch: int, batched: bool) -> Tensor:
        """From a state as the layer's `forward` has it."""
        flat = self.like.new_zeros(batch, self.program.state_size)

        def fill(slots: Slots, part: State | np.ndarray) -> None:
            if part is None:
                return
            if isinstance(slots, Slot):
                values = checks.tensor("the state", part).detach()
                shape = (batch, *slots.shape) if batched else slots.shape
                if values.shape != shape:
                    raise ValueError(
                        f"the state must have shape {shape}, got {tuple(values.shape)}"
                    )
                _view(flat, slots).copy_(values)
            else:
                if not isinstance(part, tuple | list) or len(part) != len(slots):
                    raise ValueError(
                        f"the state must be a tuple of {len(slots)}, as a call gave it"
                    )
                for inner_slots, inner_part in zip(slots, part, strict=True):
                    fill(inner_slots, inner_part)

        fill(self.slots, state)
        return checks.finite("the state", flat)

    def nested(self, flat: State, batched: bool = True) -> State:
        """The other way."""
        assert isinstance(flat, Tensor)

        def take(slots: Slots) -> State:
            if isinstance(slots, Slot):
                return _view(flat, slots) if batched else _view(flat, slots)[0]
            return tuple(map(take, slots))

        return take(self.slots)


def _view(flat: Tensor, slot: Slot) -> Tensor:
    end = slot.start + int(np.prod(slot.shape))
    return flat[:, slot.start : end].view(len(flat), *slot.shape)


@final
class Eager:
    """For layers of users, and for those that run backwards. Its state is a list, by model.

    Every model must have the same lanes.
    """

    def __init__(self, layers: Sequence[Layer]) -> None:
        self.layers = layers
        self.like = layers[0].like
        self.seeds = np.array([getattr(layer, "seed", 0) for layer in layers])

    def flat(self, state: State | np.ndarray, batch: int, batched: bool) -> list[State]:
        given = cast(State, state)  # an array is the layer's own to convert
        return [given if batched else map_tensors(lambda part: part[None], given)]

    def nested(self, flat: State, batched: bool = True) -> State:
        assert isinstance(flat, list)
        return flat[0] if batched else map_tensors(lambda part: part[0], flat[0])

    def forward_loop(
        self,
        lanes: np.ndarray,
        inputs: Tensor,
        state: State,
        out: Tensor,
        loop: Loop | None = None,
        given: Controls | None = None,
    ) -> tuple[list[State], Tensor]:
        if given:
            raise ValueError("with this layer, controls go to the model's forward alone")
        states: list[State] = list(state) if isinstance(state, list) else [None] * len(self.layers)
        shares = np.split(lanes, len(self.layers))
        closed = loop is not None and (loop.fed.shape[1] or len(loop.heads))
        if closed and not self.layers[0].causal:
            raise ValueError("a closed loop needs a causal layer")
        with torch.no_grad(), evaluating(self.layers):
            if closed:
                step = self._stepper(shares, states)
                return states, reference.follow(step, lanes, inputs, out, loop)
            for model, share in enumerate(shares):
                states[model] = self._open_loop(model, share, inputs, states[model], out, loop)
        return states, inputs.new_zeros(len(lanes), 0)

    def _call(
        self, model: int, lanes: np.ndarray, first: int, u: Tensor, state: State
    ) -> tuple[Tensor, State]:
        layer = self.layers[model]
        steps = u.shape[1]
        lengths = (lanes[:, at.LENGTH] - first).clip(0, steps)
        step = lanes[:, at.STEP] + first
        position = {
            "step": step if np.ptp(step) else int(step[0]),
            "sequence_ids": lanes[:, at.SEQUENCE],
        }
        ragged = None if (lengths == steps).all() else torch.from_numpy(lengths)
        try:
            result = layer.run(u, state, ragged, position)
        except checks.DivergenceError:  # so that one model of a sweep fails alone
            return u.new_full((*u.shape[:2], layer.size), torch.nan), state
        shape = (*u.shape[:2], layer.size)
        if not isinstance(result, tuple) or getattr(result[0], "shape", None) != shape:
            raise ValueError(f"a {type(layer).__name__} must return (features {shape}, state)")
        features, last = result
        return features.to(u.dtype), last

    def _stepper(self, shares: list[np.ndarray], states: list[State]) -> reference.Step:
        def step(channels: Tensor, now: reference.Moment) -> Tensor:
            features = []
            for model, u in enumerate(channels.nan_to_num(0, 0, 0).chunk(len(shares))):
                x, states[model] = self._call(
                    model, shares[model], now.t, u[:, None], states[model]
                )
                features.append(x[:, 0])
            return torch.cat(features)

        return step

    def _open_loop(
        self,
        model: int,
        lanes: np.ndarray,
        inputs: Tensor,
        state: State,
        out: Tensor,
        loop: Loop | None,
    ) -> State:
        """In pieces of time, or if the layer needs whole sequences, of the batch."""
        layer = self.layers[model]
        longest = int(lanes[:, at.LENGTH].max(initial=0))
        rows, _ = chunk_shape(inputs.device, layer.size)
        count = max(rows // max(longest, 1), 1)
        if not layer.causal and state is None and len(lanes) > count:
            for start in range(0, len(lanes), count):
                self._open_loop(model, lanes[start : start + count], inputs, None, out, loop)
            return None
        stretch = max(rows // max(len(lanes), 1), 16) if layer.causal else max(longest, 1)
        for first in range(0, longest, stretch):
            time = np.arange(first, min(first + stretch, longest))
            real = time < lanes[:, at.LENGTH, None]
            sources = np.where(real, lanes[:, at.SOURCE, None] + time, lanes[:, at.SOURCE].min())
            u = inputs[to_device(sources, inputs.device)]
            if not real.all():
                u = u.where(to_device(real[..., None], u.device), 0)
            x, state = self._call(model, lanes, first, u, state)
            if loop:
                x = reference.FUNCTIONS[loop.activation](
                    reference.linear_outputs(loop, model, x, u)
                )
            kept = np.flatnonzero(real & (time >= lanes[:, at.SKIP, None]))
            targets = (lanes[:, at.TARGET, None] - lanes[:, at.SKIP, None] + time).ravel()[kept]
            out[to_device(targets, out.device)] = x.flatten(0, 1)[to_device(kept, x.device)]
        return state
