"""The Gram product and triangular factors: nearly all the time of a fit."""

import ctypes
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from functools import cache

import numpy as np
import torch
from numba.extending import get_cython_function_address
from torch import Tensor

from reservoir_torch.kernels import blank
from reservoir_torch.support import threads

_BLOCK = 128
SHARED_FROM = 1500  # below this size, threads that spin on afterwards cost more than they save


@cache
def _blas(name: str, arguments: int, library: str = "blas") -> Callable[..., None]:
    # SciPy's own wrappers hold the GIL, and torch has no syrk, which is half the work of gemm.
    address = get_cython_function_address(f"scipy.linalg.cython_{library}", name)
    return ctypes.CFUNCTYPE(None, *[ctypes.c_void_p] * arguments)(address)


def threads_for(features: int, device: torch.device) -> AbstractContextManager[object]:
    """Around products and factorisations of so many features."""
    small = device.type == "cpu" and features < SHARED_FROM
    return threads.single_threaded_blas() if small else nullcontext()


def _address(tensor: Tensor, model: int) -> int:
    """Of `tensor[model]`, in float64."""
    return tensor.data_ptr() + 8 * model * tensor.stride(0)


def _integers(*values: int) -> list[object]:
    return [ctypes.byref(ctypes.c_int(value)) for value in values]


def add_products(gram: Tensor, cross: Tensor, rows: Tensor) -> None:
    """With `rows` (S, R, F + O) = [X, Y], add X'X to the lower triangle of `gram` (S, F, F),
    and Y'X to `cross` (S, O, F). All are contiguous and float64."""
    add = _add_by_blas if rows.is_cpu else _add_by_blocks
    add(gram, cross, rows)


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
        x_at = _address(rows, place)
        gram_at = _address(gram, place)
        cross_at = _address(cross, place)
        y_at = x_at + 8 * features
        _blas("dsyrk", 10)(b"U", b"N", f, count, one, x_at, stride, one, gram_at, f)
        _blas("dgemm", 13)(
            b"N", b"T", f, o, count, one, x_at, stride, y_at, stride, one, cross_at, f
        )


def add_symmetric(gram: np.ndarray, left: np.ndarray, right: np.ndarray) -> None:
    """Add L'R + R'L to the lower triangle of `gram` (F, F), for contiguous L and R (K, F)."""
    count, size = _integers(*left.shape)
    a = left.ctypes.data
    b = right.ctypes.data
    c = gram.ctypes.data
    one = ctypes.byref(ctypes.c_double(1))
    _blas("dsyr2k", 12)(b"U", b"N", size, count, one, a, size, b, size, one, c, size)


def row_products(x: Tensor) -> Tensor:
    """The lower triangles (S, R, R) of X X', for float64 `x` (S, R, F) with contiguous rows."""
    if not x.is_cpu:
        return x @ x.mT
    products = blank(x, (len(x), x.shape[1], x.shape[1]), zeroed=True)
    count, width, stride = _integers(*x.shape[1:], max(x.stride(1), x.shape[2]))
    one = ctypes.byref(ctypes.c_double(1))
    for rows, product in zip(x, products, strict=True):
        a = rows.data_ptr()
        c = product.data_ptr()
        _blas("dsyrk", 10)(b"U", b"T", count, width, one, a, stride, one, c, count)
    return products


def factorise(matrices: Tensor) -> Tensor:
    """Replace the lower triangles of contiguous (S, F, F) by their Cholesky factors.

    Returns (S,): whether that failed.
    """
    status_of = _factorise_by_lapack if matrices.is_cpu else _factorise_by_torch
    return status_of(matrices) != 0


def _factorise_by_torch(matrices: Tensor) -> Tensor:
    factors, status = torch.linalg.cholesky_ex(matrices)
    matrices.copy_(factors)
    return status


def _factorise_by_lapack(matrices: Tensor) -> Tensor:
    (size,) = _integers(matrices.shape[1])
    status = np.empty(len(matrices), np.int32)
    for place in range(len(matrices)):
        matrix = _address(matrices, place)
        outcome = ctypes.c_int()
        _blas("dpotrf", 5, "lapack")(b"U", size, matrix, size, ctypes.byref(outcome))
        status[place] = outcome.value
    return torch.from_numpy(status)


def substitute(factors: Tensor, right: Tensor) -> Tensor:
    """The rows (S, K, F) that L L' maps to `right` (S, K, F), for contiguous lower `factors`."""
    solve = _substitute_by_lapack if factors.is_cpu else _substitute_by_torch
    return solve(factors, right)


def _substitute_by_torch(factors: Tensor, right: Tensor) -> Tensor:
    halfway = torch.linalg.solve_triangular(factors, right.mT, upper=False)
    return torch.linalg.solve_triangular(factors.mT, halfway, upper=True).mT


def _substitute_by_lapack(factors: Tensor, right: Tensor) -> Tensor:
    rows = right.clone(memory_format=torch.contiguous_format)
    count, size, status = _integers(*right.shape[1:], 0)
    for place in range(len(rows)):
        a = _address(factors, place)
        b = _address(rows, place)
        _blas("dpotrs", 8, "lapack")(b"U", size, count, a, size, b, size, status)
    return rows


def add_to_factor(factors: Tensor, rows: Tensor) -> None:
    """Replace contiguous lower-triangular L (S, F, F) by the factor of L L' + rows' rows."""
    extend = _extend_by_lapack if factors.is_cpu else _extend_by_torch
    extend(factors, rows)


def _extend_by_torch(factors: Tensor, rows: Tensor) -> None:
    factors.copy_(torch.linalg.qr(torch.cat([factors.mT, rows], 1), mode="r").R.mT)


def _extend_by_lapack(factors: Tensor, rows: Tensor) -> None:
    count, size = rows.shape[1:]
    m, n, trapezium, block, status = _integers(count, size, 0, min(size, 32), 0)
    reflectors, work = rows.new_empty(2, 32 * size)
    for factor, model_rows in zip(factors, rows, strict=True):
        columns = model_rows.T.clone(memory_format=torch.contiguous_format)
        a = factor.data_ptr()
        b = columns.data_ptr()
        t = reflectors.data_ptr()
        w = work.data_ptr()
        _blas("dtpqrt", 12, "lapack")(m, n, trapezium, block, a, n, b, m, t, block, w, status)
