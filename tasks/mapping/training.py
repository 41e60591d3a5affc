"""Fitting a mapping to takes."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy import ndarray as Array

import reservoir_torch as rt
from reservoir_torch import checks
from tasks.common import networks
from tasks.common.trainers import DIRECT, Trainer
from tasks.mapping import settings as table
from tasks.mapping.mapper import Mapper

_SETTLING = 200  # steps for which a lone pair is held


class Take(NamedTuple):
    """What was played and what should come of it, a row for each step. A lone row is a pair."""

    inputs: Array
    targets: Array


class Scales(NamedTuple):
    inputs: rt.Scale
    outputs: rt.Scale


class ScaledTakes(NamedTuple):
    """The arguments of `ESN.fit`, with an item for each take."""

    u: list[Array]
    y: list[Array]
    washout: list[int]


def _as_rows(values: Array) -> Array:
    rows = np.asarray(values, float)
    return rows[:, None] if rows.ndim == 1 else rows


def _checked(take: Take) -> Take:
    inputs, targets = map(_as_rows, take)
    if inputs.ndim != 2 or targets.ndim != 2 or not 0 < len(inputs) == len(targets):
        raise ValueError(f"a take needs equal rows, got {inputs.shape} and {targets.shape}")
    if not (np.isfinite(inputs).all() and np.isfinite(targets).all()):
        raise ValueError("a take has NaN or infinity")
    return Take(inputs, targets)


def scales(takes: Sequence[Take], settings: Mapping[str, Any]) -> Scales:
    if len({(take.inputs.shape[1], take.targets.shape[1]) for take in takes}) != 1:
        raise ValueError("there must be some takes, all with the same inputs and targets")
    inputs = np.concatenate([take.inputs for take in takes])
    targets = np.concatenate([take.targets for take in takes])
    for name, rows in (("inputs", inputs), ("targets", targets)):
        checks.within(f"the number of {name}", rows.shape[1], 1, table.MAX_CHANNELS)
    unscaled = Scales(rt.Scale.none(inputs.shape[1]), rt.Scale.none(targets.shape[1]))
    if not settings["normalise"]:
        return unscaled
    if settings["output_activation"] != "identity":  # which has a range of its own
        return Scales(rt.Scale.spanning(inputs), unscaled.outputs)
    return Scales(rt.Scale.spanning(inputs), rt.Scale.spanning(targets))


def scaled(takes: Sequence[Take], scales: Scales, washout: int) -> ScaledTakes:
    """A short take's first row is held through the washout, so that none of it is lost."""
    examples = ScaledTakes([], [], [])
    for take in takes:
        skipped = washout if len(take.inputs) > 1 else _SETTLING
        held = skipped if len(take.inputs) <= 2 * skipped else 0
        padding = (held, 0), (0, 0)
        examples.u.append(np.pad(scales.inputs.inward(take.inputs), padding, "edge"))
        examples.y.append(np.pad(scales.outputs.inward(take.targets), padding, "edge"))
        examples.washout.append(skipped)
    return examples


def scaled_for(mapper: Mapper, takes: Sequence[Take]) -> ScaledTakes:
    return scaled(takes, Scales(mapper.inputs, mapper.outputs), mapper.settings["washout"])


def train(
    takes: Sequence[Take],
    *,
    like: Mapper | None = None,
    device: str = "cpu",
    trainer: Trainer = DIRECT,
    **given: Any,
) -> Mapper:
    """A mapping of `takes`, with any settings of the `model` in conf/mapping/mapping.yaml.

    Args:
        like: a mapping whose reservoir, evolved perhaps, is kept if the settings allow it.
    """
    settings = table.checked(given)
    takes = [_checked(take) for take in takes]
    units = scales(takes, settings)
    inputs = len(units.inputs)
    outputs = len(units.outputs)
    network = table.network(settings, outputs)
    if like and like.widths == (inputs, outputs) and table.same_reservoir(like.settings, settings):
        esn = like.esn.around(like.esn.reservoir, network["alpha"])
    else:
        esn = networks.build(inputs, outputs, network, device)
    trainer.fit(esn, scaled(takes, units, settings["washout"])._asdict())
    return Mapper(esn.cpu(), settings, units.inputs, units.outputs)


def scored(mapper: Mapper, takes: Sequence[Take]) -> float:
    """The NRMSE of a free run, in the network's own units; NaN if the targets never change."""
    examples = scaled_for(mapper, [_checked(take) for take in takes])

    def after_washout(sequences: Sequence[Array]) -> Array:
        pairs = zip(sequences, examples.washout, strict=True)
        return np.concatenate([np.asarray(rows)[washout:] for rows, washout in pairs])

    outputs = after_washout(mapper.esn.predict(examples.u))
    targets = after_washout(examples.y)
    return rt.nrmse(outputs, targets) if np.ptp(targets, 0).any() else float("nan")
