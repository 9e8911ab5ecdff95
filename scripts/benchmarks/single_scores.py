"""One score with no baseline, beside the tools that specialise in it."""

from collections.abc import Callable, Iterator
from functools import partial

import igraph
from genieclust import compare_partitions
from sklearn import metrics

import gpu_dfrb as dfrb
from benchmarks import Row, race
from workloads import embeddings, zipf_labels, zipf_pair

_SCORES = {
    "adjusted_rand_score": (compare_partitions.adjusted_rand_score, "adjusted_rand"),
    "normalized_mutual_info_score": (compare_partitions.normalized_mi_score, "nmi"),
}


def _repeated(call: Callable[[], object], count: int) -> Callable[[], object]:
    return lambda: [call() for _ in range(count)]


def rows() -> Iterator[Row]:
    dfrb.evaluate(*zipf_pair(100, 3, 3), backend="cpu")  # As after a few thousand calls.
    for n_items, n_clusters, n_classes in (
        (1000, 10, 8),
        (10**6, 1000, 200),
        (10**6, 10**5, 10**5),
    ):
        pair = zipf_pair(n_items, n_clusters, n_classes)
        lists = [labels.tolist() for labels in pair]
        for name, (of_genieclust, method) in _SCORES.items():
            peers = {
                "scikit-learn": partial(getattr(metrics, name), *pair),
                "igraph": partial(igraph.compare_communities, *lists, method),
            }
            if n_clusters < 10**5:  # Its table is dense.
                peers["genieclust"] = partial(of_genieclust, *pair)
            work = f"`{name}`, {n_items:,} items, {n_clusters:,} x {n_classes:,}"
            n_calls = 10**6 // n_items  # One short call is at the mercy of a moment's noise.
            ours = _repeated(partial(getattr(dfrb.metrics, name), *pair), n_calls)
            theirs = {peer: _repeated(call, n_calls) for peer, call in peers.items()}
            yield race(work, ours, theirs, n_calls)

    points, clusters = embeddings(20_000, 50), zipf_labels(20_000, 20, 2)
    yield race(
        "`silhouette`, 20,000 x 50, with one shuffle",
        partial(dfrb.evaluate, None, clusters, X=points, measures="silhouette", n_shuffles=1),
        {"scikit-learn in float32": partial(metrics.silhouette_score, points, clusters)},
    )
