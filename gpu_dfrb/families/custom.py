"""Scoring by a user's function. It is never called from two threads at once."""

import threading
from collections.abc import Callable
from copy import copy
from dataclasses import replace
from typing import Any, Self

import numpy as np

from dfrb_kernels.backend import Backend
from dfrb_kernels.problem import MAX_TABLE_CELLS, Codes, Dealing, ItemClasses, Margins, Sampler
from dfrb_kernels.reference.folding import Cells, given_cells
from gpu_dfrb import plan
from gpu_dfrb.errors import InputError
from gpu_dfrb.families.labelled import Draws, LabelTask, sample_cells
from gpu_dfrb.families.ranking import plan_dealing
from gpu_dfrb.families.task import (
    Family,
    Job,
    Task,
    align_clustering,
    align_strata,
    context_of,
    kept_of,
)
from gpu_dfrb.inputs.alignment import Aligned, items_of, place
from gpu_dfrb.inputs.labels import Labels
from gpu_dfrb.measures import Measure
from gpu_dfrb.measures.facts import Facts
from gpu_dfrb.settings import Settings

Function = Callable[..., Any]


def _numbers(returned: Any, count: int, function: Function) -> Codes:
    scores = np.asarray(returned)
    if scores.shape != (count,) or scores.dtype.kind not in "biuf":
        raise InputError(
            f"{getattr(function, '__name__', function)} must give one number for each clustering. "
            f"For {count} it gave {scores.dtype} of shape {scores.shape}."
        )
    return scores.astype(float)[:, None]


class TablesFunctionFamily(Family):
    """Has the items and the tables of the label family that it wraps."""

    def __init__(self, inner: Family) -> None:
        self._inner, self.measures, self.settings = inner, inner.measures, inner.settings

    @property
    def n_units(self) -> int:
        return self._inner.n_units

    def subset(self, keep: Codes) -> Self:
        inner = self._inner.subset(keep)
        return type(self)(inner)

    def identity(self) -> tuple[Any, ...]:
        return self._inner.identity()

    def align(self, clustering: Any) -> Any:
        return self._inner.align(clustering)

    def task(self, aligned: Any) -> Task:
        counted = self._inner.task(aligned)
        assert isinstance(counted, LabelTask)
        return _TablesTask(counted)


class _TablesTask(Task):
    def __init__(self, counted: LabelTask) -> None:
        self._counted, self.facts = counted, Facts()
        self.measures, self.context = counted.measures, counted.context
        self.cost, self.constant = counted.cost, False
        if counted.facts.n_cells > MAX_TABLE_CELLS:
            raise InputError(
                f"{self.measures[0].name} takes whole tables, which may have {MAX_TABLE_CELLS:,} "
                f"cells, not {counted.facts.n_cells:,}. Write it with takes='labels'."
            )

    def statistics(self, backend: Backend) -> Codes:
        cells = given_cells(self._counted.table)
        return _score_tables(self.measures[0].function, self._counted.facts, cells)[0]

    def job(self) -> Job:
        draws = self._counted.draws._replace(extra=self.measures[0].function)
        return Job(_sample_tables, self._counted.dealt_items(), draws)


def _score_tables(function: Any, margins: Margins, cells: Cells) -> Codes:
    tables = np.zeros((cells.rows[-1] + 1, margins.n_classes), np.int64)
    tables[cells.rows, cells.classes] = cells.counts
    tables = tables.reshape(-1, margins.n_clusters, margins.n_classes)
    return _numbers(function(tables), len(tables), function)


def _sample_tables(backend: Backend, items: ItemClasses | None, draws: Draws) -> Sampler:
    lock = threading.Lock()

    def reduce(cells: Cells) -> Codes:
        with lock:
            return _score_tables(draws.extra, draws.margins, cells)

    return sample_cells(backend, items, draws, reduce, draws.margins.n_cells)


class LabelsFunctionFamily(Family):
    """With no truth, the items are those of the batch's first clustering."""

    def __init__(
        self,
        truth: Labels | None,
        first: Labels,
        strata: Labels | None,
        measure: Measure,
        settings: Settings,
    ) -> None:
        if settings.method == "table" or (truth is not None and truth.starts is not None):
            raise InputError(
                f"{measure.name} takes one true label for each item, and shuffles of the items. "
                "For the method 'table' or several labels an item, write it with takes='tables'."
            )
        self.measures, self.settings = [measure], settings
        self._items = items_of(first if truth is None else truth)
        self._known = truth.known() if truth is not None and truth.has_missing else None
        self.truth: Codes | None = None
        self._truth_codes = None if truth is None else truth.codes
        if truth is not None:
            labelled = truth.on_host() if self._known is None else truth.subset(self._known)
            self.truth = labelled.value_array()[labelled.codes]
        self.strata = align_strata(strata, self._items, self._known)

    @property
    def n_units(self) -> int:
        return self._items.size if self.truth is None else len(self.truth)

    def subset(self, keep: Codes) -> Self:
        if self.truth is None:
            raise InputError(
                f"{self.measures[0].name} cannot be told which items a resample keeps. "
                "Pass the items' positions as labels_true, and index your data with them."
            )
        part = copy(self)
        part.truth, part.strata = self.truth[keep], kept_of(self.strata, keep)
        return part

    def identity(self) -> tuple[Any, ...]:
        return self._truth_codes, self.strata

    def align(self, clustering: Labels) -> Aligned:
        return align_clustering(clustering.on_host(), self._items, self.settings, self._known)

    def task(self, aligned: Aligned) -> Task:
        return _LabelsTask(self, aligned)


class _LabelsTask(Task):
    def __init__(self, family: LabelsFunctionFamily, aligned: Aligned) -> None:
        settings, clustering = family.settings, aligned.clustering
        placed = place(clustering, settings.unassigned)
        if placed.kept is not None and family.truth is None:
            family.subset(placed.kept)
        strata = kept_of(family.strata, placed.kept)
        ranking, self._dealing = plan_dealing(placed.clusters, strata, settings.seed)
        if placed.n_codes > len(
            clustering.values
        ):  # New clusters have no names, so all get numbers.
            clustering = replace(clustering, values=range(placed.n_codes))
        self._names = clustering.value_array()[ranking.order]
        self._real, self._truth = ranking.ranks[placed.clusters], kept_of(family.truth, placed.kept)
        self.measures, self.facts, self.constant = family.measures, Facts(), False
        self.context = context_of(aligned, placed, len(ranking.sizes), "shuffle", "true label")
        self.cost = plan.dealing_cost(len(placed.clusters), settings.n_shuffles)

    def statistics(self, backend: Backend) -> Codes:
        return _score_labels(self.measures[0].function, self._truth, self._names, self._real[None])[
            0
        ]

    def job(self) -> Job:
        return Job(
            _sample_labels, self._truth, (self.measures[0].function, self._names, self._dealing)
        )


def _score_labels(function: Any, truth: Codes | None, names: Codes, labels: Codes) -> Codes:
    if truth is not None:
        truth = truth.view()
        truth.flags.writeable = False
    return _numbers([function(truth, names[row]) for row in labels], len(labels), function)


def _sample_labels(
    backend: Backend, truth: Codes | None, own: tuple[Function, Codes, Dealing]
) -> Sampler:
    function, names, dealing = own
    deal, lock = backend.assignment_sampler(dealing), threading.Lock()

    def run(first: int, count: int) -> Codes:
        labels = deal.run(first, count)
        with lock:
            return _score_labels(function, truth, names, labels)

    return Sampler(run, min(deal.batch, 64))
