"""From the overrides of a `-m` command to a config for each setting.

Composing a config takes Hydra tens of milliseconds, so that is done only once for each choice of
config groups. Plain values are then set in place.
"""

import math
from collections.abc import Callable, Sequence
from functools import cache
from itertools import islice, product
from typing import Any, NamedTuple

from hydra.core.config_loader import ConfigLoader
from hydra.core.hydra_config import HydraConfig
from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import Override
from omegaconf import DictConfig, OmegaConf

import reservoir_torch as rt
from reservoir_torch import checks
from tasks.common.networks import Config

SEEDS = "seed", "model.seed"

_SAMPLES = 32

Axis = list[str] | rt.Interval


class Setting(NamedTuple):
    swept: dict[str, Any]  # the value of each swept key
    config: Config

    @property
    def tuned_keys(self) -> list[str]:
        """The swept keys but for the seeds."""
        return [key for key in self.swept if key not in SEEDS]


def resolved(config: DictConfig) -> Config:
    """The task's part of the config as plain data."""
    plain = {str(key): config[key] for key in config if key != "hydra"}
    return {
        key: OmegaConf.to_container(value, resolve=True, throw_on_missing=True)
        if OmegaConf.is_config(value)
        else value
        for key, value in plain.items()
    }


def expand(loader: ConfigLoader, master: DictConfig, arguments: Sequence[str]) -> list[Setting]:
    parser = OverridesParser.create(config_loader=loader)
    overrides = {item.get_key_element(): item for item in parser.parse_overrides(list(arguments))}
    fixed = [str(item.input_line) for item in overrides.values() if not item.is_sweep_override()]
    axes = {key: _axis(item) for key, item in overrides.items() if item.is_sweep_override()}

    @cache
    def parsed(key: str, text: object) -> Override:
        return parser.parse_override(f"{key}={text}")

    points = _points(axes, master.sweep.samples, master.seed)
    composed = [key for key, axis in axes.items() if _needs_composing(loader, parsed, key, axis)]
    configs = dict[tuple[str, ...], DictConfig]()
    settings = []
    for chosen in points:
        items = {key: parsed(key, chosen[key]) for key in (*composed, *axes)}
        if (groups := tuple(chosen[key] for key in composed)) not in configs:
            lines = [str(item.input_line) for item in items.values()]
            configs[groups] = loader.load_sweep_config(master, fixed + lines)
            HydraConfig.instance().set_config(configs[groups])
        swept = {key.lstrip("+"): item.value() for key, item in items.items()}
        for name, value in list(swept.items())[len(composed) :]:
            OmegaConf.update(configs[groups], name, value, merge=False)
        settings.append(Setting(swept, resolved(configs[groups])))
    return settings


def _axis(override: Override) -> Axis:
    if override.is_discrete_sweep():
        return list(dict.fromkeys(islice(override.sweep_string_iterator(), rt.MAX_SETTINGS + 1)))
    span: Any = override.value()
    return rt.Interval(span.start, span.end, "log" in span.tags, isinstance(span.start, int))


def _points(axes: dict[str, Axis], samples: Any, seed: Any) -> list[dict[str, Any]]:
    """The whole grid, or samples of it. Each sample is still tried with every seed."""
    points: list[dict[str, Any]] = [{}]
    lists = {key: axis for key, axis in axes.items() if isinstance(axis, list)}
    if samples is not None or len(lists) < len(axes):
        count = checks.within(
            "sweep.samples", _SAMPLES if samples is None else samples, 1, rt.MAX_SETTINGS
        )
        lists = {key: axis for key, axis in lists.items() if key in SEEDS}
        space = {key: axis for key, axis in axes.items() if key not in lists}
        drawn = rt.sample(space, count, checks.within("seed", seed, 0, 2**63))
        texts = (
            {k: f"{v:.4g}" if isinstance(v, float) else str(v) for k, v in p.items()} for p in drawn
        )
        points = list({tuple(point.values()): point for point in texts}.values())
    if not 0 < (count := len(points) * math.prod(map(len, lists.values()))) <= rt.MAX_SETTINGS:
        raise ValueError(
            f"a sweep takes 1 to {rt.MAX_SETTINGS:,} settings, got {count:,} or more; "
            "sweep.samples=100 would try some at random"
        )
    rests = [dict(zip(lists, rest, strict=True)) for rest in product(*lists.values())]
    return [point | rest for point in points for rest in rests]


def _needs_composing(
    loader: ConfigLoader, parsed: Callable[[str, object], Override], key: str, axis: Axis
) -> bool:
    items = [parsed(key, text) for text in axis] if isinstance(axis, list) else []
    is_group = bool(items and loader.get_group_options(items[0].key_or_group))
    return is_group or any(isinstance(item.value(), dict) for item in items)
