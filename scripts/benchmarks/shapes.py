"""Label measures in shapes that the kernels were not tuned to. Whole calls, with the defaults."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

import gpu_dfrb as dfrb
from benchmarks import Peers, Row, label_peers, race
from gpu_dfrb.engine.selfcheck import measures_of
from workloads import Array, zipf_labels, zipf_pair


def _peers(truth: Array, clusters: Array, n_shuffles: int) -> dict[str, Any]:
    n_cells, found = (truth.max() + 1) * (clusters.max() + 1), {}
    if n_cells < 3 * len(truth):
        found[label_peers.TABLES] = label_peers.patefield
    if len(truth) / 30 < n_cells < 10 * len(truth) or len(truth) < 1000:
        found["NumPy shuffle + `bincount`"] = label_peers.permute_and_bincount
    if n_cells > len(truth):
        found["NumPy shuffle + `unique`"] = label_peers.shuffle_and_unique
    return {name: partial(peer, truth, clusters, n_shuffles) for name, peer in found.items()}


def cases() -> Iterator[tuple[str, tuple[Array, Array], int]]:
    i = np.random.default_rng(0).permutation(200_000)
    truth = zipf_labels(len(i), 30, 1)
    yield "200 items, 5 x 4", zipf_pair(200, 5, 4), 1000
    yield "200 items, 5 x 4", zipf_pair(200, 5, 4), 10**6
    yield "200 items, 60 x 20", zipf_pair(200, 60, 20), 10_000
    yield "5,000 items, 40 x 30", zipf_pair(5000, 40, 30), 1000
    yield "200,000 items, two clusters", (truth, i % 2), 10_000
    yield (
        "200,000 items, one giant cluster and 20,000 singletons",
        (truth, np.maximum(i - 180_000, 0)),
        200,
    )
    yield "200,000 items, 400 equal clusters", (truth, i % 400), 1000
    yield "200,000 items, 180,000 clusters", (truth, i % 180_000), 200
    yield "10⁶ items, 300 x 70", zipf_pair(10**6, 300, 70), 10
    yield "10⁶ items, 40,000 x 9,000", zipf_pair(10**6, 40_000, 9000), 10
    yield "10⁸ items, 20 x 2", zipf_pair(10**8, 20, 2), 1000


def rows() -> Iterator[Row]:
    for work, labels, n_shuffles in cases():
        ours = partial(dfrb.evaluate, *labels, n_shuffles=n_shuffles)
        yield race(f"{work}, {n_shuffles:,} shuffles", ours, _peers(*labels, n_shuffles))

    truth, clusters = usual = zipf_pair(200_000, 80, 30)
    sizes = np.bincount(clusters), np.bincount(truth)
    for work, measures, score in (
        (
            "Every measure but accuracy",
            measures_of("labels", "accuracy"),
            label_peers.many_measures,
        ),
        ("`accuracy`", "accuracy", label_peers.matched),
    ):
        ours = partial(dfrb.evaluate, *usual, measures=measures)
        yield race(
            f"{work}, 80 x 30",
            ours,
            {label_peers.TABLES: partial(label_peers.by_tables, *sizes, 1000, score)},
        )
    many = zipf_pair(100_000, 10_000, 10_000)
    ours = partial(dfrb.evaluate, *many, measures="accuracy", n_shuffles=10)
    yield race(
        "`accuracy`, 10⁴ x 10⁴, 10 shuffles",
        ours,
        {"SciPy's sparse matching": partial(label_peers.sparse_matching, *many, 10)},
    )

    for kind, convert in (("lists", list), ("Series", pd.Series)):
        texts = [
            convert([f"label {n}" for n in labels.tolist()]) for labels in zipf_pair(10**6, 40, 20)
        ]

        def factorised(texts: list[Any] = texts) -> object:
            truth, clusters = (
                pd.factorize(pd.Series(one, dtype=getattr(one, "dtype", object)))[0]
                for one in texts
            )
            return label_peers.patefield(truth, clusters, 1000)

        yield race(
            f"10⁶ string labels in {kind}",
            partial(dfrb.evaluate, *texts),
            {f"`factorize` + {label_peers.TABLES}": factorised},
        )
    tags = [[label, (label + n) % 30][: 1 + n % 2] for n, label in enumerate(truth.tolist())]
    peer = partial(label_peers.several_labels, tags, clusters, 1000)
    yield race(
        "Several labels an item",
        partial(dfrb.evaluate, tags, clusters),
        {"NumPy shuffle + `bincount`": peer},
    )
    for n_strata in (8, 50_000):
        strata = zipf_labels(len(truth), n_strata, 3)
        peer = partial(label_peers.within_strata, truth, clusters, strata, 1000)
        yield race(
            f"{n_strata:,} strata",
            partial(dfrb.evaluate, *usual, strata=strata),
            {"NumPy `permuted`": peer},
        )
    small, batch = (
        zipf_labels(5000, 10, 0),
        {n: zipf_labels(5000, 2 + n % 40, n) for n in range(500)},
    )
    batch = {n: np.where(small == n % 10, 0, labels) for n, labels in batch.items()}
    batch = {n: np.unique(labels, return_inverse=True)[1] for n, labels in batch.items()}
    theirs: Peers = {
        label_peers.TABLES: lambda: [
            label_peers.patefield(small, labels, 1000) for labels in batch.values()
        ]
    }
    yield race("A batch of 500, 5,000 items", partial(dfrb.evaluate_many, small, batch), theirs)
    theirs = {
        label_peers.TABLES: lambda: [
            label_peers.patefield(small, labels, 32) for labels in batch.values()
        ]
    }
    few = partial(dfrb.evaluate_many, small, batch, n_shuffles=32)
    yield race("Each of those, with 32 shuffles", few, theirs, each=len(batch))
    theirs = {
        "NumPy `permuted`": lambda: np.random.default_rng().permuted(
            np.tile(clusters, (200, 1)), axis=1
        )
    }
    yield race(
        "`shuffles`, 200 of 200,000 items", partial(dfrb.shuffles, clusters, n_shuffles=200), theirs
    )
