"""Measures of how far clusters overlap their best-fitting classes."""

import numpy as np

from dfrb_kernels.scalar.primitives import Array
from gpu_dfrb.measures.facts import Stats
from gpu_dfrb.measures.registry import Undefined, measure
from gpu_dfrb.measures.table_facts import TableFacts


@measure(needs=("majority_total",), several_labels=True, picks_largest=True)
def purity(stats: Stats, facts: TableFacts) -> Array:
    """Share of items in their cluster's commonest class.

    Singleton clusters score 1, and so does their baseline: the divergence is 0.
    """
    return stats.majority_total / facts.n_items


@measure(needs=("macro_purity_total",), several_labels=True, picks_largest=True)
def macro_purity(stats: Stats, facts: TableFacts) -> Array:
    """Purity with every cluster weighing the same."""
    return stats.macro_purity_total / facts.cluster_unit


@measure(needs=("class_majority_total",), several_labels=True, picks_largest=True)
def inverse_purity(stats: Stats, facts: TableFacts) -> Array:
    """Share of items in their class's commonest cluster."""
    return stats.class_majority_total / facts.n_pairs


@measure(needs=("best_f_total",), two_sided=True, picks_largest=True)
def f_measure(stats: Stats, facts: TableFacts) -> Array:
    """Each class's best F1 against any cluster, weighted by class size."""
    return stats.best_f_total / facts.item_unit


@measure(needs=("matched_total",), two_sided=True, picks_largest=True, symmetric=True)
def accuracy(stats: Stats, facts: TableFacts) -> Array:
    """Share of items in the best one-to-one matching of clusters to classes."""
    return stats.matched_total / facts.n_items


@measure(needs=("matched_recall",), two_sided=True, picks_largest=True)
def nca(stats: Stats, facts: TableFacts) -> Array:
    """Normalised clustering accuracy (Gagolewski): a best matching in which classes count alike."""
    if facts.n_classes == 1:
        raise Undefined("it needs at least two classes")
    return (stats.matched_recall / facts.matching_unit - 1) / (facts.n_classes - 1)


@measure(needs=("matched_overlap",), two_sided=True, picks_largest=True, symmetric=True)
def psi(stats: Stats, facts: TableFacts) -> Array:
    """Pair sets index (Rezaei and Franti 2016), not clipped at 0."""
    n_fewer, n_more = sorted((facts.n_clusters, facts.n_classes))
    if n_more == 1:
        return 1.0
    sizes = facts.cluster_sizes[:n_fewer], facts.class_sizes[:n_fewer]
    chance = np.minimum(*sizes).sum() / facts.n_items
    return (stats.matched_overlap / facts.matching_unit - chance) / (n_more - chance)


@measure(needs=("overlap_total",), exact=True, two_sided=True, symmetric=True)
def element_centric(stats: Stats, facts: TableFacts) -> Array:
    """Mean over items of what their cluster and class share, over the larger of the two."""
    return stats.overlap_total / facts.item_unit


@measure(needs=("inex_f1_total",), picks_largest=True)
def inex_f1(stats: Stats, facts: TableFacts) -> Array:
    """F1 by class, weighted by size, when each cluster predicts its commonest class.

    ClusterEval's "old F1". A tie goes to the larger class, then to the one that appears first.
    """
    return stats.inex_f1_total / facts.item_unit


@measure(needs=("macro_inex_f1_total",), picks_largest=True)
def inex_macro_f1(stats: Stats, facts: TableFacts) -> Array:
    """inex_f1 with every class weighing the same."""
    return stats.macro_inex_f1_total / (facts.n_classes * facts.scales.macro)
