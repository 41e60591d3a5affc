"""Products of 16-bit integers, a tile at a time in registers.

x86 multiplies two such pairs and adds them in one instruction, four times the rate of float64.
"""

from typing import Any

from llvmlite import binding, ir
from numba.core import cgutils, types
from numba.extending import intrinsic

_FEATURES = binding.get_host_cpu_features()
_WIDE = _FEATURES.get("avx512bw", False)

IS_FAST: bool = _FEATURES.get("avx2", False)
BLOCK = 128  # rows of the data that are summed as integers
# A tile is two registers wide, and takes half of all the registers.
TILE_ROWS, TILE_COLUMNS = (8, 32) if _WIDE else (4, 16)

_PAIR = ir.IntType(32)
_DOUBLE = ir.DoubleType()
_PAIRS = ir.VectorType(_PAIR, TILE_COLUMNS)
_DOUBLES = ir.VectorType(_DOUBLE, TILE_COLUMNS)


def _picked(builder: Any, vector: Any, places: Any) -> Any:
    return builder.shuffle_vector(vector, vector, ir.Constant(_PAIRS, list(places)))


def _repeated(builder: Any, pointer: Any) -> Any:
    value = builder.load(pointer)
    blank = ir.Constant(ir.VectorType(value.type, TILE_COLUMNS), None)
    return _picked(builder, builder.insert_element(blank, value, _PAIR(0)), [0] * TILE_COLUMNS)


def _pair_products(builder: Any, left: Any, right: Any) -> Any:
    """In the form that LLVM knows as `pmaddwd`."""
    halves = ir.VectorType(ir.IntType(16), 2 * TILE_COLUMNS)
    widened = ir.VectorType(ir.IntType(32), 2 * TILE_COLUMNS)
    products = builder.mul(
        *(builder.sext(builder.bitcast(pairs, halves), widened) for pairs in (left, right))
    )
    even = _picked(builder, products, range(0, 2 * TILE_COLUMNS, 2))
    odd = _picked(builder, products, range(1, 2 * TILE_COLUMNS, 2))
    return builder.add(even, odd)


@intrinsic
def add_tile(_: Any, sums: Any, left: Any, right: Any, left_steps: Any, right_steps: Any) -> Any:
    """sums[i, j] += left_steps[i] * right_steps[j] * (left[:, i] . right[:, j]), over one block.

    All are pointers into rows of TILE_COLUMNS. `left` and `right` have BLOCK / 2 rows of int32,
    each of which holds two rows of the data, and the others are float64.
    """

    def generate(context: Any, builder: Any, _: Any, values: Any) -> None:
        sums, left, right, left_steps, right_steps = values

        def index(number: int) -> Any:
            return context.get_constant(types.intp, number)

        def row_of(pointer: Any, kind: Any, row: Any) -> Any:
            return builder.gep(builder.bitcast(pointer, kind.as_pointer()), [row])

        zero = ir.Constant(_PAIRS, None)
        totals = [cgutils.alloca_once_value(builder, zero) for _ in range(TILE_ROWS)]
        with cgutils.for_range(builder, index(BLOCK // 2)) as loop:
            columns = builder.load(row_of(right, _PAIRS, loop.index), align=4)
            first = builder.bitcast(row_of(left, _PAIRS, loop.index), _PAIR.as_pointer())
            for row, total in enumerate(totals):
                pair = _repeated(builder, builder.gep(first, [index(row)]))
                products = _pair_products(builder, pair, columns)
                builder.store(builder.add(builder.load(total), products), total)

        steps = builder.load(row_of(right_steps, _DOUBLES, index(0)), align=8)
        for row, total in enumerate(totals):
            own_step = _repeated(builder, builder.gep(left_steps, [index(row)]))
            value = builder.fmul(builder.sitofp(builder.load(total), _DOUBLES), steps)
            value = builder.fmul(value, own_step, flags=("contract",))
            place = row_of(sums, _DOUBLES, index(row))
            value = builder.fadd(builder.load(place, align=8), value, flags=("contract",))
            builder.store(value, place, align=8)

    return types.void(sums, left, right, left_steps, right_steps), generate
