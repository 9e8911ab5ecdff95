"""Count one clustering against several. Four tables at a time stay in cache, and hide each other's
waits for a cell that was just raised."""

from dfrb_kernels.cpu.compiler import kernel
from dfrb_kernels.scalar.primitives import U32, U64, Array


@kernel
def cross_tables(offsets: Array, labels: Array, tables: Array) -> None:
    """Raise ``tables[j, offsets[item] + labels[j, item]]``."""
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
