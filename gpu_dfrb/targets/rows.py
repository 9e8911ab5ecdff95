"""What targets share whose data has a row for each item."""

from abc import abstractmethod
from copy import copy
from typing import Any, Self

import numpy as np

from dfrb_kernels.problem import Codes
from gpu_dfrb.data.alignment import Aligned, place
from gpu_dfrb.data.keys import Items
from gpu_dfrb.data.labels import Labels
from gpu_dfrb.measures import Measure
from gpu_dfrb.targets import plan
from gpu_dfrb.targets.problem import Problem
from gpu_dfrb.targets.target import Given, Target, align_clustering, context_of


class RowTarget(Target):
    """Data with a row for each item, which is scored by dealing the items to the clusters.

    Its problems' ``shared`` is the rows that are scored, and ``real`` each one's cluster by rank.
    """

    def __init__(self, given: Given, measures: list[Measure], rows: Any) -> None:
        """``rows[keep]`` must pick some of them."""
        super().__init__(given, measures)
        self.items: Items = given.data.items
        self.rows, self.baseline = rows, given.baseline.on(self.items)
        self.refuse_exact()

    @abstractmethod
    def pose(self, name: str, **fields: Any) -> Problem:
        """Make a clustering's problem from the fields that all such problems have."""

    @property
    def n_units(self) -> int:
        return self.items.size

    def subset(self, keep: Codes) -> Self:
        part = copy(self)
        part.rows, part.baseline = self.rows[keep], self.baseline.subset(keep)
        return part

    def identity(self) -> tuple[Any, ...]:
        return self.rows, self.baseline.identity()

    def align(self, clustering: Labels) -> Aligned:
        return align_clustering(clustering.on_host(), self.items, self.settings)

    def cluster_names(self, aligned: Aligned, problem: Problem) -> list[str]:
        """By rank."""
        placed = place(aligned.clustering, self.settings.unassigned)
        codes = np.empty(len(problem.dealing.cluster_sizes), np.int64)
        codes[problem.real] = placed.clusters
        names = placed.names(aligned.clustering)
        return [str(names[code]) for code in codes.tolist()]

    def problem(self, aligned: Aligned) -> Problem:
        settings = self.settings
        placed = place(aligned.clustering, settings.unassigned)
        scored = self if placed.kept is None else self.subset(placed.kept)
        ranking, dealing = scored.baseline.deal(placed.clusters, settings.seed)
        n_items, n_clusters = len(placed.clusters), len(ranking.sizes)
        method = "exact" if settings.method == "exact" else "shuffle"
        is_shareable = scored is self and self.baseline.follows_from_sizes
        return self.pose(
            aligned.clustering.name,
            dealing=dealing,
            real=ranking.ranks[placed.clusters],
            shared=scored.rows,
            context=context_of(
                aligned, placed, n_clusters, method, f"row in the {self.takes.flag}"
            ),
            cost=plan.dealing_cost(n_items, 1 if method == "exact" else settings.n_shuffles),
            memory=plan.rule_need(dealing),
            constant=n_clusters in (1, n_items),
            has_closed_forms=self.baseline.follows_from_sizes,
            baseline_key=ranking.fingerprint() if is_shareable else None,
        )
