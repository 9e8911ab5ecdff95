"""Measures of how tightly clusters hold a matrix's rows."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np

from dfrb_kernels.matrices.geometry import STATISTICS
from dfrb_kernels.problem import Ints
from dfrb_kernels.scalar.primitives import Array
from gpu_dfrb.measures.facts import Facts, Stats
from gpu_dfrb.measures.pair_moments import PairSums, within_deviation
from gpu_dfrb.measures.registry import Measure, Undefined, measure

matrix_measure = partial(measure, family="matrix")
SQUARES = ("within", "between")


@dataclass(frozen=True)
class MatrixFacts(Facts):
    sizes: Ints
    unit: float
    """The length that 1 stands for in the statistics."""
    square_sums: Callable[[], PairSums | None]
    """Of the squared distances between items, unless they would cost too much."""

    columns = STATISTICS

    @cached_property
    def n_items(self) -> int:
        return int(self.sizes.sum())

    @property
    def n_clusters(self) -> int:
        return len(self.sizes)

    def slack(self, statistic: str, stats: Stats) -> Any:
        if statistic in SQUARES:
            of_total = 2.0**-44 * (stats.within + stats.between)
            return np.minimum(of_total, 1e-8 * stats.within) if statistic == "within" else of_total
        if statistic == "worst_ratio_total":
            return 1e-11 * stats.worst_ratio_total
        return 2.0**-44 * self.n_items

    def expected(self, stats: Stats, needs: tuple[str, ...]) -> Stats:
        total = stats.within + stats.between
        share = (self.n_clusters - 1) / max(self.n_items - 1, 1)
        return Stats(within=total * (1 - share), between=total * share)

    def deviations(self, needs: tuple[str, ...]) -> dict[str, float]:
        if (sums := self.square_sums()) is None:
            return {}
        deviation = within_deviation(self.sizes, sums, 0.5 / self.sizes)
        return {"within": deviation, "between": -deviation}

    def freedom(self) -> float:
        """The degrees of freedom within clusters, over those between them."""
        self.require_rivals()
        return (self.n_items - self.n_clusters) / (self.n_clusters - 1)

    def require_rivals(self) -> None:
        if not 1 < self.n_clusters < self.n_items:
            raise Undefined("it needs at least two clusters, and fewer clusters than items")


@matrix_measure(needs=SQUARES, greater_is_better=False)
def rmse(stats: Stats, facts: MatrixFacts) -> Array:
    """Root mean square distance of a row to its cluster's centroid."""
    return np.sqrt(stats.within / facts.n_items) * facts.unit


@matrix_measure(needs=SQUARES, greater_is_better=False, exact=True)
def sse(stats: Stats, facts: MatrixFacts) -> Array:
    """Sum of those squared distances: k-means' inertia."""
    if facts.unit > 1e140:
        raise Undefined("the squares are too large for a float")
    return stats.within * facts.unit**2


@matrix_measure(needs=SQUARES, exact=True)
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


@matrix_measure(needs=SQUARES, best=math.inf)
def calinski_harabasz(stats: Stats, facts: MatrixFacts) -> Array:
    """Variance between clusters over variance within them: PERMANOVA's pseudo-F."""
    freedom, spread = facts.freedom(), stats.within > 0
    return np.where(spread, freedom * stats.between / np.where(spread, stats.within, 1.0), 1.0)


@matrix_measure(needs=("worst_ratio_total",), greater_is_better=False)
def davies_bouldin(stats: Stats, facts: MatrixFacts) -> Array:
    """Mean over clusters of the worst ratio of two clusters' spreads to their separation."""
    facts.require_rivals()
    return stats.worst_ratio_total / facts.n_clusters


@matrix_measure(needs=("silhouette_total",))
def silhouette(stats: Stats, facts: MatrixFacts) -> Array:
    """Mean silhouette width by Euclidean or given distances (Rousseeuw 1987)."""
    facts.require_rivals()
    return stats.silhouette_total / facts.n_items


@matrix_measure(needs=("cosine_silhouette_total",))
def cosine_silhouette(stats: Stats, facts: MatrixFacts) -> Array:
    """Mean silhouette width by cosine distance, computed exactly from centroids."""
    facts.require_rivals()
    return stats.cosine_silhouette_total / facts.n_items


def _log_sse(stats: Stats, facts: MatrixFacts) -> Array:
    within = np.maximum(stats.within, 1e-15 * (stats.within + stats.between) + 1e-300)
    return np.log(within) + 2 * math.log(facts.unit)


LOG_SSE = Measure("log_sse", _log_sse, SQUARES, False, -math.inf, "matrix")
"""For structure tests, as in the gap statistic."""
