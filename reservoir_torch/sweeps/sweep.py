"""`sweep`: from a grid to batches, and from batches to ranked rows."""

from bisect import bisect
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from itertools import product
from typing import NamedTuple

import numpy as np
import torch

from reservoir_torch.analysis.metrics import nrmse
from reservoir_torch.data.examples import Examples
from reservoir_torch.data.folding import FoldDealer
from reservoir_torch.data.intake import Intake
from reservoir_torch.engine.executors import shape_of
from reservoir_torch.engine.sampler import Sampler
from reservoir_torch.layers import Layer
from reservoir_torch.layers.changes import replaced
from reservoir_torch.models.classifier import SequenceClassifier
from reservoir_torch.models.network import Network
from reservoir_torch.readouts import Ridge
from reservoir_torch.readouts.accumulate import memory_budget
from reservoir_torch.readouts.ridge import FOLDS
from reservoir_torch.support import checks, threads
from reservoir_torch.support.aliases import Batch, PerSequence
from reservoir_torch.sweeps.classification import Classification, accuracy
from reservoir_torch.sweeps.grid import Candidate, Grid, Items, Model, build, expand, plan
from reservoir_torch.sweeps.ranking import Row, rank
from reservoir_torch.sweeps.regression import Regression
from reservoir_torch.sweeps.trial import Measure, Score, Trial, Variant
from reservoir_torch.sweeps.validation import Validation


@dataclass
class SweepResult[Fitted: Model]:
    """What `sweep` found.

    Attributes:
        rows: a dict for each setting, in the grid's order: the setting, "score", "status" ("ok" or
            "failed") and "rank". Where seeds are swept, also "score_mean" and "score_std"; and
            where no alpha is given, "chosen_alpha".
        best: the best row, or None if all failed. With seeds, the best of the best mean.
    """

    rows: list[Row]
    best: Row | None
    fit: Callable[[int], Fitted] = field(repr=False)
    """Fits the setting of the row at this place."""

    @cached_property
    def model(self) -> Fitted:
        """The best row's model, fitted when first asked for."""
        if self.best is None:
            raise checks.DivergenceError
        return self.fit(next(place for place, row in enumerate(self.rows) if row is self.best))


class _Batch(NamedTuple):
    model: Items
    layers: list[Items]
    variants: tuple[Variant, ...]
    size: int  # bytes

    def plans(self) -> list[Candidate]:
        """In the order of a trial's rows."""
        cells = product(self.variants, self.layers)
        return [Candidate(self.model, layer, variant) for variant, layer in cells]

    def halves(self) -> tuple["_Batch", "_Batch"]:
        middle = len(self.layers) // 2
        first = self._replace(layers=self.layers[:middle])
        second = self._replace(layers=self.layers[middle:])
        return first, second


def sweep[Fitted: Model](
    model: Fitted,
    grid: Grid,
    train: Batch,
    valid: Batch,
    *,
    washout: PerSequence = 0,
    horizon: int | None = None,
    origins: int = 16,
    score: Score | None = None,
    maximize: bool = False,
    sampler: Sampler | None = None,
    measure: Measure | None = None,
    batch_size: int | None = None,
    memory: int | None = None,
    progress: Callable[[int], object] | None = None,
) -> SweepResult[Fitted]:
    """Fit and score `model` at every setting of `grid`. `model` itself is left as it is.

    Args:
        grid: lists of values to combine, or a list of settings such as `sample` draws. A key is
            "washout", "sampler", or what `model.replace` takes. Settings that differ only in
            "alpha" and "sampler" share their states.
        train, valid: (u, y), (u, y, lengths), or a dict of `Network.fit`'s arguments. For a
            classifier, y is the labels.
        washout: for both, unless their dict has its own. If it is swept, all settings are scored
            after the longest.
        horizon: score free runs of so many steps, and not predictions of one step.
        origins: how many such runs, spread evenly over the validation data after its washout.
        score: called with `predict`'s result and the target, after washout; with a horizon, both
            are (origins, horizon, O). It returns a number, or a dict whose first value is the
            score and whose items join the row. By default NRMSE, or a classifier's accuracy.
        maximize: whether a higher `score` is better.
        sampler: score tokens drawn in a free run.
        measure: called with each fitted model and its sampler; the dict it returns joins the row.
            Like `score`, it may be called from several threads at once.
        batch_size: layers to a kernel launch. By default as many as fit in `memory` on a GPU,
            and one for each thread on a CPU. A batch that runs out of GPU memory is halved.
        memory: bytes for work in progress: 1 GiB on a CPU, half of what is free on a GPU.
        progress: called with the number of settings that have just been finished.
    """
    if not isinstance(model, Network | SequenceClassifier):
        kind = type(model).__name__
        raise ValueError(f"sweep takes an ESN, a Network or a SequenceClassifier, got a {kind}")
    settings = expand(grid)
    plans = [plan(model, setting, sampler) for setting in settings]
    layers = build(model.layer, dict.fromkeys(candidate.layer for candidate in plans))
    trials: Mapping[Items, Trial]
    if isinstance(model, Network):
        runs = None if horizon is None else _FreeRuns.checked(horizon, origins)
        plans = [
            candidate.with_feedback(layers[candidate.layer].feedback_size) for candidate in plans
        ]
        trials = _regressions(
            model, plans, layers, train, valid, washout, runs, score or nrmse, measure
        )
    elif horizon is not None or sampler is not None or np.any(washout):
        raise ValueError("a classifier's sweep takes no horizon, sampler or washout")
    else:
        maximize = maximize or score is None
        templates = {
            items: model.around(model.layer, **dict(items))
            for items in dict.fromkeys(candidate.model for candidate in plans)
        }
        trials = {
            items: Classification.of(template, train, valid, score or accuracy, measure)
            for items, template in templates.items()
        }

    like = model.layer.like
    memory = memory_budget(like.device) if memory is None else checks.integer("memory", memory, 1)
    batches = _batches(trials, layers, plans, batch_size, memory)

    def run(batch: _Batch) -> dict[Candidate, Row]:
        try:
            members = [layers[items] for items in batch.layers]
            rows = trials[batch.model].run(members, batch.variants)
        except torch.OutOfMemoryError:  # another program may have taken what was free
            if len(batch.layers) == 1:
                raise
        else:
            return dict(zip(batch.plans(), rows, strict=True))
        first, second = batch.halves()  # out here, where the error no longer holds its tensors
        return run(first) | run(second)

    # A batch to a thread beats threads within a batch, given enough batches and memory.
    workers = threads.available() if like.is_cpu else 1
    spread = workers > 1 and workers <= min(len(batches), memory // batches[0].size)
    found: dict[Candidate, Row] = {}
    with threads.single_threaded_blas() if spread else nullcontext():
        for finished in threads.imap(run, batches, 4 * workers if spread else 1):
            found |= finished
            if progress:
                progress(len(finished))

    rows = [setting | found[candidate] for setting, candidate in zip(settings, plans, strict=True)]
    order = rank(rows, [candidate.without_seeds() for candidate in plans], maximize)
    best = rows[order[0]]

    def fit(place: int) -> Fitted:
        candidate = plans[place]
        trial: Trial = trials[candidate.model]
        return trial.fit(replaced(layers[candidate.layer], {}), candidate.variant)

    return SweepResult(rows, best if best["status"] == "ok" else None, fit)


class _FreeRuns(NamedTuple):
    horizon: int
    origins: int

    @classmethod
    def checked(cls, horizon: int, origins: int) -> "_FreeRuns":
        return cls(
            checks.integer("horizon", horizon, 1), checks.integer("origins", origins, 1, 10**6)
        )


def _with_washout(examples: Examples, washout: PerSequence) -> Examples:
    each = checks.per_sequence("washout", washout, len(examples.washout))
    return replace(examples, washout=each, one_washout=np.ndim(washout) == 0)


def _regressions(
    model: Network,
    plans: Sequence[Candidate],
    layers: Mapping[Items, Layer],
    train: Batch,
    valid: Batch,
    washout: PerSequence,
    runs: _FreeRuns | None,
    score: Score,
    measure: Measure | None,
) -> dict[Items, Regression]:
    """A trial for each distinct setting of the model itself."""
    outputs = model.readout.output_size
    like = model.layer.like
    sampled = any(candidate.variant.sampler for candidate in plans)
    training = Examples.of_batch((model.input_size, outputs), train, washout)
    held_out = Examples.of_batch((None, None if sampled else outputs), valid, washout)
    changes = {candidate.model: dict(candidate.model) for candidate in plans}
    typical = {candidate.model: layers[candidate.layer] for candidate in plans}
    swept = [settings["washout"] for settings in changes.values() if "washout" in settings]
    if swept:
        longest = max(checks.integer("washout", steps) for steps in swept)
        if longest > held_out.washout.min(initial=0):
            held_out = _with_washout(held_out, max(longest, int(held_out.washout.max(initial=0))))
    alphas = [candidate.variant.alpha for candidate in plans]
    folded = isinstance(model.readout, Ridge) and None in alphas

    trials = {}
    for items, settings in changes.items():
        examples = training
        if "washout" in settings:
            examples = _with_washout(training, settings.pop("washout"))
        for name, data in (("training", examples), ("validation", held_out)):
            if not data.counted().any():
                raise ValueError(f"the washout and the weights leave nothing of the {name} data")
        del settings["feedback_size"]  # the layer has it
        template = model.around(typical[items], **settings)
        dealer = FoldDealer(np.zeros(FOLDS, np.int64), last_only=False) if folded else None
        units = template.units.afresh()
        scaled = list(template.intake(units, dealer)([examples]))
        template.units.scale = units.scale
        (held_out,) = Intake()([held_out])
        if runs:
            validation = Validation.of_free_runs(held_out, units, like, runs.horizon, runs.origins)
        else:
            validation = Validation.of_steps(held_out, units, like)
        trials[items] = Regression(template, scaled, validation, score, measure)
    return trials


def _batches(
    trials: Mapping[Items, Trial],
    layers: Mapping[Items, Layer],
    plans: Iterable[Candidate],
    batch_size: int | None,
    memory: int,
) -> list[_Batch]:
    """Layers of one shape in batches, the largest first so that threads finish together."""
    variants: dict[tuple[Items, Items], dict[Variant, None]] = defaultdict(dict)
    for candidate in plans:
        variants[candidate.model, candidate.layer][candidate.variant] = None
    alone = batch_size is None and next(iter(layers.values())).like.is_cpu
    groups = defaultdict(list)
    for (model, layer), wanted in variants.items():
        shape = layers[layer].size if alone else shape_of(layers[layer])
        groups[model, shape, tuple(wanted)].append(layer)
    batches = []
    for (model, _, shared), members in groups.items():
        needs = partial(trials[model].bytes_for, layers[members[0]], shared)
        count = 1 if alone else max(bisect(range(1, len(members) + 1), memory, key=needs), 1)
        count = count if batch_size is None else checks.integer("batch_size", batch_size, 1)
        parts = (members[start : start + count] for start in range(0, len(members), count))
        batches += [_Batch(model, part, shared, needs(len(part))) for part in parts]
    return sorted(batches, key=lambda batch: -batch.size)
