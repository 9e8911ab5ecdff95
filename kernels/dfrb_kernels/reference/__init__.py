"""The NumPy back end. It compiles nothing and never imports Numba."""

import numpy as np

from dfrb_kernels.problem import (
    Codes,
    Ints,
    ItemClasses,
    Margins,
    Sampler,
    Table,
    has_several,
    slot_clusters,
    starts_of,
)
from dfrb_kernels.reference.draws import BLOCK, deal_items, draw_tables
from dfrb_kernels.reference.folding import Cells, count_keys, fold
from dfrb_kernels.scalar.bijection import grid_for

THREADED = False

_CELLS_PER_CALL = 2**22
_ITEMS_PER_CALL = 4 * BLOCK


def _fold_keys(margins: Margins, groups: int, keys: Ints, counts: Ints) -> Ints:
    rows = keys // margins.n_classes
    return fold(margins, groups, Cells(rows, keys - rows * margins.n_classes, counts))


def table_statistics(margins: Margins, groups: int, table: Table) -> Ints:
    rows = np.repeat(np.arange(margins.n_clusters), np.diff(table.starts))
    totals: Ints = fold(margins, groups, Cells(rows, table.classes, table.counts.astype(np.int64)))
    return totals.reshape(-1)


def table_sampler(margins: Margins, groups: int, seed: int) -> Sampler:
    def run(first: int, count: int) -> Ints:
        counts = draw_tables(margins, seed, first, count).reshape(-1)
        keys = np.flatnonzero(counts)
        return _fold_keys(margins, groups, keys, counts[keys].astype(np.int64))

    diagonal = min(margins.n_clusters, margins.n_classes)
    return Sampler(run, min(BLOCK // diagonal, _CELLS_PER_CALL // margins.n_cells))


def shuffle_sampler(margins: Margins, groups: int, seed: int, items: ItemClasses) -> Sampler:
    grid = grid_for(margins.n_items)
    row_keys = slot_clusters(margins.cluster_sizes).astype(np.int64) * margins.n_classes

    def run(first: int, count: int) -> Ints:
        dealt = deal_items(grid, seed, first, count).reshape(-1)
        keys = (np.arange(count)[:, None] * margins.n_cells + row_keys).reshape(-1)
        if has_several(items):
            lengths = items.starts[dealt + 1] - items.starts[dealt]
            offsets = items.starts[dealt] - starts_of(lengths)[:-1]
            keys, dealt = keys.repeat(lengths), offsets.repeat(lengths) + np.arange(lengths.sum())
        keys += items.classes[dealt]
        return _fold_keys(margins, groups, *count_keys(keys, count * margins.n_cells))

    return Sampler(run, _ITEMS_PER_CALL // margins.n_pairs)


def assignment_sampler(cluster_sizes: Ints, seed: int) -> Sampler:
    clusters = slot_clusters(cluster_sizes)
    grid = grid_for(len(clusters))

    def run(first: int, count: int) -> Codes:
        out = np.empty((count, grid.n_items), np.int32)
        np.put_along_axis(out, deal_items(grid, seed, first, count), clusters[None], axis=1)
        return out

    return Sampler(run, _ITEMS_PER_CALL // grid.n_items)
