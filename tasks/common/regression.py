"""The simplest kind of task: one ESN from a sequence of inputs to one of targets."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from numpy import ndarray as Array

import reservoir_torch as rt
from tasks.common import networks
from tasks.common.results import Row
from tasks.common.task import Progress, Search, Settings, Splits, Task
from tasks.common.trainers import Trainer


class Series(NamedTuple):
    """Arguments of `ESN.fit`."""

    u: Array  # (steps, inputs)
    y: Array  # (steps, outputs)
    washout: int  # first steps, which are neither learned nor scored


class RegressionTask[S: Settings](Task[S, Splits[Series], rt.ESN]):
    """It fits, saves and sweeps the ESN that `settings.model` describes."""

    metric = "nrmse"
    maximize = False

    def fit(self, data: Splits[Series], trainer: Trainer) -> rt.ESN:
        esn = networks.build(*_widths(data.train), self.settings.model, self.settings.device)
        return trainer.fit(esn, data.train._asdict())

    def save(self, data: Splits[Series], model: rt.ESN, path: Path) -> None:
        rt.save(model, path)

    def search(self, data: Splits[Series]) -> Search[S]:
        def search(batch: Sequence[S], progress: Progress) -> list[Row]:
            return networks.sweep(
                *_widths(data.train),
                [settings.model for settings in batch],
                self.settings.device,
                train=data.train._asdict(),
                valid=data.valid._asdict(),
                progress=progress,
            )

        return search

    def steps(self, data: Splits[Series]) -> int:
        return len(data.train.u)


def _widths(series: Series) -> tuple[int, int]:
    return series.u.shape[1], series.y.shape[1]
