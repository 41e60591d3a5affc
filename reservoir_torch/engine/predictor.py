"""Layers with their readouts, from inputs in a user's units to outputs in a user's units."""

from collections.abc import Sequence
from typing import NamedTuple, Self, final

import numpy as np
import torch
from torch import Tensor

from reservoir_torch import kernels
from reservoir_torch.data.sequences import Sequences
from reservoir_torch.data.units import Units
from reservoir_torch.engine.runner import Runner
from reservoir_torch.engine.sampler import Sampler
from reservoir_torch.engine.wiring import Wiring
from reservoir_torch.layers.layer import State
from reservoir_torch.readouts import Readout
from reservoir_torch.support import checks
from reservoir_torch.support.aliases import Controls, PerSequence
from reservoir_torch.support.precision import full_precision


def _stacked(tensors: list[Tensor]) -> Tensor:
    return torch.stack(tensors) if len(tensors) > 1 else tensors[0][None]


class Readouts(NamedTuple):
    """One for each of S models."""

    weight: Tensor  # (S, O, F)
    bias: Tensor  # (S, O); if it has more digits than the weights, the outputs have them too
    activation: str
    groups: int

    @classmethod
    def of(cls, readouts: Sequence[Readout], like: Tensor) -> Self:
        """A lone readout's share its memory, and so follow an optimiser."""
        first = readouts[0]
        weight = _stacked([readout.weight.detach().to(like) for readout in readouts])
        bias = _stacked([readout.exact_bias.detach().to(like.device) for readout in readouts])
        exact = any(readout.remainder for readout in readouts)
        return cls(weight, bias if exact else bias.to(like), first.activation, first.groups)

    @property
    def is_exact(self) -> bool:
        return self.bias.dtype != self.weight.dtype


class Position(NamedTuple):
    """Where S models stand in B sequences."""

    batch: int | None = None
    state: State = None  # as the executor has it
    step: int | np.ndarray = 0  # one number, or one for each sequence
    fed: Tensor | None = None  # (S * B, E) for the next step, scaled
    output: Tensor | None = None  # (S or 1, B, O), the last one
    level: Tensor | None = None  # (S or 1, B, O), the last of the inputs that are differenced


START = Position()


class Run(NamedTuple):
    out: Tensor  # (S, rows, O) outputs, or (S, rows, H) tokens
    position: Position

    def _parts(self) -> list[Tensor]:
        parts = self.out, self.position.state, self.position.fed
        return [part for part in parts if isinstance(part, Tensor) and part.is_floating_point()]

    def finite(self) -> Tensor:
        """(S,) whether each model stayed finite."""
        count = len(self.out)
        sound = (part.isfinite().reshape(count, part.numel() // count) for part in self._parts())
        return torch.stack([part.all(1) for part in sound]).all(0)

    def checked(self) -> Self:
        if not all(map(checks.is_finite, self._parts())):
            raise checks.DivergenceError
        return self


@final
class Predictor:
    """The models of a `runner`, each with its readout.

    Args:
        seed: for sampling and noise; each model's first reservoir's by default.
    """

    def __init__(
        self,
        runner: Runner,
        readouts: Readouts,
        units: Units,
        sampler: Sampler | None = None,
        seed: int | None = None,
    ) -> None:
        if sampler is not None and units.differences:
            raise ValueError("a model of differences takes no sampler")
        if sampler is not None:
            readouts = readouts._replace(bias=readouts.bias.to(readouts.weight))
        self.runner = runner
        self.readouts = readouts
        self.units = units
        self.sampler = sampler
        self.outputs = readouts.bias.shape[1]
        self._seed = {} if seed is None else {"seed": checks.integer("seed", seed)}
        self._wired: dict[int, tuple[Wiring, Tensor]] = {}

    def wiring(self, given: int) -> tuple[Wiring, Tensor]:
        """Beside it, `Loop.rescale`."""
        if given not in self._wired:
            wiring = Wiring.between(self.runner.layer, self.outputs, given, self.sampler)
            bias = self.readouts.bias
            width = len(wiring.start)
            rescale = np.zeros((len(bias), 2, width))
            rescale[:, 0] = 1
            if self.readouts.is_exact:
                rescale[:, 1] = np.tile(bias.numpy(force=True), width // self.outputs)
            if self.units.scale and self.units.rescales:
                rescale[:, 0] /= self.units.scale.spread[given:]
                rescale[:, 1] = self.units.scale.inward(rescale[:, 1], given)
            rounded = rescale.astype(f"f{self.runner.like.itemsize}")
            self._wired[given] = wiring, kernels.to_device(rounded, bias.device)
        return self._wired[given]

    def loop(self, given: int, position: Position, batch: int) -> kernels.Loop:
        wiring, rescale = self.wiring(given)
        readouts = self.readouts
        weight = readouts.weight
        bias = readouts.bias
        return kernels.Loop(
            weight=weight,
            bias=torch.zeros_like(bias, dtype=weight.dtype) if readouts.is_exact else bias,
            rescale=rescale,
            fed=self._fed(wiring, given, position, batch),
            heads=wiring.heads,
            sharpness=wiring.sharpness,
            embeddings=wiring.embeddings,
            activation=kernels.ACTIVATION_CODES[readouts.activation],
            groups=readouts.groups,
        )

    def _fed(self, wiring: Wiring, given: int, position: Position, batch: int) -> Tensor:
        like = self.runner.like
        count = self.runner.count
        width = len(wiring.start)
        if not width:
            return like.new_zeros(count * batch, 0)
        if position.fed is not None and position.fed.shape[1] == width:
            return position.fed.to(like)
        output = position.output
        if output is not None:
            known = output if position.level is None else output - position.level.to(output.device)
            fed = self.units.inward(wiring.feed(known), like, given)
            return fed[0] if count == 1 else fed.expand(count, -1, -1).flatten(0, 1)
        if position.fed is not None:
            raise ValueError("the number of input channels changed; reset the stream first")
        if self.units.differences:
            raise ValueError("a model of differences needs a prefix to go on from")
        start = wiring.start
        if self.units.rescales and start.any():  # with no token yet, it starts at the centre
            start = self.units.inward(start, like, given)
        return start.expand(count * batch, -1)

    def lanes(
        self, inputs: Sequences, position: Position, sequence_ids: PerSequence | None
    ) -> np.ndarray:
        batch = len(inputs.lengths)
        if position.batch not in (None, batch):
            raise ValueError(f"this stream runs {position.batch} sequence(s), but got {batch}")
        return self.runner.lanes(
            inputs.lengths,
            len(inputs.values),
            source=inputs.starts,
            target=inputs.starts,
            step=position.step,
            **self._numbers(sequence_ids, batch),
        )

    def _numbers(self, sequence_ids: PerSequence | None, batch: int) -> dict[str, int | np.ndarray]:
        """The columns of lanes that key their noise and draws."""
        if sequence_ids is None:
            return {"sequence": np.arange(batch), **self._seed}
        return {"sequence": checks.per_sequence("sequence_ids", sequence_ids, batch), **self._seed}

    def run(
        self,
        inputs: Sequences,
        position: Position = START,
        *,
        sequence_ids: PerSequence | None = None,
        controls: Controls | None = None,
        shocks: Tensor | None = None,
    ) -> Run:
        """`inputs` drive the first channels, and the loop feeds the others.

        `shocks` (S, rows, O) are added to the outputs, before any activation.
        """
        units = self.units
        given = inputs.values.shape[1]
        if given > units.inputs:
            raise ValueError(f"the input has {given} channels, but the model takes {units.inputs}")
        values = inputs.values
        if units.differences and given == units.inputs:
            values = units.changes(inputs, None if position.level is None else position.level[0])
        scaled = inputs.holding(units.inward(values, self.runner.like))
        run = self.run_scaled(scaled, position, sequence_ids, controls, shocks)
        return self._integrated(run, inputs, position) if units.differences else run

    def run_scaled(
        self,
        scaled: Sequences,
        position: Position = START,
        sequence_ids: PerSequence | None = None,
        controls: Controls | None = None,
        shocks: Tensor | None = None,
    ) -> Run:
        """As `run`, on channels that are scaled already. Differences stay differences."""
        count = self.runner.count
        rows, given = scaled.values.shape
        lanes = self.lanes(scaled, position, sequence_ids)
        batch = len(scaled.lengths)
        loop = self.loop(given, position, batch)
        out = loop.blank(count * rows)
        if shocks is not None:
            loop = loop._replace(shocked=True)
            out = out.copy_(shocks.flatten(0, 1).to(out.dtype))
        state = position.state
        state = state.to(self.runner.like) if isinstance(state, Tensor) else state
        with full_precision(out.device):
            state, fed = self.runner.executor.forward_loop(
                lanes, scaled.values, state, out, loop, controls
            )
        out = out.view(count, rows, out.shape[1])
        if self.readouts.is_exact:
            out = scaled.zero_padding(out + self.readouts.bias[:, None])
        output = None if self.sampler else position.output
        moved = np.count_nonzero(scaled.lengths)
        if moved and not self.sampler:
            output = scaled.last(out, output)
        fed_next = fed if moved else position.fed
        return Run(
            out, Position(batch, state, _later(position.step, scaled), fed=fed_next, output=output)
        )

    def _integrated(self, run: Run, inputs: Sequences, before: Position) -> Run:
        """Outputs that are changes, as levels."""
        changes = run.out
        device = run.out.device
        if inputs.values.shape[1] == self.units.inputs:
            levels = self.units.levels(inputs.values).to(device).expand_as(changes)
        else:
            assert before.output is not None
            # One running sum serves all the sequences, so it needs more digits than any of them.
            sums = changes.double() if kernels.has_float64(device) else changes
            sums = sums.cumsum(1) - sums
            owners = np.repeat(np.arange(len(inputs.starts)), inputs.spans)
            firsts = kernels.to_device(inputs.starts[owners], device)
            starts = before.output.to(device)[:, kernels.to_device(owners, device)]
            levels = (starts + (sums - sums[:, firsts])).to(torch.result_type(starts, changes))
        out = inputs.zero_padding(levels + changes)
        if not inputs.lengths.any():
            return Run(out, run.position._replace(level=before.level))
        output = inputs.last(out, before.output)
        level = inputs.last(levels, before.level)
        return Run(out, run.position._replace(output=output, level=level))

    def after(
        self,
        scaled: Sequences,
        output: Tensor,
        level: Tensor | None,
        sequence_ids: PerSequence | None = None,
    ) -> Position:
        """After the `scaled` channels, whose last true `output` and input `level` are (B, O)."""
        batch = len(scaled.lengths)
        state = self.runner.settle(scaled, **self._numbers(sequence_ids, batch))
        known = level[None] if level is not None and self.units.differences else None
        return Position(batch, state, _later(0, scaled), output=output[None], level=known)


def _later(step: int | np.ndarray, inputs: Sequences) -> int | np.ndarray:
    lengths = inputs.lengths
    alike = len(lengths) == 1 or (len(lengths) and not np.ptp(lengths))
    return step + (int(lengths[0]) if alike else lengths)
