"""One batch of a sweep: a pass over the training data, all its solves, and their scores."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from torch import Tensor

from reservoir_torch.checks import DivergenceError
from reservoir_torch.esn import ESN
from reservoir_torch.layers import Reservoir
from reservoir_torch.readouts.accumulate import chunk_shape
from reservoir_torch.readouts.solve import Alpha, solve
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
        solved = solve(stack.statistics(readout, [self.train]), alphas, readout.intercept)
        weight, bias = (part.to(stack.like.dtype).to(stack.like.device) for part in solved)
        sound = (weight.isfinite().all(3) & bias.isfinite()).all(2).tolist()
        weight, bias = weight.nan_to_num(0, 0, 0), bias.nan_to_num(0, 0, 0)
        target = self.valid.inputs.after(self.valid.washout, self.valid.targets)

        rows = []
        places = [alphas.index(variant.alpha) for variant in variants]
        runs = self._predict(stack, weight, bias, places, variants)
        for place, variant, (predictions, finite) in zip(places, variants, runs, strict=True):
            for model, reservoir in enumerate(reservoirs):
                try:
                    if not (sound[model][place] and finite[model]):
                        raise DivergenceError
                    row = self._scored(predictions[model], target)
                    if self.measure:
                        esn = self.esn.around(reservoir, variant.alpha)
                        esn.readout.assign(weight[model, place], bias[model, place])
                        row |= self.measure(esn, variant.sampler)
                except DivergenceError:
                    row = {"score": math.nan, "status": "failed"}
                rows.append(row)
        return rows

    def _predict(
        self,
        stack: Stack,
        weight: Tensor,
        bias: Tensor,
        places: list[int],
        variants: Sequence[Variant],
    ) -> Iterator[tuple[Tensor, list[bool]]]:
        inputs, activation = self.valid.inputs, self.esn.readout.activation
        channels = stack.free_running(inputs)
        open_loop = channels.shape[1] == len(stack.like) - 1
        if open_loop and not any(variant.sampler for variant in variants):
            # Nothing is fed back, so the readouts of all alphas can share the states.
            joined = (weight.flatten(1, 2), bias.flatten(1, 2), activation)
            out, finite = stack.run(joined, inputs, channels)
            parts, verdicts = out.split(bias.shape[2], 2), finite.tolist()
            yield from ((parts[place], verdicts) for place in places)
            return
        for place, variant in zip(places, variants, strict=True):
            readouts = (weight[:, place], bias[:, place], activation)
            out, finite = stack.run(readouts, inputs, channels, variant.sampler)
            yield out, finite.tolist()

    def _scored(self, prediction: Tensor, target: Any) -> Row:
        result = self.score(self.valid.inputs.after(self.valid.washout, prediction), target)
        named = (
            {key: float(value) for key, value in result.items()}
            if isinstance(result, Mapping)
            else {}
        )
        score = next(iter(named.values())) if isinstance(result, Mapping) else float(result)
        if not math.isfinite(score):
            raise DivergenceError
        return {"score": score, **named, "status": "ok"}
