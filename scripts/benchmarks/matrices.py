"""Matrix measures, weightings and retrieval. Whole calls, with the defaults."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
from scipy.spatial.distance import pdist
from skbio import DistanceMatrix
from skbio.stats.distance import permanova
from sklearn.feature_extraction.text import TfidfTransformer
from sklearn.preprocessing import normalize

import gpu_dfrb as dfrb
from benchmarks import Row, matrix_peers, race
from workloads import embeddings, term_counts, zipf_labels


def _measure(work: str, name: str, matrix: Any, n_clusters: int, n_shuffles: int) -> Row:
    labels = zipf_labels(matrix.shape[0], n_clusters, 1)
    ours = partial(dfrb.evaluate, None, labels, X=matrix, measures=name, n_shuffles=n_shuffles)
    theirs = {
        matrix_peers.NAME: partial(getattr(matrix_peers, name), matrix, labels, n_shuffles + 1)
    }
    return race(f"`{name}`, {work}, K = {n_clusters:,}, {n_shuffles:,} shuffles", ours, theirs)


def _by_hand(counts: Any, scheme: str) -> Any:
    """On the entries of a SciPy matrix."""
    out, lengths = counts.astype(float), np.diff(counts.indptr)
    if scheme.startswith("c"):
        out.data = 0.5 + 0.5 * out.data / np.maximum.reduceat(out.data, out.indptr[:-1]).repeat(
            lengths
        )
    elif scheme.startswith("bm25"):
        sizes = out.sum(axis=1)
        out.data *= 2.2 / (out.data + (1.2 * (0.25 + 0.75 * sizes / sizes.mean())).repeat(lengths))
    if "entropy" in scheme:
        shares = out.data / np.bincount(out.indices, out.data)[out.indices]
        weights = 1 + np.bincount(out.indices, shares * np.log(shares)) / np.log(out.shape[0])
        np.log1p(out.data, out=out.data)
    else:
        weights = np.log(out.shape[0] / np.maximum(np.bincount(out.indices), 1))
    out.data *= weights[out.indices]
    return normalize(out, copy=False) if scheme.endswith("l2") else out


def rows() -> Iterator[Row]:
    sparse, dense = term_counts(20_000, 10_000, 60).astype(float), embeddings(20_000, 128)
    yield _measure("200 x 10", "rmse", embeddings(200, 10), 4, 1000)
    yield _measure("200,000 x 2", "rmse", embeddings(200_000, 2), 12, 200)
    yield _measure("5,000 x 4,096", "rmse", embeddings(5000, 4096), 12, 200)
    yield _measure(
        "300,000 documents of 4 terms",
        "rmse",
        term_counts(300_000, 80_000, 3).astype(float),
        30,
        100,
    )
    yield _measure(
        "500 documents of 5,000 terms",
        "rmse",
        term_counts(500, 80_000, 9000).astype(float),
        10,
        100,
    )
    for work, matrix in (("sparse 20,000 x 10,000", sparse), ("dense 20,000 x 128", dense)):
        yield _measure(work, "rmse", matrix, 20, 10)
        yield _measure(work, "rmse", matrix, 8000, 100)
        for name in ("cosine", "rms_cosine", "davies_bouldin", "cosine_silhouette"):
            yield _measure(work, name, matrix, 20, 200)
        yield _measure(f"{work.split()[0]}, 4,000 rows", "silhouette", matrix[:4000], 20, 200)
    points, labels = dense[:3000], zipf_labels(3000, 8, 1)
    yield race(
        "`calinski_harabasz`, 3,000 x 128, K = 8",
        partial(dfrb.evaluate, None, labels, X=points, measures="calinski_harabasz"),
        {
            "scikit-bio's PERMANOVA": lambda: permanova(
                DistanceMatrix(pdist(points)), labels, permutations=1000
            ),
            matrix_peers.NAME: partial(matrix_peers.rmse, points, labels, 1000),
        },
    )

    for work, counts in (
        ("4 terms", term_counts(10**6, 80_000, 3)),
        ("5,000 terms", term_counts(1000, 80_000, 9000)),
    ):
        ours = partial(dfrb.weight, counts, global_weight="smooth_idf", norm="l2")
        yield race(
            f"`t:smooth_idf:l2`, documents of {work}",
            ours,
            {"`TfidfTransformer`": partial(TfidfTransformer().fit_transform, counts)},
        )
    counts = term_counts(20_000, 10_000, 100)
    for scheme in ("c:idf:l2", "bm25:idf:none", "l:entropy:l2"):
        peers: dict[str, Any] = {"NumPy on the entries": partial(_by_hand, counts, scheme)}
        yield race(
            f"`{scheme}`, {counts.nnz / 1e6:.1f}M entries",
            partial(dfrb.weight, counts, scheme),
            peers,
        )

    rng = np.random.default_rng(0)
    for n_items, n_topics, most, n_clusters in ((1400, 220, 14, 50), (10**7, 50, 400, 1000)):
        labels = zipf_labels(n_items, n_clusters, 1)
        qrels = {
            topic: rng.choice(n_items, rng.integers(2, most), replace=False)
            for topic in range(n_topics)
        }
        theirs = {"NumPy `choice` + `bincount`": partial(matrix_peers.nccg, qrels, labels, 1000)}
        yield race(
            f"`nccg`, {n_items:,} items, {n_topics} topics",
            partial(dfrb.evaluate, None, labels, qrels=qrels),
            theirs,
        )
