"""Hands a whole `-m` sweep to the task, which batches it.

Every Hydra app imports this file, so it imports nothing else of ours.
"""

from collections.abc import Mapping
from typing import Any

from hydra.plugins.sweeper import Sweeper
from hydra.types import HydraContext
from omegaconf import DictConfig


class BatchedSweeper(Sweeper):
    def __init__(self, params: Mapping[str, str] | None = None) -> None:
        self.params = [f"{key}={values}" for key, values in (params or {}).items()]

    def setup(self, *, hydra_context: HydraContext, task_function: Any, config: DictConfig) -> None:
        self.app = task_function
        self.loader = hydra_context.config_loader
        self.config = config

    def sweep(self, arguments: list[str]) -> None:
        self.app.sweep(self.loader, self.config, [*self.params, *arguments])
