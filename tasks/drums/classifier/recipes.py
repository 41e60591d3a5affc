"""From a config with open settings to the whole recipes that validation chooses among."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from scipy.fft import next_fast_len

from reservoir_torch import checks
from tasks.common import sections
from tasks.common.networks import Config
from tasks.drums.augment import Augmenter
from tasks.drums.classifier.dataset import LONGEST, Extent
from tasks.drums.classifier.frontends import Frontend
from tasks.drums.classifier.pooling import Pooling

_PARTS = "frontend", "pooling", "augment", "model"
_WHOLE = 0.98  # the share of sounds that a fitted length hears to their end
_SHORTEST = 0.2  # seconds
_LOWEST_RATE = 4000
_MOST_FRAMES = 128  # at a fitted hop, so that long sounds cost little more than short ones
_WIDEST = 16384  # samples in a window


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
    reservoir: dict[str, Any]
    alpha: float

    def describe(self) -> str:
        frontend = self.frontend
        spans = len(self.pooling.splits) + 1
        return (
            f"{frontend.kind} of {frontend.seconds:g} s at {frontend.rate} Hz, "
            f"{self.pooling.summary} over {spans} span(s), alpha {self.alpha:g}"
        )


def candidates(config: Config, extent: Extent) -> list[Recipe]:
    """Each of the config's recipes at each of its alphas, under the settings that are given."""
    given = {part: {k: v for k, v in config[part].items() if v is not None} for part in _PARTS}
    name = config["recipe"]
    names = (
        config["recipes"] if name is None else [checks.choice("recipe", name, config["recipes"])]
    )
    found: list[Recipe] = []
    for name in names:
        own = config["recipes"][name]
        settings = {part: own[part] | given[part] for part in _PARTS}
        alphas = settings["model"].pop("alpha")
        for alpha in alphas if isinstance(alphas, list) else [alphas]:
            recipe = Recipe(
                name,
                _fitted(own["frontend"], given["frontend"], extent),
                sections.settings(Pooling, "pooling", settings["pooling"]),
                _augmentation(**settings["augment"]),
                settings["model"],
                checks.within("model.alpha", alpha, 0.0, 1e30),
            )
            if all(recipe[1:] != other[1:] for other in found):
                found.append(recipe)
    if not found:
        raise ValueError("model.alpha needs a value")
    return found


def _augmentation(copies: Any, most_clips: Any, synthetic_kits: Any, **rest: Any) -> Augmentation:
    return Augmentation(
        sections.settings(Augmenter, "augment", rest),
        checks.within("augment.copies", copies, 0, 1000),
        checks.within("augment.most_clips", most_clips, 0, 10**7),
        checks.within("augment.synthetic_kits", synthetic_kits, 0, 1000),
    )


def _fitted(own: Mapping[str, Any], given: Mapping[str, Any], extent: Extent) -> Frontend:
    """The recipe's rate is the highest that is of use. Its window and hop keep their times."""
    rate = given.get("rate", max(min(own["rate"], extent.rate), _LOWEST_RATE))
    whole = np.ceil(20 * np.quantile(extent.seconds, _WHOLE)) / 20
    seconds = given.get("seconds", own["seconds"] or float(np.clip(whole, _SHORTEST, LONGEST)))
    samples = int(
        checks.within("frontend.rate", rate, _LOWEST_RATE, 192_000)
        * checks.within("frontend.seconds", seconds, 0.05, 60.0)
    )
    hop = max(own["hop"] * rate // own["rate"], samples // _MOST_FRAMES)
    window = next_fast_len(max(own["window"] * rate // own["rate"], 2 * hop), real=True)
    fitted = {"rate": rate, "seconds": seconds, "hop": hop, "window": min(window, samples, _WIDEST)}
    return sections.settings(Frontend, "frontend", {**own, **fitted, **given})
