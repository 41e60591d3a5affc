"""Adding X'X to a Gram matrix: nearly all the time of a fit."""

import ctypes
from functools import cache
from typing import Any

from numba.extending import get_cython_function_address
from torch import Tensor

_BLOCK = 128


@cache
def _blas(name: str, arguments: int) -> Any:
    # SciPy's own wrappers hold the GIL, and torch has no syrk, which is half the work of gemm.
    address = get_cython_function_address("scipy.linalg.cython_blas", name)
    return ctypes.CFUNCTYPE(None, *[ctypes.c_void_p] * arguments)(address)


def _integers(*values: int) -> list[Any]:
    return [ctypes.byref(ctypes.c_int(value)) for value in values]


def add_products(gram: Tensor, cross: Tensor, rows: Tensor) -> None:
    """With `rows` (S, R, F + O) = [X, Y], add X'X to the lower triangle of `gram` (S, F, F),
    and Y'X to `cross` (S, O, F). All are contiguous and float64."""
    (_add_by_blas if rows.is_cpu else _add_by_blocks)(gram, cross, rows)


def _add_by_blocks(gram: Tensor, cross: Tensor, rows: Tensor) -> None:
    """Batched products of bands of rows, which skip most of the upper triangle."""
    outputs, features = cross.shape[1:]
    x, y = rows.split([features, outputs], 2)
    height = max(_BLOCK, features // 1024 * _BLOCK)
    for start in range(0, features, height):
        end = start + height
        gram[:, start:end, :end].baddbmm_(x[..., start:end].mT, x[..., :end])
    cross.baddbmm_(y.mT, x)


def _add_by_blas(gram: Tensor, cross: Tensor, rows: Tensor) -> None:
    outputs, features = cross.shape[1:]
    f, o, count, stride = _integers(features, outputs, *rows.shape[1:])
    one = ctypes.byref(ctypes.c_double(1))
    for place in range(len(rows)):
        x_at, gram_at, cross_at = (
            part.data_ptr() + 8 * place * part.stride(0) for part in (rows, gram, cross)
        )
        y_at = x_at + 8 * features
        _blas("dsyrk", 10)(b"U", b"N", f, count, one, x_at, stride, one, gram_at, f)
        _blas("dgemm", 13)(
            b"N", b"T", f, o, count, one, x_at, stride, y_at, stride, one, cross_at, f
        )
