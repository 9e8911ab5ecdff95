"""Reduce the tables between overlapping groups, a row at a time."""

import numpy as np

from dfrb_kernels.cpu.compiler import kernel
from dfrb_kernels.problem import Covers
from dfrb_kernels.scalar.primitives import Array
from dfrb_kernels.serial.covers import RowCounter, add_pair_sums, raise_gains


def counter_for(covers: Covers) -> RowCounter:
    n_kinds = len(covers.kind_starts)
    by_kind, seen = np.zeros((2, n_kinds), np.int32)
    by_column = np.zeros(len(covers.column_ranks), np.int32)
    return RowCounter(by_kind, by_column, seen, np.empty(n_kinds, np.int64))


@kernel
def sum_pairs(
    covers: Covers, kinds: Array, weights: Array, counter: RowCounter, sums: Array
) -> None:
    for shuffle in range(len(kinds)):
        for row in range(len(covers.row_ranks)):
            add_pair_sums(covers, row, kinds[shuffle], weights, counter, sums[shuffle])


@kernel
def find_gains(
    covers: Covers, kinds: Array, scale: float, counter: RowCounter, gains: Array
) -> None:
    for shuffle in range(len(kinds)):
        for row in range(len(covers.row_ranks)):
            raise_gains(covers, row, kinds[shuffle], scale, counter, gains[shuffle])
