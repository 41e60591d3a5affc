"""What the experiments share: fit, score beside a baseline, save, and sweep."""

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import reservoir_torch as rt
from reservoir_torch import checks
from tasks.common import console, networks
from tasks.common.results import Metrics, Row
from tasks.common.task import Progress, Refit, Search, Settings, Splits, Task
from tasks.common.trainers import Trainer
from tasks.mapping import settings as table
from tasks.mapping import training
from tasks.mapping.mapper import Mapper
from tasks.mapping.training import Take

_SHAPING_THE_DATA = "normalise", "washout", "output_activation"


@dataclass
class TableSettings:
    train: str | None
    test: str | None
    inputs: Any  # names or a count; a structured config cannot have a list in a union
    targets: Any
    valid_fraction: float

    def __post_init__(self) -> None:
        checks.within("data.valid_fraction", self.valid_fraction, 0.0, 0.9)


@dataclass(kw_only=True)
class MappingSettings(Settings):
    """conf/mapping/mapping.yaml explains them."""

    kind: str
    data: TableSettings


@dataclass
class TakeSplits(Splits[list[Take]]):
    everything: list[Take] | None = None  # what the saved model learns, if more than `train`


def _linear(mapper: Mapper, takes: Sequence[Take]) -> Mapper:
    """The best straight line from the inputs of the moment."""
    inputs, outputs = mapper.widths
    reservoir = networks.no_reservoir(inputs, mapper.esn.reservoir.drive.device).double()
    esn = rt.ESN(reservoir, outputs, alpha=1e-6)
    return replace(mapper, esn=esn.fit(**training.scaled_for(mapper, takes)._asdict()))


def _steps(takes: Sequence[Take]) -> int:
    return sum(len(take.inputs) for take in takes)


class MappingTask[S: MappingSettings](Task[S, TakeSplits, Refit[Mapper]]):
    metric = "nrmse"
    maximize = False

    @abstractmethod
    def explore(self, data: TakeSplits, mapper: Mapper, folder: Path) -> Metrics:
        """Draw what the experiment is about, and measure it."""

    def fit(self, data: TakeSplits, trainer: Trainer) -> Refit[Mapper]:
        def train(takes: Sequence[Take]) -> Mapper:
            settings = self.settings
            return training.train(takes, device=settings.device, trainer=trainer, **settings.model)

        validated = train(data.train)
        return Refit(validated, train(data.everything) if data.everything else validated)

    def save(self, data: TakeSplits, model: Refit[Mapper], path: Path) -> None:
        model.final.save(path)

    def score(self, data: TakeSplits, model: Refit[Mapper], folder: Path) -> Metrics:
        metrics: Metrics = {}
        summary = []
        for name, takes, mapper, learned in (
            ("train", data.train, model.validated, data.train),
            ("valid", data.valid, model.validated, data.train),
            ("test", data.test, model.final, data.everything or data.train),
        ):
            if not takes:
                continue
            error = training.scored(mapper, takes)
            baseline = training.scored(_linear(mapper, learned), takes)
            summary.append((name, _steps(takes), error, baseline))
            metrics |= {f"{name}_nrmse": error, f"{name}_baseline_nrmse": baseline}
            if name != "train":
                metrics |= {"nrmse": error, "baseline_nrmse": baseline}
        console.show_table(["data", "steps", "nrmse", "of a linear map"], summary)
        found = self.explore(data, model.final if data.test else model.validated, folder)
        for name, value in found.items():
            if isinstance(value, float):
                console.say(f"{name}: {value:.4g}")
        return metrics | found

    def shared(self) -> dict[str, object]:
        return super().shared() | {name: self.settings.model[name] for name in _SHAPING_THE_DATA}

    def search(self, data: TakeSplits) -> Search[S]:
        if not data.valid:
            raise ValueError("a sweep needs data.valid_fraction above 0, and enough rows for it")
        shared = table.checked(self.settings.model)
        scales = training.scales(data.train, shared)
        train = training.scaled(data.train, scales, shared["washout"])
        valid = training.scaled(data.valid, scales, shared["washout"])
        outputs = len(scales.outputs)

        def search(batch: Sequence[S], progress: Progress) -> list[Row]:
            return networks.sweep(
                len(scales.inputs),
                outputs,
                [table.network(table.completed(settings.model), outputs) for settings in batch],
                self.settings.device,
                train=train._asdict(),
                valid=valid._asdict(),
                progress=progress,
            )

        return search

    def steps(self, data: TakeSplits) -> int:
        return _steps(data.train)
