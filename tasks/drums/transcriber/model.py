"""A trained transcriber, and its file."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np

import reservoir_torch as rt
from tasks.common import checks, models, networks
from tasks.drums.transcriber import ears
from tasks.drums.transcriber.taps import Candidates

SHIPPED = Path(__file__).parents[1] / "models" / "transcriber.safetensors"
MODES = "file", "live"  # a file's readout may wait longer before it decides
SHORTEST_GAP = 0.04  # seconds between two hits of one drum

_TASK = "drum transcriber"


class Hit(NamedTuple):
    time: float  # seconds from the start
    label: str
    confidence: float  # from 0 to 1
    velocity: int  # 1 to 127, from how loud the onset is beside recent ones


def checked_delays(given: Mapping[str, Any]) -> dict[str, list[int]]:
    for mode in MODES:
        if not isinstance(given[mode], list) or not given[mode]:
            raise ValueError(f"delays.{mode} must be a list of frames, got {given[mode]!r}")
        for earlier, delay in pairwise([ears.CONFIRMATION - 1, *given[mode]]):
            checks.within(f"each of delays.{mode}", delay, earlier + 1, ears.FRAME_RATE)
    return {mode: given[mode] for mode in MODES}


@dataclass(frozen=True)
class Transcriber:
    reservoir: rt.Reservoir
    readouts: Mapping[str, rt.Ridge]  # by mode
    delays: Mapping[str, Sequence[int]]
    labels: Sequence[str]
    threshold: float

    def __post_init__(self) -> None:
        checks.within("the threshold", self.threshold, 0.01, 0.99)
        for mode in MODES:
            shape = len(self.labels), len(self.delays[mode]) * self.reservoir.size
            if self.readouts[mode].weight.shape != shape or self.reservoir.input_size != ears.WIDTH:
                raise ValueError(f"the {mode} readout does not match the labels and the reservoir")

    @cached_property
    def _weights(self) -> dict[str, list[np.ndarray]]:
        """On the host, so that no hit waits for a GPU."""
        return {
            mode: [tensor.numpy(force=True) for tensor in readout.parameters()]
            for mode, readout in self.readouts.items()
        }

    def hits(self, candidates: Candidates, mode: str, latest: dict[int, float]) -> list[Hit]:
        """`latest` is when each label was last hit, and is kept up to date."""
        weight, bias = self._weights[mode]
        # Not by BLAS, whose rounding depends on the number of rows.
        scores = (np.einsum("rf,lf->rl", candidates.rows, weight) + bias).astype(float).round(4)
        hits = []
        for onset, label in np.argwhere(scores >= self.threshold).tolist():
            time = round(float(candidates.times[onset]), 3)
            if time - latest.get(label, -1) > SHORTEST_GAP:
                latest[label] = time
                velocity = int(np.interp(candidates.levels[onset], [-45, 5], [30, 127]))
                confidence = min(float(scores[onset, label]), 1.0)
                hits.append(Hit(time, self.labels[label], confidence, velocity))
        return hits

    def save(self, path: models.PathLike) -> None:
        about = {name: getattr(self, name) for name in ("delays", "labels", "threshold")}
        models.save({"reservoir": self.reservoir, **self.readouts}, path, _TASK, about)

    @classmethod
    def load(cls, path: models.PathLike | None = None, device: str = "cpu") -> Self:
        """A file from `python -m tasks.drums model=transcriber`; the shipped model by default."""
        place = networks.find_device(device)
        with models.opened(path or SHIPPED, _TASK) as (modules, about):
            return cls(
                modules["reservoir"].to(place),
                {mode: modules[mode] for mode in MODES},
                checked_delays(about["delays"]),
                [*map(str, about["labels"])],
                about["threshold"],
            )
