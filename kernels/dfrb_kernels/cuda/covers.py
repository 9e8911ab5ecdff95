"""Kernels for overlapping groups. A thread takes rows in turn, with a counter of its own.

Neighbouring threads take one row of different shuffles, so they read the same slots, and their
kinds and counters lie side by side.
"""

from numba import cuda

from dfrb_kernels.cuda.compiler import kernel
from dfrb_kernels.problem import Covers
from dfrb_kernels.scalar.primitives import Array, inlined
from dfrb_kernels.serial.covers import RowCounter, add_pair_sums, raise_gains


@inlined
def _own(counters: RowCounter, thread: int) -> RowCounter:
    by_kind, by_column, seen, values = counters
    return RowCounter(by_kind[:, thread], by_column[:, thread], seen[:, thread], values[:, thread])


@kernel
def sum_cover_pairs(
    covers: Covers, kinds: Array, weights: Array, counters: RowCounter, sums: Array
) -> None:
    """``kinds`` is [slot, shuffle], and ``sums`` [table, slot, shuffle]."""
    thread, n_threads, count = cuda.grid(1), counters.seen.shape[1], kinds.shape[1]
    if thread < n_threads:
        counter, shuffle = _own(counters, thread), thread % count
        for row in range(thread // count, len(covers.row_ranks), n_threads // count):
            add_pair_sums(covers, row, kinds[:, shuffle], weights, counter, sums[:, :, shuffle])


@kernel
def find_cover_gains(
    covers: Covers, kinds: Array, scale: float, counters: RowCounter, gains: Array
) -> None:
    """``gains`` is [row and then column, shuffle]."""
    thread, n_threads, count = cuda.grid(1), counters.seen.shape[1], kinds.shape[1]
    if thread < n_threads:
        counter, shuffle = _own(counters, thread), thread % count
        for row in range(thread // count, len(covers.row_ranks), n_threads // count):
            raise_gains(covers, row, kinds[:, shuffle], scale, counter, gains[:, shuffle])
