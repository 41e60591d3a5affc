"""From a config with open settings to the whole recipes that validation chooses among."""

from dataclasses import dataclass, fields
from typing import Any, NamedTuple

import numpy as np
from scipy.fft import next_fast_len

from reservoir_torch import checks
from tasks.common.networks import Arguments
from tasks.common.task import Settings
from tasks.drums.augment import Augmenter
from tasks.drums.classifier.dataset import LONGEST, Extent, SoundSettings
from tasks.drums.classifier.frontends import Frontend
from tasks.drums.classifier.pooling import Pooling

_WHOLE = 0.98  # the share of sounds that a fitted length hears to their end
_SHORTEST = 0.2  # seconds
_LOWEST_RATE = 4000
_MOST_FRAMES = 128  # at a fitted hop, so that long sounds cost little more than short ones
_WIDEST = 16384  # samples in a window


@dataclass
class Preset:
    """One of `recipes`: arguments of a Frontend, a Pooling, an Augmentation and a reservoir."""

    frontend: dict[str, Any]
    pooling: dict[str, Any]
    augment: dict[str, Any]
    model: dict[str, Any]


@dataclass(kw_only=True)
class ClassifierSettings(Settings):
    """conf/drums/model/classifier.yaml explains them. What is None comes from the recipe."""

    kind: str
    data: SoundSettings
    frontend: dict[str, Any]
    pooling: dict[str, Any]
    augment: dict[str, Any]
    recipe: str | None
    recipes: dict[str, Preset]


class Augmentation(NamedTuple):
    augmenter: Augmenter
    copies: int
    most_clips: int
    synthetic_kits: int

    def copies_of(self, sounds: int) -> int:
        """How often each of so many sounds is heard, the plain one included."""
        return 1 + min(self.copies, self.most_clips // sounds)


class Recipe(NamedTuple):
    """Every setting of one classifier."""

    name: str
    frontend: Frontend
    pooling: Pooling
    augment: Augmentation
    reservoir: Arguments
    alpha: float

    def describe(self) -> str:
        frontend = self.frontend
        spans = len(self.pooling.splits) + 1
        return (
            f"{frontend.kind} of {frontend.seconds:g} s at {frontend.rate} Hz, "
            f"{self.pooling.summary} over {spans} span(s), alpha {self.alpha:g}"
        )


def candidates(settings: ClassifierSettings, extent: Extent) -> list[Recipe]:
    """Each recipe at each of its alphas, under the settings that are given."""
    names = list(settings.recipes)
    if settings.recipe is not None:
        names = [checks.choice("recipe", settings.recipe, names)]
    found: list[Recipe] = []
    for name in names:
        preset = settings.recipes[name]
        frontend = _fitted(preset.frontend, _given(settings.frontend), extent)
        pooling = _made(Pooling, "pooling", preset.pooling | _given(settings.pooling))
        augment = _augmentation(**(preset.augment | _given(settings.augment)))
        reservoir = preset.model | _given(settings.model)
        alphas = reservoir.pop("alpha")
        for alpha in alphas if isinstance(alphas, list) else [alphas]:
            penalty = checks.within("model.alpha", alpha, 0.0, 1e30)
            recipe = Recipe(name, frontend, pooling, augment, reservoir, penalty)
            if not any(recipe == other._replace(name=name) for other in found):
                found.append(recipe)
    if not found:
        raise ValueError("model.alpha needs a value")
    return found


def _given(section: Arguments) -> Arguments:
    return {key: value for key, value in section.items() if value is not None}


def _made[Part: (Frontend, Pooling, Augmenter)](
    kind: type[Part], section: str, arguments: Arguments
) -> Part:
    for key in arguments:
        checks.choice(f"a key of {section}", key, [field.name for field in fields(kind)])
    return kind(**arguments)


def _augmentation(copies: int, most_clips: int, synthetic_kits: int, **rest: float) -> Augmentation:
    return Augmentation(
        _made(Augmenter, "augment", rest),
        checks.within("augment.copies", copies, 0, 1000),
        checks.within("augment.most_clips", most_clips, 0, 10**7),
        checks.within("augment.synthetic_kits", synthetic_kits, 0, 1000),
    )


def _fitted(preset: Arguments, given: Arguments, extent: Extent) -> Frontend:
    """The recipe's rate is the highest that is of use. Its window and hop keep their times."""
    rate = given.get("rate", max(min(preset["rate"], extent.rate), _LOWEST_RATE))
    whole = np.ceil(20 * np.quantile(extent.seconds, _WHOLE)) / 20
    seconds = given.get("seconds", preset["seconds"] or float(np.clip(whole, _SHORTEST, LONGEST)))
    samples = int(
        checks.within("frontend.rate", rate, _LOWEST_RATE, 192_000)
        * checks.within("frontend.seconds", seconds, 0.05, 60.0)
    )
    hop = max(preset["hop"] * rate // preset["rate"], samples // _MOST_FRAMES)
    window = next_fast_len(max(preset["window"] * rate // preset["rate"], 2 * hop), real=True)
    fitted = {"rate": rate, "seconds": seconds, "hop": hop, "window": min(window, samples, _WIDEST)}
    return _made(Frontend, "frontend", {**preset, **fitted, **given})
