"""Distances from dot products."""

from dfrb_kernels.scalar.primitives import Number, inlined, sqrt

EXPANSION_NOISE = 2.0**-46
"""What rounding can leave of |x|² - 2 x.y + |y|² when x equals y, as a share of the terms."""


@inlined
def distance_from(product: Number, square_norms: Number) -> Number:
    """``square_norms`` is the sum of the two points'."""
    square = square_norms - 2.0 * product
    return sqrt(abs(square)) * (square > EXPANSION_NOISE * square_norms)
