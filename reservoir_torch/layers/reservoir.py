"""The reservoir: a recurrent layer with frozen, sparse, random weights."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any, NamedTuple, Self, final

import numpy as np
import torch
from torch import Tensor, nn
from torch.types import Device

from reservoir_torch import checks, kernels
from reservoir_torch.layers import buffers, learning
from reservoir_torch.layers.layer import Layer, takes_packed
from reservoir_torch.layers.settings import CHECKS, CUSTOM, STRUCTURE, TUNING, checked
from reservoir_torch.weights import TOPOLOGIES, Links


class DenseWeights(NamedTuple):
    """A reservoir's matrices with every scaling applied."""

    recurrent: Tensor  # (N, N)
    input: Tensor  # (N, input_size)
    bias: Tensor  # (N,)
    feedback: Tensor  # (N, feedback_size)
    leak: Tensor  # (N,)


@final
class Reservoir(Layer):
    """A leaky echo state reservoir. It holds weights, as buffers, but no state.

        x[t] = (1 - a) x[t-1] + a f(rho W x[t-1] + s W_in (u[t] + o) + b + s_fb W_fb y[t-1] + noise)

    Args:
        input_size: channels of u; 0 for a reservoir driven by feedback alone.
        size: the number of units, N.
        spectral_radius: rho. W itself has radius 1.
        leak_rate: a, in (0, 1]; with a spread, the fastest unit's.
        leak_spread: the fastest leak over the slowest. Those between are spaced by equal ratios.
        input_scaling: s, one value or one per channel.
        input_offset: o, added to every input.
        bias_scaling: b is uniform between minus and plus this.
        feedback_size: channels of y; 0 for no feedback.
        feedback_scaling: s_fb.
        noise: the standard deviation of the noise.
        activation: f: "tanh", "sigmoid" or "identity".
        topology: "diagonals" (fastest), "erdos_renyi", "ring", "delay_line", "orthogonal",
            "small_world" or "scale_free".
        recurrent_density, input_density, feedback_density: the share of weights that are not
            zero. W has ten links a unit by default.
        recurrent_range, input_range, feedback_range: what the weights are drawn from, uniformly.
        seed: fixes weights and noise. Without one, it is drawn from torch's global generator.

    The settings from `spectral_radius` to `activation`, bar `feedback_size`, can be assigned at
    any time. For the others, see `replace`.
    """

    input_size: int
    size: int
    feedback_size: int
    topology: str
    seed: int
    spectral_radius: Any = learning.Learned()
    leak_rate: Any = learning.Learned()
    leak_spread: float
    input_scaling: Any = learning.Learned()
    input_offset: float
    bias_scaling: float
    feedback_scaling: float
    noise: float
    activation: str

    links: Tensor
    indices: Tensor
    row_starts: Tensor
    drive: Tensor
    gains: Tensor
    leaks: Tensor
    fixed_controls: Tensor
    learned: nn.ParameterDict | None

    def __init__(
        self,
        input_size: int,
        size: int,
        *,
        spectral_radius: float = 0.9,
        leak_rate: float = 1.0,
        leak_spread: float = 1.0,
        input_scaling: float | Sequence[float] = 0.5,
        input_offset: float = 0.0,
        bias_scaling: float = 0.5,
        feedback_size: int = 0,
        feedback_scaling: float = 1.0,
        noise: float = 0.0,
        activation: str = "tanh",
        topology: str = "diagonals",
        recurrent_density: float | None = None,
        input_density: float = 1.0,
        feedback_density: float = 1.0,
        recurrent_range: tuple[float, float] = (-1.0, 1.0),
        input_range: tuple[float, float] = (-1.0, 1.0),
        feedback_range: tuple[float, float] = (-1.0, 1.0),
        seed: int | None = None,
        device: Device = None,
        dtype: torch.dtype | None = None,
    ) -> None:
        if seed is None:
            seed = int(torch.randint(2**31, (), device="cpu"))
        arguments = locals()
        settings = checked({name: arguments[name] for name in CHECKS}, input_size)
        checks.choice("topology", topology, TOPOLOGIES)
        self._assemble(settings, buffers.convert(buffers.draw(settings), device, dtype))

    @classmethod
    def from_weights(
        cls,
        recurrent: Any,
        input: Any,
        bias: Any = None,
        feedback: Any = None,
        *,
        device: Device = None,
        dtype: torch.dtype | None = None,
        **tuning: Any,
    ) -> Self:
        """A reservoir of your own matrices, dense or sparse, from torch, NumPy or SciPy.

        `recurrent` is (N, N), `input` (N, input_size), `bias` (N,) and `feedback`
        (N, feedback_size). They are used as they are, unless `tuning` gives a `spectral_radius`
        or a scaling; it also takes `seed` and the other assignable settings. A torch `recurrent`
        passes on its device, and float64.
        """
        if fixed := [name for name in tuning if name in STRUCTURE and name != "seed"]:
            raise ValueError(f"{fixed[0]} follows from the matrices, and cannot be given")
        if isinstance(recurrent, Tensor):
            device = recurrent.device if device is None else device
            dtype = dtype or (recurrent.dtype if recurrent.dtype == torch.float64 else None)
        found, tensors = buffers.from_matrices(recurrent, input, bias, feedback)
        unscaled = {"input_scaling": 1.0, "bias_scaling": 1.0, "seed": 0}
        defaults = (cls.__init__.__kwdefaults__ or {}) | unscaled
        settings = {name: value for name, value in defaults.items() if name in CHECKS}
        return cls.restore(settings | found | tuning, buffers.convert(tensors, device, dtype))

    @classmethod
    def restore(cls, settings: Mapping[str, Any], tensors: Mapping[str, Tensor]) -> Self:
        """The reservoir with these `settings()` and this `state_dict()`, which are both checked."""
        settings = checked(
            {**{name: settings[name] for name in CHECKS}, **settings}, settings["input_size"]
        )
        buffers.check(settings, tensors)
        return cls.__new__(cls)._assemble(settings, tensors)

    def settings(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in CHECKS}

    def replace(self, **changes: Any) -> "Reservoir":
        """A reservoir like this one but for `changes`. It shares the weights if they allow it."""
        before = self.settings()
        after = before | checked(changes, changes.get("input_size", self.input_size))
        redrawn = [name for name in STRUCTURE if after[name] != before[name]]
        if not redrawn:
            stale = *changes, *self._given
            return Reservoir.__new__(Reservoir)._assemble(after, self._buffers, stale)
        if self.topology == CUSTOM:
            raise ValueError(f"cannot change {redrawn[0]} of a reservoir made from given weights")
        return Reservoir(**after, device=self.drive.device, dtype=self.drive.dtype)

    def with_weights(self, recurrent: Any, input: Any, bias: Any, feedback: Any = None) -> Self:
        """This reservoir's leaks, activation and noise around matrices like `dense_weights`'."""
        kept = "leak_rate", "leak_spread", "input_offset", "noise", "activation", "seed"
        tuning = {name: getattr(self, name) for name in kept}
        place: Any = {"device": self.drive.device, "dtype": self.drive.dtype}
        return self.from_weights(recurrent, input, bias, feedback, **place, **tuning)

    @property
    def like(self) -> Tensor:
        return self.drive

    def learn(self, *names: str) -> Self:
        """Make parameters of any of spectral_radius, leak_rate and input_scaling.

        The attributes, `settings`, `replace` and `rt.save` then give what has been learned.
        """
        for name in names:
            if checks.choice("a learnable setting", name, learning.NAMES) in self.__dict__:
                self.learned = self.learned or nn.ParameterDict()
                self._given[name] = self.__dict__.pop(name)
                self.learned[name] = nn.Parameter(learning.raw(name, self.fixed_controls))
        return self

    @property
    def controls(self) -> Tensor:
        """The settings that the kernels take, in the order of `kernels.CONTROLS`."""
        if self.learned is None:
            return self.fixed_controls
        return learning.controls(self.learned, self.fixed_controls)

    @takes_packed
    def forward(
        self,
        u: Tensor,
        state: Tensor | None = None,
        lengths: Tensor | Sequence[int] | None = None,
        *,
        feedback: Tensor | None = None,
        controls: Mapping[str, Tensor | float] | None = None,
        step: Tensor | int | None = None,
        sequence_ids: Tensor | Sequence[int] | None = None,
        seed: int | None = None,
    ) -> tuple[Tensor, Tensor]:
        """Returns the states (B, T, N), zero past each length, and the last state (B, N).

        Args:
            u: (B, T, input_size), or (T, input_size) with no batch axis anywhere; or a
                PackedSequence, for which the states are one too.
            state: (B, N), zero by default.
            lengths: (B,) steps in each sequence.
            feedback: (B, T, feedback_size); row t is y[t-1].
            controls: settings to use instead, each broadcast to (B, T): spectral_radius,
                leak_rate, input_scaling, feedback_scaling, input_offset, noise.
            step, sequence_ids, seed: where these steps stand in the noise, so that it does not
                depend on chunks or batches. By default 0, 0 to B - 1, and the reservoir's seed.
        """
        u, batched = self.as_batch("the input", u, self.input_size)
        if feedback is not None or self.feedback_size:
            if feedback is None:
                raise ValueError(
                    "this reservoir has feedback weights: pass feedback=, or use an ESN"
                )
            feedback = self.as_batch("feedback", feedback, self.feedback_size)[0]
            if feedback.shape[:2] != u.shape[:2]:
                raise ValueError(f"feedback has shape {tuple(feedback.shape)}, u {tuple(u.shape)}")
            u = torch.cat([u, feedback], 2)
        self.check_noise_position(state, step, controls)
        states, last = kernels.open_loop(
            self.kernel_weights(),
            u,
            self.kernel_controls(controls, *u.shape[:2]),
            self.initial_state(state, u.shape[0], batched),
            lengths,
            self.seed if seed is None else checks.integer("seed", seed),
            sequence_ids,
            step,
        )
        return (states, last) if batched else (states[0], last[0])

    def dense_weights(self) -> DenseWeights:
        matrix = Links(self.links, self.indices, self.row_starts).matrix(self.size).toarray()
        radius, leak, scale, feedback_scale = self.controls.detach()[:4]
        drive = (self.drive * self.gains[:, None]).T
        return DenseWeights(
            recurrent=radius * torch.from_numpy(matrix).to(drive.device),
            input=scale * drive[:, : self.input_size],
            bias=drive[:, -1].clone(),
            feedback=feedback_scale * drive[:, self.input_size : -1],
            leak=leak * self.leaks,
        )

    def extra_repr(self) -> str:
        defaults = Reservoir.__init__.__kwdefaults__ or {}
        shown = [f"{k}={v!r}" for k, v in self.settings().items() if defaults.get(k, v) != v]
        return ", ".join([str(self.input_size), str(self.size), *shown])

    # The kernels' arguments, for this layer and for what drives it.

    def check_driving_channels(self, given: int) -> None:
        if given > self.input_size:
            raise ValueError(
                f"the input has {given} channels, but the reservoir takes {self.input_size}"
            )

    def initial_state(self, state: Tensor | None, batch: int, batched: bool) -> Tensor:
        if state is None:
            return self.drive.new_zeros(batch, self.size)
        state, shape = checks.tensor("the state", state), (batch, self.size)[not batched :]
        if state.shape != shape:
            raise ValueError(f"the state must have shape {shape}, got {tuple(state.shape)}")
        return state.to(self.drive).reshape(batch, self.size)

    def check_noise_position(
        self, state: Any, step: Any, controls: Mapping[str, Any] | None
    ) -> None:
        if state is not None and step is None and (self.noise or "noise" in (controls or ())):
            raise ValueError(
                "with noise, a carried state needs step=, the number of steps run so far: "
                "every call would draw the same noise otherwise"
            )

    def kernel_weights(self) -> kernels.Weights:
        stacked = [getattr(self, name)[None] for name in kernels.Weights._fields[:6]]
        activation = kernels.ACTIVATION_CODES[self.activation]
        return kernels.Weights._make([*stacked, self.input_size, activation])

    def kernel_controls(self, given: Mapping[str, Any] | None, batch: int, steps: int) -> Tensor:
        if not given:
            return self.controls
        columns = list(self.controls.view(6, 1, 1))
        for name, value in given.items():
            place = kernels.CONTROLS.index(checks.choice("a control", name, kernels.CONTROLS))
            column = torch.atleast_2d(checks.tensor(name, value).to(self.drive))
            rows, times = column.shape[:2]
            if column.dim() > 2 or rows not in (1, batch) or times not in (1, steps):
                raise ValueError(
                    f"control {name} has shape {tuple(column.shape)}, which does not broadcast "
                    f"to (batch, steps) = {(batch, steps)}"
                )
            columns[place] = column
        return torch.stack(torch.broadcast_tensors(*columns), 2)

    # Settings are plain attributes; the buffers that follow from them are kept in step here.

    def _assemble(
        self,
        settings: Mapping[str, Any],
        tensors: Mapping[str, Any],
        stale: Collection[str] = TUNING,
    ) -> Self:
        nn.Module.__init__(self)
        self.__dict__.update(settings)
        self.learned, self._given = None, dict[str, Any]()
        for name in (*buffers.NAMES, "fixed_controls", "gains", "leaks"):
            self.register_buffer(name, tensors.get(name), persistent=name in buffers.NAMES)
        self._derive(stale)
        return self

    @torch.inference_mode(False)  # or these buffers could not serve a later backward pass
    def _derive(self, changed: Collection[str]) -> None:
        values, like = self._given | self.__dict__, self.drive
        scales = values["input_scaling"]
        scale = max(map(abs, scales), default=0.0) if isinstance(scales, tuple) else scales
        controls = values | {"input_scaling": scale}
        self.fixed_controls = like.new_tensor([controls[name] for name in kernels.CONTROLS])
        if "input_scaling" in changed or "bias_scaling" in changed:
            relative = np.broadcast_to(np.divide(scales, scale) if scale else 1.0, self.input_size)
            self.gains = like.new_tensor([*relative, *[1] * self.feedback_size, self.bias_scaling])
        if "leak_spread" in changed:
            self.leaks = like.new_tensor(self.leak_spread ** -np.linspace(0, 1, self.size))

    def __setattr__(self, name: str, value: Any) -> None:
        if name in STRUCTURE:
            raise AttributeError(f"{name} fixed the weights; use reservoir.replace({name}=...)")
        if name in TUNING:
            home = self._given if name in self._given else self.__dict__
            home.update(checked({name: value}, self.input_size))
            self._derive([name])
            if self.learned and name in self.learned:
                self.learned[name].detach().copy_(learning.raw(name, self.fixed_controls))
        else:
            super().__setattr__(name, value)

    def _apply(self, fn: Any, recurse: bool = True) -> Self:
        super()._apply(fn, recurse)
        self._derive(TUNING)  # from the exact settings, not from their rounded copies
        return self

    def _save_to_state_dict(self, state: dict[str, Any], prefix: str, *rest: Any) -> None:
        super()._save_to_state_dict(state, prefix, *rest)
        if self.topology == CUSTOM:  # its radius is the scale of the given matrix, so a weight
            radius = (self._given | self.__dict__)["spectral_radius"]
            state[prefix + "radius"] = torch.tensor(radius, dtype=torch.float64, device="cpu")

    @torch.inference_mode(False)
    def _load_from_state_dict(self, state: dict[str, Any], prefix: str, *rest: Any) -> None:
        tensors = {name: state.get(prefix + name, getattr(self, name)) for name in buffers.NAMES}
        buffers.check(self.settings(), tensors)
        # New buffers: their shapes may differ by seed, and `replace` may have shared the old.
        for name, tensor in tensors.items():
            self.register_buffer(name, tensor.detach().to(getattr(self, name), copy=True))
        if self.topology == CUSTOM and prefix + "radius" in state:
            self.spectral_radius = float(state.pop(prefix + "radius"))
        super()._load_from_state_dict(state, prefix, *rest)
