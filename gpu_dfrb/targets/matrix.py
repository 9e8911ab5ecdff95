"""Scoring on a matrix's rows."""

import math
from copy import copy
from typing import Any, Self

import numpy as np

from dfrb_kernels.backend import Backend
from dfrb_kernels.matrices import geometry, weighting
from dfrb_kernels.matrices.restructuring import keep_rows, sum_duplicates
from dfrb_kernels.matrices.storage import Csr
from dfrb_kernels.problem import Codes, Dealing, Sampler
from gpu_dfrb.baselines.baseline import Baseline
from gpu_dfrb.baselines.ranking import members_of
from gpu_dfrb.data.alignment import Aligned, place
from gpu_dfrb.data.labels import Labels
from gpu_dfrb.data.matrices import Matrix, fault_in, move, surveyed
from gpu_dfrb.data.pairing import best_matches, how_read
from gpu_dfrb.data.weighting import Weighting, fit_weights
from gpu_dfrb.errors import InputError, option
from gpu_dfrb.measures import Measure
from gpu_dfrb.measures.geometry import MatrixFacts
from gpu_dfrb.options import Settings
from gpu_dfrb.targets import plan
from gpu_dfrb.targets.task import (
    Family,
    Job,
    Task,
    align_clustering,
    context_of,
)
from gpu_dfrb.wording import FITTED


class Source:
    """A matrix, or weights or rows of another source, made on a back end when first used.

    Weights are learnt from all the rows, whichever are then scored.
    """

    def __init__(
        self, origin: "Matrix | Source", step: weighting.Scheme | Codes | None = None
    ) -> None:
        self.origin, self.step = origin, step
        self.matrix: Matrix = origin if isinstance(origin, Matrix) else origin.matrix
        self._made: tuple[Backend, Backend, Csr] | None = None
        self._geometry: tuple[Backend, geometry.Geometry, float] | None = None

    def __reduce__(self) -> tuple[Any, ...]:
        return Source, (self.origin, self.step)

    def _on(self, backend: Backend) -> tuple[Backend, Csr]:
        """Its home and its entries there."""
        if isinstance(self.origin, Source):
            home, csr = self.origin._on(backend)
            if self._made is None or self._made[1] is not home:
                self._made = None  # Frees the old copy first.
                self._made = backend, home, self._derive(home, csr)
        elif self._made is None or self._made[0] is not backend:
            self._made = None
            resident = self.matrix.device is not None
            home = backend if resident else backend.home_for(self.matrix.csr.n_bytes)
            self._made = backend, home, move(self.matrix.csr, home)
        return self._made[1:]

    def _derive(self, home: Backend, csr: Csr) -> Csr:
        if isinstance(self.step, weighting.Scheme):
            csr, fitted = fit_weights(self.matrix, csr, home, self.step)
            return weighting.apply(home, csr, self.step, fitted, copy_indices=False)
        if self.step is not None:
            return keep_rows(home, csr, self.step)
        if csr.is_dense:
            return csr
        tally = weighting.tally_for(home, csr, None)
        if math.isfinite(self._largest(csr)):
            return surveyed(self.matrix, csr, home, tally)[0]
        # NaN is refused only in rows that are scored, but the indices must be sound in all.
        surveyed(self.matrix, csr._replace(values=home.xp.nan_to_num(csr.values)), home, tally)
        return sum_duplicates(home, csr)

    def _rows(self) -> Codes:
        """Each row's number in the user's matrix."""
        if not isinstance(self.origin, Source):
            return np.arange(self.matrix.csr.n_rows)
        rows = self.origin._rows()
        return rows[self.step] if isinstance(self.step, np.ndarray) else rows

    def _largest(self, csr: Csr) -> float:
        if getattr(self, "_measured", (None,))[0] is not csr:
            ends = (float(csr.values.min()), float(csr.values.max())) if len(csr.values) else (0.0,)
            self._measured = csr, float(np.abs(ends).max())
        return self._measured[1]

    def geometry(self, backend: Backend) -> tuple[geometry.Geometry, float]:
        """With the length that 1 stands for in it."""
        if self._geometry is None or self._geometry[0] is not backend:
            self._geometry = None
            home, csr = self._on(backend)
            largest, scaled, unit = self._largest(csr), csr, 1.0
            if not math.isfinite(largest):
                raise fault_in(self.matrix, csr, weighting.tally_for(home, csr, None), self._rows())
            if largest and not 1e-100 < largest < 1e100:
                unit = 2.0 ** (math.frexp(largest)[1] - 1)
                scaled = csr._replace(values=csr.values / unit)
            self._geometry = backend, geometry.Geometry(backend, home, scaled), unit
        return self._geometry[1:]


class MatrixFamily(Family):
    def __init__(
        self,
        counts: Source,
        scheme: Weighting | None,
        baseline: Baseline,
        measures: list[Measure],
        settings: Settings,
    ) -> None:
        matrix = counts.matrix
        self.measures, self.settings, self.device = measures, settings, matrix.device
        self.weighting = None if scheme is None else str(scheme)
        self.source = Source(counts, None if scheme is None else scheme.scheme(matrix.csr.n_rows))
        self._items = matrix.items
        self.baseline = baseline.on(self._items)
        if settings.method == "exact" and baseline.constraint:
            raise InputError(
                f"The method 'exact' has no closed form when {baseline.constraint}. Use 'auto'."
            )

    @property
    def n_units(self) -> int:
        return self._items.size

    def subset(self, keep: Codes) -> Self:
        part = copy(self)
        part.source, part.baseline = Source(self.source, keep), self.baseline.subset(keep)
        return part

    def identity(self) -> tuple[Any, ...]:
        return self.source.matrix.csr, self.source.step, self.baseline.identity()

    def align(self, clustering: Labels) -> Aligned:
        items = self._items
        if len(clustering) != items.size and not best_matches(clustering.items, items):
            advice = "Give one row for each item, in the same order."
            if self.source.matrix.csr.n_columns == len(clustering):
                way = option("transpose").replace("=", "=True") if items.origin else "X.T"
                advice = (
                    f"Its columns match, so it looks like terms x documents: transpose it ({way})."
                )
            raise InputError(
                f"{items.name} has {items.size:,} rows but {clustering.name} has "
                f"{len(clustering):,} items. {advice}{how_read(items, clustering.items)}"
            )
        return align_clustering(clustering.on_host(), items, self.settings)

    def task(self, aligned: Aligned) -> Task:
        return _MatrixTask(self, aligned)


class _MatrixTask(Task):
    facts: MatrixFacts

    def __init__(self, family: MatrixFamily, aligned: Aligned) -> None:
        settings, self.measures = family.settings, family.measures
        placed = place(aligned.clustering, settings.unassigned)
        scored = family if placed.kept is None else family.subset(placed.kept)
        ranking, self._dealing = scored.baseline.deal(placed.clusters, settings.seed)
        self._source, self._members = scored.source, members_of(ranking, placed.clusters)
        n_items, n_clusters = len(placed.clusters), len(ranking.sizes)
        self.facts, self.constant = MatrixFacts(n_items, n_clusters), n_clusters in (1, n_items)
        self._needs = {name for measure in self.measures for name in measure.needs}
        if self.constant:
            self._needs -= {"worst_ratio_total", "silhouette_total", "cosine_silhouette_total"}
        self._check_limits(aligned.clustering.name)
        self.uses_blas = any("silhouette" in need or "ratio" in need for need in self._needs)
        self.has_closed_forms = scored.baseline.follows_from_sizes
        method = "exact" if settings.method == "exact" else "shuffle"
        self.context = context_of(aligned, placed, n_clusters, method, "row in the matrix")
        self.context["weighting"] = family.weighting
        self.context["notes"] += (FITTED,)
        n_sums = len(self._source.matrix.csr.values) * len(self._needs)
        n_sums += n_items**2 * ("silhouette_total" in self._needs)
        n_passes = 10 + settings.n_shuffles * (method != "exact")
        self.cost = (
            plan.Cost(4e-9, 3e-10)
            .times(n_sums * n_passes)
            .plus(plan.dealing_cost(n_items, n_passes))
        )
        if placed.kept is None and family.baseline.follows_from_sizes:
            self.baseline_key = ranking.fingerprint()

    def _check_limits(self, name: str) -> None:
        n_cells = self.facts.n_clusters * self._source.matrix.csr.n_columns
        for measure in self.measures:
            need = self._needs.intersection(measure.needs)
            if "silhouette_total" in need and self.facts.n_items > geometry.MAX_SILHOUETTE_ITEMS:
                raise InputError(
                    f"silhouette compares every pair of items, and is limited to "
                    f"{geometry.MAX_SILHOUETTE_ITEMS:,}; {name} has {self.facts.n_items:,}. "
                    "Use cosine_silhouette or calinski_harabasz, or score a sample."
                )
            if need.intersection(geometry.NEED_CENTROIDS) and n_cells > geometry.MAX_CENTROID_CELLS:
                raise InputError(
                    f"{measure.name} holds every centroid, and is limited to "
                    f"{geometry.MAX_CENTROID_CELLS:,} clusters x columns; {name} has {n_cells:,}. "
                    "Use rmse, cosine or calinski_harabasz, or drop the rarest terms."
                )

    def statistics(self, backend: Backend) -> Codes:
        shape, self.facts.unit = self._source.geometry(backend)
        return shape.given(self._members, self._dealing.cluster_sizes, self._needs)

    def job(self) -> Job:
        return Job(
            _sample, self._source, (self._dealing, tuple(sorted(self._needs))), self.uses_blas
        )


def _sample(backend: Backend, source: Source, own: tuple[Dealing, tuple[str, ...]]) -> Sampler:
    return source.geometry(backend)[0].sampler(*own)
