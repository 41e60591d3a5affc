"""Saving and loading: a safetensors file with the settings as JSON. Nothing is pickled."""

import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import safetensors.torch
import torch
from safetensors import SafetensorError, safe_open
from torch import Tensor, nn
from torch.types import Device

from reservoir_torch.atomic import PathLike, write_atomically
from reservoir_torch.classifier import SequenceClassifier
from reservoir_torch.esn import ESN, tensors_of
from reservoir_torch.layers import (
    ES2N,
    NVAR,
    Deep,
    Parallel,
    Reservoir,
    ReservoirRNN,
    Reversed,
    Squared,
)
from reservoir_torch.network import Network
from reservoir_torch.readouts import LMS, RLS, Ridge

FORMAT_VERSION = 1

_KEY, _GROUP = "reservoir_torch", "ModuleDict"
_KINDS: dict[str, Any] = {
    kind.__name__: kind
    for kind in (
        Reservoir,
        ES2N,
        NVAR,
        Deep,
        Parallel,
        Reversed,
        Squared,
        ReservoirRNN,
        Ridge,
        RLS,
        LMS,
        ESN,
        Network,
        SequenceClassifier,
    )
}


def _describe(module: Any) -> dict[str, Any]:
    if type(module) is nn.ModuleDict:
        return {"kind": _GROUP, "settings": {name: _describe(m) for name, m in module.items()}}
    if type(module) not in _KINDS.values():
        raise ValueError(
            f"save takes a {', '.join(_KINDS)}, or a ModuleDict of them, got a "
            f"{type(module).__name__}; save a model of your own through its state_dict"
        )
    description = {"kind": type(module).__name__, "settings": module.settings()}
    if hasattr(module, "assemble"):
        description["parts"] = [[name, _describe(part)] for name, part in module._modules.items()]
    return description


def _restore(description: Mapping[str, Any], tensors: Mapping[str, Tensor]) -> nn.Module:
    settings = description["settings"]
    if description["kind"] == _GROUP:
        members = dict(settings).items()
        return nn.ModuleDict(
            {name: _restore(one, tensors_of(name, tensors)) for name, one in members}
        )
    if not hasattr(kind := _KINDS[description["kind"]], "assemble"):
        return kind.restore(settings, tensors)
    parts = [_restore(one, tensors_of(name, tensors)) for name, one in description["parts"]]
    return kind.assemble(*parts, **settings)


def save(module: nn.Module, path: PathLike, metadata: Mapping[str, Any] | None = None) -> None:
    """Write the weights and settings of any module of this library, or a ModuleDict of them.

    `metadata` is any JSON, for `load_metadata`.
    """
    header = {"format": FORMAT_VERSION, **_describe(module), "metadata": dict(metadata or {})}
    try:
        text = json.dumps(header)
    except TypeError as error:
        raise ValueError(f"metadata must be JSON: {error}") from error
    # Copies: safetensors refuses weights that two layers share.
    tensors = {
        name: value.cpu().contiguous().clone() for name, value in module.state_dict().items()
    }
    _restore(header, tensors)  # write only what will load
    write_atomically(path, safetensors.torch.save(tensors, {_KEY: text}))


@contextmanager
def _opened(path: PathLike) -> Iterator[tuple[dict[str, Any], Any]]:
    try:
        if not Path(path).is_file():
            raise ValueError("there is no such file")
        with safe_open(path, "pt") as file:
            if _KEY not in (file.metadata() or {}):
                raise ValueError("it was not written by reservoir_torch.save")
            header = json.loads(file.metadata()[_KEY])
            if header["format"] != FORMAT_VERSION:
                raise ValueError(
                    f"it has format {header['format']}, and this version reads format "
                    f"{FORMAT_VERSION}; upgrade reservoir_torch"
                )
            yield header, file
    except SafetensorError as error:
        raise ValueError(f"cannot load {path}: truncated or not safetensors ({error})") from error
    except KeyError as error:
        raise ValueError(f"cannot load {path}: {error} is missing or unknown") from error
    except (ValueError, TypeError, RuntimeError, OSError) as error:
        raise ValueError(f"cannot load {path}: {error}") from error


def load(path: PathLike, device: Device = "cpu") -> Any:
    """The module that `save` wrote. Every shape and index is checked."""
    with _opened(path) as (header, file), torch.device("cpu"):
        names = file.keys()
        tensors = {name: file.get_tensor(name).clone() for name in names}
        module = _restore(header, tensors)
    return module.to(device)


def load_metadata(path: PathLike) -> dict[str, Any]:
    """The `metadata` given to `save`."""
    with _opened(path) as (header, _):
        return dict(header["metadata"])
