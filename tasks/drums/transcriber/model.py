"""A trained transcriber, and its file."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import pairwise
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np
from numpy import ndarray as Array
from scipy.special import expit

import reservoir_torch as rt
from reservoir_torch import checks
from tasks.common import models, networks
from tasks.drums import general_midi as gm
from tasks.drums.transcriber import frontend
from tasks.drums.transcriber.hidden import LAYERS, Affine, Hidden, width_of
from tasks.drums.transcriber.taps import Candidates
from tasks.drums.transcriber.targets import LEVEL_UNIT, MIDDLE_TOM, PITCH_UNIT, OutputLayout

SHIPPED = Path(__file__).parents[1] / "models" / "transcriber.safetensors"
MODES = "file", "live"  # a file's readout may wait longer before it decides
SHORTEST_GAP = 0.04  # seconds between two hits of one drum

_TASK = "drum transcriber"


class _Fields(NamedTuple):
    time: float  # seconds from the start
    label: str
    confidence: float  # from 0 to 1
    velocity: int  # 1 to 127, from how loud the hit is beside recent ones


class Hit(_Fields):
    """Unpacks as `time, label, confidence, velocity`; `kind` and `pitch` go by name alone.

    Attributes:
        time: seconds from the start.
        label: such as "kick".
        confidence: from 0 to 1.
        velocity: 1 to 127, from how loud the hit is beside recent ones.
    """

    kind: str = ""  # such as "open hihat" or "ride"; empty if the model does not tell
    pitch: float | None = None  # a tom's, in hertz


class TakeState(NamedTuple):
    """What a model keeps of one take."""

    hidden: Hidden | None
    weight: Array  # the readout's, on the host
    bias: Array
    latest: dict[int, float]  # when each label was last hit


def checked_delays(given: Mapping[str, Any]) -> dict[str, list[int]]:
    """For each mode, rising numbers of frames, from a config or a file."""
    for mode in MODES:
        if not isinstance(given[mode], list) or not given[mode]:
            raise ValueError(f"delays.{mode} must be a list of frames, got {given[mode]!r}")
        for earlier, delay in pairwise([-1, *given[mode]]):
            checks.within(f"each of delays.{mode}", delay, earlier + 1, frontend.FRAME_RATE)
        checks.within(f"the last of delays.{mode}", delay, 1, frontend.FRAME_RATE)
    return {mode: given[mode] for mode in MODES}


@dataclass(frozen=True)
class Transcriber:
    """A reservoir, and readouts that judge each onset by its states. A `Listener` runs it on audio.

    Attributes:
        delays: by mode, the frames after an onset at which the states are read.
        threshold: the least confidence of a hit.
        hidden: layers between the two, if any. They read the frames beside the states, and the
            readouts then give logits.
        labels, kinds, measured: the layout of a readout's outputs, as in `OutputLayout`.
    """

    reservoir: rt.Reservoir
    readouts: Mapping[str, rt.Ridge]  # by mode
    delays: Mapping[str, Sequence[int]]
    labels: Sequence[str]
    threshold: float
    hidden: Mapping[str, Mapping[str, rt.Ridge]] = field(default_factory=dict)  # by mode and name
    kinds: Sequence[str] = ()
    measured: bool = False

    def __post_init__(self) -> None:
        checks.within("the threshold", self.threshold, 0.01, 0.99)
        for kind in self.kinds:
            checks.choice("a kind of drum", kind, gm.KIND_LABELS)
        inputs = self.reservoir.input_size
        width = self.reservoir.size + inputs if self.hidden else self.reservoir.size
        for mode in MODES:
            features = len(self.delays[mode]) * width
            if self.hidden:
                features = width_of(self.hidden[mode], features)
            is_fitting = self.readouts[mode].weight.shape == (self._layout.size, features)
            if not is_fitting or inputs not in (frontend.WIDTH, frontend.BAND_WIDTH):
                raise ValueError(f"the {mode} readout does not match the labels and the reservoir")

    @cached_property
    def _layout(self) -> OutputLayout:
        return OutputLayout(self.labels, self.kinds, self.measured)

    @cached_property
    def _readouts_on_host(self) -> dict[str, tuple[Array, Array]]:
        return {
            mode: (readout.weight.numpy(force=True), readout.bias.numpy(force=True))
            for mode, readout in self.readouts.items()
        }

    @cached_property
    def _hidden_on_host(self) -> dict[str, dict[str, Affine]]:
        return {
            mode: {name: Affine.of(layer) for name, layer in layers.items()}
            for mode, layers in self.hidden.items()
        }

    def initial_state(self, mode: str) -> TakeState:
        """The state at the start of a take, for `hits`. `mode` is "file" or "live"."""
        weight, bias = self._readouts_on_host[mode]
        hidden = Hidden(self._hidden_on_host[mode]) if self.hidden else None
        return TakeState(hidden, weight, bias, latest={})

    def hits(self, candidates: Candidates, stream: TakeState) -> list[Hit]:
        """The hits among a take's next onsets, with rows (onsets, features). Updates `stream`."""
        rows = candidates.rows
        times = candidates.onsets.times
        if stream.hidden:
            rows = stream.hidden(rows, times)
        # Not by BLAS, whose rounding depends on the number of rows.
        outputs = (np.einsum("rf,lf->rl", rows, stream.weight) + stream.bias).astype(float)
        scores = outputs[:, : len(self.labels)]
        scores = (expit(scores) if stream.hidden else scores).round(4)
        hits = []
        for onset, label in np.argwhere(scores >= self.threshold).tolist():
            time = round(float(times[onset]), 3)
            if time - stream.latest.get(label, -1) > SHORTEST_GAP:
                stream.latest[label] = time
                confidence = min(float(scores[onset, label]), 1.0)
                velocity = self._velocity(outputs[onset], label, candidates.onsets.levels[onset])
                hit = Hit(time, self.labels[label], confidence, velocity)
                hits.append(self._detailed(hit, outputs[onset]))
        return hits

    def _velocity(self, outputs: Array, label: int, onset_level: float) -> int:
        if not self.measured:
            return int(np.interp(onset_level, [-45, 5], [30, 127]))
        decibels = min(LEVEL_UNIT * outputs[self._layout.first_level + label], 0)
        return max(round(127 * 10 ** (decibels / 40)), 1)  # as General MIDI turns it back

    def _detailed(self, hit: Hit, outputs: Array) -> Hit:
        """`hit`, with its kind and pitch set."""
        kinds = zip(outputs[len(self.labels) : self._layout.first_level], self.kinds, strict=True)
        options = [(score, kind) for score, kind in kinds if gm.KIND_LABELS[kind] == hit.label]
        if options:
            _, hit.kind = max(options)
        if self.measured and hit.label == "tom":
            octaves = (PITCH_UNIT * outputs[-1]).clip(-2, 2)
            hit.pitch = round(float(MIDDLE_TOM * 2**octaves), 1)
        return hit

    def save(self, path: models.PathLike) -> None:
        """Write a safetensors file that `load` reads."""
        modules = {"reservoir": self.reservoir, **self.readouts}
        for mode, layers in self.hidden.items():
            modules |= {f"{mode}_{name}": layer for name, layer in layers.items()}
        about = {
            "delays": self.delays,
            "labels": self.labels,
            "threshold": self.threshold,
            "kinds": self.kinds,
            "measured": self.measured,
        }
        models.save(modules, path, _TASK, about)

    @classmethod
    def load(cls, path: models.PathLike | None = None, device: str = "cpu") -> Self:
        """A file from `python -m tasks.drums model=transcriber`; the shipped model by default."""
        place = networks.find_device(device)
        with models.opened(path or SHIPPED, _TASK) as (modules, about):
            return cls(
                reservoir=modules["reservoir"].to(place),
                readouts={mode: modules[mode] for mode in MODES},
                delays=checked_delays(about["delays"]),
                labels=[str(label) for label in about["labels"]],
                threshold=about["threshold"],
                hidden={
                    mode: {name: modules[f"{mode}_{name}"] for name in LAYERS}
                    for mode in MODES
                    if f"{mode}_{LAYERS[0]}" in modules
                },
                kinds=list(about.get("kinds", ())),
                measured=bool(about.get("measured")),
            )
