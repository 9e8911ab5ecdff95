"""One thread's share of a row: the entries ``start, start + step, ...`` before ``end``."""

from dfrb_kernels.matrices.storage import Csr
from dfrb_kernels.scalar import term_weights as tw
from dfrb_kernels.scalar.primitives import F64, I64, U64, Array, Number, inlined, larger
from dfrb_kernels.serial.folding import add_at

Share = tuple[int, int, int]
"""(start, end, step)."""


@inlined
def _column(counts: Csr, entry: Number, row_start: int) -> Number:
    return I64(entry) - row_start if counts.is_dense else I64(counts.indices[entry])


@inlined
def survey_share(
    counts: Csr, row_start: int, share: Share, tally: tw.Tally, frequencies: Array, sums: Array
) -> tuple[bool, bool]:
    """Add to the columns' figures. Returns (all are valid, all columns ascend)."""
    valid = ascending = True
    for at in range(*share):
        entry = U64(at)
        count, column = F64(counts.values[entry]), _column(counts, entry, row_start)
        if at > row_start:
            ascending &= _column(counts, U64(at - 1), row_start) < column
        if U64(column) >= U64(counts.n_columns) or not tw.is_valid(count, tally):
            valid = False
        elif count > 0.0:
            add_at(frequencies, U64(column), 1)
            if tally.kind != tw.NOTHING:
                add_at(sums, U64(column), tw.column_term(count, U64(column), tally))
    return valid, ascending


@inlined
def extent_of(values: Array, share: Share) -> tuple[float, float]:
    """(largest, sum)."""
    largest = total = 0.0
    for entry in range(*share):
        largest = larger(largest, F64(values[U64(entry)]))
        total += F64(values[U64(entry)])
    return largest, total


@inlined
def weigh_share(
    counts: Csr,
    row: int,
    share: Share,
    extent: tuple[float, float],
    weigher: tw.Weigher,
    out: Array,
) -> float:
    """Store the weights, and return their part of the norm."""
    about = (extent[0], extent[1], weigher.floors[row if len(weigher.floors) > 1 else 0])
    row_start, total = counts.indptr[row], 0.0
    for at in range(*share):
        entry = U64(at)
        count = counts.values[entry]
        if count < len(weigher.lookup) and count == I64(count):
            weight = weigher.lookup[U64(I64(count))]
        else:
            weight = tw.local_weight(F64(count), about, weigher)
        weight *= weigher.global_weights[U64(_column(counts, entry, row_start))]
        out[entry] = weight
        total += tw.norm_term(weight, weigher.norm)
    return total


@inlined
def row_divisor(total: float, weights: Array, norm: int) -> Number:
    """``total`` is enough, unless it overflowed or underflowed. Then the row is read again."""
    if 1e-280 < total < 1e280:
        return tw.norm_from(total, norm)
    largest, total = extent_of(weights, (0, len(weights), 1))[0], 0.0
    if largest == 0.0:
        return 1.0
    for weight in weights:
        total += tw.norm_term(weight / largest, norm)
    return largest * tw.norm_from(total, norm)
