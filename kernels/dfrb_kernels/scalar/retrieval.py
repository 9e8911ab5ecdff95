"""One topic's terms of the retrieval statistics, in fixed point."""

from dfrb_kernels.scalar.primitives import F64, I64, Number, inlined, larger, mul, smaller
from dfrb_kernels.scalar.statistics import fixed


def topic_scale(n_topics: int) -> float:
    """Stands for 1. Small enough that floats hold every sum exactly."""
    return 2.0 ** (52 - n_topics.bit_length())


@inlined
def search_key(count: Number, cluster: Number) -> Number:
    """Ascends in the order of searching: most relevant items first, then the smaller cluster."""
    return -((I64(count) << 32) | I64(cluster))


@inlined
def split_key(key: Number) -> tuple[Number, Number]:
    """(count, cluster)."""
    return -key >> 32, -key & 0xFFFFFFFF


@inlined
def nccg_term(rank_total: Number, n_relevant: Number, scale: float) -> Number:
    """``rank_total`` sums, over relevant items, the rank from 0 of the item's cluster."""
    worst = n_relevant * (n_relevant - 1) // 2
    return fixed(F64(worst - rank_total) / F64(worst), scale)


@inlined
def recall_term(
    depth: Number,
    before: tuple[Number, Number],
    cluster: tuple[Number, Number],
    n_relevant: Number,
    scale: float,
) -> Number:
    """Recall at a depth within a cluster. The pairs are (items, relevant items).

    Part of a cluster yields its share of the cluster's relevant items.
    """
    part = smaller(larger(depth - F64(before[0]), 0.0) / F64(cluster[0]), 1.0)
    return fixed((F64(before[1]) + mul(part, F64(cluster[1]))) / F64(n_relevant), scale)
