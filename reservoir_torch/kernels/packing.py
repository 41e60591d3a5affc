"""A program as three flat tables, which one compiled loop can follow whatever its stages.

`table` has a row for each model and stage. A reservoir's `reals` are panels of PANEL units, each
with all the rows that a step reads, in that order: diagonals, drive, rotation, leaks. Its gains
and any compressed rows follow. Its `integers` are its indices and row starts.

A lane's workspace is the program's buffer, then each stage's own memory.
"""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from reservoir_torch.kernels.layout import Weights, to_device
from reservoir_torch.kernels.stages import Delay, Products, Program, Recur, Stage

PANEL = 32

RECUR, DELAY, PRODUCTS, SQUARE = range(4)
COLUMNS = 18
(
    KIND,
    SOURCE,
    WIDTH,  # values read
    TARGET,
    SIZE,  # values written
    STATE,
    MEMORY,  # its place in the workspace
    REALS,
    INTEGERS,
    DIAGONALS,
    LINKS,  # in compressed rows; -1 for diagonals
    ROTATION,
    INPUTS,
    ACTIVATION,
    SEED,
    CONTROL,
    ORDER,  # factors of a product, or delays
    STRIDE,
) = range(COLUMNS)

type Array = Any  # of NumPy on a CPU, where its calls cost less, and of torch elsewhere


class Packed(NamedTuple):
    table: Array  # (S, stages, COLUMNS) int64
    reals: Array  # (S, any)
    integers: Array  # (S, any) int32
    workspace: int  # values that a lane needs
    widest: int  # the most channels or units of any reservoir


def padded(size: int) -> int:
    return -(-size // PANEL) * PANEL


def aligned_zeros(like: Tensor, *shape: int) -> np.ndarray:
    """They start on a cache line, as all of torch's tensors do. Its own fill would wake threads."""
    memory = like.new_empty(shape).numpy()
    memory.fill(0)
    return memory


class _Needs(NamedTuple):
    memory: int
    reals: int
    integers: int


def _row(stage: Stage) -> tuple[list[int], _Needs]:
    """The columns that follow from the stage alone."""
    row = [0] * COLUMNS
    row[SOURCE] = stage.source
    row[TARGET] = stage.target
    memory = reals = integers = 0
    if isinstance(stage, Recur):
        weights = stage.weights
        size = weights.size
        channels = weights.channels
        indices = weights.indices.shape[1]
        starts = weights.row_starts.shape[1]
        turns = weights.rotation.shape[1]
        row[KIND] = RECUR
        row[WIDTH] = channels
        row[SIZE] = size
        row[STATE] = stage.state
        row[DIAGONALS] = 0 if starts else indices
        row[LINKS] = indices if starts else -1
        row[ROTATION] = turns
        row[CONTROL] = stage.control
        row[INPUTS] = weights.input_size
        row[ACTIVATION] = weights.activation
        memory = 2 * (2 * padded(size) + PANEL)  # two states, each held twice
        reals = _height(row) * padded(size) + padded(channels + 1 + max(row[LINKS], 0))
        integers = indices + starts
    elif isinstance(stage, Delay):
        row[KIND] = DELAY
        row[WIDTH] = stage.width
        row[STATE] = stage.state
        row[ORDER] = stage.delays
        row[STRIDE] = stage.stride
        memory = padded(stage.kept * stage.width)
    elif isinstance(stage, Products):
        row[KIND] = PRODUCTS
        (row[ORDER], row[SIZE]) = stage.terms.shape
        integers = row[ORDER] * row[SIZE]
    else:
        row[KIND] = SQUARE
        row[SIZE] = stage.width
    return row, _Needs(memory, reals, integers)


def _height(row: Sequence[int]) -> int:
    return row[DIAGONALS] + row[WIDTH] + 1 + row[ROTATION] + 1


def _fill(
    reals: Array,
    integers: Array,
    row: list[int],
    weights: Weights,
    convert: Callable[[Tensor], Array],
) -> None:
    models = len(reals)
    size = row[SIZE]
    height = _height(row)
    whole, rest = divmod(size, PANEL)
    start = row[REALS]
    end = row[REALS] + height * padded(size)
    panels = reals[:, start:end].reshape(models, -1, height, PANEL).swapaxes(1, 2)
    first = 0
    for count, values in (
        (row[DIAGONALS], weights.links),
        (row[WIDTH] + 1, weights.drive),
        (row[ROTATION], weights.rotation),
        (1, weights.leaks),
    ):
        if count:
            block = panels[:, first : first + count]
            rows = convert(values).reshape(models, -1, size)
            block[:, :, :whole] = rows[..., : size - rest].reshape(models, count, whole, PANEL)
            if rest:
                block[:, :, whole, :rest] = rows[..., size - rest :]
            first += count
    gains_end = end + row[WIDTH] + 1
    indices = weights.indices.shape[1]
    reals[:, end:gains_end] = convert(weights.gains)
    integers[:, row[INTEGERS] : row[INTEGERS] + indices] = convert(weights.indices)
    if row[LINKS] >= 0:
        reals[:, gains_end : gains_end + indices] = convert(weights.links)
        starts = row[INTEGERS] + indices
        integers[:, starts : starts + weights.row_starts.shape[1]] = convert(weights.row_starts)


def pack(program: Program, like: Tensor, on_host: bool) -> Packed:
    """`on_host` asks for NumPy's arrays."""
    memory = padded(program.length) + PANEL
    real_count = 0
    integer_count = 0
    widest = 0
    rows: list[list[int]] = []
    owners: dict[int, list[int]] = {}  # stages with the same weights share their panels
    for stage in program.stages:
        row, needs = _row(stage)
        row[MEMORY] = memory
        row[REALS] = real_count
        row[INTEGERS] = integer_count
        owner = owners.setdefault(id(stage.weights if isinstance(stage, Recur) else stage), row)
        if owner is row:
            real_count += needs.reals
            integer_count += needs.integers
        row[REALS] = owner[REALS]
        row[INTEGERS] = owner[INTEGERS]
        memory += needs.memory
        if row[KIND] == RECUR:
            widest = max(widest, row[WIDTH] + 1, row[SIZE])
        rows.append(row)

    table = np.array([rows] * program.models, np.int64)
    reals: Array
    integers: Array
    if on_host:
        reals = aligned_zeros(like, program.models, real_count)
        integers = np.zeros((program.models, integer_count), np.int32)
    else:
        reals = like.new_zeros(program.models, max(real_count, 1))
        integers = like.new_zeros(program.models, max(integer_count, 1), dtype=torch.int32)
    convert: Callable[[Tensor], Array] = Tensor.numpy if on_host else Tensor.detach
    for place, (stage, row) in enumerate(zip(program.stages, rows, strict=True)):
        if isinstance(stage, Products):
            terms = convert(stage.terms).reshape(-1)
            integers[:, row[INTEGERS] : row[INTEGERS] + len(terms)] = terms
        elif isinstance(stage, Recur):
            table[:, place, SEED] = stage.seeds
            if owners[id(stage.weights)] is row:
                _fill(reals, integers, row, stage.weights, convert)
    placed = table if on_host else to_device(table, like.device)
    return Packed(placed, reals, integers, memory, padded(widest))
