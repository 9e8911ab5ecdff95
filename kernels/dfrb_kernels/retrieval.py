"""Reduce clusterings to sums over topics, placing the relevant items alone."""

import numpy as np

from dfrb_kernels.backend import Backend
from dfrb_kernels.problem import Codes, Dealing, Ints, Judgements, Sampler, wants_recall


def _wanted(totals: Ints, judgements: Judgements) -> Ints:
    """The recall at each depth, or with no depths NCCG."""
    return totals[:, 1:] if wants_recall(judgements) else totals[:, :1]


def given_totals(backend: Backend, clusters: Codes, sizes: Ints, judgements: Judgements) -> Ints:
    """``clusters`` are those of ``judgements.items``."""
    placed = backend.upload(clusters.astype(np.int32)[None])
    totals = backend.topic_totals(placed, backend.upload(sizes), backend.upload_fields(judgements))
    return _wanted(backend.download(totals), judgements)[0]


def topic_sampler(backend: Backend, dealing: Dealing, judgements: Judgements) -> Sampler:
    sizes, judged = backend.upload(dealing.cluster_sizes), backend.upload_fields(judgements)
    n_terms = len(judgements.relevant) + len(judgements.starts) * len(judgements.depths)
    batch = min(4 * backend.block_size, backend.spare_bytes() // 64) // n_terms
    if dealing.rule is None:
        place = backend.draw_places(dealing, judgements.items)
    else:
        deal, batch = backend.dealer(dealing), min(batch, backend.dealing_batch(dealing.n_items))

        def place(first: int, count: int, /) -> Codes:
            return backend.upload(deal(first, count).labels[:, judged.items])

    def run(first: int, count: int) -> Ints:
        totals = backend.topic_totals(place(first, count), sizes, judged)
        return _wanted(backend.download(totals), judgements)

    return Sampler(run, batch)
