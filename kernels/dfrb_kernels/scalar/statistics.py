"""The statistics that a contingency table is reduced to, and each one's terms.

All are int64 sums, so the order of summing cannot matter. Those that are not counts are in fixed
point: multiplied by ``Scales.item``, or by ``Scales.macro`` if their name starts with ``macro``.
"""

from typing import NamedTuple

from dfrb_kernels.scalar.logarithm import log_ratio
from dfrb_kernels.scalar.primitives import F64, I64, Number, inlined, larger, mul, select

# Groups of statistics that are computed on request. The cell statistics always are.
BY_CLUSTER, BY_CLASS, BY_CELL = 1, 2, 4
# A matching weighs a cell by its count, or by that as a share of its class, or of its larger side.
MATCHING_COUNTS, MATCHING_RECALLS, MATCHING_OVERLAPS = MATCHINGS = 8, 16, 32
BY_MATCHING = sum(MATCHINGS)
BY_COMMONEST = 64
"""With BY_CLASS: the statistics that need each cluster's commonest class."""

CELL_STATISTICS = ("majority_total", "square_total", "cell_nlogn")
CLUSTER_STATISTICS = (
    "cluster_nlogn",
    "macro_purity_total",
    "entropy_total",
    "macro_entropy_total",
    "inex_entropy_total",
    "macro_inex_entropy_total",
    "precision_total",
)
CLASS_STATISTICS = (
    "class_majority_total",
    "recall_total",
    "best_f_total",
    "inex_f1_total",
    "macro_inex_f1_total",
)
MATCHING_STATISTICS = ("matched_total", "matched_recall", "matched_overlap")
STATISTICS = (
    *CELL_STATISTICS,
    *CLUSTER_STATISTICS,
    *CLASS_STATISTICS,
    "overlap_total",
    *MATCHING_STATISTICS,
)

N_STATISTICS = len(STATISTICS)
MAJORITY, SQUARES, NLOGN, FIRST_OF_CLUSTER = range(4)
FIRST_OF_CLASS = FIRST_OF_CLUSTER + len(CLUSTER_STATISTICS)
FIRST_MATCHED = N_STATISTICS - len(MATCHINGS)
OVERLAP = FIRST_MATCHED - 1

# What is kept for each class while the clusters go by: its largest cell, its sum of squares, its
# best weighted F, and the hits and items of the clusters in which it is the commonest.
N_CLASS_TALLIES = 5
LARGEST, SQUARED, BEST_F, HITS, PREDICTED = range(N_CLASS_TALLIES)


RowSums = tuple[Number, Number, Number, Number, Number]
"""A cluster's cells summed up: (item-label pairs, classes present, largest, squares, n log n)."""

EMPTY_ROW: RowSums = (I64(0),) * 5


class Scales(NamedTuple):
    """Powers of two that stand for 1 in sums over items, and over clusters or classes."""

    item: float
    macro: float


@inlined
def fixed(value: Number, scale: Number) -> Number:
    return I64(mul(value, scale) + 0.5)


@inlined
def nlogn(count: Number, scale: Number) -> Number:
    return fixed(mul(F64(count), log_ratio(larger(F64(count), 1.0), 1.0)), scale)


@inlined
def add_cell(row: RowSums, count: Number, cell_nlogn: Number) -> RowSums:
    pairs, present, largest, squares, total_nlogn = row
    return (
        pairs + count,
        present + I64(count > 0),
        larger(largest, count),
        squares + count * count,
        total_nlogn + cell_nlogn,
    )


@inlined
def weighted_f(count: Number, cluster_size: Number, class_size: Number, scales: Scales) -> Number:
    """A class's size times its F score against a cluster."""
    score = F64(count + count) / (F64(cluster_size) + F64(class_size))
    return fixed(mul(F64(class_size), score), scales.item)


def matchings_in(groups: int) -> list[tuple[int, int]]:
    """Each that is wanted, with its statistic's number."""
    return [(kind, at) for at, kind in enumerate(MATCHINGS, FIRST_MATCHED) if groups & kind]


@inlined
def overlap(count: Number, cluster_size: Number, class_size: Number) -> Number:
    """Of a cell's items: their element-centric similarity (Gates, Wood, Hetrick and Ahn 2019)."""
    return F64(count) / F64(larger(cluster_size, class_size))


@inlined
def overlap_term(count: Number, cluster_size: Number, class_size: Number, scales: Scales) -> Number:
    return fixed(mul(F64(count), overlap(count, cluster_size, class_size)), scales.item)


@inlined
def matching_scale(scales: Scales) -> float:
    """What stands for 1 in a matching of shares. SciPy's floats can hold their sums."""
    return mul(scales.macro, 1 / 512)


@inlined
def matching_share(
    kind: int, count: Number, cluster_size: Number, class_size: Number, scales: Scales
) -> Number:
    share = overlap(count, select(kind == MATCHING_RECALLS, I64(0), I64(cluster_size)), class_size)
    return fixed(share, matching_scale(scales))


@inlined
def cluster_terms(size: Number, row: RowSums, scales: Scales) -> tuple[Number, ...]:
    """One cluster's terms of CLUSTER_STATISTICS."""
    pairs, present, largest, squares, cell_nlogn = row
    items, own_nlogn = F64(size), nlogn(pairs, scales.item)
    entropy = F64(own_nlogn - cell_nlogn) / mul(F64(pairs), scales.item)
    inex_entropy = entropy / log_ratio(larger(F64(present), 2.0), 1.0)
    return (
        own_nlogn,
        fixed(F64(largest) / items, scales.macro),
        fixed(mul(items, entropy), scales.item),
        fixed(entropy, scales.macro),
        fixed(mul(items, inex_entropy), scales.item),
        fixed(inex_entropy, scales.macro),
        fixed(F64(squares) / items, scales.item),
    )


@inlined
def recall_term(squares: Number, size: Number, scales: Scales) -> Number:
    return fixed(F64(squares) / F64(size), scales.item)


@inlined
def class_terms(size: Number, tallies: Number, scales: Scales) -> tuple[Number, ...]:
    """One class's terms of CLASS_STATISTICS."""
    hits, predicted = tallies[HITS], tallies[PREDICTED]
    return (
        I64(tallies[LARGEST]),
        recall_term(tallies[SQUARED], size, scales),
        I64(tallies[BEST_F]),
        weighted_f(hits, predicted, size, scales),
        fixed(F64(hits + hits) / (F64(predicted) + F64(size)), scales.macro),
    )
