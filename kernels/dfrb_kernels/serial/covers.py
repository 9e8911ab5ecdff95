"""Count one row of the table between overlapping groups, and reduce it.

``kinds[slot]`` is the kind of the item that a shuffle dealt to the slot.
"""

from typing import NamedTuple

from dfrb_kernels.problem import Covers
from dfrb_kernels.scalar.covers import gain_of, may_gain_apart
from dfrb_kernels.scalar.primitives import I64, U32, U64, Array, inlined
from dfrb_kernels.serial.folding import add_at, raise_at


class RowCounter(NamedTuple):
    """One thread's. The counts are zero between rows."""

    by_kind: Array
    by_column: Array
    seen: Array
    """With a spare place, since each slot writes to the next one."""
    values: Array
    """By kind, int64."""


@inlined
def _count_row(covers: Covers, row: int, kinds: Array, counter: RowCounter) -> int:
    """Returns how many kinds were seen."""
    n_seen, slots = I64(0), covers.slots[covers.row_starts[row] : covers.row_starts[row + 1]]
    for at in range(len(slots)):
        kind = U32(kinds[U32(slots[at])])
        before = counter.by_kind[kind]
        counter.by_kind[kind] = before + 1
        counter.seen[U64(n_seen)] = kind
        n_seen += before == 0
    for at in range(n_seen):
        kind = U32(counter.seen[at])
        for entry in range(covers.kind_starts[kind], covers.kind_starts[kind + 1]):
            counter.by_column[U32(covers.columns[U64(entry)])] += counter.by_kind[kind]
        counter.by_kind[kind] = 0
    return n_seen


@inlined
def add_pair_sums(
    covers: Covers, row: int, kinds: Array, weights: Array, counter: RowCounter, sums: Array
) -> None:
    """To ``sums[table, slot]``, add a weight for each other item in each of the slot's cells."""
    n_seen = _count_row(covers, row, kinds, counter)
    slots = covers.slots[covers.row_starts[row] : covers.row_starts[row + 1]]
    for table in range(len(weights)):
        own = weights[table, covers.row_ranks[row]]
        for at in range(n_seen):
            kind, value = U32(counter.seen[at]), I64(0)
            for entry in range(covers.kind_starts[kind], covers.kind_starts[kind + 1]):
                column = U32(covers.columns[U64(entry)])
                value += own[U64(covers.column_ranks[column])] * (counter.by_column[column] - 1)
            counter.values[kind] = value
        for at in range(len(slots)):
            slot = U32(slots[at])
            add_at(sums, (table, slot), counter.values[U32(kinds[slot])])
    for at in range(n_seen):
        kind = U32(counter.seen[at])
        for entry in range(covers.kind_starts[kind], covers.kind_starts[kind + 1]):
            counter.by_column[U32(covers.columns[U64(entry)])] = 0


@inlined
def raise_gains(
    covers: Covers, row: int, kinds: Array, scale: float, counter: RowCounter, gains: Array
) -> None:
    """Raise ``gains``, which are by row and then by column. Columns go from the largest."""
    n_seen, best = _count_row(covers, row, kinds, counter), I64(0)
    size, sizes, n_rows = covers.row_ranks[row], covers.column_ranks, len(covers.row_ranks)
    for column in range(len(sizes)):
        if not may_gain_apart(size, sizes[column], len(kinds)):
            break
        if counter.by_column[column] == 0:
            gain = gain_of(I64(0), size, sizes[column], len(kinds), scale)
            raise_at(gains, n_rows + column, gain)
            best = max(best, gain)
    for at in range(n_seen):
        kind = U32(counter.seen[at])
        for entry in range(covers.kind_starts[kind], covers.kind_starts[kind + 1]):
            column = I64(covers.columns[U64(entry)])
            shared = I64(counter.by_column[U64(column)])
            if shared > 0:
                counter.by_column[U64(column)] = 0
                gain = gain_of(shared, size, sizes[U64(column)], len(kinds), scale)
                raise_at(gains, n_rows + column, gain)
                best = max(best, gain)
    gains[row] = best
