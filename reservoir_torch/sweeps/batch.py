"""One batch of a sweep: a pass over the training data, all its solves, and their scores."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from itertools import product
from typing import Any, NamedTuple

import torch
from torch import Tensor

from reservoir_torch.checks import DivergenceError
from reservoir_torch.esn import ESN
from reservoir_torch.layers import Reservoir
from reservoir_torch.metrics import nrmse, nrmse_against
from reservoir_torch.readouts.accumulate import chunk_shape
from reservoir_torch.readouts.summary import Alpha
from reservoir_torch.sampler import Sampler
from reservoir_torch.sequences import Examples
from reservoir_torch.stack import Stack
from reservoir_torch.sweeps.ranking import Row

Score = Callable[[Any, Any], float | Tensor | Mapping[str, float]]
Measure = Callable[[ESN, Sampler | None], Mapping[str, float]]


class Variant(NamedTuple):
    """The settings that need no pass of their own over the training data."""

    alpha: Alpha
    sampler: Sampler | None


@dataclass(frozen=True)
class Trial:
    """What all the settings of a sweep share."""

    esn: ESN
    train: Examples
    valid: Examples
    score: Score
    measure: Measure | None

    def bytes_for(self, reservoir: Reservoir, variants: Sequence[Variant]) -> int:
        """About how much memory one reservoir of a batch takes."""
        inputs, outputs = self.valid.inputs, self.esn.readout.output_size
        features = reservoir.size + reservoir.input_size
        rows = (
            chunk_shape(reservoir.drive.device, features + outputs)[0]
            if reservoir.drive.is_cpu
            else 0
        )
        channels = reservoir.input_size + reservoir.feedback_size
        return (
            24 * features**2
            + 12 * rows * (features + outputs)
            + 8 * len(variants) * outputs * (3 * features + len(inputs.values))
            + 32 * len(inputs.lengths) * features
            + 8 * len(self.train.targets) * channels * bool(reservoir.feedback_size and rows)
        )

    def run(self, reservoirs: Sequence[Reservoir], variants: Sequence[Variant]) -> list[Row]:
        """A row for each variant and, within it, each reservoir."""
        stack, readout = Stack(reservoirs), self.esn.around(reservoirs[0], 0).readout
        alphas = list(dict.fromkeys(variant.alpha for variant in variants))
        solved = stack.statistics(readout, [self.train]).solve(alphas, readout.intercept)
        weight, bias = (part.to(stack.like.dtype).to(stack.like.device) for part in solved)
        sound = (weight.isfinite().all(3) & bias.isfinite()).all(2)
        weight, bias = weight.nan_to_num(0, 0, 0), bias.nan_to_num(0, 0, 0)
        places = [alphas.index(variant.alpha) for variant in variants]
        outputs, finite = zip(*self._predict(stack, weight, bias, places, variants), strict=True)
        usable = torch.stack([sound[:, p] & ok for p, ok in zip(places, finite, strict=True)])
        rows = [_row(result) for result in self._scores(outputs, usable)]

        cells = product(zip(places, variants, strict=True), enumerate(reservoirs))
        for number, ((place, variant), (model, reservoir)) in enumerate(cells):
            if self.measure and rows[number]["status"] == "ok":
                esn = self.esn.around(reservoir, variant.alpha)
                esn.readout.assign(weight[model, place], bias[model, place])
                try:
                    rows[number] |= self.measure(esn, variant.sampler)
                except DivergenceError:
                    rows[number] = _row(math.nan)
        return rows

    def _predict(
        self,
        stack: Stack,
        weight: Tensor,
        bias: Tensor,
        places: list[int],
        variants: Sequence[Variant],
    ) -> list[tuple[Tensor, Tensor]]:
        """What `Stack.run` gives for each variant."""
        inputs, activation = self.valid.inputs, self.esn.readout.activation
        channels = stack.free_running(inputs)
        open_loop = channels.shape[1] == len(stack.like) - 1
        if open_loop and not any(variant.sampler for variant in variants):
            # Nothing is fed back, so the readouts of all alphas can share the states.
            joined = (weight.flatten(1, 2), bias.flatten(1, 2), activation)
            out, finite = stack.run(joined, inputs, channels)
            parts = out.split(bias.shape[2], 2)
            return [(parts[place], finite) for place in places]
        return [
            stack.run((weight[:, place], bias[:, place], activation), inputs, channels, v.sampler)
            for place, v in zip(places, variants, strict=True)
        ]

    def _scores(self, outputs: Sequence[Tensor], usable: Tensor) -> list[Any]:
        """For each variant and model, what the score returns, or NaN where it is not `usable`."""
        valid = self.valid
        if self.score is nrmse and not valid.targets.is_mps:
            kept = valid.scored_rows()
            if not all(out.is_floating_point() for out in outputs):
                raise ValueError("NRMSE cannot score sampled tokens: pass score=")
            errors = map(nrmse_against(valid.targets[kept]), (out[:, kept] for out in outputs))
            return torch.stack(list(errors)).where(usable, torch.nan).flatten().tolist()
        target = valid.inputs.after(valid.washout, valid.targets)
        return [
            self.score(valid.inputs.after(valid.washout, prediction), target) if ok else math.nan
            for out, verdicts in zip(outputs, usable.tolist(), strict=True)
            for prediction, ok in zip(out, verdicts, strict=True)
        ]


def _row(result: Any) -> Row:
    named = {k: float(v) for k, v in result.items()} if isinstance(result, Mapping) else {}
    score = next(iter(named.values())) if named else float(result)
    if not math.isfinite(score):
        return {"score": math.nan, "status": "failed"}
    return {"score": score, **named, "status": "ok"}
