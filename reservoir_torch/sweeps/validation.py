"""What a sweep's models are scored on: the steps of the validation data, or free runs within it."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np
import torch
from torch import Tensor

from reservoir_torch.analysis.metrics import nrmse, nrmse_against
from reservoir_torch.data.examples import Examples
from reservoir_torch.data.sequences import Sequences
from reservoir_torch.data.units import Units
from reservoir_torch.engine.predictor import START, Position, Predictor
from reservoir_torch.kernels import has_float64
from reservoir_torch.support.aliases import Outputs
from reservoir_torch.sweeps.trial import Score, Scored


class Pasts(NamedTuple):
    """The arguments of `Predictor.after`, for each origin of a free run."""

    scaled: Sequences
    output: Tensor
    level: Tensor


@dataclass(frozen=True)
class Validation:
    examples: Examples
    pasts: Pasts | None = None

    @classmethod
    def of_steps(cls, valid: Examples, units: Units, like: Tensor) -> Self:
        values = valid.inputs.values
        if not (units.rescales or units.differences):
            values = units.inward(values, like)  # once, and not for each batch
        return cls(replace(valid, inputs=valid.inputs.holding(values)).beside(like))

    @classmethod
    def of_free_runs(
        cls, valid: Examples, units: Units, like: Tensor, horizon: int, origins: int
    ) -> Self:
        inputs = valid.inputs
        outputs = valid.targets.shape[1]
        if inputs.values.shape[1] != units.inputs:
            raise ValueError(f"with a horizon, the validation data needs all {units.inputs} inputs")
        is_series = _is_series(valid)
        if not is_series and not units.feedback:
            raise ValueError(
                "a horizon needs a loop to close: targets that are the next values of the last "
                "inputs, or a reservoir with feedback"
            )
        sequences, steps = _origins(valid, horizon, origins)
        firsts = inputs.starts[sequences] + steps
        rows = torch.from_numpy((firsts[:, None] + np.arange(horizon)).ravel())
        driven = units.inputs - outputs if is_series else units.inputs
        given = inputs.values[rows, :driven]
        count = len(firsts)
        runs = Sequences(
            given, np.arange(count) * horizon, np.full(count, horizon), (count, horizon)
        )
        weights = None if valid.weights is None else valid.weights[rows]
        examples = Examples(runs, valid.targets[rows], np.zeros(count, np.int64), weights)

        channels = units.teacher_forced(valid, like).inputs.values
        scaled = Sequences(channels, inputs.starts[sequences], steps, None)
        output = inputs.values[firsts, -outputs:] if is_series else valid.targets[firsts - 1]
        return cls(
            examples.beside(like), Pasts(scaled, output, units.levels(inputs.values[firsts - 1]))
        )

    def start(self, predictor: Predictor) -> Position:
        return START if self.pasts is None else predictor.after(*self.pasts)

    def scores(self, score: Score, outputs: Sequence[Tensor], usable: Tensor) -> Sequence[Scored]:
        """For each of `outputs` (S, rows, width) and each model; NaN where it is not `usable`."""
        examples = self.examples
        if score is nrmse and has_float64(examples.targets.device):
            kept = examples.scored_rows()
            if not all(out.is_floating_point() for out in outputs):
                raise ValueError("NRMSE cannot score sampled tokens: pass score=")
            weights = None if examples.weights is None else examples.weights[kept]
            error_of = nrmse_against(examples.targets[kept], weights)
            errors = torch.stack([error_of(out[:, kept]) for out in outputs])
            return errors.where(usable, torch.nan).flatten().tolist()
        target = self._shown(examples.targets)
        return [
            score(self._shown(prediction), target) if sound else math.nan
            for out, verdicts in zip(outputs, usable.tolist(), strict=True)
            for prediction, sound in zip(out, verdicts, strict=True)
        ]

    def _shown(self, rows: Tensor) -> Outputs:
        """In the form of the data, without washout or steps of weight 0."""
        inputs = self.examples.inputs
        washout = self.examples.washout
        weights = self.examples.weights
        if weights is None or bool((inputs.unpadded(weights) > 0).all()):
            return inputs.after(washout, rows)
        spans = zip(inputs.starts + washout, inputs.starts + inputs.lengths, strict=True)
        kept = [rows[start:end][weights[start:end] > 0] for start, end in spans]
        return kept if inputs.is_batched else kept[0]


def _is_series(valid: Examples) -> bool:
    """Whether each target is the next value of one of the last inputs."""
    continued = valid.continued_by()
    inputs, outputs = continued.shape
    if outputs > inputs:
        return False
    silent = ~valid.inputs.unpadded(valid.inputs.values)[:, -outputs:].any(0).numpy(force=True)
    return bool((continued[-outputs:].diagonal() | silent).all())


def _origins(valid: Examples, horizon: int, count: int) -> tuple[np.ndarray, np.ndarray]:
    """The sequence and the step at which each free run begins, spread evenly over all there are."""
    firsts = np.maximum(valid.washout, 1)
    room = (valid.inputs.lengths - horizon - firsts + 1).clip(0)
    if not room.any():
        raise ValueError(
            f"a washout of {firsts.min()} and a horizon of {horizon} do not fit in the validation "
            f"data, whose longest sequence has {valid.inputs.lengths.max()} steps"
        )
    places = np.unique(np.linspace(room.sum() - 1, 0, count).round().astype(np.int64))
    sequences = room.cumsum().searchsorted(places, "right")
    return sequences, firsts[sequences] + places - (room.cumsum() - room)[sequences]
