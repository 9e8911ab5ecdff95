"""Sums over pairs of items. Neighbouring threads take one row under different shuffles.

So they read one value, and neighbouring labels of ``lanes[item, shuffle]``.
"""

from numba import cuda

from dfrb_kernels.cuda.compiler import kernel
from dfrb_kernels.matrices.storage import DENSE, Pairs
from dfrb_kernels.scalar.primitives import F64, I64, U32, U64, Array, inlined
from dfrb_kernels.serial.pairs import first_counted, whole_weight


@kernel
def sum_matches(pairs: Pairs, lanes: Array, squared: bool, out: Array) -> None:
    row, shuffle = divmod(cuda.grid(1), out.shape[1])
    if row >= len(out):
        return
    labels, entry, end = lanes[:, shuffle], first_counted(pairs, row), pairs.ends[row]
    own, offset, total = labels[pairs.first_row + row], pairs.first_row + row + 1 - entry, 0.0
    while entry < end:
        other = entry + offset if pairs.layout == DENSE else I64(pairs.indices[U64(entry)])
        if labels[U64(other)] == own:
            value = F64(pairs.values[U64(entry)])
            total += value * value if squared else value
        entry += 1
    out[row, shuffle] = total


@kernel
def count_edges(pairs: Pairs, lanes: Array, scale: float, tables: Array) -> None:
    """Add to ``tables[cluster, cluster, shuffle]``, in integers."""
    row, shuffle = divmod(cuda.grid(1), lanes.shape[1])
    if row >= len(pairs.starts):
        return
    item, labels = pairs.first_row + row, lanes[:, shuffle]
    cells = tables[labels[item], :, shuffle]
    for entry in range(first_counted(pairs, row), pairs.ends[row]):
        other = pairs.indices[U64(entry)]
        if other != item:
            weight = whole_weight(pairs.values[U64(entry)], scale)
            cuda.atomic.add(cells, labels[U64(other)], weight)


@inlined
def _simpson(pairs: Pairs, row: int, labels: Array, shares: Array) -> float:
    """The sum of the squares of each cluster's share of a row. ``shares`` is zero between rows."""
    total = 0.0
    for entry in range(pairs.starts[row], pairs.ends[row]):
        shares[U32(labels[U64(pairs.indices[U64(entry)])])] += pairs.values[U64(entry)]
    for entry in range(pairs.starts[row], pairs.ends[row]):
        cluster = U32(labels[U64(pairs.indices[U64(entry)])])
        total += shares[cluster] * shares[cluster]
        shares[cluster] = 0.0
    return total


@kernel
def fill_simpsons(pairs: Pairs, lanes: Array, shares: Array, out: Array) -> None:
    """A worker takes every so many rows of one shuffle, in ``shares[cluster, worker]``."""
    worker = cuda.grid(1)
    if worker < shares.shape[1]:
        first, shuffle = divmod(worker, out.shape[1])
        for row in range(first, len(out), shares.shape[1] // out.shape[1]):
            out[row, shuffle] = _simpson(pairs, row, lanes[:, shuffle], shares[:, worker])
