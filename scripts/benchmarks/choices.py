"""``auto`` beside the best choice, and NumPy's back end beside a plain loop."""

from collections.abc import Iterator
from functools import partial

import gpu_dfrb as dfrb
from benchmarks import Row, label_peers, matrix_peers, race
from workloads import embeddings, term_counts, zipf_labels, zipf_pair


def rows() -> Iterator[Row]:
    for shape in (
        (30, 3, 3),
        (200, 5, 4),
        (200, 20, 8),
        (2000, 20, 10),
        (2000, 40, 30),
        (50_000, 100, 50),
        (50_000, 200, 70),
        (50_000, 400, 100),
        (10**6, 1000, 150),
        (10**6, 2000, 300),
    ):
        n_shuffles = min(20_000, max(200, 10**8 // shape[0]))
        call = partial(dfrb.evaluate, *zipf_pair(*shape), n_shuffles=n_shuffles)
        options = {
            f"`{method}`": partial(call, method=method, backend="cpu")
            for method in ("table", "shuffle")
        }
        yield race("`auto`, {:,} items, {} x {}".format(*shape), call, options)
    for shape in (
        (200, 5, 4),
        (2000, 40, 30),
        (140_000, 50, 36),
        (140_000, 900, 100),
        (200_000, 20_000, 20_000),
    ):
        labels, n_shuffles = zipf_pair(*shape), min(1000, 3 * 10**7 // shape[0])
        peer = (
            label_peers.permute_and_bincount if shape[1] < 10**4 else label_peers.shuffle_and_unique
        )
        ours = partial(dfrb.evaluate, *labels, n_shuffles=n_shuffles, backend="numpy")
        yield race(
            "`numpy`, {:,} items, {:,} x {:,}".format(*shape),
            ours,
            {"a NumPy loop": partial(peer, *labels, n_shuffles)},
        )
    clusters = zipf_labels(20_000, 20, 1)
    for work, matrix in (
        ("sparse", term_counts(20_000, 10_000, 60).astype(float)),
        ("dense", embeddings(20_000, 128).astype(float)),
    ):
        ours = partial(
            dfrb.evaluate,
            None,
            clusters,
            X=matrix,
            measures="rmse",
            n_shuffles=200,
            backend="numpy",
        )
        yield race(
            f"`numpy`, `rmse`, {work}",
            ours,
            {"a SciPy loop": partial(matrix_peers.rmse, matrix, clusters, 200)},
        )
