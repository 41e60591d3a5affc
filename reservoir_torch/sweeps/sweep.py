"""`sweep`: from a grid to batches, and from batches to ranked rows."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, field
from functools import cached_property
from itertools import product
from typing import Any, NamedTuple

from reservoir_torch import checks, threads
from reservoir_torch.esn import ESN
from reservoir_torch.layers import Reservoir
from reservoir_torch.layers.settings import STRUCTURE, checked
from reservoir_torch.metrics import nrmse
from reservoir_torch.readouts.accumulate import memory_budget
from reservoir_torch.sampler import Sampler
from reservoir_torch.sequences import Examples
from reservoir_torch.stack import Stack, shape_of
from reservoir_torch.sweeps.batch import Measure, Score, Trial, Variant
from reservoir_torch.sweeps.ranking import Row, rank

MAX_SETTINGS = 100_000

Grid = Mapping[str, Iterable[Any]] | Sequence[Mapping[str, Any]]
Changes = tuple[tuple[str, Any], ...]


@dataclass
class SweepResult:
    """What `sweep` found.

    Attributes:
        rows: a dict for each setting, in the grid's order: the setting, "score", "status" ("ok" or
            "failed") and "rank". Where seeds are swept, also "score_mean" and "score_std".
        best: the best row, or None if all failed. With seeds, the best of the best mean.
    """

    rows: list[Row]
    best: Row | None
    fit: Callable[[int], ESN] = field(repr=False)
    """Fits the setting of the row at this place."""

    @cached_property
    def model(self) -> ESN:
        """The best row's ESN, fitted when first asked for."""
        if self.best is None:
            raise checks.DivergenceError
        return self.fit(next(place for place, row in enumerate(self.rows) if row is self.best))


class _Batch(NamedTuple):
    members: list[Changes]
    variants: tuple[Variant, ...]
    size: int  # bytes


def sweep(
    esn: ESN,
    grid: Grid,
    train: Any,
    valid: Any,
    *,
    washout: Any = 0,
    score: Score = nrmse,
    maximize: bool = False,
    sampler: Sampler | None = None,
    measure: Measure | None = None,
    batch_size: int | None = None,
    memory: int | None = None,
    progress: Callable[[int], object] | None = None,
) -> SweepResult:
    """Fit and score `esn` at every setting of `grid`. `esn` itself is left as it is.

    Args:
        grid: lists of values to combine, or a list of settings such as `sample` draws.
            A key is "alpha", "sampler" or any setting of the reservoir. Settings that differ only
            in the first two share their states.
        train, valid: (u, y), (u, y, lengths), or a dict of `ESN.fit`'s arguments.
        washout: for both, unless their dict has its own.
        score: called with `ESN.predict`'s result and the target, after washout. It returns a
            number, or a dict whose first value is the score and whose items join the row.
        maximize: whether a higher score is better.
        sampler: score tokens drawn in a free run.
        measure: called with each fitted ESN and its sampler; the dict it returns joins the row.
            Like `score`, it may be called from several threads at once.
        batch_size: reservoirs to a kernel launch. By default as many as fit in `memory` on a GPU,
            and one for each thread on a CPU.
        memory: bytes for work in progress: 1 GiB on a CPU, half of what is free on a GPU.
        progress: called with the number of settings that have just been finished.
    """
    if not isinstance(esn, ESN):
        raise ValueError(f"sweep takes an ESN, got a {type(esn).__name__}")
    settings = _expand(grid)
    plans = [_plan(esn, setting, sampler) for setting in settings]
    sizes = esn.reservoir.input_size, esn.readout.output_size
    train = Examples.of_batch(sizes, train, washout)
    valid = Examples.of_batch(
        (None, None if any(v.sampler for _, v in plans) else sizes[1]), valid, washout
    )
    for name, examples in (("training", train), ("validation", valid)):
        if not (examples.inputs.lengths > examples.washout).any():
            raise ValueError(f"the washout leaves nothing of the {name} data")
    like = esn.reservoir.drive
    trial = Trial(esn, train.like(like), valid.like(like), score, measure)
    memory = memory_budget(like.device) if memory is None else checks.integer("memory", memory, 1)

    variants: dict[Changes, dict[Variant, Row]] = defaultdict(dict)
    for changes, variant in plans:
        variants[changes][variant] = {}
    reservoirs = _build(esn.reservoir, list(variants))
    batches = _batches(trial, reservoirs, variants, batch_size, memory)

    def run(batch: _Batch) -> list[Row]:
        return trial.run([reservoirs[member] for member in batch.members], batch.variants)

    # A batch to a thread beats threads within a batch, given enough batches and memory.
    workers = threads.available() if like.is_cpu else 1
    spread = workers > 1 and workers <= min(len(batches), memory // batches[0].size)
    with threads.single_threaded_blas() if spread else nullcontext():
        results = threads.imap(run, batches, 4 * workers if spread else 1)
        for batch, found in zip(batches, results, strict=True):
            for (variant, member), row in zip(
                product(batch.variants, batch.members), found, strict=True
            ):
                variants[member][variant] = row
            if progress:
                progress(len(found))

    rows = [
        {**setting, **variants[changes][variant]}
        for setting, (changes, variant) in zip(settings, plans, strict=True)
    ]
    unseeded = [
        (tuple(c for c in changes if c[0] != "seed"), variant) for changes, variant in plans
    ]
    best = rows[rank(rows, unseeded, maximize)[0]]

    def fit(place: int) -> ESN:
        changes, variant = plans[place]
        model = esn.around(reservoirs[changes].replace(), variant.alpha)
        model.readout.solve(Stack([model.reservoir]).statistics(model.readout, [trial.train]))
        return model

    return SweepResult(rows, best if best["status"] == "ok" else None, fit)


def _expand(grid: Grid) -> list[dict[str, Any]]:
    if isinstance(grid, Mapping):
        axes = []
        for name, values in grid.items():
            if isinstance(values, str) or not isinstance(values, Iterable):
                raise ValueError(f"the grid needs a list of values for {name}, got {values!r}")
            axes.append([checks.plain(value) for value in values])
            if not axes[-1]:
                raise ValueError(f"the grid has no values for {name}")
        checks.integer("the number of settings", math.prod(map(len, axes)), 1, MAX_SETTINGS)
        return [dict(zip(grid, values, strict=True)) for values in product(*axes)]
    if not isinstance(grid, Sequence) or not all(isinstance(item, Mapping) for item in grid):
        raise ValueError("the grid must be a dict of lists, or a list of dicts")
    checks.integer("the number of settings", len(grid), 1, MAX_SETTINGS)
    return [dict(setting) for setting in grid]


def _plan(esn: ESN, setting: Row, sampler: Sampler | None) -> tuple[Changes, Variant]:
    changes = dict(setting)
    alpha = esn.readout.checked_alpha(changes.pop("alpha", esn.alpha))
    variant = Variant(alpha, changes.pop("sampler", sampler))
    if "input_size" in changes:
        raise ValueError("input_size is fixed by the data, and cannot be swept")
    return tuple(sorted(checked(changes, esn.reservoir.input_size).items())), variant


def _build(template: Reservoir, wanted: list[Changes]) -> dict[Changes, Reservoir]:
    """Each distinct set of weights is drawn once, and shared."""
    structures = [tuple(c for c in changes if c[0] in STRUCTURE) for changes in wanted]
    distinct = list(dict.fromkeys(structures))
    draws = threads.imap(lambda s: template.replace(**dict(s)), distinct, len(distinct))
    drawn = dict(zip(distinct, draws, strict=True))
    pairs = zip(wanted, structures, strict=True)
    return {changes: drawn[structure].replace(**dict(changes)) for changes, structure in pairs}


def _batches(
    trial: Trial,
    reservoirs: Mapping[Changes, Reservoir],
    variants: Mapping[Changes, Iterable[Variant]],
    batch_size: int | None,
    memory: int,
) -> list[_Batch]:
    """Stackable reservoirs in batches, the largest first so that threads finish together."""
    groups = defaultdict(list)
    for changes, reservoir in reservoirs.items():
        groups[shape_of(reservoir), tuple(variants[changes])].append(changes)
    batches = []
    for (_, shared), members in groups.items():
        each = trial.bytes_for(first := reservoirs[members[0]], shared)
        count = 1 if first.drive.is_cpu else max(1, memory // each)
        count = count if batch_size is None else checks.integer("batch_size", batch_size, 1)
        parts = (members[start : start + count] for start in range(0, len(members), count))
        batches += [_Batch(part, shared, each * len(part)) for part in parts]
    return sorted(batches, key=lambda batch: -batch.size)
