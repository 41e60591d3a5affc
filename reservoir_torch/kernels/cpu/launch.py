"""From the arguments of `layout` to calls of the compiled loop."""

from collections import deque
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy import ndarray as Array
from torch import Tensor

from reservoir_torch.kernels import layout as at
from reservoir_torch.kernels.cpu.learning import RLSArrays
from reservoir_torch.kernels.cpu.loop import run_lanes
from reservoir_torch.kernels.cpu.parts import array, share
from reservoir_torch.kernels.cpu.slices import sliced
from reservoir_torch.kernels.layout import Loop
from reservoir_torch.kernels.packing import PANEL, Packed, aligned_zeros, pack, padded
from reservoir_torch.kernels.stages import Program, Recur
from reservoir_torch.support import threads

_WORK_AT_ONCE = 2**29  # multiply-adds: half a second at worst
_STEP_WORK = 200  # what a step costs beside its products
_WORK_A_PIECE = 2**23  # below which the seams cost more than a thread saves
SMALL_BYTES = 2**18

_recent = deque[tuple[list[object], Packed]](maxlen=4)


class Call(NamedTuple):
    """The arguments of `run_lanes` that follow the lanes, and that threads share."""

    table: Array
    reals: Array
    integers: Array
    features: int
    channels: int
    inputs: Array
    controls: Array
    state: Array  # each lane's state, and then what is fed to it
    last: Array  # the same after the last step
    loop: tuple[Any, ...] | None


def _pack_sliced(program: Program, like: Tensor) -> Packed:
    recurrent = [stage for stage in program.stages if isinstance(stage, Recur)]
    weights = {id(stage.weights): sliced(stage.weights) for stage in recurrent}
    stages = tuple(
        stage._replace(weights=weights[id(stage.weights)]) if isinstance(stage, Recur) else stage
        for stage in program.stages
    )
    return pack(program._replace(stages=stages), like, on_host=True)


def _packed(program: Program, like: Tensor) -> Packed:
    """Packing a small reservoir takes as long as a short call, so the last few are kept."""
    stage = program.stages[0]
    if len(program.stages) > 1 or not isinstance(stage, Recur):
        return _pack_sliced(program, like)
    weights = stage.weights
    if weights.links.nbytes + weights.drive.nbytes + weights.rotation.nbytes > SMALL_BYTES:
        return _pack_sliced(program, like)
    # By content, so that no way of changing the weights can go unnoticed.
    content = [part.numpy().tobytes() if isinstance(part, Tensor) else part for part in weights]
    key: list[object] = [
        *content,
        weights.drive.shape,
        like.dtype,
        stage.source,
        stage.target,
        program.length,
    ]
    for known, packed in tuple(_recent):
        if known == key:
            return packed
    packed = _pack_sliced(program, like)
    _recent.appendleft((key, packed))
    return packed


def prepare(
    program: Program, inputs: Tensor, controls: Tensor, state: Tensor, loop: Loop | None
) -> tuple[Packed, Call]:
    if "host" not in program.derived:
        program.derived["host"] = _packed(program, state)
    packed = program.derived["host"]
    carried = array(state).copy()
    closing = None
    if loop:
        carried = np.concatenate([carried, array(loop.fed)], 1)
        tables = loop.weight, loop.bias, loop.rescale, loop.heads, loop.sharpness, loop.embeddings
        closing = (*map(array, tables), loop.activation, loop.groups, int(loop.shocked))
    return packed, Call(
        packed.table,
        packed.reals,
        packed.integers,
        program.features,
        program.channels,
        array(inputs),
        array(controls),
        carried,
        carried,
        closing,
    )


def workspace(packed: Packed, like: Tensor, loop: Loop | None) -> tuple[Array, Array]:
    """What one thread needs: values, which end in three rows of `widest`, and `widest` places."""
    outputs = padded(loop.bias.shape[1]) if loop else 0
    count = packed.workspace + outputs + PANEL + 3 * packed.widest
    return aligned_zeros(like, count), np.empty(packed.widest, np.int64)


def results(out: Array, real: np.dtype) -> tuple[Array, Array]:
    """`out` as either the values or the tokens."""
    if out.dtype == real:
        return out, np.empty((0, 0), np.int64)
    return np.empty((0, 0), real), out


def _stretches(lanes: Array, work: int) -> Iterator[Array]:
    """The lanes a stretch of time after another: only between two is Ctrl-C noticed."""
    lengths = lanes[:, at.LENGTH]
    done = 0
    longest = max(lengths.tolist(), default=0)
    if longest * len(lanes) * work <= _WORK_AT_ONCE:
        yield lanes
        return
    while done < longest:
        steps = max(_WORK_AT_ONCE // work // int((lengths > done).sum()), 1)
        yield at.stretch_of(lanes, done, steps)
        done += steps


def piece_length(program: Program, steps: int, like: Tensor) -> int:
    return max(-(-steps // threads.available()), _WORK_A_PIECE // (program.work + _STEP_WORK))


def forward_loop(
    program: Program,
    lanes: Array,
    inputs: Tensor,
    controls: Tensor,
    state: Tensor,
    out: Tensor,
    loop: Loop | None = None,
    rls: RLSArrays | None = None,
) -> tuple[Tensor, Tensor]:
    """Run the lanes; `layout` describes the arguments, and `rls` is for FORCE learning."""
    packed, call = prepare(program, inputs, controls, state, loop)
    work = _STEP_WORK + program.work
    if loop:
        outputs, features = loop.weight.shape[1:]
        work += outputs * features
        if rls is not None:
            work += 4 * features**2
    written = results(out.numpy(), packed.reals.dtype)
    for part in _stretches(lanes, work):

        def run(first: int, end: int, part: Array = part) -> None:
            run_lanes(0, *written, first, end, part, *workspace(packed, state, loop), *call, rls)

        threads.stop_if_abandoned()
        share(run, part[:, at.LENGTH], work)
    last = call.last[:, : program.state_size]
    fed = call.last[:, program.state_size :]
    return torch.from_numpy(np.ascontiguousarray(last)), torch.from_numpy(fed)
