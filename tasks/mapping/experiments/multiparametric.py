"""Section 4.4: a joystick moves between presets of 32 parameters, and a second one bends them."""

from pathlib import Path

import numpy as np
from numpy import ndarray as Array

from tasks.common import files
from tasks.common.results import Metrics
from tasks.mapping.experiments.gestures import generated, gesture
from tasks.mapping.experiments.task import MappingSettings, MappingTask, TableSettings, TakeSplits
from tasks.mapping.mapper import Mapper
from tasks.mapping.player import Player
from tasks.mapping.training import Take

_KEYS = np.array([[0.0, 0], [1, 0], [1, 1], [0, 1]])
_PLACES = np.linspace(0, 1, 32)
_PRESETS = np.array(
    [(1 - _PLACES) ** 3, np.sin(3 * np.pi * _PLACES) ** 2, _PLACES, (np.arange(32) % 4 == 0) * 0.8]
)


def _blend(joystick: Array) -> Array:
    """Each corner's preset, with an eased crossfade along each axis."""
    nearness = (1 + np.cos(np.pi * (joystick[:, None] - _KEYS))) / 2
    return nearness.prod(2) @ _PRESETS


def _take(rng: np.random.Generator) -> Take:
    joystick = gesture(10_000, 2, rng)
    return Take(joystick, _blend(joystick))


class MultiparametricTask(MappingTask[MappingSettings]):
    schema = MappingSettings

    @staticmethod
    def prepare(data: TableSettings) -> TakeSplits:
        return generated(data, _take)

    def explore(self, data: TakeSplits, mapper: Mapper, folder: Path) -> Metrics:
        # Round the corners twice, resting at each. In round two, the other joystick moves too.
        corners = _KEYS[np.arange(18) // 2 % 4]
        path = np.transpose(
            [np.interp(np.arange(1700) / 100, range(18), axis) for axis in corners.T]
        )
        scale = np.interp(np.arange(len(path)), [900, 1500, 1700], [1, 5, 1])
        outputs = Player(mapper)(path, reservoir_scale=scale)
        ideal = _blend(path)
        with files.figure(folder / "figure8.png", 10, 7) as drawing:
            first, second, image = drawing.subplots(3, sharex=True, height_ratios=[1, 1, 3])
            first.plot(path, label=["x", "y"])
            first.set_ylabel("joystick")
            first.legend(loc="upper right")
            second.plot(scale)
            second.set_ylabel("reservoir scale")
            shown = image.imshow(outputs.T, origin="lower", aspect="auto", vmin=0, vmax=1)
            image.set(xlabel="step", ylabel="parameter")
            drawing.colorbar(shown, location="bottom", shrink=0.4)
        reached = outputs[99:800:200]
        with files.figure(folder / "presets.png", 11, 2.6) as drawing:
            for axes, key, preset, got in zip(
                drawing.subplots(1, 4), _KEYS, _PRESETS, reached, strict=True
            ):
                axes.bar(range(len(preset)), preset, color="0.75", label="preset")
                axes.plot(got, ".", color="C3", label="output")
                axes.set_title("at ({:g}, {:g})".format(*key))
            drawing.legend(*axes.get_legend_handles_labels(), loc="outside lower right", ncols=2)
        return {
            "preset_error": float(abs(reached - _PRESETS).max()),
            "largest_step": float(abs(np.diff(outputs[50:900], axis=0)).max()),
            "ideal_largest_step": float(abs(np.diff(ideal[50:900], axis=0)).max()),
            "bent_difference": float(abs(outputs - ideal)[900:].max()),
        }
