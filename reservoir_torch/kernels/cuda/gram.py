"""Gram products from 8-bit integers, for the cards whose float64 is 32 to 64 times slower.

Each block of rows is rounded to 24 bits of each column's peak, and cut into three digits. Their
nine products are exact, so the result is the Gram matrix of the rounded rows.
"""

from typing import NamedTuple

import torch
import triton
import triton.language as tl
from torch import Tensor
from triton.language import constexpr, tensor

from reservoir_torch.kernels.cuda.plan import FUSED

BLOCK = 1024
TILE = 32

_LARGEST = constexpr(2**23 - 2**16)
_ROWS_AT_ONCE = constexpr(64)


@triton.jit
def cut_digits(
    rows: tensor,
    digits: tensor,
    steps: tensor,
    count: tensor,
    width: tensor,
    blocks: tensor,
    tiles: tensor,
    block: constexpr,
    tile: constexpr,
) -> None:
    """A program takes a tile of one block's columns. Blocks are numbered through all the models."""
    number = tl.program_id(0).to(tl.int64)
    columns = tl.program_id(1) * tile + tl.arange(0, tile)
    first = number % blocks * block
    values = rows + (number // blocks * count + first) * width + columns[:, None]
    real = (columns < width)[:, None]
    offsets = tl.arange(0, _ROWS_AT_ONCE // 4)[None, :]
    peaks = tl.zeros((tile,), tl.float64)
    zeros = tl.zeros((tile,), tl.float64)
    for start in range(0, block, _ROWS_AT_ONCE // 4):
        x = tl.load(values + (start + offsets) * width, real & (first + start + offsets < count), 0)
        peaks = tl.maximum(peaks, tl.max(tl.abs(x), 1))
        zeros += tl.sum(0 * x, 1)  # or NaN, which a maximum loses
    step = peaks / _LARGEST + zeros
    tl.store(steps + number * tiles * tile + columns, step)

    inverse = 1 / tl.where(step > 0, step, 1)
    to = digits + (number * tiles * tile + columns[:, None]) * 3 * block
    for start in range(0, block, _ROWS_AT_ONCE // 4):
        x = tl.load(values + (start + offsets) * width, real & (first + start + offsets < count), 0)
        whole = tl.floor(tl.where(step[:, None] > 0, x * inverse[:, None], 0) + 0.5).to(tl.int32)
        for digit in tl.static_range(3):
            low = (whole << 24) >> 24
            tl.store(to + digit * block + start + offsets, low.to(tl.int8))
            whole = (whole - low) >> 8


@triton.jit
def multiply_digits(
    digits: tensor,
    steps: tensor,
    gram: tensor,
    cross: tensor,
    features: tensor,
    outputs: tensor,
    blocks: tensor,
    tiles: tensor,
    block: constexpr,
    tile: constexpr,
) -> None:
    """A program adds one tile of one model's lower triangle."""
    place = tl.program_id(0).to(tl.int64)
    model = place // tiles // tiles
    left = place // tiles % tiles
    right = place % tiles
    if right <= left:
        rows = left * tile + tl.arange(0, tile)
        columns = right * tile + tl.arange(0, tile)
        offsets = tl.arange(0, _ROWS_AT_ONCE)
        sums = tl.zeros((tile, tile), tl.float64)
        number = model * blocks
        while number < (model + 1) * blocks:
            first = number * tiles * tile
            a_at = digits + (first + rows[:, None]) * 3 * block + offsets[None, :]
            b_at = digits + (first + columns[None, :]) * 3 * block + offsets[:, None]
            # One sum for each power of 256.
            p0 = tl.zeros((tile, tile), tl.int32)
            p1 = p0
            p2 = p0
            p3 = p0
            p4 = p0
            for start in range(0, block, _ROWS_AT_ONCE):
                a0 = tl.load(a_at + start)
                b0 = tl.load(b_at + start)
                a1 = tl.load(a_at + start + block)
                b1 = tl.load(b_at + start + block)
                a2 = tl.load(a_at + start + 2 * block)
                b2 = tl.load(b_at + start + 2 * block)
                p0 = _add(p0, a0, b0)
                p1 = _add(_add(p1, a0, b1), a1, b0)
                p2 = _add(_add(_add(p2, a0, b2), a1, b1), a2, b0)
                p3 = _add(_add(p3, a1, b2), a2, b1)
                p4 = _add(p4, a2, b2)
            whole = (((p4.to(tl.int64) * 256 + p3) * 256 + p2) * 256 + p1) * 256 + p0
            sizes = (
                tl.load(steps + first + rows)[:, None] * tl.load(steps + first + columns)[None, :]
            )
            sums += whole.to(tl.float64) * sizes
            number += 1

        is_feature = (rows < features)[:, None]
        wanted = (columns < features)[None, :]
        to = gram + (model * features + rows[:, None]) * features + columns[None, :]
        tl.store(to, tl.load(to, is_feature & wanted, 0) + sums, is_feature & wanted)
        wanted &= ~is_feature & (rows < features + outputs)[:, None]
        to = cross + (model * outputs + rows[:, None] - features) * features + columns[None, :]
        tl.store(to, tl.load(to, wanted, 0) + sums, wanted)


@triton.jit
def _add(sums: tensor, a: tensor, b: tensor) -> tensor:
    return tl.dot(a, b, sums, out_dtype=tl.int32)


class Digits(NamedTuple):
    digits: Tensor  # (S, blocks, columns, 3, BLOCK)
    steps: Tensor  # (S, blocks, columns)
    features: int

    @classmethod
    def of(cls, rows: Tensor, features: int) -> "Digits":
        """From contiguous rows (S, R, columns) of float64."""
        models, count, width = rows.shape
        blocks = triton.cdiv(count, BLOCK)
        tiles = triton.cdiv(width, TILE)
        steps = rows.new_empty(models, blocks, tiles * TILE)
        digits = rows.new_empty(*steps.shape, 3, BLOCK, dtype=torch.int8)
        sizes = count, width, blocks, tiles, BLOCK, TILE
        with torch.cuda.device_of(rows):
            cut_digits[models * blocks, tiles](rows, digits, steps, *sizes, **FUSED)
        return cls(digits, steps, features)

    def noise(self) -> Tensor:
        """(S, F) what rounding adds to the summed squares; NaN for a model that diverged."""
        return self.steps[..., : self.features].square().sum(1) * (BLOCK / 12)

    def add_to(self, gram: Tensor, cross: Tensor) -> None:
        """As `readouts.algebra.add_products` does."""
        models, blocks, columns = self.steps.shape
        outputs, features = cross.shape[1:]
        tiles = columns // TILE
        sizes = features, outputs, blocks, tiles, BLOCK, TILE
        with torch.cuda.device_of(gram):
            multiply_digits[models * tiles * tiles,](
                self.digits, self.steps, gram, cross, *sizes, num_stages=2, **FUSED
            )
