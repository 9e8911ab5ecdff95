"""Count given clusterings against each other."""

from dfrb_kernels.cpu.compiler import kernel
from dfrb_kernels.problem import Reduction
from dfrb_kernels.scalar import statistics as st
from dfrb_kernels.scalar.primitives import U32, U64, Array, inlined
from dfrb_kernels.serial.folding import add_count, fold_row


@kernel
def count_pairs(rows: Array, columns: Array, table: Array) -> None:
    for item in range(len(rows)):
        table[U32(rows[item]), U32(columns[item])] += 1


@inlined
def _gather(sizes: Array, how: Reduction) -> st.RowSums:
    """Move the positive ones to the front, and sum them up."""
    sums = st.EMPTY_ROW
    for size in sizes:
        sizes[sums[1]] = size
        sums = add_count(sums, size, how)
    return sums


@kernel
def sum_table(table: Array, lookup: Array, scale: float, out: Array) -> tuple[int, ...]:
    """Fill ``out``, which is zero, with the cell statistics, the rows' sizes and the columns'.

    Returns how many rows and columns have items, and then the sums over their sizes.
    """
    rows, columns = out[st.FIRST_OF_CLUSTER :][: len(table)], out[-table.shape[1] :]
    how = Reduction(rows, columns, lookup, st.Scales(scale, scale), 0)
    for row in range(len(table)):
        sums = st.EMPTY_ROW
        for column in range(len(columns)):
            columns[column] += table[row, column]
            sums = add_count(sums, table[row, column], how)
        rows[row] = sums[0]
        fold_row(row, sums, how, out)
    by_row, by_column = _gather(rows, how), _gather(columns, how)
    whole = add_count(st.EMPTY_ROW, by_row[0], how)
    return by_row[1], by_column[1], whole[4], by_column[4], by_row[4], by_column[3], by_row[3]


@kernel
def cross_tables(offsets: Array, labels: Array, tables: Array) -> None:
    """Raise ``tables[j, offsets[item] + labels[j, item]]``.

    Four tables at a time stay in cache, and hide each other's waits for a cell just raised.
    """
    n_whole = len(labels) // 4 * 4
    for j in range(0, n_whole, 4):
        a, b, c, d = labels[j], labels[j + 1], labels[j + 2], labels[j + 3]
        w, x, y, z = tables[j], tables[j + 1], tables[j + 2], tables[j + 3]
        for item in range(len(offsets)):
            offset = U64(offsets[item])
            p, q, r, s = U64(a[item]), U64(b[item]), U64(c[item]), U64(d[item])
            w[offset + p] += 1
            x[offset + q] += 1
            y[offset + r] += 1
            z[offset + s] += 1
    for j in range(n_whole, len(labels)):
        a, w = labels[j], tables[j]
        for item in range(len(offsets)):
            w[U64(offsets[item]) + U64(a[item])] += 1


@kernel
def add_cell_values(offsets: Array, labels: Array, values: Array, sums: Array) -> None:
    for j in range(len(labels)):
        own, table = labels[j], values[j]
        for item in range(len(offsets)):
            sums[item] += table[U32(offsets[item] + own[item])]
