"""Section 4.1: a network learns a curve, and is then scaled until it has a life of its own."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy import ndarray as Array

from reservoir_torch import checks
from tasks.common import files
from tasks.common.results import Metrics
from tasks.mapping.experiments.gestures import generated, gesture
from tasks.mapping.experiments.task import MappingSettings, MappingTask, TableSettings, TakeSplits
from tasks.mapping.mapper import Mapper
from tasks.mapping.player import Player
from tasks.mapping.training import Take

_SCALES = np.arange(100, 251) / 100
_HELD = np.linspace(0, 1, 21)
_SETTLING = 1000
_WATCHED = 200
_MOST_PANELS = 8
_AUDIBLE = 0.01  # a swing of the output, whose trained range is 1


def _take(rng: np.random.Generator) -> Take:
    x = gesture(5000, 1, rng)
    jumps = rng.random(x.shape) < 0.02  # as a key or a switch would make
    x[jumps] = rng.random(jumps.sum())
    return Take(x, np.sin(np.pi * x / 2))


def _swings(mapper: Mapper) -> Array:
    """(scales, held inputs): how far the output still moves, long after the input has stopped."""
    held = np.broadcast_to(_HELD[:, None, None], (len(_HELD), _SETTLING + _WATCHED, 1))
    inputs = mapper.inputs.inward(held)
    radius = mapper.esn.reservoir.spectral_radius
    runs = (mapper.esn.stream()(inputs, controls={"spectral_radius": radius * s}) for s in _SCALES)
    return np.array(
        [np.ptp(mapper.outputs.outward(run.numpy())[:, _SETTLING:, 0], 1) for run in runs]
    )


@dataclass(kw_only=True)
class UncontrolSettings(MappingSettings):
    scales: list[float]

    def __post_init__(self) -> None:
        for scale in self.scales:
            checks.within("each of scales", scale, 0.0, 100.0)


class UncontrolTask(MappingTask[UncontrolSettings]):
    schema = UncontrolSettings

    @staticmethod
    def prepare(data: TableSettings) -> TakeSplits:
        return generated(data, _take)

    def explore(self, data: TakeSplits, mapper: Mapper, folder: Path) -> Metrics:
        scales = [1.0, *self.settings.scales[:_MOST_PANELS]]
        x = np.interp(np.arange(2500), [1200, 2000, 2200, 2500], [0.03, 1, 1, 0.03])[:, None]
        with files.figure(folder / "figure3.png", 9, 2 * len(scales)) as drawing:
            for axes, scale in zip(
                drawing.subplots(len(scales), squeeze=False)[:, 0], scales, strict=True
            ):
                axes.plot(x[500:], color="0.6", label="input")
                axes.plot(
                    Player(mapper)(x, reservoir_scale=scale)[500:], linewidth=0.7, label="output"
                )
                axes.set_title(f"reservoir scaled by {scale:g}")
            axes.set_xlabel("step")
            drawing.legend(*axes.get_legend_handles_labels(), loc="outside lower right", ncols=2)

        swings = _swings(mapper)
        onset = min(_SCALES[swings.max(1) > _AUDIBLE].tolist(), default=float("nan"))
        with files.figure(folder / "oscillation.png", 7, 4.5) as drawing:
            axes = drawing.add_subplot(xlabel="reservoir scale", ylabel="held input")
            image = axes.pcolormesh(_SCALES, _HELD, swings.T.clip(_AUDIBLE / 10), norm="log")
            axes.set_title(f"It oscillates by itself from a scale of {onset:g}")
            drawing.colorbar(image, label="swing of the output", format="%g")
        _draw_follower(folder / "energy.png", mapper, 3 * (scales[-1] - 1) / 4)
        each = {
            f"swing_at_{s:g}": float(np.interp(s, _SCALES, swings.max(1)))
            for s in scales
            if s <= 2.5
        }
        return {"oscillation_scale": onset, **each}


def _draw_follower(path: Path, mapper: Mapper, depth: float) -> None:
    player = Player(mapper)
    speeds = np.repeat([0.005, 0.2, 0.005], [500, 300, 500])
    player.follow = {"reservoir_scale": depth}
    x = (1 - np.cos(speeds.cumsum()[:, None])) / 2
    output = player(x)
    lines = {"input": x, "reservoir scale": 1 + depth * player.energy, "output": output}
    with files.figure(path, 9, 5) as drawing:
        for axes, (name, line) in zip(drawing.subplots(3, sharex=True), lines.items(), strict=True):
            axes.plot(line[100:], linewidth=0.8)
            axes.set_ylabel(name)
        axes.set_xlabel("step")
        drawing.suptitle("An energy follower: playing fast drives the reservoir out of control")
