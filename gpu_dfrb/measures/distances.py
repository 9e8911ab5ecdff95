"""Measures on distances between items."""

import math
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from dfrb_kernels.problem import Numbers
from dfrb_kernels.scalar.primitives import Array
from gpu_dfrb.measures.facts import Stats
from gpu_dfrb.measures.geometry import SQUARES, MatrixFacts, explained_variance
from gpu_dfrb.measures.registry import measure

distance_measure = partial(measure, family="distances")


@dataclass(frozen=True)
class DistanceFacts(MatrixFacts):
    total: float = 0.0
    """The sum of squares."""

    columns = ("within", "rank_within", "silhouette_total", "lisi")

    def read(self, rows: Numbers) -> Stats:
        stats = super().read(rows)
        between = self.total - stats.within  # Below 0 only if the distances are not Euclidean.
        stats.between = np.where(np.abs(between) > 1e-13 * self.total, between, 0.0)
        return stats

    def slack(self, statistic: str, stats: Stats) -> Any:
        if statistic in ("rank_within", "lisi"):
            return 1e-13 * getattr(stats, statistic)
        return super().slack(statistic, stats)


@distance_measure(needs=SQUARES, best=math.inf)
def pseudo_f(stats: Stats, facts: DistanceFacts) -> Array:
    """PERMANOVA's ratio of the variance between clusters to that within them (Anderson 2001)."""
    with np.errstate(divide="ignore", invalid="ignore"):
        return facts.freedom() * stats.between / stats.within


@distance_measure(needs=SQUARES, exact=True)
def r_squared(stats: Stats, facts: DistanceFacts) -> Array:
    """Share of the sum of squared distances that lies between clusters."""
    return explained_variance(stats, facts)


@distance_measure(needs=("rank_within",))
def anosim(stats: Stats, facts: DistanceFacts) -> Array:
    """Mean rank of distances between clusters less that within, scaled (Clarke 1993)."""
    facts.require_rivals()
    n_pairs, n_within = math.comb(facts.n_items, 2), facts.sizes @ (facts.sizes - 1.0) / 2
    between = (n_pairs * (n_pairs + 1) / 2 - stats.rank_within) / (n_pairs - n_within)
    return (between - stats.rank_within / n_within) / (n_pairs / 2)


@distance_measure(needs=("lisi",), greater_is_better=False, best=1.0)
def lisi(stats: Stats, facts: DistanceFacts) -> Array:
    """Median effective number of clusters among an item's neighbours (Korsunsky et al. 2019)."""
    return stats.lisi
