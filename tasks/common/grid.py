"""From the overrides of a `-m` command to a config for each setting.

Composing a config takes Hydra tens of milliseconds, so that is done only once for each choice of
config groups. Plain values are then set in place.
"""

import math
from collections.abc import Sequence
from itertools import islice, product
from typing import Any, NamedTuple

from hydra.core.config_loader import ConfigLoader
from hydra.core.hydra_config import HydraConfig
from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import Override
from omegaconf import DictConfig, OmegaConf

import reservoir_torch as rt
from tasks.common.networks import Config


class Setting(NamedTuple):
    swept: dict[str, Any]  # the value of each swept key
    config: Config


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
    texts = {key: _choices(item) for key, item in overrides.items() if item.is_sweep_override()}
    if not 0 < (count := math.prod(map(len, texts.values()))) <= rt.MAX_SETTINGS:
        raise ValueError(f"a sweep takes 1 to {rt.MAX_SETTINGS:,} settings, got {count:,} or more")

    axes = [parser.parse_overrides([f"{key}={text}" for text in texts[key]]) for key in texts]
    composed = [axis for axis in axes if _needs_composing(loader, axis)]
    assigned = [axis for axis in axes if not _needs_composing(loader, axis)]
    names = [axis[0].get_key_element().lstrip("+") for axis in composed + assigned]
    values = [[item.value() for item in axis] for axis in assigned]
    settings = []
    for groups in product(*composed):
        lines = [str(item.input_line) for item in (*groups, *(axis[0] for axis in assigned))]
        config = loader.load_sweep_config(master, fixed + lines)
        HydraConfig.instance().set_config(config)
        for chosen in product(*values):
            for name, value in zip(names[len(groups) :], chosen, strict=True):
                OmegaConf.update(config, name, value, merge=False)
            swept = dict(zip(names, [*(item.value() for item in groups), *chosen], strict=True))
            settings.append(Setting(swept, resolved(config)))
    return settings


def _choices(override: Override) -> list[str]:
    if not override.is_discrete_sweep():
        raise ValueError(f"{override.input_line} is not a list of values: use a,b,c or range(...)")
    return list(dict.fromkeys(islice(override.sweep_string_iterator(), rt.MAX_SETTINGS + 1)))


def _needs_composing(loader: ConfigLoader, axis: Sequence[Override]) -> bool:
    is_group = bool(loader.get_group_options(axis[0].key_or_group))
    return is_group or any(isinstance(item.value(), dict) for item in axis)
