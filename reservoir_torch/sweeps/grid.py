"""From a grid to the distinct pieces of work in it."""

import math
from collections.abc import Hashable, Iterable, Mapping, Sequence
from itertools import product
from typing import Any, NamedTuple

from reservoir_torch.engine.sampler import Sampler
from reservoir_torch.layers import Layer
from reservoir_torch.layers.changes import replaced
from reservoir_torch.layers.settings import TUNING
from reservoir_torch.models import classifier, network
from reservoir_torch.readouts import Ridge
from reservoir_torch.support import checks, threads
from reservoir_torch.support.configured import Settings
from reservoir_torch.sweeps.trial import Variant

MAX_SETTINGS = 100_000

type Grid = Mapping[str, Iterable[object]] | Sequence[Mapping[str, object]]
type Items = tuple[tuple[str, Any], ...]
type Model = network.Network | classifier.SequenceClassifier


class Candidate(NamedTuple):
    """A setting, split by what it changes."""

    model: Items  # the model's own settings, its readout's, and the washout
    layer: Items
    variant: Variant

    def with_feedback(self, width: int) -> "Candidate":
        """Layers are fed the same data only if they have as many feedback channels."""
        return self._replace(model=(*self.model, ("feedback_size", width)))

    def without_seeds(self) -> "Candidate":
        return self._replace(
            layer=tuple((key, value) for key, value in self.layer if _name(key) != "seed")
        )


def _name(key: str) -> str:
    """Without the path of a dotted one."""
    return key.rpartition(".")[2]


def expand(grid: Grid) -> list[Settings]:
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


def _frozen(name: str, value: object) -> Hashable:
    value = checks.plain(value)
    if isinstance(value, list | tuple):
        return tuple(_frozen(name, item) for item in value)
    if not isinstance(value, Hashable):
        raise ValueError(f"{name} cannot be {value!r}")
    return value


def plan(model: Model, setting: Settings, sampler: Sampler | None) -> Candidate:
    values: Settings = {name: _frozen(name, value) for name, value in setting.items()}
    if "input_size" in values:
        raise ValueError("input_size is fixed by the data, and cannot be swept")
    alpha = None
    readout = model.readout
    if isinstance(readout, Ridge):
        alpha = readout.checked_alpha(values.pop("alpha", readout.given_alpha))
    model_names: tuple[str, ...] = classifier.OWN_SETTINGS
    if isinstance(model, network.Network):
        model_names = *model.own_settings, "washout"
        sampler = values.pop("sampler", sampler)
    shared = tuple((name, values.pop(name)) for name in model_names if name in values)
    return Candidate(shared, tuple(sorted(values.items())), Variant(alpha, sampler))


def build(template: Layer, wanted: Iterable[Items]) -> dict[Items, Layer]:
    """Each distinct set of weights is drawn once, and shared."""
    draws = {
        items: tuple((key, value) for key, value in items if _name(key) not in TUNING)
        for items in wanted
    }
    distinct = list(dict.fromkeys(draws.values()))
    layers = threads.imap(lambda items: replaced(template, dict(items)), distinct, len(distinct))
    drawn = dict(zip(distinct, layers, strict=True))
    return {items: replaced(drawn[draw], dict(items)) for items, draw in draws.items()}
