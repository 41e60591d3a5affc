"""What a sweep asks of each kind of model."""

import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple, Protocol

from torch import Tensor, nn

from reservoir_torch.engine.sampler import Sampler
from reservoir_torch.layers import Layer
from reservoir_torch.readouts.summary import Alpha
from reservoir_torch.support.checks import DivergenceError
from reservoir_torch.sweeps.ranking import Row

type Scored = float | Tensor | Mapping[str, float]
type Score = Callable[[Any, Any], Scored]
"""From a prediction and its target, in the form of the validation data."""

type Measure = Callable[[Any, Sampler | None], Mapping[str, float]]
"""From a fitted model of the kind that is swept, and its sampler."""


class Variant(NamedTuple):
    """The settings that need no pass of their own over the training data."""

    alpha: Alpha | None
    sampler: Sampler | None


class Trial(Protocol):
    """The data and the readout that some settings share."""

    def bytes_for(self, layer: Layer, variants: Sequence[Variant], count: int) -> int:
        """About how much memory one layer of a batch takes."""

    def run(self, layers: Sequence[Layer], variants: Sequence[Variant]) -> list[Row]:
        """A row for each variant and, within it, each layer."""

    def fit(self, layer: Layer, variant: Variant) -> Any:
        """The model of one setting."""


def row_of(result: Scored) -> Row:
    if isinstance(result, Mapping):
        named = {name: float(value) for name, value in result.items()}
        if not named:
            raise TypeError("score returned an empty dict, but its first value is the score")
        score = next(iter(named.values()))
    else:
        named = {}
        score = float(result)
    if not math.isfinite(score):
        return {"score": math.nan, "status": "failed"}
    return {"score": score, **named, "status": "ok"}


def measured(row: Row, measure: Measure, model: nn.Module, sampler: Sampler | None) -> Row:
    try:
        return row | dict(measure(model, sampler))
    except DivergenceError:
        return row_of(math.nan)
