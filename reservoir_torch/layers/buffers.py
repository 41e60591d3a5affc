"""The tensors that a reservoir stores: drawn at random, made of a user's matrices, or loaded."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor
from torch.types import Device

from reservoir_torch.kernels import to_device
from reservoir_torch.layers.settings import CUSTOM
from reservoir_torch.support import checks
from reservoir_torch.support.aliases import Matrix
from reservoir_torch.support.configured import Settings
from reservoir_torch.weights import Links, draw_projection, draw_recurrent, normalise, sparse_matrix

NAMES = (*Links._fields, "drive")


def draw(settings: Mapping[str, Any]) -> dict[str, Tensor]:
    # A stream for each matrix, so that changing one leaves the others as they were.
    generators = np.random.default_rng(settings["seed"]).spawn(4)
    recurrent_rng, input_rng, feedback_rng, bias_rng = generators
    size = settings["size"]

    def projection(kind: str, rng: np.random.Generator) -> np.ndarray:
        channels = settings[f"{kind}_size"]
        return draw_projection(
            channels, size, settings[f"{kind}_density"], settings[f"{kind}_range"], rng
        )

    matrix = draw_recurrent(
        settings["topology"],
        size,
        settings["recurrent_density"],
        settings["recurrent_range"],
        recurrent_rng,
    )
    rows = [
        projection("input", input_rng),
        projection("feedback", feedback_rng),
        bias_rng.uniform(-1, 1, size),
    ]
    links, _ = normalise(matrix)
    return {**links._asdict(), "drive": torch.from_numpy(np.vstack(rows))}


def from_matrices(
    recurrent: Matrix, input: Matrix, bias: ArrayLike | None, feedback: Matrix | None
) -> tuple[Settings, dict[str, Tensor]]:
    """The settings that follow from the matrices, and their tensors."""
    matrix = sparse_matrix("recurrent", recurrent)
    size = matrix.shape[0]
    if matrix.shape[1] != size or not size:
        raise ValueError(f"recurrent must be square and not empty, got shape {matrix.shape}")
    if bias is None or np.isscalar(bias):
        bias = np.full(size, bias or 0.0)
    given = {
        "input": input,
        "feedback": np.zeros((size, 0)) if feedback is None else feedback,
        "bias": checks.tensor("bias", bias).reshape(-1, 1),
    }
    rows = {name: sparse_matrix(name, values).toarray().T for name, values in given.items()}
    for name, values in rows.items():
        if values.shape[1] != size:
            raise ValueError(f"{name} needs a row for each of {size} units, has {values.shape[1]}")
    links, scale = normalise(matrix)
    settings = {
        "size": size,
        "input_size": len(rows["input"]),
        "feedback_size": len(rows["feedback"]),
        "topology": CUSTOM,
        "spectral_radius": scale,
    }
    return settings, {**links._asdict(), "drive": torch.from_numpy(np.vstack([*rows.values()]))}


def convert(
    tensors: Mapping[str, Tensor], device: Device, dtype: torch.dtype | None
) -> dict[str, Tensor]:
    device = torch.get_default_device() if device is None else torch.device(device)
    dtype = checks.float_dtype(dtype)
    return {
        name: to_device(tensor.contiguous(), device, dtype if tensor.is_floating_point() else None)
        for name, tensor in tensors.items()
    }


def check(settings: Mapping[str, Any], tensors: Mapping[str, Tensor]) -> None:
    links = Links(*(tensors[name] for name in Links._fields))
    drive = tensors["drive"]
    links.check(settings["size"])
    shape = (settings["input_size"] + settings["feedback_size"] + 1, settings["size"])
    if drive.shape != shape:
        raise ValueError(f"the input weights must have shape {shape}, got {tuple(drive.shape)}")
    if links.links.dtype != checks.float_dtype(drive.dtype):
        raise ValueError("the recurrent and the input weights differ in dtype")
    checks.finite("the recurrent matrix", links.links)
    checks.finite("the input matrix", drive)
