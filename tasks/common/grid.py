"""From the overrides of a command to typed settings: with `-m`, for each point of the sweep.

Composing a config takes Hydra tens of milliseconds, so that is done only once for each choice of
config groups. Plain values are then set in place.
"""

import math
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import cache
from itertools import islice, product
from typing import Any, NamedTuple, cast

from hydra.core.config_loader import ConfigLoader
from hydra.core.hydra_config import HydraConfig
from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import IntervalSweep, Override
from omegaconf import DictConfig, OmegaConf

import reservoir_torch as rt
from reservoir_torch import checks
from tasks.common.pipeline import AnyTask
from tasks.common.task import Settings

type Axis = list[str] | rt.Interval
type Choice = dict[str, str]  # the text of each swept key's value
type TaskOf = Callable[[DictConfig], type[AnyTask]]

SEEDS = "seed", "model.seed"

_SAMPLES = 32


class Point(NamedTuple):
    swept: dict[str, object]  # the value of each swept key
    task: AnyTask

    @property
    def tuned_keys(self) -> list[str]:
        """The swept keys but for the seeds."""
        return [key for key in self.swept if key not in SEEDS]


class TypedConfig:
    """A composed config under its task's schema, which refuses unknown keys and wrong types."""

    def __init__(self, config: DictConfig, task_of: TaskOf) -> None:
        self._kind = task_of(config)
        given = OmegaConf.masked_copy(config, [str(key) for key in config if key != "hydra"])
        self._config = OmegaConf.merge(OmegaConf.structured(self._kind.schema), given)
        self._settings = cast(Settings, OmegaConf.to_object(self._config))
        # Converting is slow, so it is done again only for the sections that may have changed.
        self._varying = {str(key) for key, raw in given.items_ex(resolve=False) if "${" in str(raw)}

    def update(self, key: str, value: object) -> None:
        OmegaConf.update(self._config, key, value, merge=False)
        self._varying.add(re.split(r"[.\[]", key)[0])

    def task(self) -> AnyTask:
        changes: dict[str, Any] = {}
        for key in self._varying:
            section = OmegaConf.select(self._config, key)
            changes[key] = OmegaConf.to_object(section) if OmegaConf.is_config(section) else section
        settings = replace(self._settings, **changes)
        for key, value in vars(settings.data).items():
            if value == "":  # as from an unset shell variable; it would mean the current folder
                raise ValueError(f"data.{key} is empty")
        return self._kind(settings)


def expand(
    loader: ConfigLoader, master: DictConfig, arguments: Sequence[str], task_of: TaskOf
) -> list[Point]:
    parser = OverridesParser.create(config_loader=loader)
    overrides = {item.get_key_element(): item for item in parser.parse_overrides(list(arguments))}
    fixed = [str(item.input_line) for item in overrides.values() if not item.is_sweep_override()]
    axes = {key: _axis(item) for key, item in overrides.items() if item.is_sweep_override()}
    choices = _choices(axes, master.sweep.samples, master.seed)

    @cache
    def parsed(key: str, text: str) -> Override:
        return parser.parse_override(f"{key}={text}")

    composed = [key for key in axes if _needs_composing(loader, parsed(key, choices[0][key]))]
    plain = [key for key in axes if key not in composed]
    configs: dict[tuple[str, ...], TypedConfig] = {}
    points = []
    for choice in choices:
        items = {key: parsed(key, choice[key]) for key in (*composed, *plain)}
        groups = tuple(choice[key] for key in composed)
        if groups not in configs:
            lines = [str(item.input_line) for item in items.values()]
            config = loader.load_sweep_config(master, fixed + lines)
            HydraConfig.instance().set_config(config)
            configs[groups] = TypedConfig(config, task_of)
        for key in plain:
            configs[groups].update(items[key].key_or_group, items[key].value())
        swept: dict[str, object] = {key.lstrip("+"): item.value() for key, item in items.items()}
        points.append(Point(swept, configs[groups].task()))
    return points


def _axis(override: Override) -> Axis:
    if override.is_discrete_sweep():
        return list(dict.fromkeys(islice(override.sweep_string_iterator(), rt.MAX_SETTINGS + 1)))
    span = override.value()
    assert isinstance(span, IntervalSweep) and span.start is not None and span.end is not None
    return rt.Interval(span.start, span.end, "log" in span.tags, isinstance(span.start, int))


def _sampled(axes: Mapping[str, Axis], samples: object, seed: object) -> list[Choice]:
    count = checks.within("sweep.samples", samples, 1, rt.MAX_SETTINGS)
    distinct = {}
    for drawn in rt.sample(axes, count, checks.within("seed", seed, 0, 2**63)):
        choice = {key: _text(value) for key, value in drawn.items()}
        distinct[tuple(choice.values())] = choice
    return list(distinct.values())


def _text(value: object) -> str:
    return f"{value:.4g}" if isinstance(value, float) else str(value)


def _choices(axes: Mapping[str, Axis], samples: object, seed: object) -> list[Choice]:
    """The whole grid, or samples of it. Each sample is still tried with every seed."""
    drawn: list[Choice] = [{}]
    lists = {key: axis for key, axis in axes.items() if isinstance(axis, list)}
    if samples is not None or len(lists) < len(axes):
        lists = {key: axis for key, axis in lists.items() if key in SEEDS}
        space = {key: axis for key, axis in axes.items() if key not in lists}
        drawn = _sampled(space, _SAMPLES if samples is None else samples, seed)
    count = len(drawn) * math.prod(map(len, lists.values()))
    if not 0 < count <= rt.MAX_SETTINGS:
        raise ValueError(
            f"a sweep takes 1 to {rt.MAX_SETTINGS:,} settings, got {count:,} or more; "
            "sweep.samples=100 would try some at random"
        )
    listed = [dict(zip(lists, texts, strict=True)) for texts in product(*lists.values())]
    return [first | rest for first in drawn for rest in listed]


def _needs_composing(loader: ConfigLoader, override: Override) -> bool:
    """A key at the top may be a config group, or choose the task and so the schema."""
    key = override.key_or_group
    is_at_top = "." not in key and key not in SEEDS
    return is_at_top or bool(loader.get_group_options(key)) or isinstance(override.value(), dict)
