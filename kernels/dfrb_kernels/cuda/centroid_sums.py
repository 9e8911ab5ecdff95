"""Kernels for sums over clusters. Floats are added atomically, so their order varies."""

from numba import cuda, float64

from dfrb_kernels.cuda.compiler import kernel
from dfrb_kernels.matrices.storage import Csr, Strip
from dfrb_kernels.scalar.primitives import U32, U64, Array, inlined
from dfrb_kernels.serial.sparse_rows import add_row, row_product

SHARED_SUMS = 5888


@kernel
def sum_strip(strip: Strip, members: Array, runs: Array, sums: Array) -> None:
    """A thread sums one column over one of ``runs``: (cluster, first slot, end slot).

    Neighbouring threads read neighbouring columns of one row, and a strip stays in the L2 cache
    while every shuffle of the batch reads it.
    """
    task, column = divmod(cuda.grid(1), len(strip.centre))
    shuffle, run = divmod(task, len(runs))
    if shuffle < len(members):
        values, items = strip.values[:, strip.start + column], members[shuffle]
        centre, total = strip.centre[column], 0.0
        for slot in range(runs[run, 1], runs[run, 2]):
            item = U32(items[U64(slot)])
            total += (values[item] - centre) * strip.scales[item]
        cuda.atomic.add(sums, (shuffle, runs[run, 0], column), total)


@inlined
def _flush(sums: Array, cluster: int, squares: Array) -> None:
    if sums[cluster] != 0.0:
        cuda.atomic.add(squares, cluster, sums[cluster] * sums[cluster])
        sums[cluster] = 0.0


@inlined
def _square_own_columns(
    columns: Csr, worker: int, n_teams: int, all_labels: Array, sums: Array, all_squares: Array
) -> None:
    """A worker takes one shuffle and every ``n_teams``-th column, in ``sums`` that are its own."""
    team, shuffle = divmod(worker, all_squares.shape[1])
    labels, squares = all_labels[:, shuffle], all_squares[:, shuffle]
    for cluster in range(len(sums)):
        sums[cluster] = 0.0
    for column in range(team, len(columns.indptr) - 1, n_teams):
        start, end = columns.indptr[column], columns.indptr[column + 1]
        for entry in range(start, end):
            sums[labels[U32(columns.indices[U64(entry)])]] += columns.values[U64(entry)]
        if end - start >= len(sums):
            for cluster in range(len(sums)):
                _flush(sums, cluster, squares)
        else:
            for entry in range(start, end):
                _flush(sums, labels[U32(columns.indices[U64(entry)])], squares)


@kernel
def square_columns_near(
    columns: Csr, labels: Array, n_teams: int, n_active: int, squares: Array
) -> None:
    """Add to ``squares[cluster, shuffle]``, given ``labels[item, shuffle]``.

    ``n_active`` threads of a block work: as many as have room for their sums in shared memory.
    """
    shared = cuda.shared.array(SHARED_SUMS, float64)
    worker = cuda.blockIdx.x * n_active + cuda.threadIdx.x
    if cuda.threadIdx.x < n_active and worker < n_teams * squares.shape[1]:
        sums = shared[cuda.threadIdx.x : len(squares) * n_active : n_active]
        _square_own_columns(columns, worker, n_teams, labels, sums, squares)


@kernel
def square_columns_far(
    columns: Csr, labels: Array, n_teams: int, sums: Array, squares: Array
) -> None:
    """The same for many clusters, with ``sums[cluster, worker]`` in global memory."""
    worker = cuda.grid(1)
    if worker < sums.shape[1]:
        _square_own_columns(columns, worker, n_teams, labels, sums[:, worker], squares)


@kernel
def add_sparse_sums(rows: Csr, labels: Array, sums: Array) -> None:
    row, shuffle = divmod(cuda.grid(1), len(labels))
    if row < labels.shape[1]:
        add_row(rows, row, sums[shuffle, labels[shuffle, row]])


@kernel
def sparse_own_products(rows: Csr, labels: Array, centroids: Array, out: Array) -> None:
    row, shuffle = divmod(cuda.grid(1), len(labels))
    if row < labels.shape[1]:
        out[shuffle, row] = row_product(rows, row, centroids[shuffle, labels[shuffle, row]])


@kernel
def sparse_product(rows: Csr, dense: Array, out: Array) -> None:
    row, column = divmod(cuda.grid(1), out.shape[1])
    if row < len(out):
        out[row, column] = row_product(rows, row, dense[:, column])


@kernel
def dense_residuals(rows: Array, labels: Array, centroids: Array, team: int, out: Array) -> None:
    """Add to ``out[shuffle, row]``. A team's members read neighbouring columns."""
    task, member = divmod(cuda.grid(1), team)
    row, shuffle = divmod(task, len(labels))
    if row < len(rows):
        centroid, total = centroids[shuffle, labels[shuffle, row]], 0.0
        for column in range(member, rows.shape[1], team):
            difference = rows[row, column] - centroid[column]
            total += difference * difference
        cuda.atomic.add(out, (shuffle, row), total)
