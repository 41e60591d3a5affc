"""The doors to the back ends: values are checked here, then the device picks the kernel."""

import math
import warnings
from functools import cache
from importlib import import_module
from types import ModuleType

import numpy as np
import torch
from torch import Tensor

from reservoir_torch.kernels import cpu, devices, pieces, reference
from reservoir_torch.kernels import layout as at
from reservoir_torch.kernels.layout import Loop, Weights
from reservoir_torch.kernels.memory import blank
from reservoir_torch.kernels.stages import Program
from reservoir_torch.support import checks
from reservoir_torch.support.aliases import PerSequence


@cache
def back_end(device: torch.device) -> ModuleType:
    if device.type == "cpu":
        return cpu
    if device.type != "cuda":
        return reference
    cause = devices.obstacle(device)
    if cause:
        warnings.warn(
            f"reservoirs on {device} run in a plain torch loop, slower than a CPU: {cause}",
            RuntimeWarning,
            stacklevel=2,
        )
        return reference
    return import_module("reservoir_torch.kernels.cuda")


def forward_loop(
    program: Program,
    lanes: np.ndarray,
    inputs: Tensor,
    controls: Tensor,
    state: Tensor,
    out: Tensor,
    loop: Loop | None = None,
    may_cut: bool = True,
) -> tuple[Tensor, Tensor]:
    """Run lanes whose values the caller has checked; `layout` describes the arguments."""
    kernels = back_end(state.device)
    is_open = loop is None or not (loop.fed.shape[1] or loop.shocked)
    if may_cut and is_open and inputs.shape[0] >= pieces.SHORTEST:
        return pieces.forward_loop(kernels, program, lanes, inputs, controls, state, out, loop)
    return kernels.forward_loop(program, lanes, inputs, controls, state, out, loop)


def check_control(name: str, value: object) -> float:
    """`value` as a float, which must be in the range of the control `name`."""
    if name == "leak_rate":
        return checks.fraction(name, value)
    least, _ = at.CONTROL_RANGES[name]
    return checks.number(name, value, least)


def check_controls(controls: Tensor) -> None:
    """The same for all the values of `controls` (..., 6)."""
    if not controls.numel():
        return
    lows, highs = controls.detach().reshape(-1, 6).aminmax(dim=0)
    for name, low, high in zip(at.CONTROLS, lows.tolist(), highs.tolist(), strict=True):
        least, most = at.CONTROL_RANGES[name]
        if not (least <= low and high <= most and math.isfinite(low + high)):
            check_control(name, low)
            check_control(name, high)


def batch_lanes(
    inputs: Tensor,
    controls: Tensor,
    lengths: PerSequence | None,
    seed: int,
    sequence_ids: PerSequence | None,
    step: PerSequence | None,
) -> np.ndarray:
    """A lane for each sequence of `inputs` (B, T, C)."""
    batch, steps = inputs.shape[:2]
    order = np.arange(batch)
    per_step = controls.dim() == 3
    if sequence_ids is not None:
        sequence_ids = checks.per_sequence("sequence_ids", sequence_ids, batch)
    return at.make_lanes(
        checks.lengths_of("the input", inputs, lengths),
        source=order * steps,
        target=order * steps,
        control=order * controls.shape[1] if per_step and len(controls) > 1 else 0,
        control_stride=1 if per_step and controls.shape[1] > 1 else 0,
        seed=seed,
        sequence=order if sequence_ids is None else sequence_ids,
        step=0 if step is None else checks.per_sequence("step", step, batch),
    )


def run_batch(
    weights: Weights,
    inputs: Tensor,
    controls: Tensor,
    state: Tensor,
    lengths: PerSequence | None,
    seed: int,
    sequence_ids: PerSequence | None,
    step: PerSequence | None,
) -> tuple[Tensor, Tensor]:
    """One reservoir's states (B, T, N), and the last state.

    `inputs` is (B, T, C), and `controls` (6,) checked settings or (B or 1, T or 1, 6).
    """
    batch, steps, given = inputs.shape
    lanes = batch_lanes(inputs, controls, lengths, seed, sequence_ids, step)
    checks.finite("the state", state)
    if controls.dim() == 3:
        check_controls(controls)
    result = blank(state, (batch, steps, state.shape[1]), zeroed=lengths is not None)
    rows = inputs.reshape(batch * steps, given)
    out = result.flatten(0, 1)
    # The backward pass finds a ReLU's slope from two states in a row, which a seam would blur.
    may_cut = weights.activation != at.RELU
    program = Program.of(weights)
    table = controls.reshape(-1, 6)
    state, _ = forward_loop(program, lanes, rows, table, state, out, may_cut=may_cut)
    # Infinity and NaN never leave a unit again, so the last step tells of all.
    if not checks.is_finite(state):
        raise checks.DivergenceError
    return result, state
