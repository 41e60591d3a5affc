"""A batch of networks: a pass over the training data, all its solves, and their scores."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product

import torch
from torch import Tensor

from reservoir_torch.data.examples import Examples
from reservoir_torch.engine.predictor import Predictor, Readouts
from reservoir_torch.engine.runner import Runner
from reservoir_torch.layers import Layer
from reservoir_torch.models.network import Network
from reservoir_torch.readouts import Ridge
from reservoir_torch.readouts.accumulate import BYTES_PER_VALUE, chunk_shape
from reservoir_torch.readouts.readout import Solutions
from reservoir_torch.readouts.ridge import bytes_to_fit
from reservoir_torch.readouts.summary import Alpha
from reservoir_torch.support import threads
from reservoir_torch.support.checks import DivergenceError
from reservoir_torch.sweeps.ranking import Row
from reservoir_torch.sweeps.trial import Measure, Score, Variant, measured, row_of
from reservoir_torch.sweeps.validation import Validation


@dataclass(frozen=True)
class Regression:
    model: Network  # with the units of the training data
    train: list[Examples]  # scaled, and in folds if any alpha is to be chosen
    valid: Validation
    score: Score
    measure: Measure | None

    def bytes_for(self, layer: Layer, variants: Sequence[Variant], count: int) -> int:
        inputs = self.valid.examples.inputs
        outputs = self.model.readout.output_size
        features = layer.size + layer.input_size
        steps = max(len(examples.targets) for examples in self.train)
        chunk_rows, _ = chunk_shape(layer.like.device, features + outputs, count)
        rows = min(chunk_rows, steps)
        folded = any(variant.alpha is None for variant in variants)
        return count * (
            bytes_to_fit(features, self.model.readout.groups, folded)
            + BYTES_PER_VALUE * rows * (features + outputs)
            + 8 * len(variants) * outputs * (3 * features + len(inputs.values))
            + 32 * len(inputs.lengths) * features
        )

    def _blank(self, layer: Layer, alpha: Alpha | None) -> Network:
        if isinstance(self.model.readout, Ridge):
            return self.model.around(layer, alpha=alpha)
        return self.model.around(layer)

    def fit(self, layer: Layer, variant: Variant) -> Network:
        model = self._blank(layer, variant.alpha)
        model.learn(self.train, model.readout.dealer(afresh=True))
        return model

    def _solve(
        self, runner: Runner, layers: Sequence[Layer], alphas: list[Alpha | None]
    ) -> Solutions:
        model = self._blank(layers[0], None if None in alphas else alphas[0])
        ridge = model.readout
        if isinstance(ridge, Ridge):
            whole = model.gather(self.train, ridge.dealer(afresh=True), runner, alphas)
            return ridge.solve_all(whole, alphas)
        # A rule that learns row by row has nothing to share.
        weights = []
        biases = []
        exact = False
        for layer in layers:
            try:
                readout = self.fit(layer, Variant(alpha=None, sampler=None)).readout
                weight = readout.weight.detach()
                bias = readout.exact_bias.detach()
                exact |= readout.remainder is not None
            except DivergenceError:
                readout = self._blank(layer, None).readout
                weight = readout.weight.detach() * torch.nan
                bias = readout.bias.detach()
            weights.append(weight)
            biases.append(bias)
        return Solutions(
            torch.stack(weights)[:, None], torch.stack(biases)[:, None], chosen=[], exact=exact
        )

    def run(self, layers: Sequence[Layer], variants: Sequence[Variant]) -> list[Row]:
        runner = Runner(layers)
        alphas = list(dict.fromkeys(variant.alpha for variant in variants))
        places = [alphas.index(variant.alpha) for variant in variants]
        solved = self._solve(runner, layers, alphas)
        like = runner.like
        weight = solved.weight.to(like.dtype).to(like.device)
        bias = (solved.bias if solved.exact else solved.bias.to(like.dtype)).to(like.device)
        sound = (weight.isfinite().all(3) & bias.isfinite()).all(2)
        weight = weight.nan_to_num(0, 0, 0)
        bias = bias.nan_to_num(0, 0, 0)
        outputs, finite = zip(*self._predict(runner, weight, bias, places, variants), strict=True)
        usable = torch.stack([sound[:, p] & ok for p, ok in zip(places, finite, strict=True)])
        rows = [*map(row_of, self.valid.scores(self.score, outputs, usable))]

        def finished(cell: tuple[Row, tuple[int, int]]) -> Row:
            row, (which, number) = cell
            variant = variants[which]
            if row["status"] != "ok":
                return row
            if variant.alpha is None and solved.chosen:
                row["chosen_alpha"] = solved.chosen[number]
            if not self.measure:
                return row
            model = self._blank(layers[number], variant.alpha)
            model.readout.take(solved, number, places[which])
            return measured(row, self.measure, model, variant.sampler)

        cells = zip(rows, product(range(len(variants)), range(len(layers))), strict=True)
        # A GPU's batches run one at a time, so this is where the host's threads can help it.
        return list(threads.imap(finished, cells, 2 * threads.available() if self.measure else 1))

    def _predict(
        self,
        runner: Runner,
        weight: Tensor,
        bias: Tensor,
        places: list[int],
        variants: Sequence[Variant],
    ) -> list[tuple[Tensor, Tensor]]:
        """For each variant, the outputs (S, rows, width) and whether they stayed finite (S,)."""
        inputs = self.valid.examples.inputs
        units = self.model.units
        readout = self.model.readout
        kind = readout.activation, readout.groups
        open_loop = inputs.values.shape[1] == units.inputs + units.feedback
        plain = readout.groups == 1 and not units.differences and self.valid.pasts is None
        if open_loop and plain and not any(variant.sampler for variant in variants):
            # Nothing is fed back, so the readouts of all alphas can share the states.
            joined = Readouts(weight.flatten(1, 2), bias.flatten(1, 2), *kind)
            run = Predictor(runner, joined, units).run(inputs)
            parts = run.out.split(bias.shape[2], 2)
            finite = run.finite()
            return [(parts[place], finite) for place in places]
        predictors = [
            Predictor(runner, Readouts(weight[:, place], bias[:, place], *kind), units, v.sampler)
            for place, v in zip(places, variants, strict=True)
        ]
        start = self.valid.start(predictors[0])
        runs = [predictor.run(inputs, start) for predictor in predictors]
        return [(run.out, run.finite()) for run in runs]
