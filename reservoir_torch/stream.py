"""A closed loop that can be resumed."""

from collections.abc import Mapping
from typing import Any, Self, final

import numpy as np
import torch
from torch import Tensor

from reservoir_torch import checks, kernels
from reservoir_torch.layers import Reservoir
from reservoir_torch.readouts import Ridge
from reservoir_torch.sampler import Sampler
from reservoir_torch.wiring import Wiring


@final
class Stream:
    """Runs an ESN piece by piece, with the same result as in one go. Made by `ESN.stream`.

    It carries `state`, the last output and the `step` count. Changes to the model's settings or
    weights take effect at the next call. A call that raises leaves the stream as it was.
    """

    def __init__(
        self, reservoir: Reservoir, readout: Ridge, sampler: Sampler | None, seed: int | None
    ) -> None:
        readout.require_fitted()
        self.reservoir, self.readout, self.sampler = reservoir, readout, sampler
        self.seed = reservoir.seed if seed is None else checks.integer("seed", seed)
        self.sequence_ids: Any = None
        self._wired: tuple[object, Wiring] | None = None
        self.reset()

    def reset(self) -> Self:
        """Go back to the zero state and step 0."""
        self.state: Tensor | None = None
        self.step: Any = 0
        self._previous: Tensor | None = None  # a known last output, not yet wired back
        self._fed: Tensor | None = None
        self.batched = True
        return self

    def resume(self, state: Tensor | None, previous: Tensor | None, step: Any) -> Self:
        """Go on from `state` (B, N) and the output `previous` (B, O), at `step`."""
        self.state, self._previous, self._fed, self.step = state, previous, None, step
        return self

    def prime(self, prefix: Any) -> Self:
        """Start afresh and listen to a known past, so that the next output continues it.

        `prefix` is a pair (u, y) as given to `fit`, or, where the outputs feed all channels, the
        signal itself: (B, T, outputs).
        """
        reservoir, outputs = self.reservoir, self.readout.output_size
        paired = isinstance(prefix, tuple)
        if paired and len(prefix) != 2:
            raise ValueError(f"a prefix is one tensor or a pair (u, y), got {len(prefix)} items")
        y, batched = reservoir.as_batch("the prefix", prefix[1] if paired else prefix, outputs)
        if not checks.finite("the prefix", y := y.detach()).shape[1]:
            raise ValueError("the prefix is empty; pass None to start from the zero state")
        if paired:
            u = reservoir.as_batch("the prefix's input", prefix[0], reservoir.input_size)[0]
            if u.shape[:2] != y.shape[:2]:
                raise ValueError(f"the prefix's u is {tuple(u.shape)}, but its y {tuple(y.shape)}")
            channels = torch.cat([u, self._teacher(y)], 2)
        else:
            channels = self._wiring(0).feed(y[:, :-1])
        past = Stream(reservoir, self.readout, None, self.seed)
        past.sequence_ids = self.sequence_ids
        past._advance(channels, None, None, past._wiring(channels.shape[2]))
        self.batched = batched
        return self.resume(past.state, y[:, -1], past.step)

    def _teacher(self, y: Tensor) -> Tensor:
        """The feedback channels when the outputs are `y`: one step late."""
        width, table = self.reservoir.feedback_size, self.sampler and self.sampler.embeddings
        if table is not None and width and width != y.shape[2]:
            y = (y @ table.to(y))[..., -width:]
        elif width not in (0, y.shape[2]):
            raise ValueError(f"{y.shape[2]} outputs cannot feed {width} feedback channels")
        return torch.nn.functional.pad(y[:, :-1, :width], (0, 0, 1, 0))

    def __call__(
        self,
        inputs: Any = None,
        *,
        steps: int | None = None,
        lengths: Any = None,
        controls: Mapping[str, Any] | None = None,
    ) -> Tensor:
        """The next outputs (B, T, O), or with a sampler tokens (B, T, heads).

        Args:
            inputs: (B, T, K), (T, K), or (K,) for one step; the result has the same leading
                axes. The loop feeds whichever last channels they leave open.
            steps: how many steps to run, where there are no inputs.
            lengths: (B,); past them the result is 0, or -1 for tokens, and the stream waits.
            controls: as for `Reservoir.forward`.
        """
        single = False
        if inputs is None:
            batch = 1 if self.state is None else len(self.state)
            inputs = self.reservoir.drive.new_empty(batch, checks.integer("steps", steps), 0)
            batched = self.batched
        else:
            inputs = checks.tensor("the input", inputs)
            single = inputs.dim() == 1
            inputs, batched = self.reservoir.as_batch(
                "the input", inputs[None] if single else inputs, None
            )
            self.reservoir.check_driving_channels(inputs.shape[2])
            if steps is not None:
                inputs = inputs[:, : checks.integer("steps", steps, 0, inputs.shape[1])]
        out = self._advance(inputs, lengths, controls, self._wiring(inputs.shape[2]))
        return out if batched else out[0, 0] if single else out[0]

    def _wiring(self, given: int) -> Wiring:
        like = self.reservoir.drive
        key = given, self.sampler, like.dtype, like.device
        if self._wired is None or self._wired[0] != key:
            outputs = self.readout.output_size
            self._wired = key, Wiring.between(self.reservoir, outputs, given, self.sampler)
        return self._wired[1]

    def _advance(self, inputs: Tensor, lengths: Any, controls: Any, wiring: Wiring) -> Tensor:
        reservoir, readout = self.reservoir, self.readout
        batch, steps = inputs.shape[:2]
        if self.state is not None and len(self.state) != batch:
            raise ValueError(f"this stream runs {len(self.state)} sequence(s), but got {batch}")
        state = reservoir.initial_state(self.state, batch, True)
        if self._previous is not None:
            fed = wiring.feed(self._previous.to(state))
        elif self._fed is None or not len(wiring.start):
            fed = wiring.start.expand(batch, -1)
        elif (fed := self._fed.to(state)).shape[1] != len(wiring.start):
            raise ValueError("the number of input channels changed; reset the stream first")
        weight, bias = readout.weight.to(state), readout.bias.to(state)
        out, self.state, self._fed = kernels.closed_loop(
            reservoir.kernel_weights(),
            inputs,
            reservoir.kernel_controls(controls, batch, steps),
            state,
            lengths,
            self.seed,
            self.sequence_ids,
            self.step,
            wiring.loop(weight[None], bias[None], readout.activation, fed),
        )
        self._previous = None
        self.step = self.step + (
            steps if lengths is None else np.array(torch.as_tensor(lengths).tolist())
        )
        return out
