"""The main paths: whole calls, warm."""

from collections.abc import Iterator
from functools import partial
from importlib import import_module
from typing import Any

from sklearn.feature_extraction.text import TfidfTransformer
from sklearn.metrics import adjusted_mutual_info_score, cluster

import gpu_dfrb as dfrb
from benchmarks import Row, label_peers, matrix_peers, race
from workloads import (
    HEADLINE_MEASURES,
    embeddings,
    inex,
    seconds,
    term_counts,
    zipf_labels,
    zipf_pair,
)

_PEER_SHUFFLES = 200


def _fastami() -> Any:
    """It imports a function that scikit-learn has since made private."""
    vars(cluster).setdefault("entropy", cluster._supervised._entropy)
    return import_module("fastami").adjusted_mutual_info_mc


def rows() -> Iterator[Row]:
    name, *real = inex()
    tables, unique = (
        (label_peers.TABLES, label_peers.patefield),
        ("NumPy shuffle + `unique`", label_peers.shuffle_and_unique),
    )
    for work, labels, n_shuffles, (peer_name, peer) in (
        (name, real, 10_000, tables),
        ("10⁷ items, 1000 x 100", zipf_pair(10**7, 1000, 100), 1000, tables),
        ("10⁶ items, 10⁵ x 10⁵", zipf_pair(10**6, 10**5, 10**5), 1000, unique),
    ):
        ours = partial(
            dfrb.evaluate, *labels, measures=HEADLINE_MEASURES, n_shuffles=n_shuffles, backend="cpu"
        )
        theirs = {peer_name: partial(peer, labels[0], labels[1], n_shuffles)}
        yield race(f"{work}, {n_shuffles:,} shuffles, each", ours, theirs, n_shuffles)

    counts = term_counts(50_000, 50_000, 120)
    for work, matrix, n_clusters in (
        (
            f"sparse, 50,000 x 50,000, {counts.nnz / 1e6:.1f}M entries",
            counts.astype(float),
            50,
        ),
        ("dense float32, 100,000 x 384", embeddings(100_000, 384), 100),
    ):
        clusters = zipf_labels(matrix.shape[0], n_clusters, 2)
        each = (
            seconds(
                partial(dfrb.evaluate, None, clusters, X=matrix, measures="rmse", backend="cpu")
            )
            / 1000
        )
        their_each = (
            seconds(partial(matrix_peers.rmse, matrix, clusters, _PEER_SHUFFLES)) / _PEER_SHUFFLES
        )
        yield Row(
            f"`rmse`, {work}, K = {n_clusters}, 1,000 shuffles, each",
            each,
            matrix_peers.NAME,
            their_each,
        )

    yield race(
        "`a:smooth_idf:l2` on that sparse matrix",
        partial(
            dfrb.weight, counts, local="a", global_weight="smooth_idf", norm="l2", backend="cpu"
        ),
        {"`TfidfTransformer`": partial(TfidfTransformer(sublinear_tf=True).fit_transform, counts)},
    )
    matrix, clusters = embeddings(10**6, 384), zipf_labels(10**6, 100, 2)
    yield Row(
        "`rmse` and `cosine`, dense float32, 10⁶ x 384, K = 100, 1,000 shuffles",
        seconds(partial(dfrb.evaluate, None, clusters, X=matrix, backend="cpu")),
    )
    pair = zipf_pair(10**6, 1000, 200)
    ami = dfrb.metrics.adjusted_mutual_info_score
    for peer_name, score in (
        ("FastAMI's estimate", _fastami()),
        ("scikit-learn", adjusted_mutual_info_score),
    ):
        theirs = {peer_name: partial(score, *pair)}
        yield race("Exact AMI, 10⁶ items, 1000 x 200", partial(ami, *pair), theirs)
    yield Row(
        "AMI, 10⁶ items, 10⁵ x 10⁵",
        seconds(partial(ami, *zipf_pair(10**6, 10**5, 10**5))),
    )
