"""Measures for clusters and classes that overlap."""

from collections.abc import Callable
from dataclasses import dataclass
from fractions import Fraction
from functools import partial
from typing import Any

import numpy as np

from dfrb_kernels.scalar.primitives import Array
from gpu_dfrb.measures.facts import Facts, Stats
from gpu_dfrb.measures.registry import Undefined, measure

cover_measure = partial(measure, family="covers", overlaps=True, two_sided=True, symmetric=True)
PAIR_STATISTICS = ("alike_pairs", "precision_total", "recall_total")
GAIN_STATISTICS = ("gain_total", "gain_share")


@dataclass(frozen=True)
class CoverFacts(Facts):
    n_items: int
    item_unit: float
    """Divides B-cubed's sums into means."""
    entropy: float
    """The greater of the two sides' sums, on the scale of ``gain_total``."""
    means: Callable[[], dict[str, Any]]
    """Of the statistics over pairs."""

    columns = PAIR_STATISTICS + GAIN_STATISTICS

    def slack(self, statistic: str, stats: Stats) -> Any:
        scales = {"alike_pairs": 0, "gain_total": self.entropy, "gain_share": 1}
        return 1e-12 * scales.get(statistic, self.item_unit)

    def expected(self, stats: Stats, needs: tuple[str, ...]) -> Stats:
        return Stats(**self.means())


@cover_measure(needs=("alike_pairs",), exact=True)
def omega(stats: Stats, facts: CoverFacts) -> Array:
    """Pairs that share as many clusters as classes, adjusted for chance (Collins and Dent 1988)."""
    chance, n_pairs = facts.means()["alike_pairs"], Fraction(facts.n_items * (facts.n_items - 1))
    if chance == n_pairs:
        return 1.0
    return (stats.alike_pairs - float(chance)) / float(n_pairs - chance)


@cover_measure(needs=("gain_total",), picks_largest=True)
def onmi(stats: Stats, facts: CoverFacts) -> Array:
    """Overlapping NMI, over the greater entropy (McDaid, Greene and Hurley 2011)."""
    if not facts.entropy:
        raise Undefined("every cluster and class holds all the items")
    return np.minimum(stats.gain_total / (2 * facts.entropy), 1.0)


@cover_measure(needs=("gain_share",), picks_largest=True)
def onmi_lfk(stats: Stats, facts: CoverFacts) -> Array:
    """Overlapping NMI with every cluster weighing the same (Lancichinetti and others 2009)."""
    return stats.gain_share
