"""A fixed-width vector type for numba, which LLVM maps onto whatever registers the CPU has.

It keeps a block of units in registers through a whole step. The auto-vectoriser instead passes
over memory once per diagonal, which is about 1.6 times slower.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba.core import cgutils, types
from numba.core.types.misc import CPointer
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

from reservoir_torch.kernels.packing import PANEL

WIDTH = PANEL

type Pointer = Any  # what `after` gives, or a contiguous array


class Vector(types.Type):
    def __init__(self, dtype: types.Float) -> None:
        self.dtype = dtype
        super().__init__(f"Vector({dtype})")


@register_model(Vector)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, vector: Vector) -> None:
        element = manager.lookup(vector.dtype).get_value_type()
        super().__init__(manager, vector, ir.VectorType(element, WIDTH))


def _element(context: Any, builder: Any, kind: Any, array: Any, start: Any) -> Any:
    if not isinstance(kind, CPointer):
        array = context.make_array(kind)(context, builder, array).data
    return builder.gep(array, [start])


def _address(context: Any, builder: Any, kind: Any, array: Any, start: Any) -> Any:
    pointer = context.get_value_type(Vector(kind.dtype)).as_pointer()
    return builder.bitcast(_element(context, builder, kind, array, start), pointer)


def _splat(builder: Any, scalar: Any) -> Any:
    blank = ir.Constant(ir.VectorType(scalar.type, WIDTH), None)
    first = ir.Constant(ir.VectorType(ir.IntType(32), WIDTH), None)
    lone = builder.insert_element(blank, scalar, ir.IntType(32)(0))
    return builder.shuffle_vector(lone, blank, first)


def _operands(context: Any, builder: Any, signature: Any, values: Any) -> list[Any]:
    """The arguments as vectors. Scalars take the vector's precision, so literals do not widen."""
    vector = signature.return_type

    def widen(value: Any, kind: Any) -> Any:
        return _splat(builder, context.cast(builder, value, kind, vector.dtype))

    pairs = zip(values, signature.args, strict=True)
    return [value if kind == vector else widen(value, kind) for value, kind in pairs]


@intrinsic
def after(_: Any, array: Any, start: Any) -> Any:
    """`array.flat[start:]` as a pointer, which costs one register and checks no index."""

    def generate(context: Any, builder: Any, _: Any, values: Any) -> Any:
        return _element(context, builder, array, *values)

    return CPointer(array.dtype)(array, types.intp), generate


@intrinsic
def load(_: Any, array: Any, start: Any) -> Any:
    """`array[start : start + WIDTH]` of a contiguous array or a pointer, unchecked."""

    def generate(context: Any, builder: Any, _: Any, values: Any) -> Any:
        return builder.load(_address(context, builder, array, *values), align=4)

    return Vector(array.dtype)(array, types.intp), generate


@intrinsic
def load_first(_: Any, array: Any, start: Any, count: Any) -> Any:
    """As `load`, but it touches only `count` values, and has zeros after them."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        kind = context.get_value_type(signature.return_type)
        integer = ir.IntType(32)
        places = ir.Constant(ir.VectorType(integer, WIDTH), list(range(WIDTH)))
        wanted = builder.icmp_signed(
            "<", places, _splat(builder, builder.trunc(values[2], integer))
        )
        address = _address(context, builder, array, *values[:2])
        operands = [address, integer(4), wanted, ir.Constant(kind, None)]
        function = cgutils.get_or_insert_function(
            builder.module,
            ir.FunctionType(kind, [operand.type for operand in operands]),
            f"llvm.masked.load.v{WIDTH}f{array.dtype.bitwidth}.p0",
        )
        return builder.call(function, operands)

    return Vector(array.dtype)(array, types.intp, types.intp), generate


@intrinsic
def gather(_: Any, array: Any, places: Any, start: Any) -> Any:
    """`array[places[start : start + WIDTH]]`, for `places` of int32."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        first = _element(context, builder, places, *values[1:])
        vector = ir.Constant(context.get_value_type(signature.return_type), None)
        for lane in map(ir.IntType(32), range(WIDTH)):
            place = builder.zext(builder.load(builder.gep(first, [lane])), ir.IntType(64))
            value = builder.load(_element(context, builder, array, values[0], place))
            vector = builder.insert_element(vector, value, lane)
        return vector

    return Vector(array.dtype)(array, places, types.intp), generate


@intrinsic
def prefetch(_: Any, array: Any, start: Any) -> Any:
    """Ask early for the memory of a later `load` or `store`. No address is an error."""

    def generate(context: Any, builder: Any, _: Any, values: Any) -> None:
        integer = ir.IntType(32)
        byte = ir.IntType(8).as_pointer()
        kind = ir.FunctionType(ir.VoidType(), [byte, integer, integer, integer])
        function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        first = builder.bitcast(_element(context, builder, array, *values), byte)
        for line in range(0, WIDTH * array.dtype.bitwidth // 8, 64):
            to_write = integer(1)
            to_keep = integer(3)
            is_data = integer(1)
            builder.call(
                function, [builder.gep(first, [integer(line)]), to_write, to_keep, is_data]
            )

    return types.void(array, types.intp), generate


@intrinsic
def store(_: Any, array: Any, start: Any, vector: Any) -> Any:
    def generate(context: Any, builder: Any, _: Any, values: Any) -> None:
        builder.store(values[2], _address(context, builder, array, *values[:2]), align=4)

    return types.void(array, types.intp, Vector(array.dtype)), generate


@intrinsic
def zeros(_: Any, array: Any) -> Any:
    """A vector of zeros in the precision of `array`."""

    def generate(context: Any, _builder: Any, signature: Any, _values: Any) -> Any:
        return ir.Constant(context.get_value_type(signature.return_type), None)

    return Vector(array.dtype)(array), generate


@intrinsic
def clip(_: Any, vector: Any, limit: Any) -> Any:
    """`vector` held within [-limit, limit]. NaN stays NaN."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        value, high = _operands(context, builder, signature, values)
        low = builder.fneg(high)
        value = builder.select(builder.fcmp_ordered("<", high, value), high, value)
        return builder.select(builder.fcmp_ordered(">", low, value), low, value)

    return vector(vector, limit), generate


@intrinsic
def where_positive(_: Any, test: Any, vector: Any) -> Any:
    """`vector`, with zeros where `test` is 0 or less."""

    def generate(context: Any, builder: Any, _: Any, values: Any) -> Any:
        zero = ir.Constant(values[0].type, None)
        return builder.select(builder.fcmp_ordered("<=", values[0], zero), zero, values[1])

    return vector(test, vector), generate


@intrinsic
def total(_: Any, vector: Any) -> Any:
    def generate(context: Any, builder: Any, _: Any, values: Any) -> Any:
        element = context.get_value_type(vector.dtype)
        function = cgutils.get_or_insert_function(
            builder.module,
            ir.FunctionType(element, [element, values[0].type]),
            f"llvm.vector.reduce.fadd.v{WIDTH}f{vector.dtype.bitwidth}",
        )
        return builder.call(function, [element(0.0), values[0]], fastmath=("reassoc",))

    return vector.dtype(vector), generate


@intrinsic
def is_double(_: Any, vector: Any) -> Any:
    def generate(context: Any, *_: Any) -> Any:
        return context.get_constant(types.boolean, vector.dtype == types.float64)

    return types.boolean(vector), generate


def _define(operation: Callable[..., Any], instruction: str) -> None:
    def result_type(left: Any, right: Any) -> Vector | None:
        return next((kind for kind in (left, right) if isinstance(kind, Vector)), None)

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        operands = _operands(context, builder, signature, values)
        return getattr(builder, instruction)(*operands, flags=("contract",))

    type_callable(operation)(lambda _: result_type)
    for kinds in ((Vector, Vector), (Vector, types.Number), (types.Number, Vector)):
        lower_builtin(operation, *kinds)(generate)


_define(operator.add, "fadd")
_define(operator.iadd, "fadd")
_define(operator.sub, "fsub")
_define(operator.mul, "fmul")
_define(operator.truediv, "fdiv")
