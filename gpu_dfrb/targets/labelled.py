"""Scoring against true labels."""

from collections.abc import Callable, Sequence
from copy import copy
from functools import partial
from typing import Any, Self

import numpy as np

from dfrb_kernels.cells import Cells
from dfrb_kernels.problem import MAX_ITEMS, Codes, Dealing
from gpu_dfrb.baselines.ranking import rank
from gpu_dfrb.data.alignment import Aligned, place
from gpu_dfrb.data.devices import device_number, on_device, to_host
from gpu_dfrb.data.labels import Labels
from gpu_dfrb.errors import InputError
from gpu_dfrb.measures import MEASURES, Measure
from gpu_dfrb.measures.statistics import STATISTICS
from gpu_dfrb.options import Input
from gpu_dfrb.targets.contingency import cell_places, count_cells, item_classes
from gpu_dfrb.targets.counted import Classes, CountingTarget, LabelProblem, RealTable, Reducer
from gpu_dfrb.targets.problem import Problem
from gpu_dfrb.targets.tabulated import ContingencyTable, TableTarget
from gpu_dfrb.targets.target import Given, Target, align_clustering, context_of

TRUTH = Input("labels_true", "truth", "true labels", "labels")


def counting_target(
    given: Given, measures: list[Measure], reducer: Reducer | None = None
) -> CountingTarget:
    kind = TableTarget if isinstance(given.first, ContingencyTable) else LabelTarget
    return kind(given, measures, reducer)


class LabelTarget(CountingTarget):
    family, takes, position = "labels", TRUTH, 1

    def __init__(
        self, given: Given, measures: list[Measure], reducer: Reducer | None = None
    ) -> None:
        super().__init__(given, measures, reducer)
        truth: Labels = given.data
        self._items, self._known = truth.items, truth.known() if truth.has_missing else None
        self._truth = truth if self._known is None else truth.subset(self._known)
        if not len(self._truth):
            raise InputError(f"{truth.name} gives no item a label, so there is nothing to score.")
        if len(truth.codes) > MAX_ITEMS:
            raise InputError(f"{truth.name} has more labels in all than the limit, {MAX_ITEMS:,}.")
        refused = [one.name for one in measures if not (one.several_labels or one.function)]
        if truth.starts is not None and refused:
            item = truth.describe_item(int(truth.with_several()[0]))
            allowed = (name for name, measure in MEASURES.items() if measure.several_labels)
            raise InputError(
                f"{truth.name} gives some items several labels (first: {item}), and "
                f"{', '.join(refused)} has no definition for that. Keep one label an item, "
                f"or choose from: {', '.join(allowed)}."
            )
        self.baseline = given.baseline.on(self._items, self._known)
        self.device = device_number(truth.codes) if on_device(truth.codes) else None
        # Only ties for a cluster's commonest class depend on the order of equal classes.
        self._needs_class_order = any(one.function for one in measures) or any(
            STATISTICS[name].needs_class_order for name in self._needs
        )
        self._classes: Classes | None = None

    @classmethod
    def default_measures(cls, given: Given) -> list[str]:
        several_labels = given.data is not None and given.data.starts is not None
        names = ["nmi", "entropy" if several_labels else "ari"]
        return names if given.settings.method == "exact" else [*names, "purity"]

    @classmethod
    def prepare(cls, given: Given, measures: list[Measure]) -> Sequence[Target]:
        return [counting_target(given, measures)]

    @property
    def n_units(self) -> int:
        return len(self._truth)

    def subset(self, keep: Codes) -> Self:
        part = copy(self)
        part._truth, part.baseline = self._truth.on_host().subset(keep), self.baseline.subset(keep)
        part._classes = None
        return part

    def identity(self) -> tuple[Any, ...]:
        return self._truth.codes, self._truth.starts, self.baseline.identity()

    def align(self, clustering: Labels) -> Aligned:
        return align_clustering(clustering, self._items, self.settings, self._known)

    def names(self, aligned: Aligned) -> tuple[Any, Any]:
        placed = place(aligned.clustering, self.settings.unassigned)
        return placed.names(aligned.clustering), self._truth.values

    def _rank_classes(self, cells: Cells) -> Classes:
        """From the first table, which saves a pass over the truth."""
        if self._classes is None:
            codes = self._truth.codes if self._needs_class_order else None
            ranking = rank(cells.totals(cells.classes), codes)
            self._classes = Classes(ranking, partial(item_classes, self._truth, ranking))
        return self._classes

    def problem(self, aligned: Aligned) -> LabelProblem:
        placed, seed = place(aligned.clustering, self.settings.unassigned), self.settings.seed
        scored = self if placed.kept is None else self.subset(placed.kept)
        cells = count_cells(placed.clusters, placed.n_codes, scored._truth, self.settings.threads)
        if scored.baseline.follows_from_sizes and scored._truth.starts is None:
            clusters = rank(cells.totals(cells.rows))
            dealing = Dealing(clusters.sizes, seed)
        else:
            clusters, dealing = scored.baseline.deal(to_host(placed.clusters), seed)
        counted = RealTable(cells, clusters, scored._rank_classes(cells))
        context = context_of(aligned, placed, len(clusters.sizes), None, "true label")
        return self._pose(aligned.clustering.name, counted, dealing, context, scored is self)

    def resampler(self, aligned: Aligned) -> Callable[[Codes], Problem]:
        """Where a table is all that a problem needs, only the items that go are counted."""
        truth, clustering = self._truth.on_host(), aligned.clustering.on_host()
        needs_items = self._needs_class_order or not self.baseline.follows_from_sizes
        if needs_items or truth.starts is not None or clustering.has_missing:
            return super().resampler(aligned)
        whole = count_cells(clustering.codes, len(clustering.values), truth)
        places = cell_places(clustering.codes, truth)

        def problem(keep: Codes) -> Problem:
            gone = np.bincount(places[np.flatnonzero(~keep)], minlength=len(whole.counts))
            cells = whole._replace(counts=whole.counts - gone).pick(whole.counts > gone)
            clusters, ranking = rank(cells.totals(cells.rows)), rank(cells.totals(cells.classes))
            classes = Classes(ranking, lambda: item_classes(truth.subset(keep), ranking))
            dealing = Dealing(clusters.sizes, self.settings.seed)
            return self._pose(
                clustering.name, RealTable(cells, clusters, classes), dealing, {}, False
            )

        return problem
