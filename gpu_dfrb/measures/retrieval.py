"""Measures of how well clusters gather the items relevant to a search."""

from dataclasses import dataclass

from dfrb_kernels.scalar.primitives import Array
from dfrb_kernels.scalar.retrieval import topic_scale
from gpu_dfrb.measures.facts import Facts, Stats
from gpu_dfrb.measures.registry import measure


@dataclass
class TopicFacts(Facts):
    n_topics: int

    columns = ("nccg_total",)

    @property
    def topic_unit(self) -> float:
        """Divides a fixed-point sum over topics into a mean."""
        return self.n_topics * topic_scale(self.n_topics)

    def slack(self, statistic: str, stats: Stats) -> int:
        return 2 * self.n_topics


@measure(needs=("nccg_total",), family="qrels")
def nccg(stats: Stats, facts: TopicFacts) -> Array:
    """Normalised cluster cumulative gain: how few clusters hold a topic's relevant items."""
    return stats.nccg_total / facts.topic_unit
