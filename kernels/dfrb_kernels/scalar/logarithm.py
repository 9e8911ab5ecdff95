"""A logarithm made of + - x /, so that every back end gets the same bits.

The logarithms of NumPy, the C library and CUDA differ in their last place.
"""

import math

from dfrb_kernels.scalar.primitives import F64, I32, Number, bits_of, float_from, inlined, mul

_LN2 = math.log(2.0)


@inlined
def cubic(x: Number, c0: Number, c1: Number, c2: Number, c3: Number) -> Number:
    # Estrin's form: its halves overlap in the processor, where Horner's terms would queue.
    return (c0 + mul(x, c1)) + mul(mul(x, x), c2 + mul(x, c3))


@inlined
def log_ratio(a: Number, b: Number) -> Number:
    """log(a / b) for positive floats, to a few units in the last place even when a is near b."""
    doublings = (bits_of(a) - bits_of(b) + (1 << 51)) >> 52
    near = float_from(bits_of(b) + (doublings << 52))
    s = (a - near) / (a + near)  # |s| <= 0.2, and log(a / near) = 2 atanh(s).
    x = mul(s, s)
    x4 = mul(mul(x, x), mul(x, x))
    high = cubic(x, 2 / 9, 2 / 11, 2 / 13, 2 / 15) + mul(
        x4, cubic(x, 2 / 17, 2 / 19, 2 / 21, 2 / 23)
    )
    series = cubic(x, 2.0, 2 / 3, 2 / 5, 2 / 7) + mul(x4, high)
    return mul(F64(I32(doublings)), _LN2) + mul(s, series)
