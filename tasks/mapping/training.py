"""Fitting a mapping to takes."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy import ndarray as Array

import reservoir_torch as rt
from reservoir_torch import checks
from tasks.common import networks, trainers
from tasks.mapping import settings as table
from tasks.mapping.mapper import Mapper

_SETTLING = 200  # steps for which a lone pair is held


class Take(NamedTuple):
    """What was played and what should come of it, a row for each step. A lone row is a pair."""

    inputs: Array
    targets: Array


def _checked(take: Take) -> Take:
    inputs, targets = (np.asarray(part, float) for part in take)
    inputs, targets = (part[:, None] if part.ndim == 1 else part for part in (inputs, targets))
    if inputs.ndim != 2 or targets.ndim != 2 or not 0 < len(inputs) == len(targets):
        raise ValueError(f"a take needs equal rows, got {inputs.shape} and {targets.shape}")
    if not (np.isfinite(inputs).all() and np.isfinite(targets).all()):
        raise ValueError("a take has NaN or infinity")
    return Take(inputs, targets)


def scales(takes: Sequence[Take], settings: Mapping[str, Any]) -> tuple[rt.Scale, rt.Scale]:
    if len({(take.inputs.shape[1], take.targets.shape[1]) for take in takes}) != 1:
        raise ValueError("there must be some takes, all with the same inputs and targets")
    inputs, targets = (np.concatenate(parts) for parts in zip(*takes, strict=True))
    for name, rows in (("inputs", inputs), ("targets", targets)):
        checks.within(f"the number of {name}", rows.shape[1], 1, table.MAX_CHANNELS)
    if not settings["normalise"]:
        return rt.Scale.none(inputs.shape[1]), rt.Scale.none(targets.shape[1])
    bounded = settings["output_activation"] != "identity"
    return rt.Scale.spanning(inputs), rt.Scale.none(
        targets.shape[1]
    ) if bounded else rt.Scale.spanning(targets)


def lessons(
    takes: Sequence[Take], inputs: rt.Scale, outputs: rt.Scale, washout: int
) -> dict[str, Any]:
    """The arguments of `ESN.fit`. A short take's first row is held, so that none of it is lost."""
    found: dict[str, Any] = {"u": [], "y": [], "washout": []}
    for take in takes:
        skipped = washout if len(take.inputs) > 1 else _SETTLING
        held = (skipped * (len(take.inputs) <= 2 * skipped), 0), (0, 0)
        found["u"].append(np.pad(inputs.inward(take.inputs), held, "edge"))
        found["y"].append(np.pad(outputs.inward(take.targets), held, "edge"))
        found["washout"].append(skipped)
    return found


def train(
    takes: Sequence[Take], *, like: Mapper | None = None, device: str = "cpu", **given: Any
) -> Mapper:
    """A mapping of `takes`, with any settings of the `model` in conf/mapping/mapping.yaml.

    Args:
        like: a mapping whose reservoir, evolved perhaps, is kept if the settings allow it.
    """
    settings = table.checked(given)
    takes = [*map(_checked, takes)]
    inputs, outputs = scales(takes, settings)
    widths = len(inputs), len(outputs)
    network = table.network(settings, widths[1])
    if like and like.widths == widths and table.same_reservoir(like.settings, settings):
        esn = like.esn.around(like.esn.reservoir, network["alpha"])
    else:
        esn = networks.build(*widths, network, device)
    trainers.fit(esn, **lessons(takes, inputs, outputs, settings["washout"]))
    return Mapper(esn.cpu(), settings, inputs, outputs)


def scored(mapper: Mapper, takes: Sequence[Take]) -> float:
    """The NRMSE of a free run, in the network's own units; NaN if the targets never change."""
    given = lessons(
        [*map(_checked, takes)], mapper.inputs, mapper.outputs, mapper.settings["washout"]
    )
    outputs, targets = (
        np.concatenate(
            [np.asarray(rows)[skip:] for rows, skip in zip(some, given["washout"], strict=True)]
        )
        for some in (mapper.esn.predict(given["u"]), given["y"])
    )
    return rt.nrmse(outputs, targets) if np.ptp(targets, 0).any() else float("nan")
