"""A program as three flat tables, which one compiled loop can follow whatever its stages.

`table` has a row for each model and stage. A reservoir's `reals` are panels of PANEL units, each
with all the rows that a step reads, in that order: diagonals, drive, rotation, leaks. Its gains
and any compressed rows follow. Its `integers` are its indices and row starts.

A lane's workspace is the program's buffer, then each stage's own memory.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from reservoir_torch.kernels.layout import Weights, to_device
from reservoir_torch.kernels.stages import Delay, Products, Program, Recur

PANEL = 32

RECUR, DELAY, PRODUCTS, SQUARE = range(4)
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
) = range(COLUMNS := 18)

Array = Any  # of NumPy on a CPU, where its calls cost less, and of torch elsewhere


class Packed(NamedTuple):
    table: Array  # (S, stages, COLUMNS) int64
    reals: Array  # (S, any)
    integers: Array  # (S, any) int32
    workspace: int  # values that a lane needs
    widest: int  # the most channels or units of any reservoir
    work: int  # multiply-adds in a step


def padded(size: int) -> int:
    return -(-size // PANEL) * PANEL


def aligned_zeros(shape: tuple[int, ...], dtype: np.dtype) -> np.ndarray:
    """They start on a cache line."""
    count = shape[0] * shape[1] if len(shape) == 2 else shape[0]
    memory = np.zeros(count + 16, dtype)
    start = -memory.ctypes.data % 64 // memory.itemsize
    return memory[start : start + count].reshape(shape)


def _height(weights: Weights) -> int:
    return weights.diagonals + weights.channels + 1 + weights.rotation.shape[1] + 1


def _reals(weights: Weights) -> int:
    links = weights.links.shape[1] if weights.row_starts.shape[1] else 0
    return _height(weights) * padded(weights.size) + padded(weights.channels + 1 + links)


def _fill(
    reals: Array, integers: Array, weights: Weights, convert: Callable[[Tensor], Array]
) -> None:
    models, size = weights.leaks.shape
    whole, rest = divmod(size, PANEL)
    end = _height(weights) * padded(size)
    panels = reals[:, :end].reshape(models, -1, _height(weights), PANEL).swapaxes(1, 2)
    links = convert(weights.links)
    diagonals = links[:, : weights.diagonals * size].reshape(models, weights.diagonals, size)
    row = 0
    for rows in (
        diagonals,
        convert(weights.drive),
        convert(weights.rotation),
        convert(weights.leaks)[:, None],
    ):
        if count := rows.shape[1]:
            own = panels[:, row : row + count]
            own[:, :, :whole] = rows[..., : size - rest].reshape(models, count, whole, PANEL)
            if rest:
                own[:, :, whole, :rest] = rows[..., size - rest :]
            row += count
    gains_end = end + weights.channels + 1
    reals[:, end:gains_end] = convert(weights.gains)
    indices = weights.indices.shape[1]
    integers[:, :indices] = convert(weights.indices)
    if weights.row_starts.shape[1]:
        reals[:, gains_end : gains_end + indices] = links
        integers[:, indices : indices + size + 1] = convert(weights.row_starts)


def _lay_out(program: Program) -> tuple[list[list[int]], dict[int, int]]:
    """The rows of the table, and the lengths of MEMORY, REALS and INTEGERS."""
    ends = {MEMORY: padded(program.length) + PANEL, REALS: 0, INTEGERS: 0}
    rows: list[list[int]] = []
    stored: dict[int, dict[int, int]] = {}  # stages with the same weights share their panels
    for stage in program.stages:
        own = {SOURCE: stage.source, TARGET: stage.target, **ends}
        if isinstance(stage, Recur):
            weights = stage.weights
            if id(weights) not in stored:
                stored[id(weights)] = {REALS: ends[REALS], INTEGERS: ends[INTEGERS]}
                ends[REALS] += _reals(weights)
                ends[INTEGERS] += weights.indices.shape[1] + weights.row_starts.shape[1]
            own |= stored[id(weights)] | {
                KIND: RECUR,
                WIDTH: weights.channels,
                SIZE: weights.size,
                STATE: stage.state,
                DIAGONALS: weights.diagonals,
                LINKS: weights.indices.shape[1] if weights.row_starts.shape[1] else -1,
                ROTATION: weights.rotation.shape[1],
                INPUTS: weights.input_size,
                ACTIVATION: weights.activation,
                CONTROL: stage.control,
            }
            ends[MEMORY] += 2 * (2 * padded(weights.size) + PANEL)  # two states, each held twice
        elif isinstance(stage, Delay):
            own |= {KIND: DELAY, WIDTH: stage.width, STATE: stage.state}
            own |= {ORDER: stage.delays, STRIDE: stage.stride}
            ends[MEMORY] += padded(stage.kept * stage.width)
        elif isinstance(stage, Products):
            order, count = stage.terms.shape
            own |= {KIND: PRODUCTS, ORDER: order, SIZE: count}
            ends[INTEGERS] += order * count
        else:
            own |= {KIND: SQUARE, SIZE: stage.width}
        rows.append([own.get(column, 0) for column in range(COLUMNS)])
    return rows, ends


def pack(program: Program, like: Tensor, on_host: bool) -> Packed:
    """It is made once for a program. `on_host` asks for NumPy's arrays."""
    key = "host" if on_host else "device"
    if packed := program.derived.get(key):
        return packed
    rows, ends = _lay_out(program)
    models = program.models
    table = np.array([rows] * models, np.int64)
    reals: Array
    integers: Array
    if on_host:
        reals = aligned_zeros((models, ends[REALS]), np.dtype(f"f{like.itemsize}"))
        integers = np.zeros((models, ends[INTEGERS]), np.int32)
    else:
        reals = like.new_zeros(models, max(ends[REALS], 1))
        integers = like.new_zeros(models, max(ends[INTEGERS], 1), dtype=torch.int32)
    convert: Any = Tensor.numpy if on_host else Tensor.detach
    work, widest, filled = program.length, 0, set()
    for place, (stage, row) in enumerate(zip(program.stages, rows, strict=True)):
        if isinstance(stage, Products):
            terms = convert(stage.terms).reshape(-1)
            integers[:, row[INTEGERS] : row[INTEGERS] + len(terms)] = terms
            work += len(terms)
        elif isinstance(stage, Recur):
            table[:, place, SEED] = stage.seeds
            work += _reals(stage.weights)
            widest = max(widest, row[WIDTH] + 1, row[SIZE])
            if row[REALS] not in filled:
                filled.add(row[REALS])
                _fill(reals[:, row[REALS] :], integers[:, row[INTEGERS] :], stage.weights, convert)
    placed = table if on_host else to_device(table, like.device)
    program.derived[key] = Packed(placed, reals, integers, ends[MEMORY], padded(widest), work)
    return program.derived[key]
