"""Scoring a contingency table that is already counted."""

from dataclasses import dataclass
from functools import cache
from typing import Any, Self

import numpy as np

from dfrb_kernels.problem import MAX_ITEMS, Codes, Dealing, Ints, ItemClasses, slot_clusters
from gpu_dfrb.baselines.baseline import Shuffled
from gpu_dfrb.baselines.ranking import rank
from gpu_dfrb.data.devices import to_host
from gpu_dfrb.data.matrices import as_matrix
from gpu_dfrb.errors import InputError
from gpu_dfrb.measures import Measure
from gpu_dfrb.options import Settings
from gpu_dfrb.targets.contingency import Counts
from gpu_dfrb.targets.labelled import Classes, LabelTask
from gpu_dfrb.targets.task import Family

_NO_ITEMS = "A contingency table does not say which item is which, so tables cannot be paired."


@dataclass(frozen=True, eq=False)
class ContingencyTable:
    """Counts to pass in place of a clustering, with None for the true labels.

    Rows are classes and columns are clusters, as in ``pandas.crosstab(labels_true, labels_pred)``
    and scikit-learn's ``contingency_matrix``. Sparse counts are fine.
    """

    counts: Any
    name: str = "the contingency table"
    how_read: str | None = None

    def identity(self) -> Counts:
        return self.cells()

    def names(self) -> tuple[Any, Any]:
        """Of the clusters and the classes, by code."""
        numbers = range(MAX_ITEMS)
        return getattr(self.counts, "columns", numbers), self.counts.index if hasattr(
            self.counts, "columns"
        ) else numbers

    def cells(self) -> Counts:
        if isinstance(self.counts, Counts):
            return self.counts
        from scipy.sparse import csr_array

        csr = as_matrix(self.counts, self.name).csr
        values, indices, indptr = map(to_host, csr[:3])
        shape = csr.n_rows, csr.n_columns
        table = csr_array(
            values.reshape(shape) if csr.is_dense else (values, indices, indptr), shape
        )
        cells = table.T.tocsr(copy=True).astype(float)
        cells.sum_duplicates()
        cells.eliminate_zeros()
        clusters, classes, counts = (cells := cells.tocoo()).row, cells.col, cells.data
        if len(
            bad := np.flatnonzero(
                ~np.isfinite(counts) | (counts < 0) | (counts != np.floor(counts))
            )
        ):
            raise InputError(
                f"{self.name} has {counts[bad[0]]} in row {classes[bad[0]]}, column "
                f"{clusters[bad[0]]} (counting from 0). Give whole counts, not shares."
            )
        if not 0 < counts.sum() <= MAX_ITEMS:
            raise InputError(
                f"{self.name} counts {counts.sum():,.0f} items; the limit is 1 to {MAX_ITEMS:,}."
            )
        return Counts(clusters.astype(np.int64), classes.astype(np.int64), counts.astype(np.int64))


def with_margins(cluster_sizes: Ints, class_sizes: Ints) -> ContingencyTable:
    """Some table with these sizes, for when only its baseline matters."""
    cluster_ends, class_ends = np.cumsum(cluster_sizes), np.cumsum(class_sizes)
    ends = np.union1d(cluster_ends, class_ends)
    cells = cluster_ends.searchsorted(ends), class_ends.searchsorted(ends), np.diff(ends, prepend=0)
    return ContingencyTable(Counts(*cells))


class TableFamily(Family):
    may_differ_in_items = False  # Not in any that could be left out.
    baseline = Shuffled()

    def __init__(self, measures: list[Measure], settings: Settings) -> None:
        settings.refuse("A contingency table", "strata", "noise")
        self.measures, self.settings = measures, settings

    @property
    def n_units(self) -> int:
        raise InputError(_NO_ITEMS)

    def subset(self, keep: Codes) -> Self:
        raise InputError(_NO_ITEMS)

    def identity(self) -> tuple[Any, ...]:
        return ()

    def align(self, clustering: Any) -> ContingencyTable:
        return clustering

    def item_key(self, aligned: ContingencyTable) -> bytes:
        """Tables of the same items have the same class sizes."""
        cells = aligned.cells()
        return rank(cells.totals(cells.classes)).fingerprint()

    def task(self, aligned: ContingencyTable) -> LabelTask:
        cells = aligned.cells()
        clusters, classes = rank(cells.totals(cells.clusters)), rank(cells.totals(cells.classes))
        items = cache(lambda: ItemClasses(slot_clusters(classes.sizes)))
        dealing = Dealing(clusters.sizes, self.settings.seed)
        task = LabelTask(self, aligned.name, cells, clusters, Classes(classes, items), dealing)
        task.context = {
            "method": task.method,
            "n_items": dealing.n_items,
            "n_clusters": len(clusters.sizes),
        }
        return task
