"""Reduce a batch of tables to statistics with whole-array operations."""

from collections.abc import Callable

import numpy as np

from dfrb_kernels.cells import Cells
from dfrb_kernels.problem import Batch, Ints, fixed_nlogn
from dfrb_kernels.scalar import statistics as st

_DENSE_MATCHING_CELLS = 2**22

Matcher = Callable[[Cells, int, int], int]
"""From one table and its numbers of clusters and classes, to the weight of its best matching."""


def fold(batch: Batch, cells: Cells, match: Matcher) -> Ints:
    """Statistics as [shuffle, table, statistic]."""
    counts, starts = cells.counts, cells.starts
    rows = cells.rows[starts]
    tables = rows // batch.n_clusters
    n_tables = int(tables[-1]) + 1
    first_rows = tables.searchsorted(np.arange(n_tables))
    largest = np.maximum.reduceat(counts, starts)
    squares = np.add.reduceat(counts * counts, starts)
    row_nlogn = np.add.reduceat(fixed_nlogn(counts, batch.scales), starts)

    totals = np.zeros((n_tables, batch.n_statistics), np.int64)

    def add(first_statistic: int, terms: tuple[Ints, ...], firsts: Ints) -> None:
        for statistic, term in enumerate(terms, first_statistic):
            totals[:, statistic] = np.add.reduceat(term, firsts)

    add(st.MAJORITY, (largest, squares, row_nlogn), first_rows)
    if batch.groups:
        sizes = batch.cluster_sizes.reshape(-1)[rows % batch.cluster_sizes.size]
        present = np.diff(starts, append=len(counts))
    if batch.groups & st.BY_CLUSTER:
        row = np.add.reduceat(counts, starts), present, largest, squares, row_nlogn
        add(st.FIRST_OF_CLUSTER, st.cluster_terms(sizes, row, batch.scales), first_rows)
    if batch.groups & ~st.BY_CLUSTER:
        # A class that only pads a table has no tallies, so any size gives it terms of 0.
        class_sizes = np.resize(np.maximum(batch.class_sizes, 1), n_tables * batch.n_classes)
        classes, offsets = cells.classes, tables * batch.n_classes
        columns = offsets.repeat(present) + classes
        by_cell = counts, sizes.repeat(present), class_sizes[columns], batch.scales
    if batch.groups & st.BY_CELL:
        add(st.OVERLAP, (st.overlap_term(*by_cell),), starts[first_rows])
    if batch.groups & st.BY_CLASS:
        tallies = np.zeros((st.N_CLASS_TALLIES, len(class_sizes)), np.int64)
        np.maximum.at(tallies[st.LARGEST], columns, counts)
        np.add.at(tallies[st.SQUARED], columns, counts * counts)
        np.maximum.at(tallies[st.BEST_F], columns, st.weighted_f(*by_cell))
        if batch.groups & st.BY_COMMONEST:
            candidates = np.where(counts == largest.repeat(present), classes, batch.n_classes)
            commonest = offsets + np.minimum.reduceat(candidates, starts)
            np.add.at(tallies[st.HITS], commonest, largest)
            np.add.at(tallies[st.PREDICTED], commonest, sizes)
        terms = st.class_terms(class_sizes, tallies, batch.scales)
        add(st.FIRST_OF_CLASS, terms, np.arange(n_tables) * batch.n_classes)
    for kind, statistic in st.matchings_in(batch.groups):
        weights = counts if kind == st.MATCHING_COUNTS else st.matching_share(kind, *by_cell)
        bounds = [*starts[first_rows], len(counts)]
        for table in range(n_tables):
            own = cells._replace(counts=weights).pick(slice(bounds[table], bounds[table + 1]))
            own = own._replace(rows=own.rows - table * batch.n_clusters)
            totals[table, statistic] = match(own, batch.n_clusters, batch.n_classes)
    return totals.reshape(-1, batch.n_tables, batch.n_statistics)


def match_with_scipy(cells: Cells, n_clusters: int, n_classes: int) -> int:
    from scipy import optimize, sparse

    if n_clusters * n_classes <= _DENSE_MATCHING_CELLS:
        table = np.zeros((n_clusters, n_classes))
        table[cells.rows, cells.classes] = cells.counts
        return int(table[optimize.linear_sum_assignment(table, maximize=True)].sum())
    # SciPy matches every row and takes no zero weights: add 1, and a spare class for each cluster.
    place = cells.rows.astype(np.int32), cells.classes.astype(np.int32)
    weights = sparse.csr_array((cells.counts + 1.0, place), shape=(n_clusters, n_classes))
    weights = sparse.hstack([weights, sparse.eye_array(n_clusters)], format="csr")
    matched = sparse.csgraph.min_weight_full_bipartite_matching(weights, maximize=True)
    return int(weights[matched].sum()) - n_clusters
