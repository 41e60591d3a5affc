"""Networks as the `model` part of a config describes them."""

from collections.abc import Mapping, Sequence
from typing import Any

import torch

import reservoir_torch as rt
from reservoir_torch import checks
from reservoir_torch.devices import for_float64
from tasks.common.devices import find_device
from tasks.common.results import Row

type Arguments = dict[str, Any]  # keywords for the library, which checks them

_LARGEST = 50_000  # units that a readout can take; refused before any are drawn
_READOUT = ("intercept", "input_to_readout", "output_activation")
_DTYPES = {"float32": torch.float32, "float64": torch.float64}
_RANKING = ("rank", "score_mean", "score_std")


def _blank(inputs: int, outputs: int, settings: Mapping[str, Any], device: str) -> rt.ESN:
    """A placeholder of one unit, so that `replace` checks the names and draws the weights."""
    dtype = _DTYPES[checks.choice("dtype", settings.get("dtype", "float32"), _DTYPES)]
    place = find_device(device)
    if dtype == torch.float64:
        place = for_float64(place)
    layer = rt.Reservoir(inputs, 1, seed=0, device=place, dtype=dtype)
    return rt.ESN(layer, outputs, normalise=False)


def _changes(settings: Mapping[str, Any]) -> Arguments:
    """What `replace` is to do to the placeholder."""
    checks.within("size", settings.get("size", 1), 1, _LARGEST)
    return {name: value for name, value in settings.items() if name != "dtype"}


def build(inputs: int, outputs: int, settings: Mapping[str, Any], device: str) -> rt.ESN:
    """An unfitted ESN, from any arguments of `Reservoir` and `ESN`.

    Most tasks scale their own data, so `normalise` is false unless it is given.
    """
    return _blank(inputs, outputs, settings, device).replace(**_changes(settings))


def reservoir(inputs: int, settings: Mapping[str, Any], device: str) -> rt.Reservoir:
    """For a task that makes its own readout, and takes only `alpha` for it."""
    if given := [name for name in (*_READOUT, "feedback_size") if name in settings]:
        raise ValueError(f"this model has no setting {given[0]}")
    return build(inputs, 1, {**settings, "alpha": 0}, device).reservoir


def no_reservoir(inputs: int, device: torch.device) -> rt.Reservoir:
    """Its states are its inputs: a baseline that shows what a reservoir adds."""
    matrices = torch.zeros(inputs, inputs), torch.eye(inputs)
    return rt.Reservoir.from_weights(*matrices, activation="identity", device=device)


def sweep(
    inputs: int, outputs: int, settings: Sequence[Arguments], device: str, **options: Any
) -> list[Row]:
    """`rt.sweep` over settings of one dtype, as `build` takes them; a row of scores for each."""
    blank = _blank(inputs, outputs, settings[0], device)
    grid = [_changes(setting) for setting in settings]
    rows = rt.sweep(blank, grid, **options).rows
    for row, setting in zip(rows, grid, strict=True):
        for key in (*setting, *_RANKING):
            row.pop(key, None)
    return rows
