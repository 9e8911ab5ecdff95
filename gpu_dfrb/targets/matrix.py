"""Scoring on a matrix's rows."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from dfrb_kernels.backend import Backend
from dfrb_kernels.matrices import geometry
from dfrb_kernels.problem import Dealing, Numbers, Sampler
from gpu_dfrb import backends
from gpu_dfrb.baselines.ranking import members_of
from gpu_dfrb.data.alignment import Aligned
from gpu_dfrb.data.labels import Labels
from gpu_dfrb.data.matrices import narrowed
from gpu_dfrb.data.pairing import best_matches, how_read
from gpu_dfrb.data.weighting import Weighting, as_weightings
from gpu_dfrb.errors import InputError, option
from gpu_dfrb.measures import Measure
from gpu_dfrb.measures.facts import Facts
from gpu_dfrb.measures.geometry import MatrixFacts
from gpu_dfrb.measures.pair_moments import PairSums
from gpu_dfrb.options import Input
from gpu_dfrb.targets.lazy_matrix import LazyMatrix
from gpu_dfrb.targets.plan import Cost, Need
from gpu_dfrb.targets.problem import Problem
from gpu_dfrb.targets.rows import RowTarget
from gpu_dfrb.targets.square_features import refuse_pairs
from gpu_dfrb.targets.target import Given, Target
from gpu_dfrb.wording import FITTED

_NEED_RIVALS = {"worst_ratio_total", "silhouette_total", "cosine_silhouette_total"}
"""Statistics that hold each cluster against the others, by matrix products."""


class MatrixTarget(RowTarget):
    family, position = "matrix", 2
    takes = Input("X", "matrix", "a matrix", "matrix")
    options = ("weighting", "as_features")

    def __init__(
        self, given: Given, measures: list[Measure], counts: LazyMatrix, scheme: Weighting | None
    ) -> None:
        matrix = given.data
        step = None if scheme is None else scheme.scheme(matrix.csr.n_rows)
        super().__init__(given, measures, LazyMatrix(counts, step))
        self._csr, self.device = matrix.csr, matrix.device
        self._weighting = None if scheme is None else str(scheme)

    @classmethod
    def default_measures(cls, given: Given) -> list[str]:
        return ["explained_variance"] if given.settings.method == "exact" else ["rmse", "cosine"]

    @classmethod
    def prepare(cls, given: Given, measures: list[Measure]) -> Sequence[Target]:
        counts, weighting = LazyMatrix(narrowed(given.data)), given.settings.given.get("weighting")
        if weighting is None and not given.settings.given.get("as_features"):
            refuse_pairs(given.data)
        schemes = [None] if weighting is None else as_weightings(weighting)
        return [cls(given, measures, counts, scheme) for scheme in schemes]

    def chosen_options(self) -> dict[str, Any]:
        return {}  # Each result names its weighting.

    def identity(self) -> tuple[Any, ...]:
        return self._csr, self.rows.step, self.baseline.identity()

    @property
    def subset_bytes(self) -> int:
        values = self._csr.values
        return (values.itemsize if self._csr.is_dense and not self._weighting else 16) * len(values)

    def align(self, clustering: Labels) -> Aligned:
        items = self.items
        if len(clustering) != items.size and not best_matches(clustering.items, items):
            advice = "Give one row for each item, in the same order."
            if self._csr.n_columns == len(clustering):
                way = option("transpose").replace("=", "=True") if items.origin else "X.T"
                advice = (
                    f"Its columns match, so it looks like terms x documents: transpose it ({way})."
                )
            raise InputError(
                f"{items.name} has {items.size:,} rows but {clustering.name} has "
                f"{len(clustering):,} items. {advice}{how_read(items, clustering.items)}"
            )
        return super().align(clustering)

    def pose(self, name: str, **fields: Any) -> Problem:
        context, dealing = fields["context"], fields["dealing"]
        needs = {need for measure in self.measures for need in measure.needs}
        if fields["constant"]:
            needs -= _NEED_RIVALS
        self._check_limits(name, needs, dealing)
        n_sums = len(self._csr.values) * len(needs)
        if "silhouette_total" in needs:
            n_sums += dealing.n_items**2
        n_passes = 10 if context["method"] == "exact" else 10 + self.settings.n_shuffles
        fields["cost"] = Cost(4e-9, 3e-10).times(n_sums * n_passes).plus(fields["cost"])
        context.update(weighting=self._weighting, notes=(*context["notes"], FITTED))
        uses_blas = bool(needs & _NEED_RIVALS)
        fields["memory"] = self._memory(needs, dealing).plus(fields["memory"])
        return MatrixProblem(
            needs=tuple(sorted(needs)), uses_blas=uses_blas, gpu_takes="all", **fields
        )

    def _memory(self, needs: set[str], dealing: Dealing) -> Need:
        csr, n_items, n_clusters = self.rows.matrix.csr, dealing.n_items, len(dealing.cluster_sizes)
        width = csr.values.itemsize if self._weighting is None else 8
        per_entry = 0 if self._weighting is None else width
        if n_items < csr.n_rows:  # The scored rows are copied.
            per_entry += width if csr.is_dense else width + 4
        if not csr.is_dense and (needs & {"within", "cosine_total"}):  # So is the transpose.
            per_entry += width + csr.indices.itemsize
        each_thread = geometry.FEWEST_SHUFFLES * (11 * n_items + 512 * n_clusters)
        if needs.intersection(geometry.NEED_CENTROIDS):
            each_thread += 20 * n_clusters * csr.n_columns
        if "silhouette_total" in needs:
            each_thread += 600 * n_items
        on_numpy = (32 + 16 * min(csr.n_columns, 32) * csr.is_dense) * n_items
        resident = per_entry * len(csr.values) + 48 * (n_items + csr.n_columns)
        return Need(resident + self.rows.matrix.n_copied_bytes, each_thread, on_numpy)

    def _check_limits(self, name: str, needs: set[str], dealing: Dealing) -> None:
        n_cells = len(dealing.cluster_sizes) * self._csr.n_columns
        for measure in self.measures:
            need = needs.intersection(measure.needs)
            if "silhouette_total" in need and dealing.n_items > geometry.MAX_SILHOUETTE_ITEMS:
                raise InputError(
                    f"silhouette compares every pair of items, and is limited to "
                    f"{geometry.MAX_SILHOUETTE_ITEMS:,}; {name} has {dealing.n_items:,}. "
                    "Use cosine_silhouette or calinski_harabasz, or score a sample."
                )
            if need.intersection(geometry.NEED_CENTROIDS) and n_cells > geometry.MAX_CENTROID_CELLS:
                raise InputError(
                    f"{measure.name} holds every centroid, and is limited to "
                    f"{geometry.MAX_CENTROID_CELLS:,} clusters x columns; {name} has {n_cells:,}. "
                    "Use rmse, cosine or calinski_harabasz, or drop the rarest terms."
                )


@dataclass(frozen=True, eq=False, kw_only=True)
class MatrixProblem(Problem):
    shared: LazyMatrix
    needs: tuple[str, ...]

    def observe(self, backend: Backend) -> tuple[Numbers, Facts]:
        (shape, unit), sizes = self.shared.geometry(backend), self.dealing.cluster_sizes
        row = shape.given(members_of(self.real), sizes, self.needs)
        return row, MatrixFacts(sizes, unit, partial(_square_sums, shape, backend))

    def sampler(self, backend: Backend) -> Sampler:
        return self.shared.geometry(backend)[0].sampler(self.dealing, self.needs)


def _square_sums(shape: geometry.Geometry, backend: Backend) -> PairSums | None:
    with backends.using(backend), np.errstate(over="ignore", invalid="ignore"):
        if (found := shape.square_distance_sums) is None or not 1e-280 < found[1] < 1e280:
            return None
    return PairSums.of(found[0], found[0], found[1], found[1])
