"""Long open loops in parallel over time.

A reservoir forgets, so a piece of a sequence can start from a guess that was warmed up on the
steps before it. Each seam is then checked: the guess must agree, to rounding, with the state in
which the piece before ended. If it does not, the piece runs again from that state.
"""

from collections.abc import Callable
from types import ModuleType

import numpy as np
import torch
from numpy import ndarray as Array
from torch import Tensor

from reservoir_torch.kernels import layout as at
from reservoir_torch.kernels.layout import Loop, to_device
from reservoir_torch.kernels.stages import Delay, Program, Recur

SHORTEST = 1024  # steps; a shorter lane is never cut

_AGREEMENT = 16  # roundings of a stage's largest value: what a few steps add anyway
_LEAST_PROGRESS = 4  # the factor by which a round must shrink the gaps, for another to follow

type Run = Callable[[Array, Tensor], Tensor]
"""From lanes and their first states to their last ones."""


def forward_loop(
    back_end: ModuleType,
    program: Program,
    lanes: Array,
    inputs: Tensor,
    controls: Tensor,
    state: Tensor,
    out: Tensor,
    loop: Loop | None,
) -> tuple[Tensor, Tensor]:
    """A back end's `forward_loop`, for a `loop` that feeds nothing back."""
    lengths = lanes[:, at.LENGTH]
    length = max(back_end.piece_length(program, int(lengths.sum()), state), SHORTEST // 4)
    if lengths.max(initial=0) >= max(1.5 * length, SHORTEST):
        warm_up = _warm_up(program, controls)
        counts = np.rint(lengths / max(length, 2 * warm_up)).astype(np.int64).clip(1)
        if counts.max() > 1:

            def run(pieces: Array, first: Tensor) -> Tensor:
                readout = loop and loop._replace(fed=first[:, :0])
                last, _ = back_end.forward_loop(
                    program, pieces, inputs, controls, first, out, readout
                )
                return last

            return _in_pieces(run, program, lanes, counts, warm_up, state), state[:, :0]
    return back_end.forward_loop(program, lanes, inputs, controls, state, out, loop)


def _warm_up(program: Program, controls: Tensor) -> int:
    """A generous guess at the steps that forgetting takes. A wrong one only costs time."""
    settings = controls[:: len(controls) // 256 + 1].numpy(force=True)
    steps = 1.0
    digits = -np.log(np.finfo(settings.dtype).eps)
    for stage in program.stages:
        if isinstance(stage, Recur):
            stage_controls = settings[:, stage.control :]
            # The activation's slope, which is mostly below 1, shrinks the radius.
            rates = stage_controls[:, at.LEAK] * (1 - 0.8 * stage_controls[:, at.RADIUS]).clip(0.15)
            steps += 1.5 * digits / max(float(rates.min()), 1e-9)
        elif isinstance(stage, Delay):
            steps += stage.kept
    return int(steps)


def _gaps(program: Program, guessed: Tensor, reached: Tensor) -> Array:
    """For each seam, the worst difference over what is allowed; infinite for NaN."""
    gaps = guessed.new_zeros(len(guessed))
    limits = torch.finfo(guessed.dtype)
    for stage in program.stages:
        if isinstance(stage, Recur | Delay) and stage.state_size:
            span = slice(stage.state, stage.state + stage.state_size)
            allowed = _AGREEMENT * limits.eps * reached[:, span].abs().amax(1) + limits.tiny
            gaps = gaps.maximum((guessed[:, span] - reached[:, span]).abs().amax(1) / allowed)
    return np.nan_to_num(gaps.numpy(force=True), nan=np.inf, posinf=np.inf)


def _in_pieces(
    run: Run, program: Program, lanes: Array, counts: Array, warm_up: int, state: Tensor
) -> Tensor:
    def index(places: Array) -> Tensor:
        return to_device(places, state.device)

    owners = np.arange(len(lanes)).repeat(counts)
    finals = counts.cumsum() - 1
    numbers = np.arange(len(owners)) - (finals + 1 - counts)[owners]
    whole = lanes[owners]
    lengths = lanes[owners, at.LENGTH]
    starts = lengths * numbers // counts[owners]
    ends = lengths * (numbers + 1) // counts[owners]
    pieces = at.stretch_of(whole, starts, ends - starts)
    later = np.flatnonzero(numbers)  # the pieces that begin at a seam
    after = index(later)
    before = index(later - 1)

    warming = at.stretch_of(whole[later], starts[later] - warm_up, warm_up)
    warming[:, at.SKIP] = warm_up
    first = state[index(owners)]
    first[after] = run(warming, first[after])
    last = run(pieces, first)
    worst = np.inf

    while True:
        gaps = _gaps(program, first[after], last[before])
        failed = later[gaps > 1]
        if not len(failed):
            break
        if not gaps.max() < worst / _LEAST_PROGRESS:
            # It does not forget: each lane runs on from its last true state.
            failed = failed[np.unique(owners[failed], return_index=True)[1]]
            rest = at.stretch_of(whole[failed], starts[failed], lengths[failed])
            last[index(finals[owners[failed]])] = run(rest, last[index(failed - 1)])
            break
        again = index(failed)
        worst = gaps.max()
        first[again] = last[again - 1]
        last[again] = run(pieces[failed], first[again])
    return last[index(finals)]
