"""Work for the worker's process."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from tasks.common.networks import Arguments
from tasks.mapping import training
from tasks.mapping.mapper import Mapper
from tasks.mapping.player import Player


def fit(takes: Sequence[training.Take], settings: Arguments, path: Path) -> float:
    """Replaces the mapping at `path`, and returns its NRMSE on the takes."""
    earlier = Mapper.load(path) if path.exists() else None
    mapper = training.train(takes, like=earlier, **settings)
    nrmse = training.scored(mapper, takes)
    mapper.save(path)
    return nrmse


def warm_up() -> None:
    """Loads the kernels of training and of playing."""
    ramp = np.linspace(0, 1, 50)[:, None]
    player = Player(training.train([training.Take(ramp, ramp)], size=70))
    player.smooth = 1
    player.follow = {"noise": 1}
    player(ramp[:1])
