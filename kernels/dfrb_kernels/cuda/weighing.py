"""Term weights. A team of neighbouring threads takes each row, so that reads coalesce."""

from numba import cuda, float64

from dfrb_kernels.cuda.compiler import kernel
from dfrb_kernels.matrices.storage import Csr
from dfrb_kernels.scalar import term_weights as tw
from dfrb_kernels.scalar.primitives import F64, I32, U64, Array, inlined
from dfrb_kernels.serial.weighing import (
    Share,
    column_of,
    extent_of,
    row_divisor,
    weigh_share,
)

INVALID, UNSORTED = range(2)
_MOST_THREADS = 256


@inlined
def _own_share(counts: Csr, team: int) -> tuple[int, int, Share]:
    """(row, its start, share). Threads past the last row get nothing of the last."""
    row, member = divmod(cuda.grid(1), team)
    last = len(counts.indptr) - 2
    start, end = counts.indptr[min(row, last)], counts.indptr[min(row, last) + 1]
    if row > last:
        start = end
    return min(row, last), start, (start + member, end, team)


@kernel
def survey_rows(counts: Csr, team: int, tally: tw.Tally, frequencies: Array, faults: Array) -> None:
    """Blocks spread their atomics over the rows of ``frequencies``."""
    _, start, (entry, end, _) = _own_share(counts, team)
    own, is_valid, is_sorted = frequencies[cuda.blockIdx.x % len(frequencies)], True, True
    while entry < end:
        count, column = counts.values[U64(entry)], column_of(counts, U64(entry), start)
        if not (tw.is_valid(F64(count), tally) and U64(column) < U64(counts.n_columns)):
            is_valid = False
        elif count > 0:
            cuda.atomic.add(own, U64(column), I32(1))
        if entry > start and not counts.is_dense:
            is_sorted &= counts.indices[U64(entry - 1)] < column
        entry += team
    if not is_valid:
        cuda.atomic.max(faults, INVALID, 1)
    if not is_sorted:
        cuda.atomic.max(faults, UNSORTED, 1)


@kernel
def column_terms(counts: Csr, tally: tw.Tally, columns: Array, terms: Array) -> None:
    """Each valid entry's column, and its term in that column's sum."""
    entry = U64(cuda.grid(1))
    if entry < len(terms):
        count = F64(counts.values[entry])
        column = entry % U64(counts.n_columns) if counts.is_dense else U64(counts.indices[entry])
        columns[entry] = column
        terms[entry] = tw.column_term(count, column, tally) if count > 0 else 0.0


@inlined
def _over_team(parts: Array, own: float, team: int) -> tuple[float, float]:
    """The largest and the sum of a team's values. Every thread of the block must call this."""
    parts[cuda.threadIdx.x] = own
    cuda.syncthreads()
    first = cuda.threadIdx.x // team * team
    return extent_of(parts, (first, first + team, 1))


@kernel
def weigh_rows(counts: Csr, team: int, weigher: tw.Weigher, out: Array) -> None:
    parts = cuda.shared.array((3, _MOST_THREADS), float64)
    row, start, share = _own_share(counts, team)
    largest = length = 0.0
    if tw.needs_row(weigher):
        largest, length = extent_of(counts.values, share)
        largest, length = (
            _over_team(parts[0], largest, team)[0],
            _over_team(parts[1], length, team)[1],
        )
    total = weigh_share(counts, row, share, (largest, length), weigher, out)
    if weigher.norm != tw.NO_NORM:
        total = _over_team(parts[2], total, team)[1]
        divisor = row_divisor(total, out[start : share[1]], weigher.norm)
        cuda.syncthreads()  # That may have read what the others now change.
        for entry in range(*share):
            out[U64(entry)] /= divisor
