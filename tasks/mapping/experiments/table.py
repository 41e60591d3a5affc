"""Training on a musician's own recording."""

import json
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np

from reservoir_torch import checks
from tasks.common import console, files
from tasks.common.networks import Config
from tasks.mapping import recordings
from tasks.mapping.experiments import multiparametric
from tasks.mapping.experiments.study import Sets, Study
from tasks.mapping.mapper import Mapper
from tasks.mapping.player import Player
from tasks.mapping.training import Take

_STEPS_DRAWN = 2000
_CHANNELS_DRAWN = 6


@lru_cache(maxsize=1)
def _load(text: str, _stamps: object) -> Sets:
    data = json.loads(text)
    fraction = checks.within("data.valid_fraction", data["valid_fraction"], 0.0, 0.9)
    takes, *names = recordings.read(_path(data["train"]), data["inputs"], data["targets"])
    console.say("From {} to {}".format(*map(", ".join, names)))
    test = [] if data["test"] is None else recordings.read(_path(data["test"]), *names).takes
    # Whole takes where there are enough. Never single rows, whose neighbours give them away.
    if held := int(len(takes) * fraction):
        order = np.random.default_rng(0).permutation(len(takes))
        return Sets([takes[n] for n in order[held:]], [takes[n] for n in order[:held]], test, takes)
    ends = [len(take.inputs) - int(len(take.inputs) * fraction) for take in takes]
    early = [Take(u[:end], y[:end]) for (u, y), end in zip(takes, ends, strict=True)]
    late = [Take(u[end:], y[end:]) for (u, y), end in zip(takes, ends, strict=True) if end < len(u)]
    return Sets(early, late, test, takes)


def _path(given: object) -> Path:
    return Path(str(given)).expanduser()


def _sets(config: Config) -> Sets:
    data = config["data"]
    if data["train"] is None:
        if data["test"] is not None:
            raise ValueError("data.test needs data.train")
        return multiparametric.sets(config)
    paths = [_path(data[key]) for key in ("train", "test")]
    return _load(json.dumps(data), tuple(p.stat().st_mtime_ns for p in paths if p.exists()))


def _explore(config: Config, mapper: Mapper, sets: Sets, folder: Path) -> dict[str, Any]:
    inputs, targets = (part[:_STEPS_DRAWN] for part in (sets.test or sets.valid or sets.train)[0])
    outputs = Player(mapper)(inputs)
    shown = min(targets.shape[1], _CHANNELS_DRAWN)
    with files.figure(folder / "outputs.png", 10, 2 + 1.2 * shown) as drawing:
        top, *rest = drawing.subplots(1 + shown, sharex=True)
        top.plot(inputs[:, :_CHANNELS_DRAWN], linewidth=1)
        top.set_ylabel("inputs")
        for n, axes in enumerate(rest):
            axes.plot(targets[:, n], color="0.75", linewidth=3, label="target")
            axes.plot(outputs[:, n], color="C3", linewidth=1, label="output")
            axes.set_ylabel(f"output {n + 1}")
        rest[0].legend(loc="upper right")
        rest[-1].set_xlabel("step")
    if synthetic := config["data"]["train"] is None:
        console.say("This gesture is synthetic. For your own, give data.train=TABLE.")
    return {"synthetic": synthetic}


EXPERIMENT = Study(_sets, _explore).experiment
