"""What a task is: typed settings and three steps. `App` makes a command of it, with sweeps."""

import dataclasses
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any, NamedTuple, Self

from tasks.common.results import Metrics, Row
from tasks.common.trainers import Trainer

type Progress = Callable[[int], None]  # is told how many more settings are done
type Search[S] = Callable[[Sequence[S], Progress], list[Row]]


@dataclass
class SweepSettings:
    samples: int | None
    cluster: str | None


@dataclass(kw_only=True)
class Settings:
    """The structured config that a task's own extends; conf/common/common.yaml has the defaults.

    Attributes:
        data: a dataclass of the task's, with all that `Task.prepare` needs.
        model: keyword arguments of the network, which the library checks.
        trainer: keyword arguments of a Lightning Trainer, if one is to be used.
    """

    data: Any
    model: dict[str, Any]
    seed: int | None
    device: str
    trainer: dict[str, Any]
    sweep: SweepSettings


@dataclass
class Splits[Part]:
    """The data to learn, to choose settings by, and to report on."""

    train: Part
    valid: Part
    test: Part


class Refit[Model](NamedTuple):
    """A model to score on the validation data, and one that has learned those too."""

    validated: Model
    final: Model

    def for_split(self, name: str) -> Model:
        return self.validated if name == "valid" else self.final


class Task[S: Settings, Data, Model](ABC):
    """One setting of a task. A run calls `prepare`, `fit`, `save` and `score`, in that order.

    Attributes:
        schema: the dataclass of the settings.
        metric: what a sweep ranks by, and whether to `maximize` it.
        batched: the settings that may differ within one `search`.
    """

    schema: type[S]
    metric: str
    maximize: bool
    batched: tuple[str, ...] = ("model", "seed")

    def __init__(self, settings: S) -> None:
        self.settings = settings

    def replace(self, **changes: Any) -> Self:
        """The same task, but for these fields of its settings."""
        return type(self)(dataclasses.replace(self.settings, **changes))

    @staticmethod
    @abstractmethod
    def prepare(data: Any) -> Data:
        """Read and split what `settings.data` names. A sweep does it once for all its settings."""

    @abstractmethod
    def fit(self, data: Data, trainer: Trainer) -> Model:
        """Learn the training data, with each pass made by `trainer`."""

    @abstractmethod
    def score(self, data: Data, model: Model, folder: Path) -> Metrics:
        """Measure the model beside a baseline, and write any tables and pictures into `folder`."""

    @abstractmethod
    def save(self, data: Data, model: Model, path: Path) -> None:
        """Write the model file."""

    @abstractmethod
    def search(self, data: Data) -> Search[S]:
        """A function from a batch of settings to a row of validation scores for each.

        They all have this task's `shared` settings, so work that needs only those is done here.
        """

    def shared(self) -> dict[str, object]:
        """What the settings of one `search` have in common."""
        names = [field.name for field in fields(self.settings) if field.name not in self.batched]
        shared = {name: getattr(self.settings, name) for name in names}
        return shared | {"dtype": self.settings.model.get("dtype")}

    def reservoir_key(self) -> str:
        """Equal for settings that one pass over the data serves."""
        return repr(self.settings.model | {"alpha": None})

    def steps(self, data: Data) -> int:
        """About how many a reservoir runs in a fit. `device=auto` takes a GPU if they are many."""
        return 0
