"""The echo state network: a reservoir with a ridge readout."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any, Self, final

import torch
from torch import Tensor

from reservoir_torch import checks
from reservoir_torch.fitting import Fitted
from reservoir_torch.layers import Reservoir
from reservoir_torch.layers.layer import running, takes_packed
from reservoir_torch.readouts import Ridge
from reservoir_torch.readouts.accumulate import Rows
from reservoir_torch.readouts.summary import Alpha
from reservoir_torch.sampler import Sampler
from reservoir_torch.sequences import Data, Examples, Sequences
from reservoir_torch.stack import Stack
from reservoir_torch.stream import Stream


def tensors_of(name: str, tensors: Mapping[str, Tensor]) -> dict[str, Tensor]:
    """A child's part of a state dict."""
    return {key.partition(".")[2]: tensors[key] for key in tensors if key.startswith(f"{name}.")}


@final
class ESN(Fitted):
    """y[t] = g(W_out x[t] + c), where x[t] is the reservoir's state.

    Args:
        alpha: the ridge penalty, one value or one per output; see `Ridge`.
        intercept: whether to fit c.
        input_to_readout: let the readout see [x[t], u[t]].
        output_activation: g: "identity", "tanh" or "sigmoid".
        solver: "cholesky" or "qr"; see `Ridge`.
    """

    readout: Ridge

    def __init__(
        self,
        reservoir: Reservoir,
        output_size: int,
        *,
        alpha: Alpha = 1e-6,
        intercept: bool = True,
        input_to_readout: bool = False,
        output_activation: str = "identity",
        solver: str = "cholesky",
    ) -> None:
        super().__init__()
        if not isinstance(reservoir, Reservoir):
            kind = type(reservoir).__name__
            raise ValueError(
                f"reservoir must be a Reservoir, got a {kind}; a Network takes any layer"
            )
        self.reservoir = reservoir
        self.input_to_readout = checks.flag("input_to_readout", input_to_readout)
        self.readout = Ridge(
            reservoir.size + input_to_readout * reservoir.input_size,
            output_size,
            alpha=alpha,
            intercept=intercept,
            activation=output_activation,
            solver=solver,
            device=reservoir.drive.device,
            dtype=reservoir.drive.dtype,
        )

    @property
    def alpha(self) -> Alpha:
        return self.readout.alpha

    @alpha.setter
    def alpha(self, value: Alpha) -> None:
        self.readout.alpha = value

    @property
    def input_size(self) -> int:
        return self.reservoir.input_size

    def rows(self, batches: Iterable[Examples]) -> Iterator[Rows]:
        return Stack([self.reservoir]).chunks(self.readout, batches)

    @takes_packed
    def forward(
        self,
        u: Tensor,
        state: Tensor | None = None,
        lengths: Any = None,
        *,
        controls: Mapping[str, Any] | None = None,
        step: Any = None,
    ) -> tuple[Tensor, Tensor]:
        """Returns the outputs (B, T, O), zero past each length, and the last state (B, N).

        The arguments are `Reservoir.forward`'s. A reservoir with feedback is fed this network's
        own outputs, and no gradient flows through that loop.
        """
        self.readout.require_fitted()
        reservoir = self.reservoir
        u, batched = reservoir.as_batch("the input", u, reservoir.input_size)
        start = None if state is None else reservoir.initial_state(state, len(u), batched)
        if reservoir.feedback_size or not (
            torch.is_grad_enabled() or torch.compiler.is_compiling()
        ):
            reservoir.check_noise_position(state, step, controls)
            live = self.stream().resume(start, self._output_of(start), 0 if step is None else step)
            y, last = live(u, lengths=lengths, controls=controls), live.state
        else:
            x, last = reservoir(u, start, lengths, controls=controls, step=step)
            if self.input_to_readout:
                x = torch.cat([x, u if lengths is None else u.where(running(u, lengths), 0)], 2)
            y = self.readout(x) if lengths is None else self.readout(x) * running(u, lengths)
        assert last is not None
        return (y, last) if batched else (y[0], last[0])

    def _output_of(self, state: Tensor | None) -> Tensor | None:
        """The output to feed back after a carried state. The zero state is the start."""
        if state is None or not self.reservoir.feedback_size:
            return None
        if self.readout.input_size != self.reservoir.size:
            raise ValueError(
                "with feedback and input_to_readout, the state does not tell the last output: "
                "use esn.stream() to go on from an earlier call"
            )
        return self.readout(state).detach() * state.any(1, keepdim=True)

    def predict(
        self,
        u: Data,
        *,
        lengths: Any = None,
        teacher: Data = None,
        sampler: Sampler | None = None,
        seed: int | None = None,
    ) -> Any:
        """Outputs for `u`, in the same form, lists included. No states or gradients are kept.

        With `teacher`, feedback is forced as in `fit`. Otherwise the loop is closed, as in
        `generate` with these inputs; with a sampler the result is tokens.
        """
        self.readout.require_fitted()
        stack, readout = Stack([self.reservoir]), self.readout
        width = None if teacher is None else self.reservoir.input_size
        inputs = Sequences.pack("the input", u, width, lengths)
        if teacher is None:
            channels = stack.free_running(inputs)
        else:
            targets = inputs.beside("the teacher", teacher, readout.output_size)
            channels = stack.teacher_forced(inputs, targets, None)
        weights = (readout.weight[None].to(channels), readout.bias[None].to(channels))
        out, finite = stack.run((*weights, readout.activation), inputs, channels, sampler, seed)
        if not finite:
            raise checks.DivergenceError
        return inputs.unpack(out[0])

    def generate(
        self,
        prefix: Any,
        steps: int | None = None,
        *,
        inputs: Tensor | None = None,
        lengths: Any = None,
        sampler: Sampler | None = None,
        seed: int | None = None,
        controls: Mapping[str, Any] | None = None,
    ) -> Tensor:
        """Run in a closed loop: outputs (B, steps, O), or with a sampler tokens (B, steps, heads).

        Args:
            prefix: the past to continue, or None. It is the signal itself, (B, P, O), and the
                first output is then the step after its last; or a pair (u, y) as given to `fit`.
                Beside `inputs`, a lone tensor is earlier inputs.
            inputs: (B, T, K) to drive the first K input channels. Each output feeds the other
                inputs and the feedback channels at the next step.
            lengths: (B,) steps to run in each sequence.
            seed: for sampling and noise; the reservoir's by default.
            controls: as for `Reservoir.forward`.
        """
        live = self.stream(sampler=sampler, seed=seed)
        if prefix is not None and (inputs is None or isinstance(prefix, tuple)):
            live.prime(prefix)
        elif prefix is not None:
            live(prefix)
        return live(inputs, steps=steps, lengths=lengths, controls=controls)

    def stream(self, *, sampler: Sampler | None = None, seed: int | None = None) -> Stream:
        """`generate`, resumable: the result is called with one piece of input after another."""
        return Stream(self.reservoir, self.readout, sampler, seed)

    def replace(self, **changes: Any) -> "ESN":
        """An unfitted ESN like this one, but for `alpha` or any of the reservoir's settings."""
        alpha = changes.pop("alpha", self.alpha)
        return self.around(self.reservoir.replace(**changes), alpha)

    def around(self, reservoir: Reservoir, alpha: Alpha) -> "ESN":
        """An unfitted ESN with this one's kind of readout."""
        return ESN(
            reservoir,
            self.readout.output_size,
            alpha=alpha,
            intercept=self.readout.intercept,
            input_to_readout=self.input_to_readout,
            output_activation=self.readout.activation,
            solver=self.readout.solver,
        )

    def settings(self) -> dict[str, Any]:
        return {
            "reservoir": self.reservoir.settings(),
            "readout": self.readout.settings(),
            "input_to_readout": self.input_to_readout,
        }

    @classmethod
    def restore(cls, settings: Mapping[str, Any], tensors: Mapping[str, Tensor]) -> Self:
        """The ESN with these `settings()` and this `state_dict()`, which are both checked."""
        reservoir = Reservoir.restore(settings["reservoir"], tensors_of("reservoir", tensors))
        readout = Ridge.restore(settings["readout"], tensors_of("readout", tensors))
        esn = cls(reservoir, readout.output_size, input_to_readout=settings["input_to_readout"])
        if readout.input_size != esn.readout.input_size:
            raise ValueError("the readout does not match the reservoir's size")
        esn.readout = readout
        return esn
