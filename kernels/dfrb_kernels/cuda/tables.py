"""Kernels that draw tables and reduce them. A team of threads takes each task.

A task is one table of a batch in one shuffle: shuffle * n_tables + table.
"""

from functools import partial

from numba import cuda, int64

from dfrb_kernels.cuda.compiler import keep_out_of_line, kernel
from dfrb_kernels.cuda.screening import screen_cell
from dfrb_kernels.problem import Batch, StoredTables, reduction_of
from dfrb_kernels.scalar import statistics as st
from dfrb_kernels.scalar.hypergeometric import Urn
from dfrb_kernels.scalar.primitives import F64, I32, U32, Array, Number, inlined
from dfrb_kernels.scalar.screening import UNSURE
from dfrb_kernels.serial.draws import draw_cell
from dfrb_kernels.serial.folding import fold_cells, fold_class
from dfrb_kernels.serial.matching import matched_total, share_cells

_N_STATISTICS = st.N_STATISTICS


@inlined
def _draw_exactly(urn: Urn, seed: Number, shuffle: int, cluster: int, label: int) -> Number:
    keep_out_of_line()  # It is rare, and would otherwise spill the screen's registers.
    return I32(draw_cell((F64(urn[0]), F64(urn[1]), F64(urn[2])), seed, shuffle, cluster, label))


@partial(kernel, launch_bounds=(256, 3))
def draw_tables(
    all_starts: Array, seed: Number, first: int, team: int, unplaced: Array, counts: Array
) -> None:
    """Fill ``counts[cell, task]`` out of ``unplaced[class, task]``, the class sizes.

    Member m of a team takes rows m, m + team, ... and stays one cell behind member m - 1, so the
    team works along an anti-diagonal and no two touch one class between barriers. ``team``
    divides the block and is at most the number of classes. Neighbouring threads take the same
    cell of different tasks, whose draws take about equally long.
    """
    n_teams = I32(cuda.blockDim.x // team)
    task = I32(cuda.blockIdx.x * n_teams + cuda.threadIdx.x % n_teams)
    member = I32(cuda.threadIdx.x // n_teams)
    shuffle, table = I32(first + task // len(all_starts)), U32(task % len(all_starts))
    n_clusters, n_classes = I32(all_starts.shape[1] - 1), I32(len(unplaced))
    cluster, step = member, I32(-member)
    population = sample = I32(0)
    for _ in range(I32((n_clusters + team - 1) // team * n_classes + team - 1)):
        if step >= 0 and cluster < n_clusters and task < counts.shape[1]:
            label = U32(n_classes - 1 - step)
            if step == 0:
                start = all_starts[table, U32(cluster)]
                population = I32(all_starts[table, U32(n_clusters)] - start)
                sample = I32(all_starts[table, U32(cluster + 1)] - start)
            marked = unplaced[label, U32(task)]
            count = I32(min(sample, marked))
            if count > max(sample + marked - population, 0):
                urn = population, marked, sample
                count = screen_cell(urn, seed, shuffle, cluster, label)
                if count == UNSURE:
                    count = _draw_exactly(urn, seed, shuffle, cluster, label)
            population, sample = I32(population - marked), I32(sample - count)
            unplaced[label, U32(task)] = marked - count
            counts[U32(cluster * n_classes + label), U32(task)] = count
        step = I32(step + 1)
        if step == n_classes:
            cluster, step = I32(cluster + team), I32(0)
        if team > 1:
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
    if cuda.grid(1) >= team * len(totals):
        return
    task, member = divmod(cuda.grid(1), team)
    if tables.counts.strides[0] < tables.counts.strides[1]:  # Neighbours read neighbouring cells.
        member, task = divmod(cuda.grid(1), len(totals))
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
def share_tables(kind: int, batch: Batch, tables: StoredTables, shares: Array) -> None:
    """A thread takes a cluster of a task."""
    cluster, task = divmod(cuda.grid(1), len(shares))
    how = reduction_of(batch, task % len(batch.shapes))
    if cluster < len(how.cluster_sizes):
        classes, counts = tables.classes[task % len(tables.classes)], tables.counts[task]
        starts = tables.starts[task % len(tables.starts)]
        share_cells(kind, cluster, starts, classes, counts, how, shares[task])


@kernel
def match_tables(
    tables: StoredTables, spacing: int, work: Array, statistic: int, totals: Array
) -> None:
    """One thread in every ``spacing`` takes a table, as searches in one warp wait on each other."""
    task, member = divmod(cuda.grid(1), spacing)
    if task < len(totals) and member == 0:
        classes, counts = tables.classes[task % len(tables.classes)], tables.counts[task]
        starts = tables.starts[task % len(tables.starts)]
        totals[task, statistic] = matched_total(starts, classes, counts, work[task])
