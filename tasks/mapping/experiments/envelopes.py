"""Section 4.2: a key's impulse becomes the envelopes of a drum, which evolution then varies."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy import ndarray as Array
from scipy.signal import fftconvolve

from reservoir_torch import checks
from tasks.common import files
from tasks.common.results import Metrics
from tasks.mapping.evolution import Evolution
from tasks.mapping.experiments.gestures import generated
from tasks.mapping.experiments.task import MappingSettings, MappingTask, TableSettings, TakeSplits
from tasks.mapping.mapper import Mapper
from tasks.mapping.player import Player
from tasks.mapping.training import Take

_STEPS = 150
_SHAPES = {"loudness": (0.7, 18), "pitch": (0.1, 5), "noise": (3, 8)}  # steps of attack and decay


def _take(rng: np.random.Generator) -> Take:
    """A harder hit is louder, but not in proportion, and rings longer."""
    time = np.arange(1, _STEPS + 1)[:, None]
    strengths = np.zeros((8000, 1))
    starts = np.cumsum(rng.integers(20, 250, 100))
    starts = starts[starts < len(strengths)]
    strengths[starts, 0] = 0.05 * 120 ** rng.random(len(starts))
    attack, decay = np.transpose([*_SHAPES.values()])
    force = np.tanh(strengths / 2)
    envelopes = np.zeros((len(strengths) + _STEPS - 1, 3))
    for share, length in ((force - force**2, 0.5), (force**2, 1.2)):
        shapes = (1 - np.exp(-time / attack)) * np.exp(-time / (length * decay))
        envelopes += fftconvolve(share, shapes / shapes.max(0), axes=0)
    return Take(strengths, envelopes[: len(strengths)])


def _response(mapper: Mapper, strength: float) -> Array:
    """To one impulse, beside how the outputs go on without it."""
    quiet = np.zeros((2 * _STEPS, 1))
    struck = quiet + strength * (np.arange(len(quiet)) == _STEPS)[:, None]
    return (Player(mapper)(struck) - Player(mapper)(quiet))[_STEPS - 5 :]


@dataclass
class Mutation:
    layer: str
    amount: float


@dataclass(kw_only=True)
class EnvelopeSettings(MappingSettings):
    strengths: list[float]
    evolution: Mutation

    def __post_init__(self) -> None:
        if len(self.strengths) != 2:
            raise ValueError(f"strengths must be a pair such as [0.1,5], got {self.strengths}")
        for strength in self.strengths:
            checks.within("each of strengths", strength, 1e-6, 1e6)


class EnvelopesTask(MappingTask[EnvelopeSettings]):
    schema = EnvelopeSettings

    @staticmethod
    def prepare(data: TableSettings) -> TakeSplits:
        return generated(data, _take)

    def explore(self, data: TakeSplits, mapper: Mapper, folder: Path) -> Metrics:
        strengths = self.settings.strengths
        layer = self.settings.evolution.layer
        amount = self.settings.evolution.amount
        mutants = Evolution(mapper, mapper.settings["seed"]).mutate(layer, amount)
        with files.figure(folder / "figure5.png", 11, 4.5) as drawing:
            panels = drawing.subplots(2, 4, sharex=True, sharey=True).flat
            for number, (axes, mutant) in enumerate(zip(panels, mutants, strict=True), 1):
                mutant.save(folder / "mutants" / f"{number}.safetensors")
                axes.plot(_response(mutant, 1), linewidth=1, label=[*_SHAPES])
                axes.set_title(f"mutant {number}")
            drawing.legend(*axes.get_legend_handles_labels(), loc="outside lower right", ncols=3)
            drawing.suptitle(f"Envelopes from mutated {layer} weights")

        responses = [_response(mapper, strength) for strength in strengths]
        shapes = [response / abs(response).max(0).clip(1e-300) for response in responses]
        with files.figure(folder / "figure6.png", 9, 3.2) as drawing:
            for axes, shape, strength in zip(
                drawing.subplots(1, 2), shapes, strengths, strict=True
            ):
                axes.plot(shape, linewidth=1, label=[*_SHAPES])
                axes.set(title=f"an impulse of {strength:g}, normalised", xlabel="step")
            axes.legend()
        return {
            **{f"peak_at_{s:g}": float(r.max()) for s, r in zip(strengths, responses, strict=True)},
            "shape_difference": float(abs(shapes[0] - shapes[1]).max()),  # 0 if it were linear
            "left_at_the_end": float(abs(np.array(shapes)[:, -1]).max()),
        }
