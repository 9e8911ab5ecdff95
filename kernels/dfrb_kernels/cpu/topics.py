"""Sum over topics in a batch of shuffles."""

from dfrb_kernels.cpu.compiler import kernel
from dfrb_kernels.problem import Judgements
from dfrb_kernels.scalar.primitives import Array
from dfrb_kernels.serial.topics import add_topic


@kernel
def sum_topics(
    judgements: Judgements, clusters: Array, sizes: Array, scale: float, work: Array, totals: Array
) -> None:
    for shuffle in range(len(clusters)):
        for topic in range(len(judgements.starts) - 1):
            add_topic(topic, judgements, clusters[shuffle], sizes, scale, work, totals[shuffle])
