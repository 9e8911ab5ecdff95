"""An interval for one figure, whose variance depends on the figure itself.

On pure noise a figure varies as its baseline does. With more signal it varies more, and at the best
value not at all. So, as in Wilson's interval for a share, each value is judged by the variance that
it would have itself.
"""

import math
from typing import NamedTuple


class Spread(NamedTuple):
    variance: float
    """At the observed figure."""
    at_zero: float | None
    """The baseline's, or None if that says nothing of fresh samples."""
    top: float
    """The figure's best value, which may be infinite."""
    n_items: int


def interval_of(figure: float, spread: Spread, reach: float) -> tuple[float, float]:
    """``reach`` is in standard errors."""
    variance, at_zero, top, n_items = spread
    if at_zero is None or figure < -reach * math.sqrt(at_zero) or top <= 0:
        margin = reach * math.sqrt(variance)
        return figure - margin, min(figure + margin, max(top, figure))
    # The variance at x is (at_zero + slope x) (1 - x / top), and below 0 it is at_zero.
    anchor = min(max(figure, math.sqrt(at_zero)), top)
    room = 1 - anchor / top
    if room * n_items < 1:  # Nothing was misplaced: allow for what a sample this size could miss.
        slope = 2 * top / n_items
    else:
        if figure > 2 * reach * math.sqrt(at_zero):
            at_zero = min(at_zero, variance / room)
        slope = max(variance / room - at_zero, 0.0) / anchor if anchor else 0.0
    a = 1 + reach**2 * slope / top
    b = figure + reach**2 * (slope - at_zero / top) / 2
    half = math.sqrt(max(b * b - a * (figure**2 - reach**2 * at_zero), 0.0))
    low, high = (b - half) / a, (b + half) / a
    flat = reach * math.sqrt(at_zero)
    return (figure - flat if figure < flat else min(low, figure)), max(high, figure)
