"""Scoring against true labels, where clusters or classes may overlap."""

from copy import copy
from typing import Any, Self

import numpy as np

from dfrb_kernels.problem import Codes
from gpu_dfrb.baselines.ranking import rank
from gpu_dfrb.data.alignment import Aligned, place
from gpu_dfrb.data.label_inputs import WAYS_TO_OVERLAP
from gpu_dfrb.data.labels import Labels
from gpu_dfrb.errors import InputError
from gpu_dfrb.measures import Measure
from gpu_dfrb.measures.covers import PAIR_STATISTICS
from gpu_dfrb.targets import plan
from gpu_dfrb.targets.covered import CoverClasses, CoverProblem, check_limits, memory_need
from gpu_dfrb.targets.problem import Problem
from gpu_dfrb.targets.sharing import Side
from gpu_dfrb.targets.target import TRUTH, Given, Target, align_clustering, context_of


class CoverTarget(Target):
    family, takes = "covers", TRUTH

    def __init__(self, given: Given, measures: list[Measure]) -> None:
        super().__init__(given, measures)
        truth: Labels = given.data
        is_bare = truth.starts is not None and not (truth.may_overlap or truth.origin)
        if is_bare and len(truth) != len(given.first):
            raise InputError(f"{truth.name} has {len(truth):,} lists or sets. {WAYS_TO_OVERLAP}")
        if given.settings.method == "table":
            raise InputError(f"{measures[0].name} draws no tables here. Use the method 'auto'.")
        truth = truth.by_kind(truth.is_whole)
        self._items, self._known = truth.items, truth.known() if truth.has_missing else None
        self._truth = truth if self._known is None else truth.subset(self._known)
        if not len(self._truth):
            raise InputError(f"{truth.name} gives no item a label, so there is nothing to score.")
        self.baseline = given.baseline.on(self._items, self._known)
        self.refuse_exact()
        self._classes: CoverClasses | None = None

    @property
    def n_units(self) -> int:
        return len(self._truth)

    def subset(self, keep: Codes) -> Self:
        part = copy(self)
        part._truth, part.baseline = self._truth.subset(keep), self.baseline.subset(keep)
        part._classes = None
        return part

    def identity(self) -> tuple[Any, ...]:
        return Aligned(self._truth).identity(), self.baseline.identity()

    def align(self, clustering: Labels) -> Aligned:
        clustering = clustering.by_kind(clustering.is_whole)
        return align_clustering(clustering, self._items, self.settings, self._known)

    def _ranked_classes(self) -> CoverClasses:
        if self._classes is None:
            assert self._truth.cover is not None
            ranking = rank(np.bincount(self._truth.codes))
            side = Side(self._truth.cover, ranking.order, ranking.sizes)
            self._classes = CoverClasses(side, ranking.ranks[self._truth.codes])
        return self._classes

    def problem(self, aligned: Aligned) -> Problem:
        settings, clustering = self.settings, aligned.clustering
        assert clustering.cover is not None
        placed = place(clustering, settings.unassigned)
        scored = self if placed.kept is None else self.subset(placed.kept)
        ranking, dealing = scored.baseline.deal(placed.clusters, settings.seed)
        clusters, classes = (
            Side(clustering.cover, ranking.order, ranking.sizes),
            scored._ranked_classes(),
        )
        if not (clusters.lengths.any() and classes.side.lengths.any()):
            raise InputError(f"{clustering.name} or the truth puts none of the items in a cluster.")
        needs = frozenset(need for measure in self.measures for need in measure.needs)
        if needs.intersection(PAIR_STATISTICS):
            check_limits(clustering.name, clusters, classes.side)
        method = "exact" if settings.method == "exact" else "shuffle"
        n_passes = 10 if method == "exact" else 10 + settings.n_shuffles
        return CoverProblem(
            dealing=dealing,
            real=ranking.ranks[placed.clusters],
            shared=classes,
            context=context_of(aligned, placed, len(clusters.clusters.ranks), method, "true label"),
            cost=plan.Cost(3e-7, 2e-8).times((dealing.n_items + 2000) * n_passes),
            memory=memory_need(clusters, classes.side, needs).plus(plan.rule_need(dealing)),
            constant=1 in (len(clusters.sizes), len(classes.side.sizes)),
            has_closed_forms=self.baseline.follows_from_sizes,
            gpu_takes="shares",
            clusters=clusters,
            needs=needs,
        )
