"""One hypergeometric draw: how many of ``sample`` items out of ``population`` are ``marked``.

A table is drawn row by row, each from its last class to its first: the largest class, whose draw
would cost most, takes what is left. All counts are floats holding whole numbers. Both methods are
exact rejection samplers.

Narrow distributions are inverted by a walk outward from the mode, on the ratios of neighbouring
probabilities. The mode's own probability is only bounded from below, which is far cheaper than
computing it. That scales all probabilities alike, and a uniform that outlasts them is redrawn.

Wide ones use the ratio of uniforms (Stadlober 1990), whose cost does not grow with the counts.
"""

import math

from dfrb_kernels.scalar.logarithm import cubic, log_ratio
from dfrb_kernels.scalar.primitives import (
    Number,
    bits_of,
    float_from,
    floor,
    inlined,
    larger,
    mul,
    select,
    smaller,
    sqrt,
)

WIDE_VARIANCE = 256.0
STEPS_PER_PASS = 4
REJECTED = -1.0

# After one pass of a narrow walk, all further outcomes weigh less than this many of the latest.
TAIL_BOUND = 128.0
SAFETY = (1.0 - 2.5e-4) / math.sqrt(2.0 * math.pi)
HAT_SLOPE = 2.0 * math.sqrt(2.0 / math.e)
HAT_BASE = 3.0 - 2.0 * math.sqrt(3.0 / math.e)

Urn = tuple[Number, Number, Number]
"""(population, marked, sample)."""

Quad = tuple[Number, Number, Number, Number]


@inlined
def support(urn: Urn) -> tuple[Number, Number]:
    """The lowest and highest possible outcomes."""
    population, marked, sample = urn
    return larger(sample + marked - population, 0.0), smaller(sample, marked)


@inlined
def _nearest_possible(urn: Urn, x: Number) -> Number:
    lowest, highest = support(urn)
    return smaller(larger(x, lowest), highest)


@inlined
def mode_of(urn: Urn) -> Number:
    population, marked, sample = urn
    # Rounding can leave the support when the counts are near 2**31.
    return _nearest_possible(urn, floor(mul(sample + 1.0, marked + 1.0) / (population + 2.0)))


@inlined
def _variance_fraction(urn: Urn) -> tuple[Number, Number]:
    population, marked, sample = urn
    return (
        mul(mul(sample, population - sample), mul(marked, population - marked)),
        mul(mul(population, population), population - 1.0),
    )


@inlined
def is_wide(urn: Urn) -> Number:
    above, below = _variance_fraction(urn)
    return above > mul(WIDE_VARIANCE, below)


@inlined
def fourfold(urn: Urn, x: Number) -> Quad:
    """The 2 x 2 table of outcome x: the two cells that rise with x, then the two that fall."""
    population, marked, sample = urn
    return x, population - marked - sample + x, sample - x, marked - x


@inlined
def _stirling_factor(x: Number) -> tuple[Number, Number]:
    """(x! e**x / x**x)**2 / 2 pi as a fraction, within 1e-4."""
    below = x + 0.487
    return select(x > 0.0, mul(x + 1 / 6, below) + 1 / 72, 0.487 / (2.0 * math.pi)), below


@inlined
def _stirling_product(counts: Quad) -> tuple[Number, Number]:
    a, b = _stirling_factor(counts[0]), _stirling_factor(counts[1])
    c, d = _stirling_factor(counts[2]), _stirling_factor(counts[3])
    return mul(mul(a[0], b[0]), mul(c[0], d[0])), mul(mul(a[1], b[1]), mul(c[1], d[1]))


@inlined
def _deviance(x: Number, excess: Number) -> Number:
    """x log(x / (x - excess)), for a cell at the mode: there |v| <= 1/3 unless x is 0."""
    v = excess / larger(x + x - excess, 1.0)
    return mul(mul(x, v), cubic(mul(v, v), 2.0, 2 / 3, 2 / 5, 0.31))


@inlined
def mode_probability_bound(urn: Urn, mode: Number) -> tuple[Number, Number]:
    """A fraction just under the mode's probability, from the saddle-point form (Loader 2000)."""
    population, marked, sample = urn
    cells = fourfold(urn, mode)
    excess = mode - mul(sample, marked) / larger(population, 1.0)
    deviance = (_deviance(cells[0], excess) + _deviance(cells[1], excess)) + (
        _deviance(cells[2], -excess) + _deviance(cells[3], -excess)
    )
    sides = _stirling_product((sample, population - sample, marked, population - marked))
    inner, whole = _stirling_product(cells), _stirling_factor(population)
    factor = sqrt(mul(mul(sides[0], inner[1]), whole[1]) / mul(mul(sides[1], inner[0]), whole[0]))
    # exp(-deviance) as a Pade fraction.
    square = mul(deviance, deviance)
    even, odd = 120.0 + mul(12.0, square), mul(deviance, 60.0 + square)
    return mul(mul(SAFETY, factor), even - odd), even + odd


@inlined
def walk_shape(urn: Urn, mode: Number) -> Quad:
    """Product and sum of the rising cells, then of the falling ones, each cell plus 1/2."""
    cells = fourfold(urn, mode)
    a, b, c, d = cells[0] + 0.5, cells[1] + 0.5, cells[2] + 0.5, cells[3] + 0.5
    return mul(a, b), a + b, mul(c, d), c + d


@inlined
def start_walk(urn: Urn, mode: Number, u: Number) -> Quad:
    """A walk is (what is left of u, probability above, probability below, outcomes passed).

    The first three share an arbitrary scale. The walk goes on while the first is positive.
    """
    probability, scale = mode_probability_bound(urn, mode)
    left = mul(u, scale) - probability
    return left, probability, probability, select(left > 0.0, 1.0, 0.0)


@inlined
def advance_walk(walk: Quad, shape: Quad, steps_taken: Number) -> Quad:
    """Try the next STEPS_PER_PASS outcomes on each side. A finished walk keeps its outcome."""
    left, above, below, passed = walk
    for step in range(STEPS_PER_PASS):
        t = steps_taken + (step + 0.5)
        # The ratios' terms (a +- t)(b +- t) are exact, so a side ends on exactly 0.
        rising, rising_slope = shape[0] + mul(t, t), mul(t, shape[1])
        falling, falling_slope = shape[2] + mul(t, t), mul(t, shape[3])
        up_divisor, down_divisor = rising + rising_slope, falling + falling_slope
        # Scaling everything else by a divisor saves dividing by it.
        above = mul(above, mul(falling - falling_slope, down_divisor))
        below = mul(below, mul(rising - rising_slope, up_divisor))
        left = mul(left, mul(up_divisor, down_divisor)) - above
        passed = select(left > 0.0, passed + 1.0, passed)
        left = left - below
        passed = select(left > 0.0, passed + 1.0, passed)
    latest = above + below
    outlasts = left > mul(TAIL_BOUND, latest)
    scale = float_from((0x7FE << 52) - (bits_of(abs(left) + latest) & (0x7FF << 52)))
    return (
        select(outlasts, -1.0, mul(left, scale)),
        mul(above, scale),
        mul(below, scale),
        select(outlasts, REJECTED, passed),
    )


@inlined
def walk_outcome(mode: Number, passed: Number) -> Number:
    """Where a finished walk stopped, in the order mode, +1, -1, +2, -2, ...; or REJECTED."""
    pairs = floor(mul(passed, 0.5))
    outcome = select(passed > pairs + pairs, mode + pairs + 1.0, mode - pairs)
    return select(passed == REJECTED, REJECTED, outcome)


@inlined
def _stirling_remainder(z: Number) -> Number:
    """log Gamma(z + 1/2) - (z log z - z + log(2 pi) / 2)."""
    inverse = 1.0 / z
    x = mul(inverse, inverse)
    return mul(inverse, -1 / 24 + mul(x, 7 / 2880 - mul(x, 31 / 40320)))


@inlined
def _factorial_growth(z: Number, change: Number) -> Number:
    """The log of a cell's factorial's growth, less change * (log z - 1)."""
    new = z + change
    return mul(new, log_ratio(new, z)) + (_stirling_remainder(new) - _stirling_remainder(z))


@inlined
def log_probability_ratio(urn: Urn, mode: Number, x: Number) -> Number:
    """log(P(x) / P(mode)) in a wide urn.

    Stirling's series is loose only for cells under about 50. A wide urn has none at its mode,
    and outcomes that far out are too unlikely for any uniform to accept.
    """
    cells, change = fourfold(urn, mode), x - mode
    a, b, c, d = cells[0] + 0.5, cells[1] + 0.5, cells[2] + 0.5, cells[3] + 0.5
    growth = (_factorial_growth(a, change) + _factorial_growth(c, -change)) + (
        _factorial_growth(b, change) + _factorial_growth(d, -change)
    )
    return mul(change, log_ratio(mul(c, d), mul(a, b))) - growth


@inlined
def hat(urn: Urn) -> tuple[Number, Number]:
    """Centre and width of Stadlober's table-mountain hat."""
    population, marked, sample = urn
    above, below = _variance_fraction(urn)
    centre = mul(sample, marked) / population + 0.5
    return centre, mul(HAT_SLOPE, sqrt(above / below + 0.5)) + HAT_BASE


@inlined
def ratio_of_uniforms(urn: Urn, u: Number, v: Number) -> Number:
    """One attempt in a wide urn: the outcome, or REJECTED (about 27% of the time)."""
    centre, width = hat(urn)
    x = floor(centre + mul(width, v - 0.5) / u)
    possible = _nearest_possible(urn, x)
    half_log = mul(0.5, log_probability_ratio(urn, mode_of(urn), possible))
    return select((x == possible) & (log_ratio(u, 1.0) <= half_log), x, REJECTED)
