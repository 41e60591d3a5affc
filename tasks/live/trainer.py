"""A second process for heavy work, which so cannot hold up the music."""

import multiprocessing
import os
import signal
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import BrokenExecutor, ProcessPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
import torch

from tasks.mapping import training
from tasks.mapping.mapper import Mapper
from tasks.mapping.player import Player


def _step_back() -> None:
    def end_with_the_server() -> None:
        multiprocessing.parent_process().join()  # type: ignore[union-attr]
        os._exit(0)

    threading.Thread(target=end_with_the_server, daemon=True).start()
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    torch.set_num_threads(max(torch.get_num_threads() - 1, 1))
    if hasattr(os, "nice"):
        os.nice(19)


def fit(takes: Sequence[training.Take], settings: dict[str, Any], path: Path) -> float:
    """Replaces the mapping at `path`, and returns its NRMSE on the takes."""
    mapper = training.train(takes, like=Mapper.load(path) if path.exists() else None, **settings)
    error = training.scored(mapper, takes)
    mapper.save(path)
    return error


def warm_up() -> None:
    """Loads the kernels of training and of playing."""
    ramp = np.linspace(0, 1, 50)[:, None]
    player = Player(training.train([training.Take(ramp, ramp)], size=70))
    player.smooth = 1
    player.follow = {"noise": 1}
    player(ramp[:1])


class Trainer:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._start()

    def _start(self) -> None:
        self._pool = ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), _step_back)
        self._pool.submit(warm_up)  # it starts up now, and not when it is first needed

    def __call__[Result](self, function: Callable[..., Result], *arguments: Any) -> Result:
        with self._lock:
            try:
                return self._pool.submit(function, *arguments).result()
            except BrokenExecutor as error:
                self._start()
                raise ValueError("the training process died; try again") from error

    def close(self) -> None:
        self._pool.shutdown(cancel_futures=True)
