"""Measures over pairs of items."""

import math

from dfrb_kernels.scalar.primitives import Array
from gpu_dfrb.measures.facts import Stats
from gpu_dfrb.measures.registry import Undefined, measure
from gpu_dfrb.measures.table_facts import TableFacts

_TOGETHER = ("together",)
"""The pairs that share both a cluster and a class."""


@measure(needs=_TOGETHER, exact=True, two_sided=True, symmetric=True)
def rand(stats: Stats, facts: TableFacts) -> Array:
    """Share of pairs on which clusters and classes agree."""
    if facts.n_items == 1:
        return 1.0
    apart = facts.item_pairs - facts.cluster_pairs - facts.class_pairs
    return (apart + 2 * stats.together) / facts.item_pairs


@measure(needs=_TOGETHER, exact=True, two_sided=True, symmetric=True)
def ari(stats: Stats, facts: TableFacts) -> Array:
    """Adjusted Rand index (Hubert and Arabie 1985)."""
    # Python's integers are exact, and the terms cancel almost wholly on fine clusterings.
    chance, n_pairs = facts.cluster_pairs * facts.class_pairs, facts.item_pairs
    twice_most = facts.cluster_pairs + facts.class_pairs
    if twice_most * n_pairs == 2 * chance:
        return 1.0
    whole, remainder = divmod(chance, n_pairs)
    fraction = remainder / n_pairs
    return (stats.together - whole - fraction) / ((twice_most - 2 * whole) / 2 - fraction)


@measure(needs=_TOGETHER, exact=True, two_sided=True, symmetric=True)
def fowlkes_mallows(stats: Stats, facts: TableFacts) -> Array:
    """Geometric mean of pair precision and pair recall."""
    return stats.together / max(math.sqrt(facts.cluster_pairs * facts.class_pairs), 1.0)


@measure(needs=_TOGETHER, exact=True)
def pair_precision(stats: Stats, facts: TableFacts) -> Array:
    """Of the pairs in one cluster, the share that are in one class."""
    if not facts.cluster_pairs:
        raise Undefined("no two items share a cluster")
    return stats.together / facts.cluster_pairs


@measure(needs=_TOGETHER, exact=True)
def pair_recall(stats: Stats, facts: TableFacts) -> Array:
    """Of the pairs in one class, the share that are in one cluster."""
    if not facts.class_pairs:
        raise Undefined("no two items share a class")
    return stats.together / facts.class_pairs


@measure(needs=_TOGETHER, exact=True, two_sided=True, symmetric=True)
def pair_f1(stats: Stats, facts: TableFacts) -> Array:
    """Harmonic mean of pair precision and pair recall."""
    if not facts.cluster_pairs + facts.class_pairs:
        raise Undefined("no two items share a cluster or a class")
    return 2 * stats.together / (facts.cluster_pairs + facts.class_pairs)


@measure(needs=("precision_total",), exact=True, overlaps=True)
def bcubed_precision(stats: Stats, facts: TableFacts) -> Array:
    """Mean over items of the share of their cluster that is in their class."""
    return stats.precision_total / facts.item_unit


@measure(needs=("recall_total",), exact=True, overlaps=True)
def bcubed_recall(stats: Stats, facts: TableFacts) -> Array:
    """Mean over items of the share of their class that is in their cluster."""
    return stats.recall_total / facts.item_unit


@measure(needs=("precision_total", "recall_total"), two_sided=True, symmetric=True, overlaps=True)
def bcubed_f1(stats: Stats, facts: TableFacts) -> Array:
    """Harmonic mean of B-cubed precision and recall."""
    precision, recall = bcubed_precision(stats, facts), bcubed_recall(stats, facts)
    total = precision + recall  # Clusters that overlap can miss every class.
    return 2 * precision * recall / (total + (total == 0))
