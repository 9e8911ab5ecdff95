"""Foresee a cell's draw in integers and float32, or say that it is too close to call.

A workstation GPU computes in float64 at 1/64 of its speed. Each estimate here carries a bound on
its distance from the value in ``hypergeometric``, and decides only outside that bound, so no draw
changes. The bounds count roundings: 1 for each conversion, sum, product or root, and 4 for a
quotient. Fewer than one cell in a thousand is left to float64.
"""

import math
from typing import NamedTuple

from numba.cuda import libdevice

from dfrb_kernels.scalar import hypergeometric as hg
from dfrb_kernels.scalar.primitives import (
    F32,
    I32,
    I64,
    U64,
    Number,
    inlined,
    larger,
    log,
    select,
    smaller,
    sqrt,
)
from dfrb_kernels.scalar.random_bits import cell_uniforms, walk_uniform

REJECTED, UNSURE = -1, -2
_ROUNDING = 2.0**-24


class Peak(NamedTuple):
    """An urn at its mode."""

    mode: Number
    """Or UNSURE."""
    cells: hg.Quad
    """Of its 2 x 2 table: the two that rise with the outcome, then the two that fall."""
    population: Number
    excess: Number
    """The mode less the mean, to 6 roundings."""
    variance: Number
    """To 22 roundings."""
    tilt: Number
    """In a wide urn, the log of the odds ratio of the cells plus 1/2."""


@inlined
def _quotient(a: Number, b: Number) -> Number:
    """Within two units in the last place, for a divisor under 2**126."""
    return libdevice.fast_fdividef(a, b)


@inlined
def peak_of(population: Number, marked: Number, sample: Number) -> Peak:
    """From integers."""
    product, divisor = U64(sample + 1) * U64(marked + 1), U64(population + 2)
    a = I64(product // divisor)
    b, c, d = population - marked - sample + a, sample - a, marked - a
    whole, remainder = F32(I32(population)), I64(product) - a * I64(divisor)
    variance = _quotient(
        _quotient(F32(I32(a + c)) * F32(I32(b + d)), whole)
        * _quotient(F32(I32(a + d)) * F32(I32(b + c)), whole),
        F32(I32(population - 1)),
    )
    # Rounding may put float64 on the other side of either edge.
    is_unsure = smaller(remainder, I64(divisor) - remainder) < I64(product >> U64(50))
    is_unsure |= abs(variance - F32(hg.WIDE_VARIANCE)) < F32(32 * _ROUNDING * hg.WIDE_VARIANCE)
    cells, tilt = (F32(I32(a)), F32(I32(b)), F32(I32(c)), F32(I32(d))), F32(0)
    if variance > F32(hg.WIDE_VARIANCE):
        rising, falling = (2 * a + 1) * (2 * b + 1), (2 * c + 1) * (2 * d + 1)
        r = _quotient(F32(falling - rising), F32(rising))  # Under 1/100.
        tilt = r * (F32(1) - r * (F32(1 / 2) - r * F32(1 / 3)))
    excess = _quotient(F32(a * b - c * d), whole)
    return Peak(I32(UNSURE if is_unsure else a), cells, whole, excess, variance, tilt)


@inlined
def _stirling_factor(x: Number) -> Number:
    factor = x + F32(1 / 6) + _quotient(F32(1 / 72), x + F32(0.487))
    return select(x > F32(0), factor, F32(0.5 / math.pi))


@inlined
def _stirling_product(a: Number, b: Number, c: Number, d: Number) -> Number:
    return _stirling_factor(a) * _stirling_factor(b) * (_stirling_factor(c) * _stirling_factor(d))


@inlined
def _deviance(x: Number, excess: Number) -> Number:
    """Less the excess, which the four cells cancel. What is left is positive."""
    v = _quotient(excess, larger(x + x - excess, F32(1)))
    series = v * v * (F32(1 / 3) + v * v * (F32(1 / 5) + v * v * F32(0.155)))
    return select(x > F32(0), excess * (v + (F32(1) + v) * series), -excess)


@inlined
def _mode_probability(peak: Peak) -> tuple[Number, Number]:
    """``mode_probability_bound``, and the roundings in it."""
    (a, b, c, d), population, excess = peak.cells, peak.population, peak.excess
    deviance = (_deviance(a, excess) + _deviance(b, excess)) + (
        _deviance(c, -excess) + _deviance(d, -excess)
    )
    square = _quotient(_stirling_product(a + c, b + d, a + d, b + c), _stirling_product(a, b, c, d))
    factor = F32(hg.SAFETY) * sqrt(_quotient(square, _stirling_factor(population)))
    even = F32(120) + F32(12) * deviance * deviance
    odd = deviance * (F32(60) + deviance * deviance)
    # The factor has 27 roundings, and the exponential 7 and up to 33 for each unit of deviance. The
    # last term is float64's own, whose excess is a difference of numbers as large as the mode.
    n_roundings = F32(40) + F32(40) * deviance + a * F32(2.0**-26)
    return factor * _quotient(even - odd, even + odd), n_roundings


@inlined
def screen_walk(peak: Peak, u: Number) -> Number:
    """The outcome of a walk from ``u``, or REJECTED, or UNSURE."""
    (a, b, c, d), (above, n_roundings) = peak.cells, _mode_probability(peak)
    # A step has 7 roundings, and 8 more once the counts are too large to be exact.
    per_step = select(peak.population < F32(2**23), F32(8 * _ROUNDING), F32(16 * _ROUNDING))
    relative = n_roundings * F32(_ROUNDING)
    error = above * relative + F32(2 * _ROUNDING)
    left = halfway = F32(u) - above
    below, latest, steps = above, above, F32(0)
    while (left > error) & (latest > F32(_ROUNDING)):
        falling, rising = (c - steps) * (d - steps), (a - steps) * (b - steps)
        steps += F32(1)
        above *= _quotient(falling, (a + steps) * (b + steps))
        below *= _quotient(rising, (c + steps) * (d + steps))
        latest, relative = above + below, relative + per_step
        error += latest * relative + F32(2 * _ROUNDING) * left
        halfway = left - above
        left = halfway - below
    # So far out, each outcome is under 0.9 of the one before.
    if left - error > F32(16 * _ROUNDING):
        return I32(REJECTED)
    if (left >= -error) | (abs(halfway) <= error):
        return I32(UNSURE)
    return I32(peak.mode + I32(select(halfway < F32(0), steps, -steps)))


@inlined
def _growth(cell: Number, change: Number) -> tuple[Number, Number]:
    """(z + change) log(1 + t) - change, for z = cell + 1/2 and t = change / z; and its error.

    Past |t| = 1/2 it is too low, and over 25. The error covers Stirling's remainder too.
    """
    t = smaller(larger(_quotient(change, cell + F32(0.5)), F32(-0.5)), F32(0.5))
    tail = F32(1 / 20) - t * (F32(1 / 30) - t * F32(1 / 42))
    series = F32(1 / 2) - t * (F32(1 / 6) - t * (F32(1 / 12) - t * tail))
    cube = t * t * t
    return change * t * series, change * t * cube * cube * F32(1 / 28) + abs(t) * F32(4e-4)


@inlined
def screen_ratio(peak: Peak, u: Number, v: Number) -> Number:
    """What ``ratio_of_uniforms`` gives, or UNSURE."""
    width = F32(hg.HAT_SLOPE) * sqrt(peak.variance + F32(0.5)) + F32(hg.HAT_BASE)
    offset = F32(0.5) - peak.excess + _quotient(width * F32(v - 0.5), F32(u))
    change = libdevice.floorf(offset)
    # The offset has 24 roundings. The last term is float64's own, as it adds that to the mean.
    slack = F32(32 * _ROUNDING) * (abs(offset) + F32(2)) + peak.cells[0] * F32(2.0**-50)
    is_between_edges = (offset - change > slack) & (change + F32(1) - offset > slack)
    a, b = _growth(peak.cells[0], change), _growth(peak.cells[1], change)
    c, d = _growth(peak.cells[2], -change), _growth(peak.cells[3], -change)
    growth, gain = (a[0] + b[0]) + (c[0] + d[0]), change * peak.tilt
    wanted = F32(2) * log(F32(u))
    error = (a[1] + b[1]) + (c[1] + d[1]) + F32(1e-5) * (F32(1) + growth + abs(gain) - wanted)
    lead = gain - growth - wanted
    if lead < -error - select(is_between_edges, F32(0), F32(2)):  # A neighbour gains under 2.
        return I32(REJECTED)
    if is_between_edges & (lead > error) & (growth < F32(20)):
        return I32(peak.mode + I32(change))
    return I32(UNSURE)


@inlined
def screen_cell(peak: Peak, seed: Number, shuffle: int, cluster: int, label: int) -> Number:
    """What ``draw_cell`` gives, or UNSURE."""
    is_wide = peak.variance > F32(hg.WIDE_VARIANCE)
    attempt, outcome = I32(is_wide), I32(UNSURE if peak.mode == UNSURE else REJECTED)
    while outcome == REJECTED:
        if is_wide:
            u, v = cell_uniforms(seed, shuffle, cluster, label, attempt)
            outcome = screen_ratio(peak, u, v)
        else:
            outcome = screen_walk(peak, walk_uniform(seed, shuffle, cluster, label, attempt))
        attempt = I32(attempt + 1)
    return outcome
