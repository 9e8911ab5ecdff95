"""Term weights. A weight is local x global, and then its row is normalised."""

import math
from typing import NamedTuple

from dfrb_kernels.scalar.primitives import Array, Number, inlined, larger, log, log1p, select, sqrt

LOCAL_WEIGHTS = ("binary", "tf", "augmented", "log", "alt_log", "bm25")
BINARY, TF, AUGMENTED, LOG, ALT_LOG, BM25 = range(len(LOCAL_WEIGHTS))
NORMS = ("none", "l1", "l2")
NO_NORM, L1, L2 = range(len(NORMS))
NOTHING, TOTAL, SQUARED_SHARE, INFORMATION = range(4)

_TINY = 5e-324


class Tally(NamedTuple):
    """What to sum over each column, and which counts are valid."""

    kind: int
    totals: Array
    """Each column's total, for the kinds that need it; otherwise any one number."""
    n_rows: float
    lowest: float
    least_positive: float


class Weigher(NamedTuple):
    local: int
    norm: int
    log_scale: float
    """1 / ln(base)."""
    k1: float
    b: float
    mean_length: float
    floors: Array
    """The augmented weight's K: one value, or one for each row."""
    global_weights: Array
    lookup: Array
    """The local weights of small whole counts, if they take logarithms."""


@inlined
def is_valid(count: Number, tally: Tally) -> Number:
    fraction = (count > 0.0) & (count < tally.least_positive)
    return (count >= tally.lowest) & (count < math.inf) & ~fraction


@inlined
def column_term(count: Number, column: Number, tally: Tally) -> Number:
    """Shares of the total keep squares from overflowing, and keep an even spread near 0."""
    if tally.kind <= TOTAL:
        return count
    total = larger(tally.totals[column], _TINY)
    if tally.kind == SQUARED_SHARE:
        return (count / total) * (count / total)
    share = count / total
    return share * log(larger(share * tally.n_rows, _TINY))


@inlined
def needs_row(weigher: Weigher) -> bool:
    return weigher.local == AUGMENTED or weigher.local == BM25


@inlined
def takes_logs(weigher: Weigher) -> bool:
    return weigher.local == LOG or weigher.local == ALT_LOG


@inlined
def plain_weight(count: Number, row: tuple[Number, Number, Number], weigher: Weigher) -> Number:
    """The local weights that take no logarithm. ``row`` is the document's (largest, length, K)."""
    largest, length, floor = row
    if weigher.local == BINARY:
        weight = 1.0
    elif weigher.local == TF:
        weight = count
    elif weigher.local == AUGMENTED:
        weight = floor + (1.0 - floor) * (count / larger(largest, _TINY))
    else:
        damping = weigher.k1 * (1.0 - weigher.b + weigher.b * length / weigher.mean_length)
        weight = (weigher.k1 + 1.0) * (count / larger(count + damping, _TINY))
    return select(count > 0.0, weight, 0.0)  # Sparse input can store zeros.


@inlined
def local_weight(count: Number, row: tuple[Number, Number, Number], weigher: Weigher) -> Number:
    if weigher.local == LOG:
        return log1p(count) * weigher.log_scale
    if weigher.local == ALT_LOG:
        return select(count > 0.0, 1.0 + log(larger(count, 1.0)) * weigher.log_scale, 0.0)
    return plain_weight(count, row, weigher)


@inlined
def norm_term(weight: Number, norm: int) -> Number:
    return weight * weight if norm == L2 else weight


@inlined
def norm_from(total: Number, norm: int) -> Number:
    """A row's divisor, from the sum of its terms. An empty row keeps its zeros."""
    return select(total > 0.0, sqrt(total) if norm == L2 else total, 1.0)
