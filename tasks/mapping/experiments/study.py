"""What the experiments share: fit, score beside a baseline, save, and sweep."""

import json
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy import ndarray as Array

import reservoir_torch as rt
from tasks.common import console, networks
from tasks.common.app import Experiment
from tasks.common.networks import Config, Row
from tasks.mapping import settings as table
from tasks.mapping import training
from tasks.mapping.mapper import Mapper
from tasks.mapping.training import Take

_SHARED_BY_A_BATCH = "normalise", "washout", "output_activation"


class Sets(NamedTuple):
    train: list[Take]
    valid: list[Take]
    test: list[Take]
    everything: list[Take] | None = None  # what the saved model learns, if more than `train`


def gesture(steps: int, axes: int, rng: np.random.Generator) -> Array:
    """A hand on controls from 0 to 1: it glides to a place, quickly or slowly, and may rest."""
    times = np.cumsum(rng.integers(5, 120, steps // 5 + 2)) - 120
    places = rng.uniform(-0.15, 1.15, (len(times), axes)).clip(0, 1)
    places = places[np.maximum.accumulate(np.arange(len(times)) * (rng.random(len(times)) > 0.2))]
    whole, part = np.divmod(np.interp(np.arange(steps), times, np.arange(len(times))), 1)
    eased = (1 - np.cos(np.pi * part[:, None])) / 2
    return places[whole.astype(int)] * (1 - eased) + places[whole.astype(int) + 1] * eased


def generated(config: Config, make: Callable[[np.random.Generator], Take]) -> Sets:
    if config["data"]["train"] or config["data"]["test"]:
        raise ValueError("the paper's experiments make their own data; leave out experiment=")
    train, valid, test = ([make(np.random.default_rng(seed))] for seed in range(3))
    return Sets(train, valid, test)


def _linear(mapper: Mapper, takes: Sequence[Take]) -> Mapper:
    """The best straight line from the inputs of the moment."""
    reservoir = networks.no_reservoir(mapper.widths[0], mapper.esn.reservoir.drive.device).double()
    lessons = training.lessons(takes, mapper.inputs, mapper.outputs, mapper.settings["washout"])
    return replace(mapper, esn=rt.ESN(reservoir, mapper.widths[1], alpha=1e-6).fit(**lessons))


@dataclass(frozen=True)
class Study:
    sets: Callable[[Config], Sets]
    explore: Callable[[Config, Mapper, Sets, Path], dict[str, Any]]  # draws, and measures more

    @property
    def experiment(self) -> Experiment:
        return Experiment("nrmse", False, self.run, self.search, self.steps)

    def steps(self, config: Config) -> int:
        return sum(len(take.inputs) for take in self.sets(config).train)

    def run(self, config: Config, folder: Path) -> dict[str, Any]:
        sets = self.sets(config)
        metrics = dict[str, Any]()
        summary = []
        early = final = training.train(sets.train, device=config["device"], **config["model"])
        if sets.everything:
            final = training.train(sets.everything, device=config["device"], **config["model"])
        final.save(folder / "model.safetensors")
        for name in ("train", "valid", "test"):
            if takes := getattr(sets, name):
                mapper, seen = (final, sets.everything) if name == "test" else (early, None)
                line = _linear(mapper, seen or sets.train)
                ours = training.scored(mapper, takes)
                simple = training.scored(line, takes)
                metrics |= {f"{name}_nrmse": ours, f"{name}_baseline_nrmse": simple}
                summary.append((name, sum(len(take.inputs) for take in takes), ours, simple))
                if name != "train":
                    metrics |= {"nrmse": ours, "baseline_nrmse": simple}
        console.show_table(["data", "steps", "nrmse", "of a linear map"], summary)
        found = self.explore(config, final if sets.test else early, sets, folder)
        for name, value in found.items():
            if isinstance(value, float):
                console.say(f"{name}: {value:.4g}")
        return metrics | found

    def search(self, configs: Sequence[Config], progress: Callable[[int], None]) -> list[Row]:
        sets = self.sets(configs[0])
        batches = defaultdict(list)
        rows = dict[int, Row]()
        if not sets.valid:
            raise ValueError("a sweep needs data.valid_fraction above 0, and enough rows for it")
        settings = [table.checked(config["model"]) for config in configs]
        for place, one in enumerate(settings):
            batches[json.dumps([one[name] for name in _SHARED_BY_A_BATCH])].append(place)
        for places in batches.values():
            first = settings[places[0]]
            scales = training.scales(sets.train, first)
            train, valid = (training.lessons(some, *scales, first["washout"]) for some in sets[:2])
            inputs, outputs = (len(scale) for scale in scales)
            grid = [table.network(settings[place], outputs) for place in places]
            options = {"train": train, "valid": valid, "progress": progress}
            found = networks.sweep(inputs, outputs, grid, configs[0]["device"], **options)
            rows.update(zip(places, found, strict=True))
        return [rows[place] for place in range(len(configs))]
