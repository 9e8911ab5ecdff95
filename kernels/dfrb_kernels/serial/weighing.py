"""One thread's share of a row: the entries ``start, start + step, ...`` before ``end``."""

from dfrb_kernels.matrices.storage import Csr
from dfrb_kernels.scalar import term_weights as tw
from dfrb_kernels.scalar.primitives import F64, I64, U64, Array, Number, inlined, larger

Share = tuple[int, int, int]
"""(start, end, step)."""


@inlined
def column_of(counts: Csr, entry: Number, row_start: int) -> Number:
    return I64(entry) - row_start if counts.is_dense else I64(counts.indices[entry])


@inlined
def extent_of(values: Array, share: Share) -> tuple[float, float]:
    """(largest, sum)."""
    largest = total = 0.0
    for entry in range(*share):
        largest = larger(largest, F64(values[U64(entry)]))
        total += F64(values[U64(entry)])
    return largest, total


@inlined
def _store(local: float, entry: Number, column: Number, weigher: tw.Weigher, out: Array) -> float:
    weight = local * weigher.global_weights[U64(column)]
    out[entry] = weight
    return tw.norm_term(weight, weigher.norm)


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
    if tw.takes_logs(weigher):
        for at in range(*share):
            entry = U64(at)
            count = counts.values[entry]
            if count < len(weigher.lookup) and count == I64(count):
                local = weigher.lookup[U64(I64(count))]
            else:
                local = tw.local_weight(F64(count), about, weigher)
            total += _store(local, entry, column_of(counts, entry, row_start), weigher, out)
    else:  # In a loop of their own, the divisions vectorise.
        for at in range(*share):
            out[U64(at)] = tw.plain_weight(F64(counts.values[U64(at)]), about, weigher)
        for at in range(*share):
            total += _store(
                out[U64(at)], U64(at), column_of(counts, U64(at), row_start), weigher, out
            )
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
