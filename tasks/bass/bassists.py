"""The kinds of bassist, and their model files."""

from pathlib import Path
from typing import NamedTuple

from tasks.bass.accompanist.model import Accompanist
from tasks.bass.accompanist.root_player import RootPlayer
from tasks.bass.parts import Target
from tasks.bass.thesis.model import ThesisBassist
from tasks.common import models

Trainable = Accompanist | ThesisBassist
Bassist = Trainable | RootPlayer

_KINDS: dict[str, type[Bassist]] = {  # as files name them
    "accompanist": RootPlayer,
    "groove": Accompanist,
    "thesis": ThesisBassist,
}
DEFAULT = Path(__file__).parent / "models/accompanist.safetensors"
CAUSAL = DEFAULT.with_name("causal.safetensors")


class SavedBassist(NamedTuple):
    bassist: Bassist
    target: Target  # the part that it learned
    program: int  # for a song that had no such part


def save(bassist: Trainable, target: Target, program: int, path: Path) -> None:
    modules, settings = bassist.stored()
    kind = next(name for name, kind in _KINDS.items() if isinstance(bassist, kind))
    about = {"kind": kind, "target": target, "program": program}
    models.save(modules, path, "bass", about | settings)


def load(path: models.PathLike) -> SavedBassist:
    with models.opened(path, "bass") as (modules, about):
        bassist = _KINDS[about["kind"]].restore(modules, about)
        return SavedBassist(bassist, about["target"], range(128)[about["program"]])
