"""Measures of how well clusters hold a graph's edges."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

from dfrb_kernels.problem import Ints
from dfrb_kernels.scalar.primitives import Array
from gpu_dfrb.measures.facts import Facts, Stats
from gpu_dfrb.measures.pair_moments import PairSums, within_deviation
from gpu_dfrb.measures.registry import Undefined, measure

graph_measure = partial(measure, family="graph")


@dataclass(frozen=True)
class GraphFacts(Facts):
    sizes: Ints
    resolution: float
    has_edges: bool
    fixed_shares: Callable[[], tuple[float, float]]
    """Of an item with itself, summed: its loop's share, and what its degrees predict."""
    pair_sums: Callable[[float], PairSums]
    """At a resolution."""

    columns = ("modularity", "edge_coverage", "conductance")

    def slack(self, statistic: str, stats: Stats) -> Any:
        return 1e-13 * (1 + self.resolution)

    def expected(self, stats: Stats, needs: tuple[str, ...]) -> Stats:
        n_items = float(self.sizes.sum())
        together = self.sizes @ (self.sizes - 1.0) / (n_items * (n_items - 1))
        inside, predicted = (own + (1 - own) * together for own in self.fixed_shares())
        return Stats(edge_coverage=inside, modularity=inside - self.resolution * predicted)

    def deviations(self, needs: tuple[str, ...]) -> dict[str, float]:
        resolution = self.resolution if "modularity" in needs else 0.0
        return {needs[0]: within_deviation(self.sizes, self.pair_sums(resolution))}

    def require_edges(self) -> None:
        if not self.has_edges:
            raise Undefined("no edge joins the items that are scored")


@graph_measure(needs=("modularity",), exact=True)
def modularity(stats: Stats, facts: GraphFacts) -> Array:
    """Share of the edge weight inside clusters, less what the degrees predict (Newman)."""
    facts.require_edges()
    return stats.modularity


@graph_measure(needs=("edge_coverage",), exact=True)
def edge_coverage(stats: Stats, facts: GraphFacts) -> Array:
    """Share of the edge weight inside clusters. On a kNN graph, the neighbours' purity."""
    facts.require_edges()
    return stats.edge_coverage


@graph_measure(needs=("conductance",), greater_is_better=False)
def conductance(stats: Stats, facts: GraphFacts) -> Array:
    """Mean over clusters of the weight that leaves, over the lesser of its volume and the rest."""
    facts.require_edges()
    if len(facts.sizes) < 2:
        raise Undefined("it needs at least two clusters")
    return stats.conductance
