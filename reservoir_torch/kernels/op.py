"""The doors to the back ends: values are checked here, then the device picks the kernel."""

import math
from functools import cache
from importlib import import_module
from importlib.util import find_spec
from types import ModuleType
from typing import Any

import numpy as np
import torch
from torch import Tensor

from reservoir_torch import checks
from reservoir_torch.kernels import cpu, reference
from reservoir_torch.kernels import layout as at
from reservoir_torch.kernels.layout import Loop, Weights

_LARGE = 2**20  # values; NumPy asks for huge pages from 4 MiB on


def _needs_gradient(*tensors: Tensor) -> bool:
    return torch.is_grad_enabled() and any(tensor.requires_grad for tensor in tensors)


@cache
def _back_end(device: torch.device | None) -> ModuleType:
    if device and device.type == "cpu":
        return cpu
    # Triton is absent on Windows, and needs a card from Volta on.
    on_gpu = device and device.type == "cuda" and torch.cuda.get_device_capability(device)[0] >= 7
    if on_gpu and find_spec("triton"):
        return import_module("reservoir_torch.kernels.cuda")
    return reference


def advance(
    weights: Weights,
    lanes: np.ndarray,
    inputs: Tensor,
    controls: Tensor,
    state: Tensor,
    out: Tensor,
    loop: Loop | None = None,
) -> tuple[Tensor, Tensor]:
    """Run lanes whose values the caller has checked; `layout` describes the arguments."""
    device = None if _needs_gradient(inputs, controls, state) else state.device
    return _back_end(device).advance(weights, lanes, inputs, controls, state, out, loop)


def _check_controls(controls: Tensor) -> None:
    if not controls.numel():
        return
    low, high = (part.tolist() for part in controls.detach().reshape(-1, 6).aminmax(dim=0))
    sound = min(low[at.RADIUS], low[at.NOISE]) >= 0 and 0 < low[at.LEAK] <= high[at.LEAK] <= 1
    for extremes in () if sound and math.isfinite(sum(low + high)) else (low, high):
        for name, value in zip(at.CONTROLS, extremes, strict=True):
            checks.number(name, value, 0 if name in ("spectral_radius", "noise") else -np.inf)
        checks.fraction("leak_rate", extremes[at.LEAK])


def _blank_states(state: Tensor, rows: int, zeroed: bool) -> Tensor:
    shape = rows, state.shape[1]
    if state.is_cpu and rows * state.shape[1] >= _LARGE:
        # NumPy asks for huge pages. Faulting in small ones takes longer than the recurrence.
        allocate = np.zeros if zeroed else np.empty
        return torch.from_numpy(allocate(shape, f"f{state.itemsize}"))
    return state.new_zeros(shape) if zeroed else state.new_empty(shape)


def _run_batch(
    weights: Weights,
    inputs: Tensor,
    controls: Tensor,
    state: Tensor,
    lengths: Any,
    seed: int,
    sequence_ids: Any,
    step: Any,
    loop: Loop | None = None,
) -> tuple[Tensor, Tensor, Tensor]:
    batch, steps, given = inputs.shape
    ragged = lengths is not None
    lengths = checks.lengths_of("the input", inputs, lengths)
    checks.finite("the state", state)
    order = np.arange(batch)
    if sequence_ids is not None:
        sequence_ids = checks.per_sequence("sequence_ids", sequence_ids, batch)
    per_step = controls.dim() == 3
    if per_step:
        _check_controls(controls)
    lanes = at.make_lanes(
        lengths,
        source=order * steps,
        target=order * steps,
        control=order * controls.shape[1] if per_step and len(controls) > 1 else 0,
        control_stride=per_step and controls.shape[1] > 1,
        seed=seed,
        sequence=order if sequence_ids is None else sequence_ids,
        step=0 if step is None else checks.per_sequence("step", step, batch),
    )

    out = loop.blank(batch * steps) if loop else _blank_states(state, batch * steps, ragged)
    rows = inputs.reshape(batch * steps, given)
    state, fed = advance(weights, lanes, rows, controls.reshape(-1, 6), state, out, loop)
    # Infinity and NaN never leave a unit again, so the last step tells of all.
    if not (checks.is_finite(state) and checks.is_finite(fed)):
        raise checks.DivergenceError
    return out.view(batch, steps, out.shape[1]), state, fed


@torch.library.custom_op("reservoir_torch::open_loop", mutates_args=())
def _open_loop_op(
    matrices: list[Tensor],
    input_size: int,
    activation: int,
    inputs: Tensor,
    controls: Tensor,
    state: Tensor,
    lengths: Tensor | None,
    seed: int,
    sequence_ids: Tensor | None,
    step: Tensor | None,
) -> tuple[Tensor, Tensor]:
    weights = Weights._make([*matrices, input_size, activation])
    return _run_batch(weights, inputs, controls, state, lengths, seed, sequence_ids, step)[:2]


@_open_loop_op.register_fake
def _(*arguments: Any) -> tuple[Tensor, Tensor]:
    inputs, _, state = arguments[3:6]
    return state.new_empty(*inputs.shape[:2], state.shape[1]), state.new_empty(state.shape)


def open_loop(
    weights: Weights,
    inputs: Tensor,
    controls: Tensor,
    state: Tensor,
    lengths: Any,
    seed: int,
    sequence_ids: Any,
    step: Any,
) -> tuple[Tensor, Tensor]:
    """States (B, T, N) and the last state (B, N) for `inputs` (B, T, C).

    `controls` is (6,) checked settings, or (B or 1, T or 1, 6).
    """
    tracing = torch.compiler.is_compiling() or torch.jit.is_tracing() or inputs.is_meta
    if not tracing or _needs_gradient(inputs, controls, state):
        # Eager calls skip the dispatcher, whose first use imports the compiler: over a second.
        return _run_batch(weights, inputs, controls, state, lengths, seed, sequence_ids, step)[:2]
    lengths, sequence_ids, step = (
        None if value is None else torch.as_tensor(value) for value in (lengths, sequence_ids, step)
    )
    return _open_loop_op(
        list(weights[:6]), *weights[6:], inputs, controls, state, lengths, seed, sequence_ids, step
    )


closed_loop = torch.no_grad()(_run_batch)
"""As `open_loop` with a `Loop` after it; returns outputs or tokens, the state, and what is fed."""
