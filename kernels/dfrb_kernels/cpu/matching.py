"""Match clusters to classes in a batch of tables."""

import numpy as np

from dfrb_kernels.cells import Cells
from dfrb_kernels.cpu.compiler import kernel
from dfrb_kernels.problem import Batch, Ints, StoredTables, reduction_of, starts_of
from dfrb_kernels.scalar import statistics as st
from dfrb_kernels.scalar.primitives import Array
from dfrb_kernels.serial.matching import N_WORK_COLUMNS, matched_total, share_cells


@kernel
def _match_tables(tables: StoredTables, work: Array, matched: Array) -> None:
    for table in range(len(matched)):
        starts = tables.starts[table % len(tables.starts)]
        classes = tables.classes[table % len(tables.classes)]
        matched[table] = matched_total(starts, classes, tables.counts[table], work)


@kernel
def _share_tables(kind: int, batch: Batch, tables: StoredTables, shares: Array) -> None:
    for task in range(len(shares)):
        how = reduction_of(batch, task % len(batch.shapes))
        starts = tables.starts[task % len(tables.starts)]
        classes = tables.classes[task % len(tables.classes)]
        for cluster in range(len(how.cluster_sizes)):
            share_cells(kind, cluster, starts, classes, tables.counts[task], how, shares[task])


def _match(stored: StoredTables, n_classes: int) -> Ints:
    work = np.empty((max(stored.starts.shape[1], n_classes), N_WORK_COLUMNS), stored.counts.dtype)
    matched = np.empty(len(stored.counts), np.int64)
    _match_tables(stored, work, matched)
    return matched


def add_matchings(batch: Batch, stored: StoredTables, totals: Ints) -> None:
    """To ``totals[shuffle * n_tables + table]``."""
    for kind, statistic in st.matchings_in(batch.groups):
        weights: Array = stored.counts
        if kind != st.MATCHING_COUNTS:
            weights = np.zeros(weights.shape, np.int64)
            _share_tables(kind, batch, stored, weights)
        totals[:, statistic] = _match(stored._replace(counts=weights), batch.n_classes)


def match_cells(cells: Cells, n_clusters: int, n_classes: int) -> int:
    _, classes, weights = cells.pick(np.argsort(cells.rows, kind="stable"))
    narrow: Array = weights.astype(np.int32) if weights.sum() < 2**31 else weights
    starts = starts_of(np.bincount(cells.rows))
    return _match(
        StoredTables(starts[None], classes.astype(np.int32)[None], narrow[None]), n_classes
    )[0]
