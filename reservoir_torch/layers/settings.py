"""What a reservoir can be set to, and the check on each setting."""

from collections.abc import Callable, Mapping
from functools import partial

from reservoir_torch.kernels import ACTIVATIONS, check_control
from reservoir_torch.support import checks
from reservoir_torch.support.configured import Settings
from reservoir_torch.weights import TOPOLOGIES

MAX_SIZE = 1_000_000
CUSTOM = "custom"  # the topology of `Reservoir.from_weights`

type Check = Callable[[str, object], object]

# These decide the random draw, so they are fixed once a reservoir exists.
STRUCTURE: dict[str, Check] = {
    "input_size": partial(checks.integer, high=MAX_SIZE),
    "size": partial(checks.integer, low=1, high=MAX_SIZE),
    "feedback_size": partial(checks.integer, high=MAX_SIZE),
    "topology": partial(checks.choice, options=[*TOPOLOGIES, CUSTOM]),
    "recurrent_density": lambda name, value: (
        value if value is None else checks.fraction(name, value)
    ),
    "input_density": checks.fraction,
    "feedback_density": checks.fraction,
    "recurrent_range": checks.interval,
    "input_range": checks.interval,
    "feedback_range": checks.interval,
    "seed": checks.integer,
}

# These are applied as the reservoir runs, and can be assigned at any time.
TUNING: dict[str, Check] = {
    "spectral_radius": check_control,
    "leak_rate": check_control,
    "leak_spread": partial(checks.number, low=1),
    "input_scaling": check_control,
    "input_offset": check_control,
    "bias_scaling": checks.number,
    "feedback_scaling": check_control,
    "noise": check_control,
    "activation": partial(checks.choice, options=ACTIVATIONS),
}

CHECKS = STRUCTURE | TUNING


ELSEWHERE = dict.fromkeys(CHECKS.keys() - {"size", "input_size"}, "each reservoir in it")
DEFAULT_INPUT_SCALING = 0.5


def scaling_for(width: int) -> float:
    """The input scaling at which so many channels of states do not saturate the units."""
    return min(DEFAULT_INPUT_SCALING, 1.5 / max(width, 1) ** 0.5)


def _leak_rates(name: str, value: object, size: int) -> float | tuple[float, ...]:
    rates = checks.one_or_each(name, value, size)
    for rate in (min(rates), max(rates)) if isinstance(rates, tuple) else [rates]:
        check_control(name, rate)
    return rates


def checked(settings: Mapping[str, object], input_size: int, size: int) -> Settings:
    for name in settings:
        if name not in CHECKS:
            raise ValueError(f"unknown setting {name!r}; a reservoir has {', '.join(CHECKS)}")
    rules = CHECKS | {
        "input_scaling": partial(checks.one_or_each, count=input_size),
        "leak_rate": partial(_leak_rates, size=size),
    }
    return {name: rules[name](name, value) for name, value in settings.items()}
