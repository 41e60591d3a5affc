"""Taking tasks through their steps, with what they share made only once."""

import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import torch

import reservoir_torch as rt
from reservoir_torch import checks
from tasks.common import devices, files, results, runs
from tasks.common.results import Metrics, Row
from tasks.common.task import Progress, Search, Task
from tasks.common.trainers import DIRECT, LightningTrainer

type AnyTask = Task[Any, Any, Any]


def data_key(task: AnyTask) -> str:
    """Equal for tasks that one `prepare` serves."""
    return repr((task.prepare.__module__, task.prepare.__qualname__, task.settings.data))


def search_key(task: AnyTask) -> str:
    """Equal for tasks that one `search` serves."""
    return repr((type(task), task.shared()))


class Pipeline:
    """It keeps the latest data and the latest search, for the next task that has the same."""

    def __init__(self) -> None:
        self._data: dict[str, object] = {}
        self._searches: dict[str, Search[Any]] = {}

    def _prepared(self, task: AnyTask) -> object:
        key = data_key(task)
        if key not in self._data:
            self._data.clear()
            self._data[key] = task.prepare(task.settings.data)
        return self._data[key]

    def placed(self, tasks: Sequence[AnyTask]) -> list[AnyTask]:
        """With `device=auto` made the CPU, unless together they are worth a GPU."""
        first = tasks[0]
        if first.settings.device != "auto" or not torch.cuda.is_available():
            return list(tasks)
        models = {task.reservoir_key(): task.settings.model for task in tasks}
        sizes = [checks.within("size", model.get("size", 1), 1, 10**9) for model in models.values()]
        if devices.is_worth_a_gpu(first.steps(self._prepared(first)), sizes):
            return list(tasks)
        return [
            task.replace(device="cpu") if task.settings.device == "auto" else task for task in tasks
        ]

    def run(self, task: AnyTask, draft: Path, folder: Path) -> Metrics:
        """Writes into `draft`, but for Lightning's logs: those are watched as they grow."""
        self._searches.clear()  # the memory is needed
        (task,) = self.placed([task])
        arguments = task.settings.trainer
        trainer = LightningTrainer(arguments, folder) if arguments else DIRECT
        data = self._prepared(task)
        started = time.perf_counter()
        model = task.fit(data, trainer)
        seconds = time.perf_counter() - started
        task.save(data, model, draft / runs.MODEL)
        metrics = {"train_seconds": seconds} | task.score(data, model, draft)
        files.write_metrics(draft / runs.METRICS, metrics)
        return metrics

    def search(self, tasks: Sequence[AnyTask], progress: Progress = lambda _: None) -> list[Row]:
        """For tasks of one `search_key`. If they are refused, their rows say why."""
        first = tasks[0]
        key = search_key(first)
        try:
            if key not in self._searches:
                self._searches.clear()
                self._searches[key] = first.search(self._prepared(first))
            return self._searches[key]([task.settings for task in tasks], progress)
        except rt.DivergenceError:
            progress(len(tasks))
            return [results.diverged() for _ in tasks]
        except (ValueError, OSError) as error:
            return [results.refused(str(error)) for _ in tasks]
