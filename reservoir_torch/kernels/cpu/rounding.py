"""Rows of float32 as 16-bit integers, and the exact products of those.

Sixteen bits would be too few for the states themselves. But most of their variance lies in a few
directions V, so a block of centred rows is written X = Z V + R, and only the small rest R loses
anything by rounding. The integers' columns are [R, Z, Y, what rounding left of Y].
"""

import numpy as np
from numba import float32, int32
from numpy import ndarray as Array

from reservoir_torch.kernels.cpu.parts import inlined, kernel, scratch
from reservoir_torch.kernels.cpu.simd import WIDTH, Pointer, after, load, store, total, zeros
from reservoir_torch.kernels.cpu.tiles import BLOCK, TILE_COLUMNS, TILE_ROWS, add_tile

MOST_DIRECTIONS = WIDTH

_ROWS = TILE_ROWS // 2  # of WIDTH sums that half the registers hold: 4, or 2 with AVX2
_LONGEST = 46_000  # of a block's column of integers, so that the product of two fits 32 bits
_LARGEST = 32_000
_SMALLEST_STEP = 1e-18  # the squares of smaller values are lost in float32
NOISE_SHARE = BLOCK / _LONGEST**2 / 12  # the variance that rounding adds to R, over its own


@kernel()
def column_sums(x: Array, weights: Array) -> Array:
    sums = np.zeros(x.shape[1])
    for row in range(len(x)):
        values = x[row]
        weight = weights[row]
        for column in range(len(sums)):
            sums[column] += weight * values[column]
    return sums


@inlined
def _dot(left: Pointer, right: Pointer, width: int) -> float:
    sums = zeros(left)
    for column in range(0, width, WIDTH):
        sums += load(left, column) * load(right, column)
    return total(sums)


@kernel()
def find_directions(sample: Array, enough: float, directions: Array) -> int:
    """Fill orthonormal `directions` until no row of `sample` has a squared rest over `enough`.

    Returns how many it filled. Rows are whole vectors long, and `sample` is left as its rest.
    """
    width = sample.shape[1]
    count = 0
    squares = np.empty(len(sample))
    while True:
        for row in range(len(sample)):
            squares[row] = _dot(after(sample[row], 0), after(sample[row], 0), width)
        longest = squares.argmax()
        if count == len(directions) or not enough < squares[longest] < np.inf:
            return count
        new = after(directions[count], 0)
        for column in range(0, width, WIDTH):
            store(new, column, load(sample[longest], column) * squares[longest] ** -0.5)
        for row in range(len(sample)):
            values = after(sample[row], 0)
            along = _dot(values, new, width)
            for column in range(0, width, WIDTH):
                store(values, column, load(values, column) - along * load(new, column))
        count += 1


@inlined
def _add_product(
    out: Pointer, stride: int, left: Pointer, depth: int, right: Pointer, right_stride: int
) -> None:
    """out (_ROWS, WIDTH) += left (_ROWS, depth) @ right (depth, WIDTH).

    `stride` is that of the first two.
    """
    a = zeros(out)
    b = zeros(out)
    c = zeros(out)
    d = zeros(out)
    for n in range(depth):
        row = load(right, n * right_stride)
        a += left[n] * row
        b += left[stride + n] * row
        if _ROWS == 4:
            c += left[2 * stride + n] * row
            d += left[3 * stride + n] * row
    store(out, 0, load(out, 0) + a)
    store(out, stride, load(out, stride) + b)
    if _ROWS == 4:
        store(out, 2 * stride, load(out, 2 * stride) + c)
        store(out, 3 * stride, load(out, 3 * stride) + d)


@inlined
def _find_steps(block: Array, first: int, end: int, steps: Array, peaks: Array) -> None:
    """The finest steps in which the columns from `first` to `end` can be counted."""
    squares = steps[first:end]
    peaks = peaks[first:end]
    for column in range(len(squares)):
        squares[column] = peaks[column] = 0
    for row in range(0, BLOCK, 2):
        upper = block[row, first:end]
        lower = block[row + 1, first:end]
        for column in range(len(squares)):
            a = upper[column] * upper[column]
            b = lower[column] * lower[column]
            squares[column] += a + b
            peaks[column] = max(peaks[column], a, b)
    for column in range(len(squares)):
        least = max(np.sqrt(peaks[column]) / _LARGEST, _SMALLEST_STEP)
        step = np.sqrt(squares[column]) / _LONGEST
        squares[column] = least if step < least else step  # NaN stays NaN


@kernel()
def round_blocks(
    first_block: int,
    end_block: int,
    x: Array,
    centre: Array,
    roots: Array,
    y: Array,
    directions: Array,
    integers: Array,
    steps: Array,
) -> None:
    """Write `integers` (groups, blocks, BLOCK / 2, TILE_COLUMNS) and their `steps`.

    Rows of `x` are centred, and multiplied by their `roots`. Those of `y` are so already.
    """
    features = x.shape[1]
    count = len(directions)
    outputs = y.shape[1]
    targets = features + count
    remainders = features + count + outputs
    columns = len(integers) * TILE_COLUMNS
    stride = (columns + 2 * WIDTH - 1) & -WIDTH
    block = scratch(BLOCK * stride, x)[: BLOCK * stride].reshape(BLOCK, stride)
    own_steps = scratch(stride, x)
    spare = scratch(stride, x)
    removed = scratch(directions.size, x)
    by_feature = scratch(features * WIDTH, x)
    for direction in range(count):
        for column in range(features):
            by_feature[column * WIDTH + direction] = directions[direction, column]
            removed[direction * directions.shape[1] + column] = -directions[direction, column]

    for number in range(first_block, end_block):
        start = number * BLOCK
        rows = min(BLOCK, len(x) - start)
        block[rows:] = 0
        block[:, features:] = 0
        for row in range(rows):
            values = x[start + row]
            centred = block[row]
            root = roots[start + row]
            for column in range(features):
                centred[column] = (values[column] - centre[column]) * root
        for row in range(0, BLOCK if count else 0, _ROWS):
            block_rows = after(block, row * stride)
            _add_product(
                after(block_rows, features), stride, block_rows, features, by_feature, WIDTH
            )
        for row in range(rows):
            for output in range(outputs):
                block[row, targets + output] = y[start + row, output]

        # Z and Y are rounded first, so that R and the last columns make up for it.
        _find_steps(block, features, remainders, own_steps, spare)
        for row in range(rows):
            exact = block[row, features:remainders]
            sizes = own_steps[features:remainders]
            for column in range(len(exact)):
                exact[column] = np.rint(exact[column] / sizes[column]) * sizes[column]
            for output in range(outputs):
                rest = y[start + row, output] - block[row, targets + output]
                block[row, remainders + output] = rest
        for column in range(0, features if count else 0, WIDTH):
            for row in range(0, BLOCK, _ROWS):
                block_rows = after(block, row * stride)
                along = after(block_rows, features)
                part = after(removed, column)
                _add_product(
                    after(block_rows, column), stride, along, count, part, directions.shape[1]
                )
        _find_steps(block, 0, features, own_steps, spare)
        _find_steps(block, remainders, columns, own_steps, spare)

        for column in range(columns):
            spare[column] = float32(1) / own_steps[column]
            steps[column // TILE_COLUMNS, number, column % TILE_COLUMNS] = 1 / spare[column]
        for group in range(len(integers)):
            inverses = after(spare, group * TILE_COLUMNS)
            for pair in range(BLOCK // 2):
                even = after(block, 2 * pair * stride + group * TILE_COLUMNS)
                odd = after(even, stride)
                packed = after(integers[group, number, pair], 0)
                for column in range(TILE_COLUMNS):
                    low = int32(np.rint(even[column] * inverses[column]))
                    high = int32(np.rint(odd[column] * inverses[column]))
                    packed[column] = (low & 0xFFFF) | (high << 16)


@kernel()
def multiply(
    share: int, shares: int, integers: Array, steps: Array, gram: Array, rest: Array
) -> None:
    """Add one of so many shares of the lower triangle of the columns' products.

    R'R goes to `gram` (F, F), and the rows below it to `rest`.
    """
    features = len(gram)
    columns = len(gram) + len(rest)
    sums = scratch(TILE_COLUMNS**2, gram)[: TILE_COLUMNS**2].reshape(TILE_COLUMNS, TILE_COLUMNS)
    for left in range(len(integers) - 1 - share, -1, -shares):
        first_row = left * TILE_COLUMNS
        rows = min(TILE_COLUMNS, columns - first_row)
        for right in range(left + 1):
            sums[:] = 0
            for block in range(integers.shape[1]):
                for row in range(0, rows, TILE_ROWS):
                    add_tile(
                        after(sums[row], 0),
                        after(integers[left, block], row),
                        after(integers[right, block], 0),
                        after(steps[left, block], row),
                        after(steps[right, block], 0),
                    )
            for row in range(rows):
                place = first_row + row
                whole = gram[place] if place < features else rest[place - features]
                target = whole[right * TILE_COLUMNS : min((right + 1) * TILE_COLUMNS, place + 1)]
                for column in range(len(target)):
                    target[column] += sums[row, column]
