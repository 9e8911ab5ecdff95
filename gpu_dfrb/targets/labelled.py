"""Scoring against true labels."""

from collections.abc import Callable
from copy import copy
from functools import cache, partial
from typing import Any, NamedTuple, Self

import numpy as np

from dfrb_kernels.backend import Backend
from dfrb_kernels.cells import Cells, dealt_cells, drawn_cells
from dfrb_kernels.problem import MAX_ITEMS, Codes, Dealing, ItemClasses, Margins, Sampler, Table
from gpu_dfrb.baselines.baseline import Baseline
from gpu_dfrb.baselines.ranking import Ranking, rank
from gpu_dfrb.data.alignment import Aligned, place
from gpu_dfrb.data.devices import device_number, on_device, to_host
from gpu_dfrb.data.labels import Labels
from gpu_dfrb.errors import InputError
from gpu_dfrb.measures import MEASURES, Measure
from gpu_dfrb.measures.statistics import STATISTICS
from gpu_dfrb.measures.table_facts import TableFacts
from gpu_dfrb.options import Settings
from gpu_dfrb.targets import plan
from gpu_dfrb.targets.contingency import (
    Counts,
    cell_places,
    count_cells,
    item_classes,
    ranked_table,
)
from gpu_dfrb.targets.task import (
    Family,
    Job,
    Task,
    align_clustering,
    context_of,
)


class Classes(NamedTuple):
    ranking: Ranking
    items: Callable[[], ItemClasses]
    """Built only if items are dealt, and then once."""


class Draws(NamedTuple):
    """What a label sampler needs besides the items' classes."""

    margins: Margins
    groups: int
    dealing: Dealing
    extra: Any = None


class LabelFamily(Family):
    def __init__(
        self, truth: Labels, baseline: Baseline, measures: list[Measure], settings: Settings
    ) -> None:
        self.measures, self.settings, self._items = measures, settings, truth.items
        self._known = truth.known() if truth.has_missing else None
        self.truth = truth if self._known is None else truth.subset(self._known)
        if not len(self.truth):
            raise InputError(f"{truth.name} gives no item a label, so there is nothing to score.")
        if len(truth.codes) > MAX_ITEMS:
            raise InputError(f"{truth.name} has more labels in all than the limit, {MAX_ITEMS:,}.")
        refused = [
            m.name for m in measures if not (m.several_labels or m.family == "tables function")
        ]
        if truth.starts is not None and refused:
            item = truth.describe_item(int(truth.with_several()[0]))
            allowed = (name for name, measure in MEASURES.items() if measure.several_labels)
            raise InputError(
                f"{truth.name} gives some items several labels (first: {item}), and "
                f"{', '.join(refused)} has no definition for that. Keep one label an item, "
                f"or choose from: {', '.join(allowed)}."
            )
        self.baseline = baseline.on(self._items, self._known)
        self.device = device_number(truth.codes) if on_device(truth.codes) else None
        self._classes: Classes | None = None

    @property
    def n_units(self) -> int:
        return len(self.truth)

    def subset(self, keep: Codes) -> Self:
        part = copy(self)
        part.truth, part.baseline = self.truth.on_host().subset(keep), self.baseline.subset(keep)
        part._classes = None
        return part

    def identity(self) -> tuple[Any, ...]:
        return self.truth.codes, self.truth.starts, self.baseline.identity()

    def align(self, clustering: Labels) -> Aligned:
        return align_clustering(clustering, self._items, self.settings, self._known)

    def _classes_need_order(self) -> bool:
        """Only ties for a cluster's commonest class depend on the order of equal classes."""
        if any(measure.function for measure in self.measures):
            return True
        needs = (name for measure in self.measures for name in measure.needs)
        return any(STATISTICS[name].needs_class_order for name in needs)

    def _rank_classes(self, cells: Counts) -> Classes:
        if self._classes is None:
            ranking = rank(
                cells.totals(cells.classes),
                self.truth.codes if self._classes_need_order() else None,
            )
            self._classes = Classes(ranking, cache(partial(item_classes, self.truth, ranking)))
        return self._classes

    def task(self, aligned: Aligned) -> "LabelTask":
        placed, seed = place(aligned.clustering, self.settings.unassigned), self.settings.seed
        scored = self if placed.kept is None else self.subset(placed.kept)
        cells = count_cells(placed.clusters, placed.n_codes, scored.truth, self.settings.threads)
        if scored.baseline.follows_from_sizes and scored.truth.starts is None:
            clusters = rank(cells.totals(cells.clusters))
            dealing = Dealing(clusters.sizes, seed)
        else:
            clusters, dealing = scored.baseline.deal(to_host(placed.clusters), seed)
        classes = scored._rank_classes(cells)
        task = LabelTask(self, aligned.clustering.name, cells, clusters, classes, dealing)
        task.context = context_of(aligned, placed, len(clusters.sizes), task.method, "true label")
        if placed.kept is None and self.baseline.follows_from_sizes:
            task.baseline_key = clusters.fingerprint()
        return task

    def resampler(self, aligned: Aligned) -> Callable[[Codes], Task]:
        """Where a table is all that a task needs, only the items that go are counted."""
        truth, clustering = self.truth.on_host(), aligned.clustering.on_host()
        needs_items = self._classes_need_order() or not self.baseline.follows_from_sizes
        if needs_items or truth.starts is not None or clustering.has_missing:
            return super().resampler(aligned)
        whole, places = (
            count_cells(clustering.codes, len(clustering.values), truth),
            cell_places(clustering.codes, truth),
        )

        def task(keep: Codes) -> Task:
            counts = whole.counts - np.bincount(
                places[np.flatnonzero(~keep)], minlength=len(whole.counts)
            )
            cells = Counts(*(column[counts > 0] for column in whole._replace(counts=counts)))
            clusters, ranking = (
                rank(cells.totals(cells.clusters)),
                rank(cells.totals(cells.classes)),
            )
            classes = Classes(ranking, lambda: item_classes(truth.subset(keep), ranking))
            return LabelTask(
                self,
                clustering.name,
                cells,
                clusters,
                classes,
                Dealing(clusters.sizes, self.settings.seed),
            )

        return task


class LabelTask(Task):
    facts: TableFacts

    def __init__(
        self,
        family: Family,
        name: str,
        cells: Counts,
        clusters: Ranking,
        classes: Classes,
        dealing: Dealing,
    ) -> None:
        self.measures, self.clusters, self.classes = family.measures, clusters, classes
        self.table: Table = ranked_table(cells, clusters, classes.ranking)
        self.facts = facts = TableFacts(clusters.sizes, classes.ranking.sizes)
        needs = {name for m in self.measures if not m.function for name in m.needs}
        self.draws = Draws(
            Margins(clusters.sizes, facts.class_sizes), facts.groups_for(needs), dealing
        )
        settings = family.settings
        self.method = plan.choose_method(settings.method, facts, name, family.baseline.constraint)
        self.cost = {
            "table": plan.table_cost(facts, settings.n_shuffles),
            "shuffle": plan.dealing_cost(facts.n_pairs, settings.n_shuffles),
            "exact": plan.expectation_cost(facts),
        }[self.method]
        if any(measure.name == "ami" for measure in self.measures):
            self.cost = self.cost.plus(plan.expectation_cost(facts))
        self.has_closed_forms = family.baseline.follows_from_sizes and not facts.several_labels
        self.constant = facts.n_clusters in (1, facts.n_items) or facts.n_classes == 1
        self.constant |= facts.n_classes == facts.n_items == facts.n_pairs

    def statistics(self, backend: Backend) -> Codes:
        return backend.table_statistics(self.draws.margins, self.draws.groups, self.table)

    def job(self) -> Job:
        return Job(_sample_statistics, self.dealt_items(), self.draws)

    def dealt_items(self) -> ItemClasses | None:
        """None if tables are drawn directly."""
        return None if self.method == "table" else self.classes.items()


def _sample_statistics(backend: Backend, items: ItemClasses | None, draws: Draws) -> Sampler:
    if items is None:
        return backend.table_sampler(draws.margins, draws.groups, draws.dealing.seed)
    if backend.xp is np:
        items = ItemClasses._make(map(to_host, items))
    return backend.shuffle_sampler(draws.margins, draws.groups, draws.dealing, items)


def sample_cells(
    backend: Backend,
    items: ItemClasses | None,
    draws: Draws,
    reduce: Callable[[Cells], Codes],
    width: int,
) -> Sampler:
    """The same shuffles' cells, reduced on the host by a function that makes ``width`` numbers."""
    margins = draws.margins
    if items is None:
        draw, to_cells = (
            backend.draw_tables(margins, draws.dealing.seed),
            partial(drawn_cells, margins),
        )
    else:
        on_host = ItemClasses._make(map(to_host, items))
        draw, to_cells = backend.draw_members(draws.dealing), partial(dealt_cells, margins, on_host)
    each = width + (margins.n_cells if items is None else margins.n_pairs)
    return Sampler(
        lambda first, count: reduce(to_cells(backend.download(draw(first, count)))),
        min(2**19 if each > 2**14 else 2**21, backend.spare_bytes() // 64) // each,
    )
