"""Measures of how tightly clusters hold a matrix's rows."""

import math
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from dfrb_kernels.matrices.geometry import STATISTICS
from dfrb_kernels.scalar.primitives import Array
from gpu_dfrb.measures.facts import Facts, Stats
from gpu_dfrb.measures.registry import Undefined, measure

matrix_measure = partial(measure, family="matrix")
_SQUARES = ("within", "between")


@dataclass(frozen=True)
class MatrixFacts(Facts):
    n_items: int
    n_clusters: int
    unit: float
    """The length that 1 stands for in the statistics."""

    columns = STATISTICS

    def slack(self, statistic: str, stats: Stats) -> Any:
        if statistic in _SQUARES:
            of_total = 2.0**-44 * (stats.within + stats.between)
            return np.minimum(of_total, 1e-8 * stats.within) if statistic == "within" else of_total
        if statistic == "worst_ratio_total":
            return 1e-11 * stats.worst_ratio_total
        return 2.0**-44 * self.n_items

    def expected(self, stats: Stats, needs: tuple[str, ...]) -> tuple[Stats, dict[str, float]]:
        total = stats.within + stats.between
        share = (self.n_clusters - 1) / max(self.n_items - 1, 1)
        return Stats(within=total * (1 - share), between=total * share), {}

    def require_rivals(self) -> None:
        if not 1 < self.n_clusters < self.n_items:
            raise Undefined("it needs at least two clusters, and fewer clusters than items")


@matrix_measure(needs=_SQUARES, greater_is_better=False)
def rmse(stats: Stats, facts: MatrixFacts) -> Array:
    """Root mean square distance of a row to its cluster's centroid."""
    return np.sqrt(stats.within / facts.n_items) * facts.unit


@matrix_measure(needs=_SQUARES, greater_is_better=False, exact=True)
def sse(stats: Stats, facts: MatrixFacts) -> Array:
    """Sum of those squared distances: k-means' inertia."""
    if facts.unit > 1e140:
        raise Undefined("the squares are too large for a float")
    return stats.within * facts.unit**2


@matrix_measure(needs=_SQUARES, exact=True)
def explained_variance(stats: Stats, facts: MatrixFacts) -> Array:
    """Share of the total sum of squares that lies between clusters: PERMANOVA's R squared."""
    total = stats.within + stats.between
    if not np.all(total):
        raise Undefined("all rows are the same")
    return stats.between / total


@matrix_measure(needs=("cosine_total",))
def cosine(stats: Stats, facts: MatrixFacts) -> Array:
    """Mean cosine of a row to the centroid of its cluster's unit rows."""
    return stats.cosine_total / facts.n_items


@matrix_measure(needs=("square_cosine_total",))
def rms_cosine(stats: Stats, facts: MatrixFacts) -> Array:
    """Root mean square of those cosines."""
    return np.sqrt(np.maximum(stats.square_cosine_total, 0.0) / facts.n_items)


@matrix_measure(needs=_SQUARES, best=math.inf)
def calinski_harabasz(stats: Stats, facts: MatrixFacts) -> Array:
    """Variance between clusters over variance within them: PERMANOVA's pseudo-F."""
    facts.require_rivals()
    freedom = (facts.n_items - facts.n_clusters) / (facts.n_clusters - 1)
    spread = stats.within > 0
    return np.where(spread, freedom * stats.between / np.where(spread, stats.within, 1.0), 1.0)


@matrix_measure(needs=("worst_ratio_total",), greater_is_better=False)
def davies_bouldin(stats: Stats, facts: MatrixFacts) -> Array:
    """Mean over clusters of the worst ratio of two clusters' spreads to their separation."""
    facts.require_rivals()
    return stats.worst_ratio_total / facts.n_clusters


@matrix_measure(needs=("silhouette_total",))
def silhouette(stats: Stats, facts: MatrixFacts) -> Array:
    """Mean silhouette width by Euclidean distance (Rousseeuw 1987)."""
    facts.require_rivals()
    return stats.silhouette_total / facts.n_items


@matrix_measure(needs=("cosine_silhouette_total",))
def cosine_silhouette(stats: Stats, facts: MatrixFacts) -> Array:
    """Mean silhouette width by cosine distance, computed exactly from centroids."""
    facts.require_rivals()
    return stats.cosine_silhouette_total / facts.n_items
