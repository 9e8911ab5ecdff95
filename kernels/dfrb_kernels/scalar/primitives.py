"""Operations that each compiler spells its own way, in their NumPy spelling.

``dfrb_kernels.compilation`` and the compiled back ends supply the other spellings.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

type Number = Any
"""One number in compiled code, an array of them under NumPy."""

type Array = Any
"""A host array, or a device array inside a CUDA kernel."""

U32: Any = np.uint32
U64: Any = np.uint64
I32: Any = np.int32
I64: Any = np.int64
F32: Any = np.float32
F64: Any = np.float64


INLINED: list[Callable[..., Any]] = []


def inlined[Function: Callable[..., Any]](function: Function) -> Function:
    """Mark a plain function as callable from compiled kernels."""
    INLINED.append(function)
    return function


def mul(a: Number, b: Number) -> Number:
    """Float product, rounded before any sum: CUDA would fuse the two and change the last bit."""
    return a * b


def wrapping_mul(a: Number, b: Number) -> Number:
    """Product of two uint32, modulo 2**32."""
    return np.multiply(a, b)


def wrapping_add(a: Number, b: Number) -> Number:
    """Sum of two uint32, modulo 2**32."""
    return np.add(a, b)


def shift_right(a: Number, bits: Number) -> Number:
    """A uint32 shifted by a variable uint32, without widening it."""
    return U32(a >> bits)


def select(condition: Number, if_true: Number, if_false: Number) -> Number:
    chosen: Number = np.where(condition, if_true, if_false)
    return chosen[()]


def smaller(a: Number, b: Number) -> Number:
    return np.minimum(a, b)


def larger(a: Number, b: Number) -> Number:
    return np.maximum(a, b)


def floor(x: Number) -> Number:
    return np.floor(x)


def floor32(x: Number) -> Number:
    return np.floor(x)


def quotient(a: Number, b: Number) -> Number:
    """Of two float32, within two units in the last place, for a divisor under 2**126."""
    return a / b


def sqrt(x: Number) -> Number:
    return np.sqrt(x)


def log(x: Number) -> Number:
    """Differs between back ends in the last place. Draws use ``logarithm.log_ratio``."""
    return np.log(x)


def log1p(x: Number) -> Number:
    return np.log1p(x)


@inlined
def bits_of(x: Number) -> Number:
    return F64(x).view(I64)


@inlined
def float_from(bits: Number) -> Number:
    return I64(bits).view(F64)
