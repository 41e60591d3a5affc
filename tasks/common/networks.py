"""Networks as the `model` part of a config describes them."""

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any

import torch

import reservoir_torch as rt
from reservoir_torch import checks
from reservoir_torch.devices import for_float64
from tasks.common.devices import find_device

Config = dict[str, Any]
Row = dict[str, Any]

FAILED: Mapping[str, Any] = {"score": math.nan, "status": "failed"}

_LARGEST = 50_000  # units that a readout can take; refused before any are drawn
_READOUT = ("intercept", "input_to_readout", "output_activation")
_DTYPES = {"float32": torch.float32, "float64": torch.float64}


def row_of(scores: Mapping[str, float]) -> Row:
    """A sweep's row, ranked by the first score."""
    score = next(iter(scores.values()))
    return {"score": score, **scores, "status": "ok"} if math.isfinite(score) else dict(FAILED)


def named(prefix: str, values: Mapping[str, Any]) -> dict[str, Any]:
    return {f"{prefix}_{name}": value for name, value in values.items()}


def build(inputs: int, outputs: int, settings: Mapping[str, Any], device: str) -> rt.ESN:
    """An unfitted ESN, from any arguments of `Reservoir` and `ESN`. Tasks scale their own data."""
    rest = dict(settings)
    checks.within("size", rest.get("size", 1), 1, _LARGEST)
    readout = {name: rest.pop(name) for name in _READOUT if name in rest}
    if (dtype := rest.pop("dtype", "float32")) not in _DTYPES:
        raise ValueError(f"dtype must be float32 or float64, got {dtype!r}")
    place = for_float64(find_device(device)) if dtype == "float64" else find_device(device)
    # A placeholder of one unit, so that `replace` checks the names and draws the weights.
    blank = rt.Reservoir(inputs, 1, seed=0, device=place, dtype=_DTYPES[dtype])
    return rt.ESN(blank, outputs, normalise=False, **readout).replace(**rest)


def reservoir(inputs: int, settings: Mapping[str, Any], device: str) -> rt.Reservoir:
    """For a task that makes its own readout, and takes only `alpha` for it."""
    if given := [name for name in (*_READOUT, "feedback_size") if name in settings]:
        raise ValueError(f"this model has no setting {given[0]}")
    return build(inputs, 1, {**settings, "alpha": 0}, device).reservoir


def no_reservoir(inputs: int, device: torch.device) -> rt.Reservoir:
    """Its states are its inputs: a baseline that shows what a reservoir adds."""
    matrices = torch.zeros(inputs, inputs), torch.eye(inputs)
    return rt.Reservoir.from_weights(*matrices, activation="identity", device=device)


def learn(readout: rt.Ridge, new: rt.Statistics, earlier: rt.Statistics | None) -> rt.Statistics:
    """Fit `readout` to both, with no second pass over the earlier data. Returns their sum."""
    readout.solve(new.merge(earlier) if earlier else new)
    return new


def sweep(
    inputs: int, outputs: int, settings: Sequence[Config], device: str, **options: Any
) -> list[Row]:
    """`rt.sweep` over settings as `build` takes them; a row of scores for each."""
    kinds = defaultdict(list)
    for place, setting in enumerate(settings):
        kinds[tuple((k, setting[k]) for k in (*_READOUT, "dtype") if k in setting)].append(place)
    rows: dict[int, Row] = {}
    for kind, places in kinds.items():
        shared = dict(kind)
        grid = [{k: v for k, v in settings[place].items() if k not in shared} for place in places]
        found = rt.sweep(build(inputs, outputs, shared, device), grid, **options).rows
        for place, row in zip(places, found, strict=True):
            dropped = (*settings[place], "rank", "score_mean", "score_std")
            rows[place] = {key: value for key, value in row.items() if key not in dropped}
    return [rows[place] for place in range(len(settings))]
