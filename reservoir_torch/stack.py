"""Reservoirs of one shape, run together over the same data. A lone ESN is a stack of one."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any, final

import numpy as np
import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from reservoir_torch import checks, kernels
from reservoir_torch.layers import Reservoir
from reservoir_torch.readouts import Ridge
from reservoir_torch.readouts.accumulate import Rows, chunk_shape
from reservoir_torch.readouts.summary import Summary
from reservoir_torch.sampler import Sampler
from reservoir_torch.sequences import Examples, Sequences
from reservoir_torch.wiring import Wiring


def shape_of(reservoir: Reservoir) -> tuple[object, ...]:
    """Reservoirs can be stacked if this is equal."""
    diagonals = None if len(reservoir.row_starts) else len(reservoir.indices)
    return reservoir.drive.shape, reservoir.input_size, reservoir.activation, diagonals


@final
class Stack:
    def __init__(self, reservoirs: Sequence[Reservoir]) -> None:
        self.first = reservoirs[0]
        self.like = self.first.drive
        checks.float_dtype(self.like.dtype)
        self.weights = self.first.kernel_weights()
        if len(reservoirs) > 1:
            stacked = [
                pad_sequence([getattr(one, name) for one in reservoirs], batch_first=True)
                for name in kernels.Weights._fields[:6]
            ]
            self.weights = kernels.Weights._make([*stacked, *self.weights[6:]])
        self.controls = torch.stack([reservoir.controls for reservoir in reservoirs]).detach()
        self.seeds = np.array([reservoir.seed for reservoir in reservoirs])[:, None]
        self.models = np.arange(len(reservoirs))[:, None]

    def _lanes(self, lengths: np.ndarray, rows: int, **columns: Any) -> np.ndarray:
        """A lane for each model and sequence; each model has `rows` of the output."""
        columns["target"] = self.models * rows + columns["target"]
        return kernels.make_lanes(
            np.broadcast_to(lengths, (len(self.models), len(lengths))),
            **{"model": self.models, "control": self.models, "seed": self.seeds, **columns},
        )

    def free_running(self, inputs: Sequences) -> Tensor:
        """The given channels, which leave at least the feedback to the loop."""
        self.first.check_driving_channels(inputs.values.shape[1])
        return checks.cast(inputs.values, self.like)

    def teacher_forced(self, inputs: Sequences, targets: Tensor, feedback: Tensor | None) -> Tensor:
        """All channels: the inputs, and then `feedback` or the previous step's target."""
        width = self.first.feedback_size
        if feedback is None and width:
            feedback = inputs.delayed(targets)
        if feedback is None:
            return checks.cast(inputs.values, self.like)
        if feedback.shape[1] != width:
            raise ValueError(
                f"the reservoir has {width} feedback channels, but would be fed {feedback.shape[1]}"
            )
        return torch.cat(
            [checks.cast(inputs.values, self.like), checks.cast(feedback, self.like)], 1
        )

    @torch.no_grad()
    def statistics(self, readout: Ridge, batches: Iterable[Examples]) -> Summary:
        """The statistics of every model's teacher-forced states, for readouts like `readout`."""
        return readout.gather(self.chunks(readout, batches), self.like.device, len(self.models))

    @torch.no_grad()
    def chunks(self, readout: Ridge, batches: Iterable[Examples]) -> Iterator[Rows]:
        count, size = len(self.models), self.first.size
        shape = chunk_shape(self.like.device, readout.input_size + readout.output_size, count)
        for batch in batches:
            examples = readout.check_targets(batch).like(self.like)
            inputs = examples.inputs
            channels = self.teacher_forced(inputs, examples.targets, examples.feedback)
            direct = channels[:, : readout.input_size - size]
            for members, first, lengths, skips, rows in examples.chunks(*shape):
                if not first:
                    state = self.like.new_zeros(count * len(members), size)
                kept = lengths - skips
                states = self.like.new_empty(count, kept.sum(), size)
                lanes = self._lanes(
                    lengths,
                    states.shape[1],
                    source=inputs.starts[members] + first,
                    target=kept.cumsum() - kept,
                    skip=skips,
                    sequence=examples.first + members,
                    step=first,
                )
                out = states.flatten(0, 1)
                state = kernels.advance(self.weights, lanes, channels, self.controls, state, out)[0]
                yield readout.rows(examples, rows, [states, direct[rows]])

    @torch.no_grad()
    def run(
        self,
        readouts: tuple[Tensor, Tensor, str],
        inputs: Sequences,
        channels: Tensor,
        sampler: Sampler | None = None,
        seed: int | None = None,
    ) -> tuple[Tensor, Tensor]:
        """Every model's outputs or tokens (S, rows, width), and whether it stayed finite (S,).

        `readouts` is weights (S, O, F), biases (S, O) and the activation. `channels` are the
        rows of `inputs`; the loop feeds whichever channels they leave open.
        """
        count, rows, outputs = len(self.models), len(channels), readouts[1].shape[1]
        wiring = Wiring.between(self.first, outputs, channels.shape[1], sampler)
        lanes = self._lanes(
            inputs.lengths,
            rows,
            source=inputs.starts,
            target=inputs.starts,
            sequence=np.arange(len(inputs.lengths)),
            seed=self.seeds if seed is None else checks.integer("seed", seed),
        )
        loop = wiring.loop(*readouts, wiring.start.repeat(len(lanes), 1))
        out = loop.blank(count * rows)
        state = self.like.new_zeros(len(lanes), self.first.size)
        last = kernels.advance(self.weights, lanes, channels, self.controls, state, out, loop)
        finite = torch.cat(last, 1).isfinite().view(count, -1).all(1)
        return out.view(count, rows, out.shape[1]), finite
