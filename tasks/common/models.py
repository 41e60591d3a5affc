"""A task's model file: library modules, and the task's own settings beside them."""

import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from torch import nn

import reservoir_torch as rt

PathLike = str | os.PathLike[str]


def save(modules: Any, path: PathLike, task: str, about: Mapping[str, Any]) -> None:
    """`modules` is one module, or a dict of them."""
    module = nn.ModuleDict(modules) if isinstance(modules, dict) else modules
    rt.save(module, path, {"task": task, **about})


@contextmanager
def opened(path: PathLike, task: str) -> Iterator[tuple[Any, dict[str, Any]]]:
    """The modules and the settings. What goes wrong in the block is put down to the file."""
    about = rt.load_metadata(path)
    if about.get("task") != task:
        raise ValueError(f"{path} is not a {task} model; its task is {about.get('task')}")
    modules = rt.load(path)
    try:
        yield modules, about
    except (LookupError, TypeError, AttributeError, ValueError, RuntimeError) as error:
        raise ValueError(f"cannot load {path}: its settings are damaged ({error})") from error
