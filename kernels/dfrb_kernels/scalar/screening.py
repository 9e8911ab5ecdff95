"""Foresee a cell's draw in integers and float32, or say that it is too close to call.

A CPU's vectors hold twice as many float32, and a workstation GPU computes in float64 at 1/64 of its
speed. Each estimate here carries a bound on its distance from the value in ``hypergeometric``, and
decides only outside that bound, so no draw changes. The bounds count roundings: 1 for each
conversion, sum, product or root, and 4 for a quotient. About one cell in a thousand is left over.
"""

import math
from typing import NamedTuple

from dfrb_kernels.scalar import hypergeometric as hg
from dfrb_kernels.scalar.primitives import (
    F32,
    I32,
    Number,
    floor32,
    inlined,
    larger,
    quotient,
    select,
    smaller,
    sqrt,
)

REJECTED, UNSURE = -1, -2
_ROUNDING = 2.0**-24


class Peak(NamedTuple):
    """An urn at its mode."""

    cells: hg.Quad
    """Of its 2 x 2 table: the two that rise with the outcome, then the two that fall."""
    population: Number
    excess: Number
    """The mode less the mean, to 6 roundings."""
    variance: Number
    """To 22 roundings."""


class Walk(NamedTuple):
    """What was left of the uniform before, amid and after the latest step that began with some."""

    before: Number
    halfway: Number
    left: Number
    steps: Number
    above: Number
    below: Number


@inlined
def peak_at(cells: hg.Quad) -> Peak:
    """From the mode's table, in int64 or float64."""
    a, b, c, d = I32(cells[0]), I32(cells[1]), I32(cells[2]), I32(cells[3])
    whole = F32(I32(a + b + c + d))
    variance = quotient(
        quotient(F32(I32(a + c)) * F32(I32(b + d)), whole)
        * quotient(F32(I32(a + d)) * F32(I32(b + c)), whole),
        F32(I32(a + b + c + d - 1)),
    )
    excess = quotient(F32(cells[0] * cells[1] - cells[2] * cells[3]), whole)
    return Peak((F32(a), F32(b), F32(c), F32(d)), whole, excess, variance)


@inlined
def tilt_at(cells: hg.Quad) -> Number:
    """In a wide urn, the log of the odds ratio of those cells plus 1/2."""
    a, b, c, d = cells
    rising, falling = (2 * a + 1) * (2 * b + 1), (2 * c + 1) * (2 * d + 1)
    r = quotient(F32(falling - rising), F32(rising))  # Under 1/100.
    return r * (F32(1) - r * (F32(1 / 2) - r * F32(1 / 3)))


@inlined
def is_wide(peak: Peak) -> Number:
    return peak.variance > F32(hg.WIDE_VARIANCE)


@inlined
def is_borderline(peak: Peak) -> Number:
    """Whether float64 may choose the other method."""
    return abs(peak.variance - F32(hg.WIDE_VARIANCE)) < F32(32 * _ROUNDING * hg.WIDE_VARIANCE)


@inlined
def _stirling_factor(x: Number) -> Number:
    factor = x + F32(1 / 6) + quotient(F32(1 / 72), x + F32(0.487))
    return select(x > F32(0), factor, F32(0.5 / math.pi))


@inlined
def _stirling_product(a: Number, b: Number, c: Number, d: Number) -> Number:
    return _stirling_factor(a) * _stirling_factor(b) * (_stirling_factor(c) * _stirling_factor(d))


@inlined
def _deviance(x: Number, excess: Number) -> Number:
    """Less the excess, which the four cells cancel. What is left is positive."""
    v = quotient(excess, larger(x + x - excess, F32(1)))
    series = v * v * (F32(1 / 3) + v * v * (F32(1 / 5) + v * v * F32(0.155)))
    return select(x > F32(0), excess * (v + (F32(1) + v) * series), -excess)


@inlined
def _mode_probability(peak: Peak) -> tuple[Number, Number]:
    """``mode_probability_bound``, and the roundings in it."""
    (a, b, c, d), population, excess = peak.cells, peak.population, peak.excess
    deviance = (_deviance(a, excess) + _deviance(b, excess)) + (
        _deviance(c, -excess) + _deviance(d, -excess)
    )
    sides = quotient(_stirling_product(a + c, b + d, a + d, b + c), _stirling_factor(population))
    factor = F32(hg.SAFETY) * sqrt(quotient(sides, _stirling_product(a, b, c, d)))
    even = F32(120) + F32(12) * deviance * deviance
    odd = deviance * (F32(60) + deviance * deviance)
    # The factor has 27 roundings, and the exponential 7 and up to 33 for each unit of deviance. The
    # last term is float64's own, whose excess is a difference of numbers as large as the mode.
    n_roundings = F32(40) + F32(40) * deviance + a * F32(2.0**-26)
    return factor * quotient(even - odd, even + odd), n_roundings


@inlined
def start_walk(peak: Peak, u: Number) -> tuple[Walk, Number]:
    """And the roundings in it so far."""
    probability, n_roundings = _mode_probability(peak)
    left = F32(u) - probability
    return Walk(F32(1), left, left, F32(0), probability, probability), n_roundings + F32(2)


@inlined
def is_walking(walk: Walk) -> Number:
    return (walk.left > F32(0)) & (walk.above + walk.below > F32(_ROUNDING))


@inlined
def step_walk(walk: Walk, cells: hg.Quad) -> Walk:
    """Try the next outcome on each side. A finished walk keeps its own."""
    (a, b, c, d), steps, goes_on = cells, walk.steps + F32(1), walk.left > F32(0)
    above = walk.above * quotient((c - walk.steps) * (d - walk.steps), (a + steps) * (b + steps))
    below = walk.below * quotient((a - walk.steps) * (b - walk.steps), (c + steps) * (d + steps))
    halfway = walk.left - above
    return Walk(
        select(goes_on, walk.left, walk.before),
        select(goes_on, halfway, walk.halfway),
        select(goes_on, halfway - below, walk.left),
        select(goes_on, steps, walk.steps),
        above,
        below,
    )


@inlined
def walk_outcome(mode: Number, peak: Peak, walk: Walk, n_roundings: Number) -> Number:
    """Of a walk that has ended: its outcome, or REJECTED, or UNSURE."""
    # A step has 9 roundings, and 8 more once the counts are too large to be exact. They touch only
    # the probability that is left, whose sum over all steps is the mean distance from the mode.
    per_step = select(peak.population < F32(2**23), F32(9), F32(17))
    n_steps = smaller(walk.steps, sqrt(peak.variance) + F32(1.25))
    error = (n_roundings + n_steps * per_step) * F32(_ROUNDING)
    outcome = I32(mode + I32(select(walk.halfway < F32(0), walk.steps, -walk.steps)))
    is_sure = smaller(smaller(walk.before, -walk.left), abs(walk.halfway)) > error
    # So far out, each outcome is under 0.9 of the one before.
    otherwise = select(walk.left - error > F32(16 * _ROUNDING), I32(REJECTED), I32(UNSURE))
    return select(is_sure, outcome, otherwise)


@inlined
def rough_log(u: Number) -> Number:
    """Of a uniform, within 1e-6 and a rounding. Unlike the C library's, it vectorises."""
    bits = F32(u).view(I32)
    doublings = I32(bits - I32(0x3F3504F3)) >> I32(23)  # Those are the bits of sqrt(1/2).
    near = I32(bits - I32(doublings << I32(23))).view(F32)
    s = quotient(near - F32(1), near + F32(1))
    series = F32(2) + s * s * (F32(2 / 3) + s * s * (F32(2 / 5) + s * s * F32(2 / 7)))
    return F32(I32(doublings)) * F32(math.log(2.0)) + s * series


@inlined
def _growth(cell: Number, change: Number) -> tuple[Number, Number]:
    """(z + change) log(1 + t) - change, for z = cell + 1/2 and t = change / z; and its error.

    Past |t| = 1/2 it is too low, and over 25. The error covers Stirling's remainder too.
    """
    t = smaller(larger(quotient(change, cell + F32(0.5)), F32(-0.5)), F32(0.5))
    tail = F32(1 / 20) - t * (F32(1 / 30) - t * F32(1 / 42))
    series = F32(1 / 2) - t * (F32(1 / 6) - t * (F32(1 / 12) - t * tail))
    cube = t * t * t
    return change * t * series, change * t * cube * cube * F32(1 / 28) + abs(t) * F32(4e-4)


@inlined
def ratio_outcome(
    mode: Number, peak: Peak, tilt: Number, u: Number, log_u: Number, v: Number
) -> Number:
    """What ``ratio_of_uniforms`` gives, or UNSURE."""
    width = F32(hg.HAT_SLOPE) * sqrt(peak.variance + F32(0.5)) + F32(hg.HAT_BASE)
    offset = F32(0.5) - peak.excess + quotient(width * F32(v - 0.5), F32(u))
    change = floor32(offset)
    # The offset has 24 roundings. The last term is float64's own, as it adds that to the mean.
    slack = F32(32 * _ROUNDING) * (abs(offset) + F32(2)) + peak.cells[0] * F32(2.0**-50)
    is_between_edges = (offset - change > slack) & (change + F32(1) - offset > slack)
    a, b = _growth(peak.cells[0], change), _growth(peak.cells[1], change)
    c, d = _growth(peak.cells[2], -change), _growth(peak.cells[3], -change)
    growth, gain = (a[0] + b[0]) + (c[0] + d[0]), change * tilt
    wanted = F32(2) * log_u
    error = (a[1] + b[1]) + (c[1] + d[1]) + F32(1e-5) * (F32(1) + growth + abs(gain) - wanted)
    lead = gain - growth - wanted
    is_rejected = lead < -error - select(
        is_between_edges, F32(0), F32(2)
    )  # A neighbour gains less.
    is_accepted = is_between_edges & (lead > error) & (growth < F32(20))
    outcome = I32(mode + I32(select(is_accepted, change, F32(0))))
    return select(is_accepted, outcome, select(is_rejected, I32(REJECTED), I32(UNSURE)))
