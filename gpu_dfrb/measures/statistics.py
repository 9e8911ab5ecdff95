"""What the host must know of each statistic that label measures can ask for."""

from collections.abc import Callable, Iterable
from functools import reduce
from operator import or_
from typing import Any, NamedTuple

from dfrb_kernels.scalar import statistics as st
from dfrb_kernels.scalar.statistics import BY_CLASS, BY_CLUSTER, BY_COMMONEST

OfSizes = Callable[[Any], Any]
"""A function of a ``TableFacts``."""


class Statistic(NamedTuple):
    group: int = 0
    """The kernels' flag that asks for it. With none, it is always computed."""
    mean: OfSizes | None = None
    """Over all shuffles, with one label an item, if it has a closed form."""
    deviation: OfSizes | None = None
    is_count: bool = False
    """Counts are exact, and the rest are in fixed point."""
    is_macro: bool = False
    """Whether it is a sum over clusters or classes, on their scale, and not over items."""
    is_implied: bool = False
    """Whether, with one label an item, it follows from the sizes and those always computed."""
    is_fixed_by_sizes: bool = False
    """Whether it then follows from the sizes alone."""

    @property
    def needs_class_order(self) -> bool:
        """Whether a tie for a cluster's commonest class changes it."""
        return bool(self.group & BY_COMMONEST)


STATISTICS = {
    "majority_total": Statistic(is_count=True),
    "together": Statistic(
        mean=lambda facts: facts.mean_together,
        deviation=lambda facts: facts.together_deviation(),
        is_count=True,
    ),
    "square_total": Statistic(
        mean=lambda facts: 2 * facts.mean_together + facts.n_items,
        deviation=lambda facts: 2 * facts.together_deviation(),
        is_count=True,
    ),
    "cell_nlogn": Statistic(mean=lambda facts: facts.expected_nlogn),
    "cluster_nlogn": Statistic(
        BY_CLUSTER, lambda facts: facts.size_nlogn, is_implied=True, is_fixed_by_sizes=True
    ),
    "entropy_total": Statistic(
        BY_CLUSTER, lambda facts: facts.size_nlogn - facts.expected_nlogn, is_implied=True
    ),
    "macro_purity_total": Statistic(BY_CLUSTER, is_macro=True),
    "macro_entropy_total": Statistic(
        BY_CLUSTER, lambda facts: facts.mean_macro_entropy(), is_macro=True
    ),
    "inex_entropy_total": Statistic(BY_CLUSTER),
    "macro_inex_entropy_total": Statistic(BY_CLUSTER, is_macro=True),
    "precision_total": Statistic(
        BY_CLUSTER, lambda facts: facts.mean_matches(facts.n_clusters, facts.class_pairs)
    ),
    "class_majority_total": Statistic(BY_CLASS, is_count=True),
    "recall_total": Statistic(
        BY_CLASS, lambda facts: facts.mean_matches(facts.n_classes, facts.cluster_pairs)
    ),
    "best_f_total": Statistic(BY_CLASS),
    "inex_f1_total": Statistic(BY_CLASS | BY_COMMONEST),
    "macro_inex_f1_total": Statistic(BY_CLASS | BY_COMMONEST, is_macro=True),
    "matched_total": Statistic(st.MATCHING_COUNTS, is_count=True),
    "matched_recall": Statistic(st.MATCHING_RECALLS),
    "matched_overlap": Statistic(st.MATCHING_OVERLAPS),
    "overlap_total": Statistic(st.BY_CELL, lambda facts: facts.mean_overlap()),
}


def groups_for(needs: Iterable[str], several_labels: bool) -> int:
    """The kernels' flags for these statistics."""
    wanted = (STATISTICS[name] for name in needs)
    return reduce(or_, (one.group for one in wanted if several_labels or not one.is_implied), 0)
