"""Sum over topics with whole-array operations."""

import numpy as np

from dfrb_kernels.problem import Codes, Ints, Judgements, wants_recall
from dfrb_kernels.scalar.retrieval import nccg_term, recall_term, search_key, split_key, topic_scale


def topic_totals(clusters: Codes, sizes: Ints, judgements: Judgements) -> Ints:
    count, n_relevant = len(clusters), np.diff(judgements.starts)
    n_topics, scale = len(n_relevant), topic_scale(len(n_relevant))
    # A search is one topic in one shuffle. Cells are the clusters that it has a reason to visit.
    searches = np.arange(count)[:, None] * n_topics + np.arange(n_topics).repeat(n_relevant)
    keys, counts = np.unique(
        searches * len(sizes) + clusters[:, judgements.relevant], return_counts=True
    )
    search, cluster = np.divmod(keys, len(sizes))
    keys = search_key(counts, cluster)
    counts, cluster = split_key(keys[np.lexsort((keys, search))])
    firsts, n_relevant = np.flatnonzero(np.diff(search, prepend=-1)), np.tile(n_relevant, count)
    ranks = np.arange(len(search)) - firsts[search]
    nccg = nccg_term(np.add.reduceat(counts * ranks, firsts), n_relevant, scale)
    if not wants_recall(judgements):
        return np.column_stack([nccg.reshape(count, -1).sum(axis=1), np.zeros(count, np.int64)])

    size = sizes[cluster]
    searched, found = np.cumsum(size) - size, np.cumsum(counts) - counts
    depths, firsts = judgements.depths, firsts[:, None]
    at = (searched + size).searchsorted(searched[firsts] + np.ceil(depths).astype(np.int64))
    at = np.clip(at, firsts, np.append(firsts[1:], len(search))[:, None] - 1)
    before = searched[at] - searched[firsts], found[at] - found[firsts]
    recall = recall_term(depths, before, (size[at], counts[at]), n_relevant[:, None], scale)
    return np.column_stack([nccg, recall]).reshape(count, n_topics, -1).sum(axis=1)
