"""The Numba back end. Each call runs on one thread, without the GIL."""

import numpy as np

from dfrb_kernels import reference
from dfrb_kernels.cpu import shuffling, tables
from dfrb_kernels.cpu.matching import match_tables
from dfrb_kernels.problem import (
    Codes,
    Ints,
    ItemClasses,
    Margins,
    Sampler,
    Table,
    dense_layout,
    slot_clusters,
)
from dfrb_kernels.scalar.bijection import grid_for
from dfrb_kernels.scalar.statistics import BY_MATCHING, N_STATISTICS
from dfrb_kernels.serial.matching import N_WORK_COLUMNS

THREADED = True

# Some tens of milliseconds a call: long beside its overhead, short for Ctrl-C and the progress bar.
_CELLS_PER_CALL = 2**21
_ITEMS_PER_CALL = 2**23


def _match(margins: Margins, batch: Table, totals: Ints) -> None:
    work = np.empty((max(margins.n_clusters, margins.n_classes), N_WORK_COLUMNS), np.int32)
    match_tables(batch, work, totals)


def table_statistics(margins: Margins, groups: int, table: Table) -> Ints:
    # One table's sums are not worth loading another kernel for. Its matching is.
    totals = reference.table_statistics(margins, groups & ~BY_MATCHING, table)
    if groups & BY_MATCHING:
        _match(margins, Table._make(array[None] for array in table), totals[None])
    return totals


def table_sampler(margins: Margins, groups: int, seed: int) -> Sampler:
    how = margins.reduction(groups)
    n_kept = margins.n_cells if groups & BY_MATCHING else 0

    def run(first: int, count: int) -> Ints:
        totals = np.zeros((count, N_STATISTICS), np.int64)
        counts = np.empty((count, n_kept), np.int32)
        scratch = tables.Scratch.allocate(margins.n_classes)
        tables.draw_tables(how, np.uint64(seed), first, scratch, totals, counts)
        if n_kept:
            starts, classes = dense_layout(margins)
            _match(margins, Table(starts[None], classes[None], counts), totals)
        return totals

    return Sampler(run, _CELLS_PER_CALL // margins.n_cells, granule=tables.LANES)


def shuffle_sampler(margins: Margins, groups: int, seed: int, items: ItemClasses) -> Sampler:
    how, grid = margins.reduction(groups), grid_for(margins.n_items)
    # One width, so that the kernel is compiled once.
    items = items._replace(classes=items.classes.astype(np.int32, copy=False))

    def run(first: int, count: int) -> Ints:
        totals = np.zeros((count, N_STATISTICS), np.int64)
        n_kept = count if groups & BY_MATCHING else 0
        classes, counts = np.empty((2, n_kept, min(margins.n_pairs, margins.n_cells)), np.int32)
        kept = Table(np.zeros((n_kept, margins.n_clusters + 1), np.int64), classes, counts)
        dealer = shuffling.Dealer.allocate(grid, seed)
        counter = shuffling.Counter.allocate(margins.n_classes)
        shuffling.shuffle_items(how, items, first, dealer, counter, totals, kept)
        if n_kept:
            _match(margins, kept, totals)
        return totals

    return Sampler(run, _ITEMS_PER_CALL // (margins.n_pairs + 100))


def assignment_sampler(cluster_sizes: Ints, seed: int) -> Sampler:
    clusters = slot_clusters(cluster_sizes)
    grid = grid_for(len(clusters))

    def run(first: int, count: int) -> Codes:
        out = np.empty((count, grid.n_items), np.int32)
        shuffling.assign_items(clusters, first, shuffling.Dealer.allocate(grid, seed), out)
        return out

    return Sampler(run, _ITEMS_PER_CALL // (grid.n_items + 100))
