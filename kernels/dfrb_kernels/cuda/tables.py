"""Kernels that draw tables and reduce them. A team of threads takes each task.

A task is one table of a batch in one shuffle: shuffle * n_tables + table.
"""

from numba import cuda, int64

from dfrb_kernels.cuda.compiler import kernel
from dfrb_kernels.problem import Batch, StoredTables, reduction_of
from dfrb_kernels.scalar import statistics as st
from dfrb_kernels.scalar.hypergeometric import support
from dfrb_kernels.scalar.primitives import F64, I32, I64, Array, Number, inlined
from dfrb_kernels.serial.draws import draw_cell
from dfrb_kernels.serial.folding import fold_cells, fold_class
from dfrb_kernels.serial.matching import matched_total

_N_STATISTICS = st.N_STATISTICS


@kernel
def draw_tables(
    all_starts: Array, seed: Number, first: int, team: int, unplaced: Array, counts: Array
) -> None:
    """Fill ``counts[task, cell]`` out of ``unplaced[task, class]``, the class sizes.

    Member m of a team takes rows m, m + team, ... and stays one cell behind member m - 1, so the
    team works along an anti-diagonal and no two touch one class between barriers. ``team``
    divides the block and is at most the number of classes. Neighbouring threads take the same
    cell of different tasks, whose draws take about equally long.
    """
    n_teams = cuda.blockDim.x // team
    task = cuda.blockIdx.x * n_teams + cuda.threadIdx.x % n_teams
    member = I64(cuda.threadIdx.x // n_teams)
    shuffle, table = divmod(task, len(all_starts))
    slot_starts = all_starts[table]
    n_clusters, n_classes = len(slot_starts) - 1, unplaced.shape[1]
    cluster, step = member, -member
    population = sample = 0.0
    for _ in range((n_clusters + team - 1) // team * n_classes + team - 1):
        if step >= 0 and cluster < n_clusters and task < len(counts):
            label = n_classes - 1 - step
            if step == 0:
                population = F64(slot_starts[n_clusters] - slot_starts[cluster])
                sample = F64(slot_starts[cluster + 1] - slot_starts[cluster])
            marked = F64(unplaced[task, label])
            count, highest = support((population, marked, sample))
            if count < highest:
                urn = (population, marked, sample)
                count = draw_cell(urn, seed, first + shuffle, cluster, label)
            population, sample = population - marked, sample - count
            unplaced[task, label] = I32(marked - count)
            counts[task, cluster * n_classes + label] = I32(count)
        step += 1
        if step == n_classes:
            cluster, step = cluster + team, 0
        cuda.syncthreads()


@inlined
def _clear(own: Array) -> None:
    for statistic in range(_N_STATISTICS):
        own[statistic] = 0


@inlined
def _publish(own: Array, totals: Array, task: int) -> None:
    for statistic in range(_N_STATISTICS):
        if own[statistic]:
            cuda.atomic.add(totals, (task, statistic), own[statistic])


@kernel
def fold_clusters(
    batch: Batch, tables: StoredTables, team: int, tallies: Array, totals: Array
) -> None:
    """``tallies`` has a row for each task, or one row for all."""
    own = cuda.local.array(_N_STATISTICS, int64)
    task, member = divmod(cuda.grid(1), team)
    if task >= len(totals):
        return
    classes, counts = tables.classes[task % len(tables.classes)], tables.counts[task]
    how, starts = (
        reduction_of(batch, task % len(batch.shapes)),
        tables.starts[task % len(tables.starts)],
    )
    own_tallies = tallies[task % len(tallies)]
    _clear(own)
    for cluster in range(member, len(how.cluster_sizes), team):
        start, end = starts[cluster], starts[cluster + 1]
        fold_cells(cluster, classes[start:end], counts[start:end], how, own, own_tallies)
    _publish(own, totals, task)


@kernel
def fold_classes(batch: Batch, team: int, tallies: Array, totals: Array) -> None:
    own = cuda.local.array(_N_STATISTICS, int64)
    task, member = divmod(cuda.grid(1), team)
    if task >= len(totals):
        return
    how = reduction_of(batch, task % len(batch.shapes))
    _clear(own)
    for label in range(member, len(how.class_sizes), team):
        fold_class(label, how, own, tallies[task])
    _publish(own, totals, task)


@kernel
def match_tables(tables: StoredTables, spacing: int, work: Array, totals: Array) -> None:
    """One thread in every ``spacing`` takes a table, as searches in one warp wait on each other."""
    task, member = divmod(cuda.grid(1), spacing)
    if task < len(totals) and member == 0:
        classes, counts = tables.classes[task % len(tables.classes)], tables.counts[task]
        starts = tables.starts[task % len(tables.starts)]
        totals[task, st.MATCHED] = matched_total(starts, classes, counts, work[task])
