"""NumPy in place of the precompiled parts of cuBLAS and Thrust that the product reaches."""

import ctypes
from ctypes import c_int

import numpy as np

from emulator.driver import IntOut, serves


def view(address, dtype, shape):
    size = int(np.prod(shape)) * np.dtype(dtype).itemsize
    return np.frombuffer((ctypes.c_char * size).from_address(address), dtype).reshape(shape)


def sort(dtype, address, keys, shape, *more):
    view(address, dtype, shape).sort()


def argsort(dtype, out, address, keys, shape, *more):
    view(out, np.int64, shape)[:] = view(address, dtype, shape).argsort(kind="stable")


def _matrix(address, n_rows, n_columns, pitch, is_transposed=False):
    """cuBLAS stores float64 by columns, ``pitch`` numbers apart."""
    if is_transposed:
        return _matrix(address, n_columns, n_rows, pitch).T
    flat = view(address, float, (n_columns - 1) * pitch + n_rows)
    return np.ndarray((n_rows, n_columns), float, flat, strides=(8, 8 * pitch))


@serves("cublasGetVersion")
def give_version(handle, out: IntOut):
    out[0] = 130000


# fmt: off
@serves("cublasDgemm")
def multiply(
    handle, flips_a: c_int, flips_b: c_int, m: c_int, n: c_int, k: c_int, alpha,
    a, a_pitch: c_int, b, b_pitch: c_int, beta, out, out_pitch: c_int,
):
    product = _matrix(a, m, k, a_pitch, flips_a) @ _matrix(b, k, n, b_pitch, flips_b)
    _matrix(out, m, n, out_pitch)[:] = product


@serves("cublasGemmEx")
def multiply_typed(
    handle, flips_a: c_int, flips_b: c_int, m: c_int, n: c_int, k: c_int, alpha,
    a, a_type, a_pitch: c_int, b, b_type, b_pitch: c_int, beta, out, out_type, out_pitch: c_int,
):
    multiply(handle, flips_a, flips_b, m, n, k, alpha, a, a_pitch, b, b_pitch, beta, out, out_pitch)


@serves("cublasGemmStridedBatchedEx")
def multiply_each(
    handle, flips_a: c_int, flips_b: c_int, m: c_int, n: c_int, k: c_int, alpha,
    a, a_type, a_pitch: c_int, a_stride, b, b_type, b_pitch: c_int, b_stride, beta,
    out, out_type, out_pitch: c_int, out_stride, count: c_int,
):
    for _ in range(count):
        multiply(0, flips_a, flips_b, m, n, k, alpha, a, a_pitch, b, b_pitch, beta, out, out_pitch)
        a, b, out = a + 8 * a_stride, b + 8 * b_stride, out + 8 * out_stride
# fmt: on
