"""What a mapping can be set to: Table 1 of Kiefer's paper. `conf/mapping` has the defaults."""

from collections.abc import Mapping
from functools import cache
from typing import Any

from omegaconf import OmegaConf

from reservoir_torch import checks
from tasks.common import networks
from tasks.common.configs import CONFIGS
from tasks.common.networks import Arguments

MAX_SIZE = 4000
MAX_CHANNELS = 1024
ALGORITHMS = "ridge", "least_squares", "pseudo_inverse"

_OWN = "feedback", "output_density", "output_range", "normalise", "algorithm", "washout"
_TRAINING = "algorithm", "alpha", "washout"


@cache
def defaults() -> Mapping[str, Any]:
    model: Any = OmegaConf.to_container(
        OmegaConf.load(CONFIGS / "mapping/mapping.yaml").model, resolve=False
    )
    return model | {"seed": 0}


def completed(given: Mapping[str, Any]) -> Arguments:
    """All the settings, from those that differ from the defaults. Ours are checked."""
    for name in given:
        checks.choice("a setting", name, defaults())
    settings = {**defaults(), **given}
    checks.within("size", settings["size"], 1, MAX_SIZE)
    checks.within("washout", settings["washout"], 0, 100_000)
    checks.within("output_density", settings["output_density"], 0.0, 1.0)
    checks.choice("algorithm", settings["algorithm"], ALGORITHMS)
    for name in ("feedback", "normalise"):
        if settings[name] not in (0, 1):
            raise ValueError(f"{name} must be 0 or 1, got {settings[name]!r}")
    for limit in checks.interval("output_range", settings["output_range"]):
        checks.within("output_range", limit, -1e6, 1e6)
    return settings


def checked(given: Mapping[str, Any]) -> Arguments:
    """As `completed`, and with the library's settings tried on a network of one unit."""
    settings = completed(given)
    networks.build(1, 1, network(settings | {"size": 1, "algorithm": "ridge"}, 1), "cpu")
    return settings


def network(settings: Mapping[str, Any], outputs: int) -> Arguments:
    """As `networks.build` takes them."""
    return {name: value for name, value in settings.items() if name not in _OWN} | {
        "feedback_size": outputs if settings["feedback"] else 0,
        # Where the states are not independent, the least-squares solution of least norm is taken,
        # and that is the pseudo-inverse's.
        "alpha": settings["alpha"] if settings["algorithm"] == "ridge" else 0,
        "dtype": "float64",  # with no ridge, the readout's large weights nearly cancel
    }


def same_reservoir(one: Mapping[str, Any], other: Mapping[str, Any]) -> bool:
    return all(one[name] == other[name] for name in one if name not in _TRAINING)
