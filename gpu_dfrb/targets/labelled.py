"""Scoring against true labels."""

from collections.abc import Callable, Sequence
from copy import copy
from functools import partial
from typing import Any, Self

import numpy as np

from dfrb_kernels.cells import Cells, cells_of
from dfrb_kernels.problem import MAX_ITEMS, Codes, Dealing
from gpu_dfrb import backends
from gpu_dfrb.baselines.ranking import rank
from gpu_dfrb.data.alignment import Aligned, place
from gpu_dfrb.data.devices import device_number, on_device, to_host
from gpu_dfrb.data.labels import Labels
from gpu_dfrb.errors import InputError
from gpu_dfrb.measures import MEASURES, Measure
from gpu_dfrb.measures.statistics import STATISTICS
from gpu_dfrb.targets.contingency import cell_places, count_cells, item_classes
from gpu_dfrb.targets.counted import Classes, CountingTarget, LabelProblem, RealTable, Reducer
from gpu_dfrb.targets.overlapping import CoverTarget
from gpu_dfrb.targets.problem import Problem
from gpu_dfrb.targets.tabulated import ContingencyTable, TableTarget
from gpu_dfrb.targets.target import TRUTH, Given, Target, align_clustering, context_of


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
            allowed = (
                name
                for name, measure in MEASURES.items()
                if measure.several_labels or measure.overlaps
            )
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
        self._given = given._replace(first=None)
        self._extended: CoverTarget | None = None

    @classmethod
    def default_measures(cls, given: Given) -> list[str]:
        if any(getattr(one, "is_cover", False) for one in (given.first, given.data)):
            return ["omega"] if given.settings.method == "exact" else ["omega", "onmi", "bcubed_f1"]
        several_labels = given.data is not None and given.data.starts is not None
        names = ["nmi", "entropy" if several_labels else "ari"]
        return names if given.settings.method == "exact" else [*names, "purity"]

    @classmethod
    def prepare(cls, given: Given, measures: list[Measure]) -> Sequence[Target]:
        """B-cubed takes its extended form where classes overlap."""
        if given.data is None or (given.data.starts is None and not given.data.is_cover):
            return [counting_target(given, measures)]
        plain, extended = (
            [one for one in measures if one.overlaps is flag] for flag in (False, True)
        )
        kinds = (LabelTarget, plain), (CoverTarget, extended)
        return [kind(given, own) for kind, own in kinds if own]

    def for_clustering(self, clustering: Labels) -> Target:
        """Likewise where clusters do."""
        if not (clustering.is_cover and all(one.overlaps for one in self.measures)):
            return self
        if self._extended is None:
            self._extended = CoverTarget(self._given._replace(first=clustering), self.measures)
        return self._extended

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

    def problem(self, aligned: Aligned) -> Problem:
        placed, seed = place(aligned.clustering, self.settings.unassigned), self.settings.seed
        scored = self if placed.kept is None else self.subset(placed.kept)
        host = backends.ready_on_host(self.settings.backend, self.settings.threads)
        cells = count_cells(placed.clusters, placed.n_codes, scored._truth, host)
        if scored.baseline.follows_from_sizes and scored._truth.starts is None:
            clusters = rank(cells.totals(cells.rows))
            dealing = Dealing(clusters.sizes, seed)
        else:
            clusters, dealing = scored.baseline.deal(to_host(placed.clusters), seed)
        counted = RealTable(cells, clusters, scored._rank_classes(cells))
        context = context_of(aligned, placed, len(clusters.sizes), None, "true label")
        return self._pose(aligned.clustering.name, counted, dealing, context, scored is self)

    def coarsener(self, fine: Aligned) -> Callable[[str, Codes], Problem] | None:
        """From a name and each cluster's merged cluster, to that problem, without the items.

        None if shuffles need more than a table.
        """
        if not self._needs_only_tables(fine.clustering):
            return None
        whole, n_classes = self.problem(fine), len(self._truth.values)
        assert isinstance(whole, LabelProblem)
        rows, classes, counts = whole.real.cells

        def problem(name: str, merges: Codes) -> Problem:
            keys, places = np.unique(
                merges[rows] * np.int64(n_classes) + classes, return_inverse=True
            )
            return self.counted(
                name, cells_of(keys, np.bincount(places, counts), n_classes), whole.context
            )

        return problem

    def counted(self, name: str, cells: Cells, context: dict[str, Any]) -> LabelProblem:
        """The problem of a table of all its items, under a baseline that follows from the sizes."""
        clusters = rank(cells.totals(cells.rows))
        table = RealTable(cells, clusters, self._rank_classes(cells))
        dealing = Dealing(clusters.sizes, self.settings.seed)
        return self._pose(name, table, dealing, context | {"n_clusters": len(clusters.sizes)}, True)

    def _needs_only_tables(self, clustering: Labels) -> bool:
        is_plain = self.baseline.follows_from_sizes and self._truth.starts is None
        return is_plain and not clustering.has_missing

    def resampler(self, aligned: Aligned) -> Callable[[Codes], Problem]:
        """Where a table is all that a problem needs, only the items that go are counted."""
        truth, clustering = self._truth.on_host(), aligned.clustering.on_host()
        if self._needs_class_order or not self._needs_only_tables(clustering):
            return super().resampler(aligned)
        whole = count_cells(clustering.codes, len(clustering.values), truth)
        places = cell_places(clustering.codes, truth)

        def problem(keep: Codes) -> Problem:
            gone = np.bincount(places[np.flatnonzero(~keep)], minlength=len(whole.counts))
            cells = whole._replace(counts=whole.counts - gone).pick(whole.counts > gone)
            clusters, ranking = rank(cells.totals(cells.rows)), rank(cells.totals(cells.classes))
            classes = Classes(ranking, lambda: item_classes(truth.subset(keep), ranking))
            dealing = Dealing(clusters.sizes, self.settings.seed)
            table = RealTable(cells, clusters, classes)
            return self._pose(clustering.name, table, dealing, {}, False, is_drawn_alone=True)

        return problem
