"""Scoring by a user's function."""

import math
from collections.abc import Hashable
from copy import copy
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple, Self

import numpy as np

from dfrb_kernels.backend import Backend
from dfrb_kernels.cells import Cells, given_cells
from dfrb_kernels.problem import MAX_TABLE_CELLS, Codes, Dealing, ItemClasses, Margins, Sampler
from gpu_dfrb.baselines.baseline import Baseline
from gpu_dfrb.data.alignment import Aligned, join, place
from gpu_dfrb.data.ids import index_of, same_ids
from gpu_dfrb.data.keys import Items
from gpu_dfrb.data.labels import Labels
from gpu_dfrb.errors import InputError
from gpu_dfrb.measures import Measure
from gpu_dfrb.measures.facts import Facts
from gpu_dfrb.measures.functions import UserFunction
from gpu_dfrb.options import Settings
from gpu_dfrb.targets import plan
from gpu_dfrb.targets.labelled import Draws, LabelTask, sample_cells
from gpu_dfrb.targets.task import (
    Family,
    Job,
    Task,
    align_clustering,
    context_of,
    kept_of,
)


def _numbers(returned: Any, count: int, function: UserFunction) -> Codes:
    scores = np.asarray(returned)
    if scores.shape != (count,) or scores.dtype.kind not in "biuf":
        raise InputError(
            f"{function.name} must give one number for each clustering. "
            f"For {count} it gave {scores.dtype} of shape {scores.shape}."
        )
    return scores.astype(float)[:, None]


class TablesFunctionFamily(Family):
    """Has the items and the tables of the label family that it wraps."""

    def __init__(self, inner: Family) -> None:
        self._inner, self.baseline = inner, inner.baseline
        self.measures, self.settings = inner.measures, inner.settings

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

    def item_key(self, aligned: Any) -> Hashable:
        return self._inner.item_key(aligned)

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
    reduce = partial(_score_tables, draws.extra, draws.margins)
    return sample_cells(backend, items, draws, reduce, draws.margins.n_cells)


class _Traced(NamedTuple):
    """A clustering in the family's order, and where its items were in its own."""

    aligned: Aligned
    origins: Codes
    own: Items
    is_reordered: bool
    """Whether it lists its ids otherwise than the batch's first clustering."""

    @property
    def clustering(self) -> Labels:
        return self.aligned.clustering

    def identity(self) -> Codes:
        return self.aligned.identity()

    def subset(self, keep: Codes) -> "_Traced":
        return self._replace(aligned=self.aligned.subset(keep), origins=self.origins[keep])


class LabelsFunctionFamily(Family):
    """With no truth, the items are those of the batch's first clustering."""

    def __init__(
        self,
        truth: Labels | None,
        first: Labels,
        baseline: Baseline,
        measure: Measure,
        settings: Settings,
    ) -> None:
        if settings.method == "table" or (truth is not None and truth.starts is not None):
            raise InputError(
                f"{measure.name} takes one true label for each item, and shuffles of the items. "
                "For the method 'table' or several labels an item, write it with takes='tables'."
            )
        self.measures, self.settings = [measure], settings
        self._items, self._first_ids = (first if truth is None else truth).items, first.ids
        self._known = truth.known() if truth is not None and truth.has_missing else None
        self.truth: Codes | None = None
        self._truth_codes = None if truth is None else truth.codes
        if truth is not None:
            labelled = truth.on_host() if self._known is None else truth.subset(self._known)
            self.truth = labelled.value_array()[labelled.codes]
        self.baseline = baseline.on(self._items, self._known)

    @property
    def n_units(self) -> int:
        return self._items.size if self.truth is None else len(self.truth)

    def subset(self, keep: Codes) -> Self:
        part = copy(self)
        part.truth, part.baseline = kept_of(self.truth, keep), self.baseline.subset(keep)
        return part

    def identity(self) -> tuple[Any, ...]:
        return self._truth_codes, self.baseline.identity()

    def align(self, clustering: Labels) -> _Traced:
        aligned = align_clustering(clustering.on_host(), self._items, self.settings, self._known)
        if self.truth is None and aligned.n_left_out:
            raise InputError(
                f"{clustering.name} has {aligned.n_left_out:,} items that {self._items.name} "
                f"lacks. With no true labels, {self.measures[0].name} takes its items from the "
                "first clustering, so put the one that lists them all first."
            )
        numbered = replace(clustering, codes=np.arange(len(clustering)))
        origins = join(numbered, self._items).clustering.codes
        if self._known is not None:
            origins = origins[self._known]
        ids, first = clustering.ids, self._first_ids
        is_reordered = ids is not None and first is not None and not same_ids(ids, first)
        return _Traced(aligned, origins, clustering.items, is_reordered)

    def task(self, aligned: _Traced) -> Task:
        return _LabelsTask(self, aligned)


class _Call(NamedTuple):
    """What a function of labels is given besides the clusters. All is in the clustering's order."""

    function: UserFunction
    truth: Codes | None
    keywords: dict[str, Any]
    order: Codes | None
    """Where each of those items is in the family's order, unless in the same place."""
    names: Codes
    """Of the clusters, from the largest."""

    def score(self, labels: Codes) -> Codes:
        """From clusters as [shuffle, item], in the family's order."""
        truth = self.truth
        if truth is not None:
            truth = truth.view()
            truth.flags.writeable = False
        rows = labels if self.order is None else (row[self.order] for row in labels)
        found = [self.function(truth, self.names[row], **self.keywords) for row in rows]
        return _numbers(found, len(labels), self.function)


class _LabelsTask(Task):
    """Items are dealt in the family's order, so a function sees the label measures' shuffles."""

    def __init__(self, family: LabelsFunctionFamily, traced: _Traced) -> None:
        settings, clustering, (measure,) = family.settings, traced.clustering, family.measures
        assert measure.function is not None
        placed = place(clustering, settings.unassigned)
        baseline = family.baseline.subset(placed.kept)
        ranking, self._dealing = baseline.deal(placed.clusters, settings.seed)
        if placed.n_codes > len(clustering.values):  # New clusters have no names: all get numbers.
            clustering = replace(clustering, values=range(placed.n_codes))
        origins = traced.origins if placed.kept is None else traced.origins[placed.kept]
        # An item that the clustering does not list has no place in its order, and goes last.
        order = np.argsort(np.where(origins < 0, traced.own.size, origins), kind="stable")
        items, truth = origins[order], kept_of(kept_of(family.truth, placed.kept), order)
        self._call = _Call(
            measure.function,
            truth,
            _keywords(measure, items, traced.own),
            None if (np.diff(order) > 0).all() else order,
            clustering.value_array()[ranking.order],
        )
        self._real, self._doubt = ranking.ranks[placed.clusters], _doubt(measure, items, traced)
        self.measures, self.facts, self.constant = family.measures, Facts(), False
        self.context = context_of(
            traced.aligned, placed, len(ranking.sizes), "shuffle", "true label"
        )
        self.cost = plan.dealing_cost(len(placed.clusters), settings.n_shuffles)

    def statistics(self, backend: Backend) -> Codes:
        try:
            (row,) = self._call.score(self._real[None])
            if self._doubt and self._depends_on_order(float(row[0])):
                raise InputError(
                    f"{self.measures[0].name} depends on the items' order. {self._doubt}"
                )
        except (LookupError, ValueError) as error:
            if not self._doubt or isinstance(error, InputError):
                raise
            raise InputError(f"{self.measures[0].name} raised {error!r}. {self._doubt}") from error
        return row

    def _depends_on_order(self, score: float) -> bool:
        """As it does if it looks items up in data of its own."""
        call, mixing = self._call, np.random.default_rng(0).permutation(len(self._real))
        order = mixing if call.order is None else call.order[mixing]
        mixed = call._replace(truth=kept_of(call.truth, mixing), order=order)
        again = float(mixed.score(self._real[None])[0, 0])
        return math.isfinite(score) and not math.isclose(again, score, rel_tol=1e-4, abs_tol=1e-9)

    def job(self) -> Job:
        return Job(_sample_labels, None, (self._call, self._dealing))


def _keywords(measure: Measure, items: Codes, own: Items) -> dict[str, Any]:
    assert measure.function is not None
    keywords: dict[str, Any] = {}
    if measure.function.asks_for and items[-1] < 0:
        raise InputError(
            f"{measure.name} asks which items it has, but {own.name} does not list them all. "
            "List the others there with no cluster, or drop them."
        )
    if "items" in measure.function.asks_for:
        keywords["items"] = items
    if "ids" in measure.function.asks_for:
        keywords["ids"] = items if own.ids is None else index_of(own.ids).to_numpy()[items]
    for array in keywords.values():
        array.flags.writeable = False
    return keywords


def _doubt(measure: Measure, items: Codes, traced: _Traced) -> str | None:
    """Why a function that holds data of its own could misread these items, if it could."""
    assert measure.function is not None
    asks_for, own = measure.function.asks_for, traced.own
    if traced.is_reordered and "ids" not in asks_for:
        doubt = (
            f"{own.name} lists its ids otherwise than the first clustering. Put all in one "
            "order, or give the function a parameter named ids, to get each item's."
        )
        if asks_for:
            raise InputError(f"{measure.name} looks items up by position, but {doubt}")
        return doubt
    if not asks_for and (len(items) != own.size or items[-1] < 0):
        wanted = "items, to get their positions" if own.ids is None else "ids, to get their ids"
        return (
            f"It was given {len(items):,} items, not the {own.size:,} of {own.name}. "
            f"Give it a parameter named {wanted}."
        )
    return None


def _sample_labels(backend: Backend, nothing: None, own: tuple[_Call, Dealing]) -> Sampler:
    call, dealing = own
    deal = backend.assignment_sampler(dealing)
    return Sampler(lambda first, count: call.score(deal.run(first, count)), min(deal.batch, 64))
