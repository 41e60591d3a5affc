"""A task's model file: library modules, and the task's own settings beside them."""

import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from torch import nn

import reservoir_torch as rt

PathLike = str | os.PathLike[str]
type About = dict[str, Any]  # JSON, which a damaged file may have in any shape


def save(
    modules: nn.Module | Mapping[str, nn.Module],
    path: PathLike,
    task: str,
    about: Mapping[str, Any],
) -> None:
    module = nn.ModuleDict(modules) if isinstance(modules, Mapping) else modules
    rt.save(module, path, {"task": task, **about})


@contextmanager
def opened(path: PathLike, task: str) -> Iterator[tuple[Any, About]]:
    """The modules and the settings. What goes wrong in the block is put down to the file."""
    about = rt.load_metadata(path)
    if about.get("task") != task:
        raise ValueError(f"{path} is not a {task} model; its task is {about.get('task')}")
    modules = rt.load(path)
    try:
        yield modules, about
    except (LookupError, TypeError, AttributeError, ValueError, RuntimeError) as error:
        raise ValueError(f"cannot load {path}: its settings are damaged ({error})") from error
