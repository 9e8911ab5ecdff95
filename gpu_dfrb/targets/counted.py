"""The problem of a clustering that has been counted against true labels."""

from abc import abstractmethod
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any, NamedTuple, Self

import numpy as np

from dfrb_kernels.backend import Backend
from dfrb_kernels.cells import Cells, dealt_cells, drawn_cells
from dfrb_kernels.problem import (
    Batch,
    Dealing,
    Floats,
    ItemClasses,
    Margins,
    Numbers,
    Sampler,
    batch_of,
)
from gpu_dfrb.baselines.ranking import Ranking
from gpu_dfrb.data.devices import to_host
from gpu_dfrb.measures import Measure
from gpu_dfrb.measures.facts import Facts
from gpu_dfrb.measures.statistics import groups_for
from gpu_dfrb.measures.table_facts import TableFacts, sums_over_sizes
from gpu_dfrb.targets import plan
from gpu_dfrb.targets.problem import Problem
from gpu_dfrb.targets.target import Given, Target

# A larger table costs more than the calls that it could share.
_MOST_BATCHED_CELLS = 2**13


class Classes:
    """The true classes by rank. Each item's is found only if items are dealt, and then once."""

    def __init__(self, ranking: Ranking, find_items: Callable[[], ItemClasses]) -> None:
        self.ranking, self._find_items = ranking, find_items

    @cached_property
    def items(self) -> ItemClasses:
        return self._find_items()

    def __getstate__(self) -> dict[str, Any]:
        return {"items": self.items}


class RealTable(NamedTuple):
    """A real contingency table. Its cells go by the codes of their cluster and class."""

    cells: Cells
    clusters: Ranking
    classes: Classes

    def by_rank(self, first_row: int = 0) -> Cells:
        rows, classes, counts = self.cells
        rows = np.add(self.clusters.ranks[rows], first_row, dtype=np.int64)
        return Cells(rows, self.classes.ranking.ranks[classes], counts)

    def in_order(self) -> Cells:
        """By rank, and from the largest cluster down, as shuffles' cells are."""
        cells = self.by_rank()
        return cells.pick(np.argsort(cells.rows, kind="stable"))


class Reducer(NamedTuple):
    """A function on the host to use in place of the kernels' statistics."""

    function: Callable[[Batch, Cells], Floats]
    """From the tables of some shuffles, to a row for each."""
    is_dense: bool
    """Whether it takes memory for empty cells too."""


class CountingTarget(Target):
    """Data that a contingency table sums up."""

    takes_tables = True

    def __init__(
        self, given: Given, measures: list[Measure], reducer: Reducer | None = None
    ) -> None:
        super().__init__(given, measures)
        self._reducer = reducer
        self._needs = {name for one in measures if not one.function for name in one.needs}
        self._groups = [groups_for(self._needs, several) for several in (False, True)]

    @abstractmethod
    def names(self, aligned: Any) -> tuple[Any, Any]:
        """Of the clusters and the classes, by code."""

    def _pose(
        self,
        name: str,
        counted: RealTable,
        dealing: Dealing,
        context: dict[str, Any],
        has_all_items: bool,
        is_drawn_alone: bool = False,
    ) -> "LabelProblem":
        """``has_all_items`` if its classes are those of the target's other problems.

        One that ``is_drawn_alone`` can be observed with others even if they are not.
        """
        settings, is_plain = self.settings, self.baseline.follows_from_sizes
        margins = Margins(dealing.cluster_sizes, counted.classes.ranking.sizes)
        n_items, n_clusters, n_classes = margins.n_items, margins.n_clusters, margins.n_classes
        method = plan.choose_method(settings.method, margins, name, self.baseline.constraint)
        cost = plan.label_cost(method, margins, settings.n_shuffles)
        if any(measure.name == "ami" for measure in self.measures):
            cost = cost.plus(plan.expectation_cost(margins))
        several_labels = margins.n_pairs > n_items
        is_trivial = n_clusters in (1, n_items) or n_classes == 1
        is_trivial |= n_classes == n_items and not several_labels
        is_shareable = is_plain and has_all_items and not self._reducer
        batch_key: Hashable = None
        shares_calls = is_shareable or (is_drawn_alone and not self._reducer)
        if shares_calls and len(counted.cells.counts) <= _MOST_BATCHED_CELLS:
            batch_key = method, n_items, margins.scales, n_clusters.bit_length()  # Little padding.
        groups, n_filled = self._groups[several_labels], len(counted.cells.counts)
        return LabelProblem(
            dealing=dealing,
            real=counted,
            shared=counted.classes if method == "shuffle" else None,
            context=context | {"method": method},
            cost=cost,
            memory=plan.label_need(method, margins, n_filled, not is_plain, groups),
            constant=is_trivial and not self._reducer,
            has_closed_forms=is_plain and not several_labels,
            baseline_key=counted.clusters.fingerprint() if is_shareable else None,
            batch_key=batch_key,
            gpu_takes="nothing" if self._reducer else "shares",
            margins=margins,
            groups=groups,
            n_shuffles=settings.n_shuffles,
            reducer=self._reducer,
        )


@dataclass(frozen=True, eq=False, kw_only=True)
class LabelProblem(Problem):
    real: RealTable
    shared: Classes | None
    """None if tables are drawn directly."""
    margins: Margins
    groups: int
    n_shuffles: int
    reducer: Reducer | None

    def observe(self, backend: Backend) -> tuple[Numbers, Facts]:
        return self.observe_all([self], backend)[0]

    def sampler(self, backend: Backend) -> Sampler:
        sampler = self.sample_all([self], backend)
        return sampler._replace(run=lambda first, count: sampler.run(first, count)[:, 0])

    @classmethod
    def observe_all(cls, batch: Sequence[Self], backend: Backend) -> list[tuple[Numbers, Facts]]:
        first, tables = batch[0], batch_of([one.margins for one in batch], batch[0].groups)
        if first.reducer:
            return [(first.reducer.function(tables, first.real.in_order())[0], Facts())]
        parts = [one.real.by_rank(n * tables.n_clusters) for n, one in enumerate(batch)]
        cells = Cells(*map(np.concatenate, zip(*parts, strict=True))) if parts[1:] else parts[0]
        (rows,) = backend.table_statistics(tables, cells)
        return [
            (row, TableFacts(one.margins, one.groups, sums, backend))
            for one, row, sums in zip(batch, rows, sums_over_sizes(tables), strict=True)
        ]

    @classmethod
    def sample_all(cls, batch: Sequence[Self], backend: Backend) -> Sampler:
        first, tables = batch[0], batch_of([one.margins for one in batch], batch[0].groups)
        items = None if first.shared is None else first.shared.items
        if items is not None and (backend.xp is np or first.reducer):
            items = ItemClasses._make(map(to_host, items))
        if first.reducer:
            return _reduced(backend, tables, first.dealing, items, first.reducer)
        if items is None:
            return backend.table_sampler(tables, first.dealing.seed, first.n_shuffles)
        return backend.shuffle_sampler(tables, first.dealing, items)


def _reduced(
    backend: Backend, table: Batch, dealing: Dealing, items: ItemClasses | None, reducer: Reducer
) -> Sampler:
    """The same shuffles' cells, brought to the host."""
    if items is None:
        draw, to_cells = backend.draw_tables(table, dealing.seed), partial(drawn_cells, table)
    else:
        draw, to_cells = backend.draw_members(dealing), partial(dealt_cells, table, items)

    def run(first: int, count: int) -> Floats:
        return reducer.function(table, to_cells(backend.download(draw(first, count))))[:, None]

    each = table.n_cells if items is None else table.n_pairs
    if reducer.is_dense:
        each += table.n_cells
    return Sampler(run, min(2**19 if each > 2**14 else 2**21, backend.spare_bytes() // 64) // each)
