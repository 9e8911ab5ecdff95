"""Rank one topic's clusters, and add its terms."""

from dfrb_kernels.problem import Judgements, wants_recall
from dfrb_kernels.scalar.primitives import I64, U64, Array, inlined
from dfrb_kernels.scalar.random_bits import spread_over
from dfrb_kernels.scalar.retrieval import nccg_term, recall_term, search_key, split_key
from dfrb_kernels.serial.folding import add_at

WORK_PER_JUDGEMENT = 5


@inlined
def _sort(keys: Array) -> None:
    """Shell's sort: in place, and quick on the short lists that most topics have."""
    gap = 1
    while 9 * gap < len(keys):
        gap = 3 * gap + 1
    while gap:
        for end in range(gap, len(keys)):
            key, place = keys[U64(end)], end
            while place >= gap and keys[U64(place - gap)] > key:
                keys[U64(place)] = keys[U64(place - gap)]
                place -= gap
            keys[U64(place)] = key
        gap //= 3


@inlined
def add_topic(
    topic: int,
    judgements: Judgements,
    clusters: Array,
    sizes: Array,
    scale: float,
    work: Array,
    totals: Array,
) -> None:
    """``clusters`` are those of ``judgements.items``. The topic uses its own part of ``work``."""
    start, end = judgements.starts[topic], judgements.starts[topic + 1]
    n_relevant, own = end - start, work[WORK_PER_JUDGEMENT * start : WORK_PER_JUDGEMENT * end]
    for place in range(len(own)):
        own[place] = 0
    # ``keys`` is a hash table of the clusters' counts, and ``reaching[c]`` how many have passed c.
    reaching, keys, rank_total = own[:n_relevant], own[n_relevant:], I64(0)
    for judgement in range(start, end):
        cluster = clusters[U64(judgements.relevant[U64(judgement)])]
        place = U64(spread_over(cluster, len(keys)))
        count, owner = split_key(keys[place])
        while (count > 0) & (owner != cluster):
            place = U64(I64(place) + 1 if I64(place) + 1 < len(keys) else 0)
            count, owner = split_key(keys[place])
        keys[place] = search_key(count + 1, cluster)
        rank_total += reaching[U64(count)]
        reaching[U64(count)] += 1
    add_at(totals, 0, nccg_term(rank_total, n_relevant, scale))
    if wants_recall(judgements):
        _add_recalls(keys, n_relevant, judgements.depths, sizes, scale, totals)


@inlined
def _add_recalls(
    keys: Array, n_relevant: int, depths: Array, sizes: Array, scale: float, totals: Array
) -> None:
    n_found = point = 0
    for place in range(len(keys)):
        keys[n_found] = keys[place]
        n_found += keys[place] != 0
    _sort(keys[:n_found])
    searched = found = I64(0)
    for rank in range(n_found):
        count, cluster = split_key(keys[rank])
        size = sizes[cluster]
        while point < len(depths) and (depths[point] <= searched + size or rank == n_found - 1):
            term = recall_term(depths[point], (searched, found), (size, count), n_relevant, scale)
            point += 1
            add_at(totals, point, term)
        searched, found = searched + size, found + count
