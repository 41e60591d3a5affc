"""Anything that the server plays under a name."""

import math
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from tasks.live.background import Background
from tasks.live.commands import Command, Reply, Slow, commands_of
from tasks.live.folder import MODEL_SUFFIX, Folder
from tasks.live.osc import Value
from tasks.live.state import StateFiles
from tasks.live.worker import Worker


class Resources(NamedTuple):
    """What all the instruments are given."""

    folder: Folder
    worker: Worker
    rate: float | None  # from the command line


class Instrument(ABC):
    """Takes the messages of one name, and keeps what a restart needs in that name's files."""

    kind: str  # as `open` names it
    task: str  # of its model files

    def __init__(self, name: str, resources: Resources) -> None:
        self.name = name
        self.files = StateFiles(resources.folder.state, name)
        self.due = math.inf  # when `tick` is next wanted, by time.monotonic
        self.destination: Reply | None = None  # of what it plays
        self.commands: dict[str, Command] = commands_of(self)
        self._folder = resources.folder
        self._background = Background(name)

    @abstractmethod
    def use(self, path: Path | None) -> None:
        """Plays the model in this file, or the one that a new instrument starts with."""

    @abstractmethod
    def tick(self, now: float) -> None:
        """Does what was due, and sets `due` again."""

    def state(self) -> dict[str, object]:
        """What a restart should know, beside the model."""
        return {}

    def save_state(self) -> None:
        self.files.write_state({"kind": self.kind, **self.state()})

    def restore(self, state: Mapping[str, Any]) -> None:
        """Goes on from the last model, and from what `save_state` wrote."""
        self.use(self.files.model if self.files.model.exists() else None)

    def load(self, path: Path) -> None:
        """Plays the model in this file, now and after a restart."""
        self.use(path)
        self.files.replace_model(path)
        self.save_state()

    def on_load(self, reply: Reply, file: str) -> Slow:
        yield
        self.load(self._folder.file(file, MODEL_SUFFIX))
        reply("loaded", file)

    def handle(self, verb: str, reply: Reply, values: Sequence[Value]) -> None:
        if verb not in self.commands:
            raise ValueError(f"{self.name} has no message {verb}; it has {' '.join(self.commands)}")
        work = self.commands[verb](reply, values)
        if work is not None:
            next(work)  # up to its `yield`
            self._background.submit(work, reply)

    def close(self) -> None:
        """Stops playing, and waits for the background work."""
        self.due = math.inf
        self._background.close()
