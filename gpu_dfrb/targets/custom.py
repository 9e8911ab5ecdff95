"""Scoring by a user's function."""

import math
from collections.abc import Sequence
from copy import copy
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple, Self

import numpy as np

from dfrb_kernels.backend import Backend
from dfrb_kernels.cells import Cells
from dfrb_kernels.problem import MAX_TABLE_CELLS, Batch, Codes, Floats, Numbers, Sampler
from gpu_dfrb.data.alignment import Aligned, join, place
from gpu_dfrb.data.ids import index_of, same_ids
from gpu_dfrb.data.keys import Items
from gpu_dfrb.data.labels import Labels
from gpu_dfrb.errors import InputError
from gpu_dfrb.measures import Measure
from gpu_dfrb.measures.facts import Facts
from gpu_dfrb.measures.functions import UserFunction
from gpu_dfrb.targets import plan
from gpu_dfrb.targets.counted import CountingTarget, Reducer
from gpu_dfrb.targets.labelled import counting_target
from gpu_dfrb.targets.problem import Problem
from gpu_dfrb.targets.target import TRUTH, Given, Target, align_clustering, context_of


def _kept(array: Any, kept: Codes | None) -> Any:
    return array if array is None or kept is None else array[kept]


def _numbers(returned: Any, count: int, function: UserFunction) -> Floats:
    scores = np.asarray(returned)
    if scores.shape != (count,) or scores.dtype.kind not in "biuf":
        raise InputError(
            f"{function.name} must give one number for each clustering. "
            f"For {count} it gave {scores.dtype} of shape {scores.shape}."
        )
    return scores.astype(float)[:, None]


class TablesFunctionTarget(CountingTarget):
    """The tables of the label measures, each handed to a function."""

    family, takes, position = "tables function", TRUTH, 4

    @classmethod
    def prepare(cls, given: Given, measures: list[Measure]) -> Sequence[Target]:
        return [
            counting_target(given, [one], Reducer(partial(_score_tables, one), is_dense=True))
            for one in measures
        ]


def _score_tables(measure: Measure, batch: Batch, cells: Cells) -> Floats:
    assert measure.function is not None
    if batch.n_cells > MAX_TABLE_CELLS:
        raise InputError(
            f"{measure.name} takes whole tables, which may have {MAX_TABLE_CELLS:,} "
            f"cells, not {batch.n_cells:,}. Write it with takes='labels'."
        )
    tables = np.zeros((cells.rows[-1] + 1, batch.n_classes), np.int64)
    tables[cells.rows, cells.classes] = cells.counts
    tables = tables.reshape(-1, batch.n_clusters, batch.n_classes)
    return _numbers(measure.function(tables), len(tables), measure.function)


class _Traced(NamedTuple):
    """A clustering in the target's order, and where its items were in its own."""

    aligned: Aligned
    origins: Codes
    own: Items
    is_reordered: bool
    """Whether it lists its ids otherwise than the batch's first clustering."""

    @property
    def clustering(self) -> Labels:
        return self.aligned.clustering

    def identity(self) -> Any:
        return self.aligned.identity()

    def subset(self, keep: Codes) -> "_Traced":
        return self._replace(aligned=self.aligned.subset(keep), origins=self.origins[keep])


class LabelsFunctionTarget(Target):
    """With no truth, the items are those of the batch's first clustering."""

    family, takes, position = "labels function", TRUTH, 5
    needs_data = False

    def __init__(self, given: Given, measures: list[Measure]) -> None:
        super().__init__(given, measures)
        (truth, first, baseline, settings), (measure,) = given, measures
        if settings.method == "table" or (truth is not None and truth.starts is not None):
            raise InputError(
                f"{measure.name} takes one true label for each item, and shuffles of the items. "
                "For the method 'table' or several labels an item, write it with takes='tables'."
            )
        self._items, self._first_ids = (first if truth is None else truth).items, first.ids
        self._known = truth.known() if truth is not None and truth.has_missing else None
        self.truth: Any = None
        self._truth_codes = None if truth is None else truth.codes
        if truth is not None:
            labelled = truth.on_host() if self._known is None else truth.subset(self._known)
            self.truth = labelled.value_array()[labelled.codes]
        self.baseline = baseline.on(self._items, self._known)

    @classmethod
    def prepare(cls, given: Given, measures: list[Measure]) -> Sequence[Target]:
        return [cls(given, [measure]) for measure in measures]

    @property
    def n_units(self) -> int:
        return self._items.size if self.truth is None else len(self.truth)

    def subset(self, keep: Codes) -> Self:
        part = copy(self)
        part.truth, part.baseline = _kept(self.truth, keep), self.baseline.subset(keep)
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

    def problem(self, aligned: _Traced) -> Problem:
        settings, clustering, (measure,) = self.settings, aligned.clustering, self.measures
        assert measure.function is not None
        placed = place(clustering, settings.unassigned)
        ranking, dealing = self.baseline.subset(placed.kept).deal(placed.clusters, settings.seed)
        if placed.n_codes > len(clustering.values):  # New clusters have no names: all get numbers.
            clustering = replace(clustering, values=range(placed.n_codes))
        origins = _kept(aligned.origins, placed.kept)
        # An item that the clustering does not list has no place in its order, and goes last.
        order = np.argsort(np.where(origins < 0, aligned.own.size, origins), kind="stable")
        items = origins[order]
        call = _Call(
            measure.function,
            _kept(_kept(self.truth, placed.kept), order),
            _keywords(measure, items, aligned.own),
            None if (np.diff(order) > 0).all() else order,
            clustering.value_array()[ranking.order],
        )
        return FunctionProblem(
            dealing=dealing,
            real=ranking.ranks[placed.clusters],
            context=context_of(
                aligned.aligned, placed, len(ranking.sizes), "shuffle", "true label"
            ),
            cost=plan.dealing_cost(len(placed.clusters), settings.n_shuffles),
            name=measure.name,
            call=call,
            doubt=_doubt(measure, items, aligned),
        )


class _Call(NamedTuple):
    """What a function of labels is given besides the clusters. All is in the clustering's order."""

    function: UserFunction
    truth: Any
    keywords: dict[str, Any]
    order: Codes | None
    """Where each of those items is in the target's order, unless in the same place."""
    names: Any
    """Of the clusters, from the largest."""

    def score(self, labels: Codes) -> Floats:
        """From clusters as [shuffle, item], in the target's order."""
        truth = self.truth
        if truth is not None:
            truth = truth.view()
            truth.flags.writeable = False
        rows = labels if self.order is None else (row[self.order] for row in labels)
        found = [self.function(truth, self.names[row], **self.keywords) for row in rows]
        return _numbers(found, len(labels), self.function)


@dataclass(frozen=True, eq=False, kw_only=True)
class FunctionProblem(Problem):
    """Items are dealt in the target's order, so a function sees the label measures' shuffles."""

    name: str
    call: _Call
    doubt: str | None

    def observe(self, backend: Backend) -> tuple[Numbers, Facts]:
        try:
            (row,) = self.call.score(self.real[None])
            if self.doubt and self._depends_on_order(float(row[0])):
                raise InputError(f"{self.name} depends on the items' order. {self.doubt}")
        except (LookupError, ValueError) as error:
            if not self.doubt or isinstance(error, InputError):
                raise
            raise InputError(f"{self.name} raised {error!r}. {self.doubt}") from error
        return row, Facts()

    def _depends_on_order(self, score: float) -> bool:
        """As it does if it looks items up in data of its own."""
        call, mixing = self.call, np.random.default_rng(0).permutation(len(self.real))
        order = mixing if call.order is None else call.order[mixing]
        mixed = call._replace(truth=_kept(call.truth, mixing), order=order)
        again = float(mixed.score(self.real[None])[0, 0])
        return math.isfinite(score) and not math.isclose(again, score, rel_tol=1e-4, abs_tol=1e-9)

    def sampler(self, backend: Backend) -> Sampler:
        deal, score = backend.assignment_sampler(self.dealing), self.call.score
        return Sampler(lambda first, count: score(deal.run(first, count)), min(deal.batch, 64))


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
