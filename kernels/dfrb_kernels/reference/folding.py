"""Reduce a batch of tables to statistics with whole-array operations."""

import numpy as np

from dfrb_kernels.cells import Cells
from dfrb_kernels.problem import (
    Ints,
    Margins,
    Reduction,
)
from dfrb_kernels.scalar import statistics as st

_DENSE_MATCHING_CELLS = 2**22


def fold(margins: Margins, groups: int, cells: Cells) -> Ints:
    """Statistics as [shuffle, statistic]."""
    how, (rows, _, counts) = margins.reduction(groups), cells
    starts = cells.starts
    n_tables = len(starts) // margins.n_clusters
    nlogn = margins.nlogn(counts)
    largest = np.maximum.reduceat(counts, starts)
    squares, row_nlogn = np.add.reduceat(counts * counts, starts), np.add.reduceat(nlogn, starts)

    totals = np.zeros((n_tables, st.N_STATISTICS), np.int64)

    def add(first_statistic: int, terms: tuple[Ints, ...]) -> None:
        for statistic, term in enumerate(terms, first_statistic):
            totals[:, statistic] = term.reshape(n_tables, -1).sum(axis=1)

    add(st.MAJORITY, (largest, squares, row_nlogn))
    if groups & st.BY_CLUSTER:
        pairs, present = np.add.reduceat(counts, starts), np.diff(starts, append=len(rows))
        row = pairs, present, largest, squares, row_nlogn
        sizes = np.tile(how.cluster_sizes, n_tables)
        add(st.FIRST_OF_CLUSTER, st.cluster_terms(sizes, row, how.scales))
    if groups & st.BY_CLASS:
        tallies = _class_tallies(how, cells, starts, largest)
        add(st.FIRST_OF_CLASS, st.class_terms(how.class_sizes, tallies, how.scales))
    if groups & st.BY_MATCHING:
        bounds = [*starts[:: margins.n_clusters], len(rows)]
        for table in range(n_tables):
            own = Cells(*(array[bounds[table] : bounds[table + 1]] for array in cells))
            totals[table, st.MATCHED] = _matched_total(margins, own)
    return totals


def _class_tallies(how: Reduction, cells: Cells, starts: Ints, largest: Ints) -> Ints:
    """Tallies as [tally, shuffle, class]."""
    rows, classes, counts = cells
    n_clusters, n_classes = len(how.cluster_sizes), len(how.class_sizes)
    n_tables = len(starts) // n_clusters
    sizes, offsets = np.tile(how.cluster_sizes, n_tables), rows // n_clusters * n_classes
    columns = offsets + classes
    scores = st.weighted_f(counts, sizes[rows], how.class_sizes[classes], how.scales)
    candidates = np.where(counts == largest[rows], classes, n_classes)
    commonest = offsets[starts] + np.minimum.reduceat(candidates, starts)

    tallies = np.zeros((st.N_CLASS_TALLIES, n_tables * n_classes), np.int64)
    np.maximum.at(tallies[st.LARGEST], columns, counts)
    np.add.at(tallies[st.SQUARED], columns, counts * counts)
    np.maximum.at(tallies[st.BEST_F], columns, scores)
    np.add.at(tallies[st.HITS], commonest, largest)
    np.add.at(tallies[st.PREDICTED], commonest, sizes)
    return tallies.reshape(st.N_CLASS_TALLIES, n_tables, n_classes)


def _matched_total(margins: Margins, cells: Cells) -> int:
    from scipy import optimize, sparse

    n_clusters, n_classes = margins.n_clusters, margins.n_classes
    clusters = cells.rows % n_clusters
    if margins.n_cells <= _DENSE_MATCHING_CELLS:
        table = np.zeros((n_clusters, n_classes))
        table[clusters, cells.classes] = cells.counts
        return int(table[optimize.linear_sum_assignment(table, maximize=True)].sum())
    # SciPy matches every row and takes no zero weights: add 1, and a spare class for each cluster.
    place = clusters.astype(np.int32), cells.classes.astype(np.int32)
    weights = sparse.csr_array((cells.counts + 1.0, place), shape=(n_clusters, n_classes))
    weights = sparse.hstack([weights, sparse.eye_array(n_clusters)], format="csr")
    matched = sparse.csgraph.min_weight_full_bipartite_matching(weights, maximize=True)
    return int(weights[matched].sum()) - n_clusters
