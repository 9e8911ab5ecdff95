"""Measures of how far clusters overlap their best-fitting classes."""

from dfrb_kernels.scalar.primitives import Array
from gpu_dfrb.measures.facts import Stats
from gpu_dfrb.measures.registry import measure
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


@measure(needs=("matched_total",), two_sided=True, picks_largest=True)
def accuracy(stats: Stats, facts: TableFacts) -> Array:
    """Share of items in the best one-to-one matching of clusters to classes."""
    return stats.matched_total / facts.n_items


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
