"""Term weights in two passes over a range of rows: one to check and count, and one to write."""

from dfrb_kernels.cpu.compiler import kernel
from dfrb_kernels.matrices.storage import Csr
from dfrb_kernels.scalar import term_weights as tw
from dfrb_kernels.scalar.primitives import F64, I32, I64, U64, Array, inlined
from dfrb_kernels.serial.weighing import (
    Share,
    column_of,
    extent_of,
    row_divisor,
    weigh_share,
)

_BLOCK = 2048


@inlined
def are_valid(counts: Csr, share: Share, tally: tw.Tally) -> bool:
    valid = True
    for entry in range(*share):
        valid &= tw.is_valid(F64(counts.values[U64(entry)]), tally)
    if not counts.is_dense:
        for entry in range(*share):
            valid &= U64(I64(counts.indices[U64(entry)])) < U64(counts.n_columns)
    return valid


@inlined
def count_falls(indices: Array, share: Share) -> int:
    """How many entries' columns are no higher than the previous entry's."""
    n_falls = 0
    for entry in range(*share):
        n_falls += indices[U64(entry)] <= indices[U64(entry - 1)]
    return n_falls


@inlined
def tally_share(
    counts: Csr, row_start: int, share: Share, tally: tw.Tally, frequencies: Array, sums: Array
) -> None:
    """Add valid entries to their columns' figures."""
    for entry in range(*share):
        count, column = counts.values[U64(entry)], U64(column_of(counts, U64(entry), row_start))
        frequencies[column] += I32(count > 0)
        if tally.kind != tw.NOTHING and count > 0:
            sums[column] += tw.column_term(F64(count), column, tally)


@kernel
def survey_rows(
    counts: Csr,
    first: int,
    last: int,
    tally: tw.Tally,
    frequencies: Array,
    sums: Array,
    latest: Array,
) -> tuple[bool, bool]:
    """Returns (valid, distinct). ``latest`` starts at zero, and finds repeats in unsorted rows."""
    distinct, step = (
        True,
        1 if counts.is_dense else max(1, _BLOCK * len(counts.indptr) // len(counts.values)),
    )
    for top in range(first, last, step):
        bottom = min(top + step, last)
        start, end = counts.indptr[top], counts.indptr[bottom]
        if not are_valid(counts, (start, end, 1), tally):
            return False, False
        tally_share(counts, start, (start, end, 1), tally, frequencies, sums)
        if counts.is_dense:
            continue
        n_falls = count_falls(counts.indices, (start + 1, end, 1))
        for row in range(top + 1, bottom):  # Columns may fall where a row begins.
            begins = counts.indptr[row]
            if start < begins < counts.indptr[row + 1]:
                n_falls -= count_falls(counts.indices, (begins, begins + 1, 1))
        for row in range(top, bottom if n_falls else top):
            for column in counts.indices[counts.indptr[row] : counts.indptr[row + 1]]:
                distinct &= latest[U64(column)] != row + 1
                latest[U64(column)] = row + 1
    return True, distinct


@kernel
def weigh_rows(
    counts: Csr, first: int, last: int, weigher: tw.Weigher, out: Array, indices: Array
) -> None:
    """``indices`` takes a copy of the columns, unless it is empty."""
    for row in range(first, last):
        start, end = counts.indptr[row], counts.indptr[row + 1]
        share, weights = (start, end, 1), out[start:end]
        extent = extent_of(counts.values, share) if tw.needs_row(weigher) else (0.0, 0.0)
        total = weigh_share(counts, row, share, extent, weigher, out)
        if weigher.norm != tw.NO_NORM:
            divisor = row_divisor(total, weights, weigher.norm)
            for place in range(len(weights)):
                weights[place] /= divisor
    start, end = counts.indptr[first], counts.indptr[last]
    source, target = counts.indices[start:end], indices[start:end]
    for place in range(len(target)):
        target[place] = source[place]
