"""Kernels for sums over clusters. Each sum is one thread's, so its order is fixed."""

from numba import cuda, float64

from dfrb_kernels.cuda.compiler import kernel
from dfrb_kernels.matrices.storage import Csr, Strip
from dfrb_kernels.scalar.distances import distance_from
from dfrb_kernels.scalar.primitives import I32, U32, U64, Array, Number, inlined
from dfrb_kernels.serial.sparse_rows import row_product

SHARED_SUMS = 5888
_EVERY_LANE = 0xFFFFFFFF


@kernel
def sum_strip(strip: Strip, members: Array, runs: Array, sums: Array) -> None:
    """Fill ``sums[shuffle, run, column]``. A run is (cluster, first slot, end slot).

    Neighbouring threads read neighbouring columns of one row, and a strip stays in the L2 cache
    while every shuffle of the batch reads it.
    """
    task, column = divmod(cuda.grid(1), len(strip.centre))
    shuffle, run = divmod(task, len(runs))
    if shuffle < len(members):
        values, centre = strip.values[:, strip.start + column], strip.centre[column]
        items, total = members[shuffle, runs[run, 1] : runs[run, 2]], 0.0
        for slot in range(I32(len(items))):
            item = U32(items[U32(slot)])
            total += (values[item] - centre) * strip.scales[item]
        sums[shuffle, run, column] = total


@inlined
def _flush(sums: Array, cluster: Number, out: Array, is_squared: bool) -> None:
    """No other thread adds to ``out``. An atomic add just spares the wait for its old value."""
    total = sums[cluster]
    if total != 0.0:
        cuda.atomic.add(out, cluster, total * total if is_squared else total)
        sums[cluster] = 0.0


@inlined
def _sum_own_columns(
    columns: Csr,
    worker: int,
    n_teams: int,
    all_labels: Array,
    sums: Array,
    out: Array,
    is_squared: bool,
) -> None:
    """A worker takes one shuffle and every ``n_teams``-th column, in ``sums`` that are its own."""
    team, shuffle = divmod(worker, all_labels.shape[1])
    labels, n_clusters = all_labels[:, shuffle], I32(len(sums))
    for cluster in range(n_clusters):
        sums[U32(cluster)] = 0.0
    for column in range(team, len(columns.indptr) - 1, n_teams):
        start, end = columns.indptr[U64(column)], columns.indptr[U64(column + 1)]
        own = out[U64(team if is_squared else column), :, U64(shuffle)]
        for entry in range(start, end):
            sums[labels[U32(columns.indices[U64(entry)])]] += columns.values[U64(entry)]
        if end - start >= n_clusters:
            for cluster in range(n_clusters):
                _flush(sums, U32(cluster), own, is_squared)
        else:
            for entry in range(start, end):
                _flush(sums, labels[U32(columns.indices[U64(entry)])], own, is_squared)


@kernel
def sum_columns_near(
    columns: Csr, labels: Array, n_teams: int, n_active: int, out: Array, is_squared: bool
) -> None:
    """Given ``labels[item, shuffle]``, add each cluster's sum to ``out[column, cluster, shuffle]``.

    Or add its square to ``out[team, cluster, shuffle]``. ``n_active`` threads of a block work: as
    many as have room for their sums in shared memory.
    """
    shared = cuda.shared.array(SHARED_SUMS, float64)
    worker = cuda.blockIdx.x * n_active + cuda.threadIdx.x
    if cuda.threadIdx.x < n_active and worker < n_teams * labels.shape[1]:
        sums = shared[cuda.threadIdx.x : out.shape[1] * n_active : n_active]
        _sum_own_columns(columns, worker, n_teams, labels, sums, out, is_squared)


@kernel
def sum_columns_far(
    columns: Csr, labels: Array, n_teams: int, sums: Array, out: Array, is_squared: bool
) -> None:
    """The same for many clusters, with ``sums[cluster, worker]`` in global memory."""
    worker = cuda.grid(1)
    if worker < sums.shape[1]:
        _sum_own_columns(columns, worker, n_teams, labels, sums[:, worker], out, is_squared)


@inlined
def _over_team(own: float, team: int) -> float:
    """The sum of a team's values, for each member. Every lane of the warp must call this."""
    while team > 1:
        team >>= 1
        own += cuda.shfl_xor_sync(_EVERY_LANE, own, team)
    return own


@kernel
def sparse_own_products(rows: Csr, labels: Array, centroids: Array, out: Array) -> None:
    """``labels`` and ``out`` are [row, shuffle]."""
    row, shuffle = divmod(cuda.grid(1), labels.shape[1])
    if row < len(labels):
        out[row, shuffle] = row_product(rows, row, centroids[shuffle, labels[row, shuffle]])


@kernel
def sparse_product(rows: Csr, dense: Array, out: Array) -> None:
    row, column = divmod(cuda.grid(1), out.shape[1])
    if row < len(out):
        out[row, column] = row_product(rows, row, dense[:, column])


@kernel
def dense_residuals(rows: Array, labels: Array, centroids: Array, team: int, out: Array) -> None:
    """A team's members read neighbouring columns."""
    task, member = divmod(cuda.grid(1), team)
    row, shuffle = divmod(task, len(labels))
    total = 0.0
    if row < len(rows):
        own, centroid = rows[row], centroids[shuffle, labels[shuffle, row]]
        for column in range(I32(member), I32(len(own)), I32(team)):
            difference = own[U32(column)] - centroid[U32(column)]
            total += difference * difference
    total = _over_team(total, team)
    if row < len(rows) and member == 0:
        out[shuffle, row] = total


@kernel
def products_to_distances(products: Array, of_rows: Array, of_columns: Array) -> None:
    row, column = divmod(cuda.grid(1), len(of_columns))
    if row < len(products):
        norms = of_rows[row] + of_columns[column]
        products[row, column] = distance_from(products[row, column], norms)
