"""The reservoir: a recurrent layer with frozen, sparse, random weights."""

from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Any, NamedTuple, Self, final

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor, nn
from torch.types import Device

from reservoir_torch import kernels
from reservoir_torch.layers import buffers, learning, shortcut
from reservoir_torch.layers.layer import Changes, Layer, State, takes_packed
from reservoir_torch.layers.lowering import Lowering, Slot
from reservoir_torch.layers.settings import (
    CHECKS,
    CUSTOM,
    DEFAULT_INPUT_SCALING,
    STRUCTURE,
    TUNING,
    checked,
)
from reservoir_torch.support import checks
from reservoir_torch.support.aliases import Controls, Matrix, PerSequence
from reservoir_torch.support.configured import SETTINGS, Configured, Settings
from reservoir_torch.weights import TOPOLOGIES, Links


class DenseWeights(NamedTuple):
    """A reservoir's matrices with every scaling applied."""

    recurrent: Tensor  # (N, N)
    input: Tensor  # (N, input_size)
    bias: Tensor  # (N,)
    feedback: Tensor  # (N, feedback_size)
    leak: Tensor  # (N,)


@final
class Reservoir(Layer, Configured):
    """A leaky echo state reservoir. It holds weights, as buffers, but no state.

        x[t] = (1 - a) x[t-1] + a f(rho W x[t-1] + s W_in (u[t] + o) + b + s_fb W_fb y[t-1] + noise)

    Args:
        input_size: channels of u; 0 for a reservoir driven by feedback alone.
        size: the number of units, N.
        spectral_radius: rho. W itself has radius 1.
        leak_rate: a, in (0, 1], one value or one per unit; with a spread, the fastest unit's.
        leak_spread: the fastest leak over the slowest. Those between are spaced by equal ratios.
        input_scaling: s, one value or one per channel. By default 0.5, or less where a `Deep`
            feeds it many states.
        input_offset: o, added to every input.
        bias_scaling: b is uniform between minus and plus this.
        feedback_size: channels of y; 0 for no feedback.
        feedback_scaling: s_fb.
        noise: the standard deviation of the noise.
        activation: f: "tanh", "sigmoid", "relu" or "identity".
        topology: "diagonals" (fastest), "erdos_renyi", "ring", "delay_line", "orthogonal",
            "small_world" or "scale_free".
        recurrent_density, input_density, feedback_density: the share of weights that are not
            zero. W has ten links a unit by default.
        recurrent_range, input_range, feedback_range: what the weights are drawn from, uniformly.
        seed: fixes weights and noise. Without one, it is drawn from torch's global generator.

    The settings from `spectral_radius` to `activation`, bar `feedback_size`, can be assigned at
    any time. For the others, see `replace`.
    """

    built_in = True
    replaceable = tuple(CHECKS)
    adoptable = tuple(name for name in CHECKS if not name.endswith("size"))

    input_size: int
    size: int
    feedback_size: int
    topology: str
    seed: int
    spectral_radius: float = learning.learnable()
    leak_rate: float | Sequence[float] = learning.learnable()
    leak_spread: float
    input_scaling: float | Sequence[float] = learning.learnable()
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
        leak_rate: float | Sequence[float] = 1.0,
        leak_spread: float = 1.0,
        input_scaling: float | Sequence[float] | None = None,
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
        default_scaling = input_scaling is None
        input_scaling = DEFAULT_INPUT_SCALING if default_scaling else input_scaling
        arguments = locals()
        settings = checked({name: arguments[name] for name in CHECKS}, input_size, size)
        checks.choice("topology", topology, TOPOLOGIES)
        self._assemble(settings, buffers.convert(buffers.draw(settings), device, dtype))
        self.default_scaling = default_scaling

    @classmethod
    def from_weights(
        cls,
        recurrent: Matrix,
        input: Matrix,
        bias: ArrayLike | None = None,
        feedback: Matrix | None = None,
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
        for name in tuning:
            if name in STRUCTURE and name != "seed":
                raise ValueError(f"{name} follows from the matrices, and cannot be given")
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
        settings = {name: settings[name] for name in CHECKS} | dict(settings)
        settings = checked(settings, settings["input_size"], settings["size"])
        buffers.check(settings, tensors)
        return cls.__new__(cls)._assemble(settings, tensors)

    def settings(self) -> Settings:
        return {name: getattr(self, name) for name in CHECKS}

    def assigned(self) -> Settings:
        values = self._given | self.__dict__
        return {name: values[name] for name in CHECKS}

    def replace(self, **changes: Any) -> "Reservoir":
        """A reservoir like this one but for `changes`. It shares the weights if they allow it."""
        before = self.settings()
        after = before | changes
        after |= checked(changes, after["input_size"], after["size"])
        redrawn = [name for name in STRUCTURE if after[name] != before[name]]
        if not redrawn:
            stale = *changes, *self._given
            other = Reservoir.__new__(Reservoir)._assemble(after, self._buffers, stale)
        elif self.topology == CUSTOM:
            raise ValueError(f"cannot change {redrawn[0]} of a reservoir made from given weights")
        else:
            other = Reservoir(**after, device=self.drive.device, dtype=self.drive.dtype)
        other.default_scaling = self.default_scaling and "input_scaling" not in changes
        return other

    def rebuilt(self, changes: Changes, input_size: int) -> "Reservoir":
        return self.replace(**{"input_size": input_size, **changes.get(id(self), {})})

    def lower(self, lowering: Lowering, source: int, target: int) -> Slot:
        return lowering.recur(self, self, source, target)

    def with_weights(
        self,
        recurrent: Matrix,
        input: Matrix,
        bias: ArrayLike | None,
        feedback: Matrix | None = None,
    ) -> Self:
        """This reservoir's leaks, activation and noise around matrices like `dense_weights`'."""
        kept = "leak_rate", "leak_spread", "input_offset", "noise", "activation", "seed"
        tuning = {name: getattr(self, name) for name in kept}
        return self.from_weights(
            recurrent,
            input,
            bias,
            feedback,
            device=self.drive.device,
            dtype=self.drive.dtype,
            **tuning,
        )

    @property
    def like(self) -> Tensor:
        return self._buffers["drive"]  # type: ignore[return-value]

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
        lengths: PerSequence | None = None,
        *,
        feedback: Tensor | None = None,
        controls: Controls | None = None,
        step: PerSequence | None = None,
        sequence_ids: PerSequence | None = None,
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
        options = lengths, feedback, controls, step, sequence_ids, seed
        if all(option is None for option in options):
            result = shortcut.run(self, u, state)
            if result:
                return result
        u, batched = self.as_batch("the input", u, self.input_size)
        if feedback is not None or self.feedback_size:
            if feedback is None:
                raise ValueError(
                    "this reservoir has feedback weights: pass feedback=, or use an ESN"
                )
            feedback, _ = self.as_batch("feedback", feedback, self.feedback_size)
            if feedback.shape[:2] != u.shape[:2]:
                raise ValueError(f"feedback has shape {tuple(feedback.shape)}, u {tuple(u.shape)}")
            u = torch.cat([u, feedback], 2)
        weights = self.kernel_weights()
        return self.drive_with(
            weights, u, batched, state, lengths, controls, step, sequence_ids, seed
        )

    def drive_with(
        self,
        weights: kernels.Weights,
        u: Tensor,
        batched: bool,
        state: Tensor | None,
        lengths: PerSequence | None,
        controls: Controls | None = None,
        step: PerSequence | None = None,
        sequence_ids: PerSequence | None = None,
        seed: int | None = None,
    ) -> tuple[Tensor, Tensor]:
        """`forward` on all the channels (B, T, C), with its own settings but these `weights`."""
        self.check_noise_position(state, step, controls)
        if (self.noise or "noise" in (controls or ())) and kernels.exporting_to_onnx():
            raise ValueError("a reservoir with noise cannot be exported to ONNX: set noise to 0")
        states, last = kernels.open_loop(
            weights,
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
        """Copies of the matrices, with every scaling applied."""
        matrix = Links(self.links, self.indices, self.row_starts).matrix(self.size).toarray()
        controls = dict(zip(kernels.CONTROLS, self.controls.detach(), strict=True))
        drive = (self.drive * self.gains[:, None]).T
        return DenseWeights(
            recurrent=controls["spectral_radius"] * torch.from_numpy(matrix).to(drive.device),
            input=controls["input_scaling"] * drive[:, : self.input_size],
            bias=drive[:, -1].clone(),
            feedback=controls["feedback_scaling"] * drive[:, self.input_size : -1],
            leak=controls["leak_rate"] * self.leaks,
        )

    def extra_repr(self) -> str:
        defaults = (Reservoir.__init__.__kwdefaults__ or {}) | {
            "input_scaling": DEFAULT_INPUT_SCALING
        }
        shown = [f"{k}={v!r}" for k, v in self.settings().items() if defaults.get(k, v) != v]
        return ", ".join([str(self.input_size), str(self.size), *shown])

    # The kernels' arguments, for this layer and for what drives it.

    def initial_state(self, state: Tensor | None, batch: int, batched: bool) -> Tensor:
        """(B, N), from a checked `state` or else zero."""
        if state is None:
            return self.drive.new_zeros(batch, self.size)
        state = checks.tensor("the state", state)
        shape = (batch, self.size) if batched else (self.size,)
        if state.shape != shape:
            raise ValueError(f"the state must have shape {shape}, got {tuple(state.shape)}")
        return state.to(self.drive).reshape(batch, self.size)

    def check_noise_position(
        self, state: State, step: PerSequence | None, controls: Controls | None
    ) -> None:
        """Refuse a call that would repeat the noise of an earlier one."""
        if state is not None and step is None and (self.noise or "noise" in (controls or ())):
            raise ValueError(
                "with noise, a carried state needs step=, the number of steps run so far: "
                "every call would draw the same noise otherwise"
            )

    def kernel_weights(self) -> kernels.Weights:
        """Views of its buffers, as a stack of one model."""
        tensors: Any = self._buffers  # an attribute's look-up takes as long as a step
        return kernels.Weights(
            links=tensors["links"][None],
            indices=tensors["indices"][None],
            row_starts=tensors["row_starts"][None],
            drive=tensors["drive"][None],
            gains=tensors["gains"][None],
            leaks=tensors["leaks"][None],
            rotation=tensors["no_rotation"],
            input_size=self.input_size,
            activation=kernels.ACTIVATION_CODES[self.activation],
        )

    def kernel_controls(self, given: Controls | None, batch: int, steps: int) -> Tensor:
        """(6,) its own; or with some `given` instead, (B or 1, T or 1, 6)."""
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
        self.learned = None
        self._given: Settings = {}  # what the learned settings began as
        self.default_scaling = False
        for name in (*buffers.NAMES, "fixed_controls", "gains", "leaks", "no_rotation"):
            self.register_buffer(name, tensors.get(name), persistent=name in buffers.NAMES)
        self._derive(stale)
        return self

    @torch.inference_mode(False)  # or these buffers could not serve a later backward pass
    def _derive(self, changed: Collection[str]) -> None:
        values = self._given | self.__dict__
        like = self.drive

        def buffer(numbers: ArrayLike) -> Tensor:
            return kernels.to_device(np.array(numbers, float), like.device, like.dtype)

        scales = values["input_scaling"]
        scale = max(map(abs, scales), default=0.0) if isinstance(scales, tuple) else scales
        rates = values["leak_rate"]
        rate = max(rates) if isinstance(rates, tuple) else rates
        controls = values | {"input_scaling": scale, "leak_rate": rate}
        self.fixed_controls = buffer([controls[name] for name in kernels.CONTROLS])
        if "input_scaling" in changed or "bias_scaling" in changed:
            relative = np.broadcast_to(np.divide(scales, scale) if scale else 1.0, self.input_size)
            self.gains = buffer([*relative, *[1] * self.feedback_size, self.bias_scaling])
        if "leak_spread" in changed or "leak_rate" in changed:
            spread = self.leak_spread ** -np.linspace(0, 1, self.size)
            self.leaks = buffer(spread * np.divide(rates, rate))
            self.no_rotation = like.new_empty(1, 0, self.size)

    def _store(self, settings: Mapping[str, object]) -> None:
        for name, value in checked(settings, self.input_size, self.size).items():
            home = self._given if name in self._given else self.__dict__
            home[name] = value

    def __setattr__(self, name: str, value: Any) -> None:
        if name in STRUCTURE:
            raise AttributeError(f"{name} fixed the weights; use reservoir.replace({name}=...)")
        if name in TUNING:
            self._store({name: value})
            if name == "input_scaling":
                self.default_scaling = False
            self._derive([name])
            if self.learned and name in self.learned:
                self.learned[name].detach().copy_(learning.raw(name, self.fixed_controls))
        else:
            super().__setattr__(name, value)

    def _apply(self, fn: Callable[[Tensor], Tensor], recurse: bool = True) -> Self:
        super()._apply(fn, recurse)
        self._derive(TUNING)  # from the exact settings, not from their rounded copies
        return self

    def adopt(self, settings: Mapping[str, Any]) -> None:
        self._store(settings)
        self.default_scaling = False
        self._derive(TUNING)

    @torch.inference_mode(False)
    def _load_from_state_dict(self, state: dict[str, Any], prefix: str, *rest: Any) -> None:
        tensors = {name: state.get(prefix + name, getattr(self, name)) for name in buffers.NAMES}
        buffers.check(self.settings(), tensors)
        # New buffers: their shapes may differ by seed, and `replace` may have shared the old.
        for name, tensor in tensors.items():
            self.register_buffer(name, tensor.detach().to(getattr(self, name), copy=True))
        if self.default_scaling and prefix + "drive" in state and prefix + SETTINGS not in state:
            self.input_scaling = DEFAULT_INPUT_SCALING  # which no `Deep` of version 0.1 lowered
        if prefix + "radius" in state:  # as version 0.1 kept the scale of a given matrix
            self.spectral_radius = float(state.pop(prefix + "radius"))
        super()._load_from_state_dict(state, prefix, *rest)
