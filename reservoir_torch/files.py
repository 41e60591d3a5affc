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

from reservoir_torch.layers import (
    ES2N,
    NVAR,
    Deep,
    Local,
    Parallel,
    Reservoir,
    ReservoirRNN,
    Reversed,
    Squared,
    migration,
)
from reservoir_torch.models.classifier import SequenceClassifier
from reservoir_torch.models.ensemble import Ensemble
from reservoir_torch.models.esn import ESN
from reservoir_torch.models.model import UNSCALED
from reservoir_torch.models.network import Network
from reservoir_torch.readouts import LMS, RLS, Readout, Ridge
from reservoir_torch.support import checks
from reservoir_torch.support.atomic import PathLike, write_atomically
from reservoir_torch.support.configured import SETTINGS, Settings, tensors_of

FORMAT_VERSION = 2

type Description = Mapping[str, Any]

_KEY = "reservoir_torch"
_GROUP = "ModuleDict"
_WHOLE = Reservoir, NVAR, Ridge, RLS, LMS, ESN
_OF_PARTS = (
    *(ES2N, Deep, Parallel, Reversed, Squared, Local, ReservoirRNN),
    *(Network, Ensemble, SequenceClassifier),
)
_KINDS: dict[str, Any] = {kind.__name__: kind for kind in (*_WHOLE, *_OF_PARTS)}

# The settings that a file of format 1 may lack, as its models had them.
_READOUT = {"remainder": None}
_RIDGE = _READOUT | {"solver": "cholesky", "groups": 1, "chosen_alpha": None}
_NETWORK = {"input_to_readout": False, "differences": False, "units": UNSCALED}
_ADDED: dict[str, Mapping[str, object]] = {
    "Ridge": _RIDGE,
    "RLS": _READOUT,
    "LMS": _READOUT,
    "ESN": _NETWORK,
    "Network": _NETWORK,
    "SequenceClassifier": {"units": UNSCALED, "sharpness": None},
}


def _describe(module: Any) -> Description:
    if type(module) is nn.ModuleDict:
        return {"kind": _GROUP, "settings": {name: _describe(m) for name, m in module.items()}}
    if type(module) not in _KINDS.values():
        raise ValueError(
            f"save takes a {', '.join(_KINDS)}, or a ModuleDict of them, got a "
            f"{type(module).__name__}; save a model of your own through its state_dict"
        )
    description = {"kind": type(module).__name__, "settings": module.settings()}
    if type(module) in _OF_PARTS:
        description["parts"] = [[name, _describe(part)] for name, part in module._modules.items()]
    return description


def _restore(description: Description, tensors: Mapping[str, Tensor], version: int) -> nn.Module:
    settings = dict(description["settings"])
    if description["kind"] == _GROUP:
        members = settings.items()
        return nn.ModuleDict(
            {key: _restore(part, tensors_of(key, tensors), version) for key, part in members}
        )
    kind = _KINDS[description["kind"]]
    parts = [
        _restore(part, tensors_of(name, tensors), version)
        for name, part in (description["parts"] if kind in _OF_PARTS else ())
    ]
    if version == 1:
        return _from_format_1(kind, settings, parts, tensors)
    return _built(kind, settings, parts, tensors)


def _built(
    kind: Any, settings: Settings, parts: list[Any], tensors: Mapping[str, Tensor]
) -> nn.Module:
    if kind is ES2N:
        (reservoir,) = parts
        return ES2N.around(reservoir, tensors["rotation"])
    if kind in _OF_PARTS:
        return kind.assemble(*parts, **settings)
    return kind.restore(settings, tensors)


def _from_format_1(
    kind: Any, settings: Settings, parts: list[Any], tensors: Mapping[str, Tensor]
) -> nn.Module:
    if kind is ES2N:
        (doubled,) = parts
        checks.instance("an ES2N's part", doubled, Reservoir)
        return ES2N.around(*migration.undoubled(doubled, settings["proximity"]))
    if kind is ESN:
        settings["readout"] = _RIDGE | settings["readout"]
    if kind is SequenceClassifier and settings.pop("alpha") is None:
        _, readout = parts
        checks.instance("the readout", readout, Ridge)
        readout.adopt({"chosen_alpha": readout.alpha, "alpha": None})
    return _built(kind, {**_ADDED.get(kind.__name__, {}), **settings}, parts, tensors)


def save(module: nn.Module, path: PathLike, metadata: Mapping[str, object] | None = None) -> None:
    """Write the weights and settings of any module of this library, or a ModuleDict of them.

    `metadata` is any JSON, for `load_metadata`.
    """
    header = {"format": FORMAT_VERSION, **_describe(module), "metadata": dict(metadata or {})}
    try:
        text = json.dumps(header)
    except TypeError as error:
        raise ValueError(f"metadata must be JSON: {error}") from error
    for part in module.modules():
        if isinstance(part, Readout) and part.fitted:
            part.require_fitted()  # or loading would pass stale weights off as sound
    # Copies: safetensors refuses weights that two layers share.
    tensors = {
        name: value.cpu().contiguous().clone()
        for name, value in module.state_dict().items()
        if name.rpartition(".")[2] != SETTINGS
    }
    _restore(header, tensors, FORMAT_VERSION)  # write only what will load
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
            if header["format"] not in range(1, FORMAT_VERSION + 1):
                raise ValueError(
                    f"it has format {header['format']}, and this version reads formats "
                    f"up to {FORMAT_VERSION}; upgrade reservoir_torch"
                )
            yield header, file
    except SafetensorError as error:
        raise ValueError(f"cannot load {path}: truncated or not safetensors ({error})") from error
    except KeyError as error:
        raise ValueError(f"cannot load {path}: {error} is missing or unknown") from error
    except (ValueError, TypeError, AttributeError, RuntimeError, OSError) as error:
        raise ValueError(f"cannot load {path}: {error}") from error


def load(path: PathLike, device: Device = "cpu") -> Any:
    """The module that `save` wrote. Every shape and index is checked."""
    with _opened(path) as (header, file), torch.device("cpu"):
        names = file.keys()
        tensors = {name: file.get_tensor(name).clone() for name in names}
        module = _restore(header, tensors, header["format"])
    return module.to(device)


def load_metadata(path: PathLike) -> dict[str, Any]:
    """The `metadata` given to `save`."""
    with _opened(path) as (header, _):
        return dict(header["metadata"])
