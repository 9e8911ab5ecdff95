"""Rank one topic's clusters, and add its terms."""

from dfrb_kernels.problem import Judgements
from dfrb_kernels.scalar.primitives import I64, U64, Array, inlined
from dfrb_kernels.scalar.retrieval import nccg_term, recall_term, search_key, split_key
from dfrb_kernels.serial.folding import add_at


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
    keys, n_relevant, depths = work[start:end], end - start, judgements.depths
    for place in range(n_relevant):
        keys[U64(place)] = clusters[U64(judgements.relevant[U64(start + place)])]
    _sort(keys)
    n_found = run_start = 0
    for place in range(1, n_relevant + 1):
        if place == n_relevant or keys[U64(place)] != keys[U64(run_start)]:
            keys[U64(n_found)] = search_key(place - run_start, keys[U64(run_start)])
            n_found, run_start = n_found + 1, place
    _sort(keys[:n_found])

    rank_total = searched = found = I64(0)
    point = 0
    for rank in range(n_found):
        count, cluster = split_key(keys[U64(rank)])
        size = sizes[U64(cluster)]
        while point < len(depths) and (depths[point] <= searched + size or rank == n_found - 1):
            term = recall_term(depths[point], (searched, found), (size, count), n_relevant, scale)
            point += 1
            add_at(totals, point, term)
        rank_total, searched, found = rank_total + rank * count, searched + size, found + count
    add_at(totals, 0, nccg_term(rank_total, n_relevant, scale))
