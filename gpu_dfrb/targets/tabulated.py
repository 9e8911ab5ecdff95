"""Scoring a contingency table that is already counted."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from dfrb_kernels.cells import Cells
from dfrb_kernels.problem import MAX_ITEMS, Codes, Dealing, Ints, ItemClasses, slot_clusters
from gpu_dfrb.baselines.ranking import rank
from gpu_dfrb.data.account import Account
from gpu_dfrb.data.devices import to_host
from gpu_dfrb.data.matrices import as_matrix
from gpu_dfrb.errors import InputError
from gpu_dfrb.targets.counted import Classes, CountingTarget, LabelProblem, RealTable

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

    def identity(self) -> Cells:
        return self.cells()

    def cells(self) -> Cells:
        if isinstance(self.counts, Cells):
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
        return Cells(clusters.astype(np.int64), classes.astype(np.int64), counts.astype(np.int64))


def with_margins(cluster_sizes: Ints, class_sizes: Ints) -> ContingencyTable:
    """Some table with these sizes, for when only its baseline matters."""
    cluster_ends, class_ends = np.cumsum(cluster_sizes), np.cumsum(class_sizes)
    ends = np.union1d(cluster_ends, class_ends)
    cells = cluster_ends.searchsorted(ends), class_ends.searchsorted(ends), np.diff(ends, prepend=0)
    return ContingencyTable(Cells(*cells))


class TableTarget(CountingTarget):
    """Each clustering brings its own truth."""

    may_differ_in_items = False  # Not in any that could be left out.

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

    def note_pairing(self, clustering: ContingencyTable, account: Account) -> None:
        if clustering.how_read:
            account.add_line(clustering.name, clustering.how_read)

    def names(self, aligned: ContingencyTable) -> tuple[Any, Any]:
        if hasattr(aligned.counts, "columns"):
            return aligned.counts.columns, aligned.counts.index
        return range(MAX_ITEMS), range(MAX_ITEMS)

    def problem(self, aligned: ContingencyTable) -> LabelProblem:
        cells = aligned.cells()
        clusters, ranking = rank(cells.totals(cells.rows)), rank(cells.totals(cells.classes))
        classes = Classes(ranking, lambda: ItemClasses(slot_clusters(ranking.sizes)))
        dealing = Dealing(clusters.sizes, self.settings.seed)
        context = {"method": None, "n_items": dealing.n_items, "n_clusters": len(clusters.sizes)}
        return self._pose(
            aligned.name, RealTable(cells, clusters, classes), dealing, context, False
        )
