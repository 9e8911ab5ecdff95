"""Term weights in two passes over a range of rows: one to check and count, and one to write."""

from dfrb_kernels.cpu.compiler import kernel
from dfrb_kernels.matrices.storage import Csr
from dfrb_kernels.scalar import term_weights as tw
from dfrb_kernels.scalar.primitives import U64, Array
from dfrb_kernels.serial.weighing import extent_of, row_divisor, survey_share, weigh_share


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
    distinct = True
    for row in range(first, last):
        start, end = counts.indptr[row], counts.indptr[row + 1]
        valid, ascending = survey_share(counts, start, (start, end, 1), tally, frequencies, sums)
        if not valid:
            return False, False
        if not ascending:
            for column in counts.indices[start:end]:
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
        source, target = counts.indices[start:end], indices[start:end]
        for place in range(len(target)):
            target[place] = source[place]
