"""Measures made of entropies. Differences are taken in integers, where they are exact."""

import math

import numpy as np

from dfrb_kernels.scalar.primitives import Array
from gpu_dfrb.measures.facts import Stats
from gpu_dfrb.measures.registry import measure
from gpu_dfrb.measures.table_facts import TableFacts

_NLOGN = ("cell_nlogn", "cluster_nlogn")


def _class_entropy(facts: TableFacts) -> int:
    return facts.total_nlogn - facts.class_nlogn


def _cluster_entropy(stats: Stats, facts: TableFacts) -> Array:
    return facts.total_nlogn - stats.cluster_nlogn


def _shared(stats: Stats, facts: TableFacts) -> Array:
    return np.maximum(_class_entropy(facts) - (stats.cluster_nlogn - stats.cell_nlogn), 0)


def _log_classes(facts: TableFacts) -> float:
    return math.log(max(facts.n_classes, 2))  # With one class every entropy is 0.


@measure(needs=("entropy_total",), greater_is_better=False, several_labels=True, exact=True)
def entropy(stats: Stats, facts: TableFacts) -> Array:
    """Each cluster's class entropy over ln(classes), weighted by size."""
    return stats.entropy_total / facts.item_unit / _log_classes(facts)


@measure(needs=("macro_entropy_total",), greater_is_better=False, several_labels=True, exact=True)
def macro_entropy(stats: Stats, facts: TableFacts) -> Array:
    """Entropy with every cluster weighing the same."""
    return stats.macro_entropy_total / facts.cluster_unit / _log_classes(facts)


@measure(needs=("entropy_total",), several_labels=True, exact=True)
def negentropy(stats: Stats, facts: TableFacts) -> Array:
    """One minus entropy."""
    return 1.0 - entropy(stats, facts)


@measure(needs=("inex_entropy_total",), greater_is_better=False, several_labels=True)
def inex_entropy(stats: Stats, facts: TableFacts) -> Array:
    """ClusterEval's entropy: each cluster's over the log of the classes present in it."""
    return stats.inex_entropy_total / facts.item_unit


@measure(needs=("macro_inex_entropy_total",), greater_is_better=False, several_labels=True)
def inex_macro_entropy(stats: Stats, facts: TableFacts) -> Array:
    """inex_entropy with every cluster weighing the same."""
    return stats.macro_inex_entropy_total / facts.cluster_unit


@measure(
    needs=_NLOGN,
    best=lambda facts: _class_entropy(facts) / facts.pair_unit,
    several_labels=True,
    exact=True,
)
def mi(stats: Stats, facts: TableFacts) -> Array:
    """Mutual information of clusters and classes, in nats.

    Its best value is the classes' entropy, which a perfect clustering reaches.
    """
    return _shared(stats, facts) / facts.pair_unit


@measure(needs=_NLOGN, several_labels=True, exact=True, two_sided=True, symmetric=True)
def nmi(stats: Stats, facts: TableFacts) -> Array:
    """Mutual information over the mean of the two entropies."""
    if facts.n_clusters == facts.n_classes == 1:
        return 1.0
    return _shared(stats, facts) / (_class_entropy(facts) + _cluster_entropy(stats, facts)) * 2


@measure(needs=("cell_nlogn",), exact=True, two_sided=True, symmetric=True)
def ami(stats: Stats, facts: TableFacts) -> Array:
    """NMI adjusted by the exact expected mutual information."""
    if facts.n_clusters == facts.n_classes and facts.n_clusters in (1, facts.n_items):
        return 1.0
    if min(facts.n_clusters, facts.n_classes) == 1:
        return 0.0
    most = (facts.size_nlogn + facts.class_nlogn) / 2
    return (stats.cell_nlogn - facts.expected_nlogn) / (most - facts.expected_nlogn)


@measure(needs=_NLOGN, several_labels=True, exact=True)
def homogeneity(stats: Stats, facts: TableFacts) -> Array:
    """Mutual information over the classes' entropy."""
    return 1.0 if facts.n_classes == 1 else _shared(stats, facts) / _class_entropy(facts)


@measure(needs=_NLOGN, several_labels=True, exact=True)
def completeness(stats: Stats, facts: TableFacts) -> Array:
    """Mutual information over the clusters' entropy."""
    return 1.0 if facts.n_clusters == 1 else _shared(stats, facts) / _cluster_entropy(stats, facts)


@measure(needs=_NLOGN, several_labels=True, exact=True, two_sided=True, symmetric=True)
def v_measure(stats: Stats, facts: TableFacts) -> Array:
    """Harmonic mean of homogeneity and completeness, which equals NMI."""
    return nmi(stats, facts)


@measure(
    needs=_NLOGN,
    greater_is_better=False,
    several_labels=True,
    exact=True,
    two_sided=True,
    symmetric=True,
)
def vi(stats: Stats, facts: TableFacts) -> Array:
    """Variation of information (Meila 2007), in nats."""
    lost = (stats.cluster_nlogn - stats.cell_nlogn) + (facts.class_nlogn - stats.cell_nlogn)
    return lost / facts.pair_unit
