"""Add a table's rows, then its classes, to its statistics."""

from dfrb_kernels.problem import Reduction
from dfrb_kernels.scalar import statistics as st
from dfrb_kernels.scalar.primitives import I64, U64, Array, Number, inlined


def add_at(array: Array, index: Number, value: Number) -> None:
    """Atomic under CUDA, where threads share the array."""
    array[index] += value


def raise_at(array: Array, index: Number, value: Number) -> None:
    """Atomic under CUDA, where threads share the array."""
    array[index] = max(array[index], value)


@inlined
def add_count(row: st.RowSums, count: Number, how: Reduction) -> st.RowSums:
    if count < len(how.nlogn_lookup):
        return st.add_cell(row, I64(count), how.nlogn_lookup[U64(count)])
    return st.add_cell(row, I64(count), st.nlogn(count, how.scales.item))


@inlined
def fold_rows(size: int, row: st.RowSums, times: int, how: Reduction, totals: Array) -> None:
    """Add so many like clusters to ``totals``, which no other thread may share."""
    totals[st.MAJORITY] += times * row[2]
    totals[st.SQUARES] += times * row[3]
    totals[st.NLOGN] += times * row[4]
    if how.groups & st.BY_CLUSTER:
        terms = st.cluster_terms(size, row, how.scales)
        for term in range(len(terms)):
            totals[st.FIRST_OF_CLUSTER + term] += times * terms[term]


@inlined
def fold_row(cluster: int, row: st.RowSums, how: Reduction, totals: Array) -> None:
    fold_rows(how.cluster_sizes[cluster], row, 1, how, totals)


@inlined
def fold_cells(
    cluster: int, classes: Array, counts: Array, how: Reduction, totals: Array, tallies: Array
) -> None:
    """Add one cluster from its cells, which may be empty and in any order."""
    row = st.EMPTY_ROW
    for cell in range(len(counts)):
        row = add_count(row, counts[cell], how)
    fold_row(cluster, row, how, totals)
    if how.groups & (st.BY_CLASS | st.BY_CELL):
        fold_by_class(cluster, classes, counts, row[2], how, totals, tallies)


@inlined
def fold_by_class(
    cluster: int,
    classes: Array,
    counts: Array,
    largest: int,
    how: Reduction,
    totals: Array,
    tallies: Array,
) -> None:
    """What needs to know the class of each of a cluster's cells."""
    if how.groups & st.BY_CLASS:
        _tally_classes(cluster, classes, counts, largest, how, tallies)
    if how.groups & st.BY_CELL:
        for cell in range(len(counts)):
            if counts[cell] > 0:
                sizes = how.cluster_sizes[cluster], how.class_sizes[classes[cell]]
                totals[st.OVERLAP] += st.overlap_term(counts[cell], sizes[0], sizes[1], how.scales)


@inlined
def _tally_classes(
    cluster: int, classes: Array, counts: Array, largest: int, how: Reduction, tallies: Array
) -> None:
    size = how.cluster_sizes[cluster]
    commonest = len(how.class_sizes)
    for cell in range(len(counts)):
        count = I64(counts[cell])
        if count > 0:
            label = I64(classes[cell])
            score = st.weighted_f(count, size, how.class_sizes[label], how.scales)
            raise_at(tallies, (label, st.LARGEST), count)
            add_at(tallies, (label, st.SQUARED), count * count)
            raise_at(tallies, (label, st.BEST_F), score)
            if count == largest and label < commonest:
                commonest = label
    if how.groups & st.BY_COMMONEST:
        add_at(tallies, (commonest, st.HITS), largest)
        add_at(tallies, (commonest, st.PREDICTED), size)


@inlined
def fold_class(label: int, how: Reduction, totals: Array, tallies: Array) -> None:
    """Add one class, once every row is in, and clear its tallies for the next table."""
    terms = st.class_terms(how.class_sizes[label], tallies[label], how.scales)
    for term in range(len(terms)):
        totals[st.FIRST_OF_CLASS + term] += terms[term]
    for tally in range(st.N_CLASS_TALLIES):
        tallies[label, tally] = 0
