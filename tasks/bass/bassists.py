"""The kinds of bassist, and their model files."""

import os
from pathlib import Path
from typing import NamedTuple

from torch import nn

import reservoir_torch as rt
from tasks.bass.accompanist.model import Accompanist
from tasks.bass.parts import Target
from tasks.bass.thesis.model import ThesisBassist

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
    about = {"task": "bass", "kind": kind, "target": model.target, "program": model.program}
    rt.save(
        nn.ModuleDict(modules) if isinstance(modules, dict) else modules, path, about | settings
    )


def load(path: str | os.PathLike[str]) -> Model:
    about = rt.load_metadata(path)
    if about.get("task") != "bass":
        raise ValueError(f"{path} is not a bass model; its task is {about.get('task')}")
    try:
        bassist = KINDS[about["kind"]].restore(rt.load(path), about)
        return Model(bassist, about["target"], range(128)[about["program"]])
    except (KeyError, TypeError, IndexError, ValueError) as error:
        raise ValueError(f"cannot load {path}: its bass settings are damaged ({error})") from error
