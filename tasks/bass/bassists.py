"""The kinds of bassist, and their model files."""

from pathlib import Path
from typing import NamedTuple

from tasks.bass.accompanist.model import Accompanist
from tasks.bass.parts import Target
from tasks.bass.thesis.model import ThesisBassist
from tasks.common import models

Bassist = Accompanist | ThesisBassist

KINDS: dict[str, type[Bassist]] = {"accompanist": Accompanist, "thesis": ThesisBassist}
DEFAULT, CAUSAL = (
    Path(__file__).parent / f"models/{n}.safetensors" for n in ("accompanist", "causal")
)


class Model(NamedTuple):
    bassist: Bassist
    target: Target  # the part that it learned
    program: int  # for a song that had no such part


def save(model: Model, path: Path) -> None:
    modules, settings = model.bassist.stored()
    kind = next(name for name, kind in KINDS.items() if isinstance(model.bassist, kind))
    about = {"kind": kind, "target": model.target, "program": model.program}
    models.save(modules, path, "bass", about | settings)


def load(path: models.PathLike) -> Model:
    with models.opened(path, "bass") as (modules, about):
        bassist = KINDS[about["kind"]].restore(modules, about)
        return Model(bassist, about["target"], range(128)[about["program"]])
