"""Anything that the server plays under a name."""

import json
import math
from abc import ABC, abstractmethod
from collections import deque
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from typing import Any, NamedTuple

import reservoir_torch as rt
from tasks.common import console, outputs
from tasks.live.commands import Command, Reply, Slow, commands_of
from tasks.live.folder import Folder
from tasks.live.trainer import Trainer

MODEL = ".safetensors"

_BACKLOG = 1024


class House(NamedTuple):
    """What the units share."""

    folder: Folder
    trainer: Trainer
    rate: float | None  # from the command line


def report(reply: Reply, error: Exception) -> None:
    if not isinstance(error, ValueError | OSError):
        console.warn(f"unexpected: {error!r}")
    reply.error(error)


class Unit(ABC):
    kind: str
    task: str  # of its model files

    def __init__(self, name: str, house: House) -> None:
        self.name = name
        self.house = house
        self.due = math.inf  # when `tick` is next wanted, by time.monotonic
        self.listener: Reply | None = None  # where what it plays goes
        self.commands: dict[str, Command] = commands_of(self)
        self._worker = ThreadPoolExecutor(1)
        self._queued = deque[Future[None]]()

    @abstractmethod
    def use(self, path: Path | None) -> None:
        """Play the model in this file, or the one that a new unit starts with."""

    @abstractmethod
    def tick(self, now: float) -> None: ...

    def options(self) -> dict[str, Any]:
        """What a restart should know, beside the model."""
        return {}

    def kept(self, suffix: str) -> Path:
        return self.house.folder.state / f"{self.name}{suffix}"

    def remember(self) -> None:
        about = {"kind": self.kind, **self.options()}
        rt.write_atomically(self.kept(".json"), json.dumps(about).encode())

    def restore(self, options: dict[str, Any]) -> None:
        self.use(path if (path := self.kept(MODEL)).exists() else None)

    def load(self, path: Path) -> None:
        self.use(path)
        if (last := self.kept(MODEL)).exists() and last.read_bytes() != path.read_bytes():
            self.set_model_aside()
        outputs.copy(path, last)
        self.remember()

    def set_model_aside(self) -> None:
        """Keeps a copy of the last model, which is about to be replaced."""
        if (last := self.kept(MODEL)).exists():
            outputs.replace(self.kept(f".replaced{MODEL}"), last.read_bytes(), like=last)

    def on_load(self, reply: Reply, file: str) -> Slow:
        yield
        self.load(self.house.folder.file(file, MODEL))
        reply("loaded", file)

    def handle(self, verb: str, reply: Reply, values: list[Any]) -> None:
        if verb not in self.commands:
            raise ValueError(f"{self.name} has no message {verb}; it has {' '.join(self.commands)}")
        if work := self.commands[verb](reply, values):
            next(work)
            if self._backlog() == _BACKLOG:
                raise ValueError(f"{self.name} is too far behind; wait for its replies")
            self._queued.append(self._worker.submit(self._finish, work, reply))

    def _finish(self, work: Slow, reply: Reply) -> None:
        try:
            next(work, None)
        except Exception as error:
            report(reply, error)

    def _backlog(self) -> int:
        while self._queued and self._queued[0].done():
            self._queued.popleft()
        return len(self._queued)

    def close(self) -> None:
        self.due = math.inf
        self._worker.shutdown()
