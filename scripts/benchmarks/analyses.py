"""Studies, comparisons, single clusters and the report."""

import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import rel_entr
from sklearn import metrics

import gpu_dfrb as dfrb
from benchmarks import Peers, Row, label_peers, race
from workloads import DATA, Array, seconds, zipf_labels, zipf_pair


def _paired_bootstrap(truth: Array, batch: dict[int, Array], n_baselines: int) -> None:
    """NMI on 300 resamples, each with the mean of some baselines."""
    rng, n_classes = np.random.default_rng(0), truth.max() + 1
    keys = [labels * n_classes + truth for labels in batch.values()]
    for _ in range(300):
        chosen = rng.integers(len(truth), size=len(truth))
        for own in keys:
            cells = np.bincount(own[chosen], minlength=(own.max() // n_classes + 1) * n_classes)
            table = cells.reshape(-1, n_classes)
            score = label_peers.Scorer(table.sum(axis=1), table.sum(axis=0))
            drawn = label_peers.by_tables(
                table.sum(axis=1), table.sum(axis=0), n_baselines, lambda t: t
            )
            score(0, np.vstack([cells, drawn.reshape(n_baselines, -1)]))


def _interval_rows() -> Iterator[Row]:
    cases: dict[str, Any] = {}
    if (path := DATA / "dlpfc" / "metadata.tsv").exists():
        table = pd.read_csv(path, sep="\t")
        cases["DLPFC's 45 clusterings"] = (
            table["layer_guess"],
            table.filter(regex="^SNN_|_PCA|_UMAP"),
        )
    for shape in ((100, 20), (10**4, 10**4)):
        truth, clusters = zipf_pair(10**6, *shape)
        cases[f"10⁶ items, {shape[0]:,} x {shape[1]:,}"] = truth, {"one": clusters}
    for name, data in cases.items():
        plain = partial(dfrb.evaluate_many, *data)
        ours = partial(plain, intervals=True)
        yield race(f"`intervals`, {name}", ours, {"our call without them": plain})


def rows() -> Iterator[Row]:
    labels, rng = zipf_pair(5000, 8, 6), np.random.default_rng(0)
    theirs: Peers = {
        label_peers.TABLES: lambda: np.quantile(
            label_peers.patefield(*labels, 10**6), [0.025, 0.5, 0.975], axis=1
        )
    }
    yield race(
        "`variance_study`, 8 x 6, 10⁶ shuffles",
        partial(dfrb.variance_study, *labels, n_shuffles=10**6),
        theirs,
    )

    yield from _interval_rows()
    for n_items, n_clusterings in ((3600, 10), (500_000, 2)):
        truth, batch = (
            zipf_labels(n_items, 7, 0),
            {k: zipf_labels(n_items, 8 + k, k) for k in range(1, n_clusterings + 1)},
        )
        theirs = {f"bootstrap + {label_peers.TABLES}": partial(_paired_bootstrap, truth, batch, 64)}
        yield race(
            f"`compare`, {n_clusterings} clusterings of {n_items:,} items",
            partial(dfrb.compare, truth, batch),
            theirs,
        )

    truth, clusters = usual = zipf_pair(200_000, 80, 30)
    sizes = np.bincount(clusters), np.bincount(truth)

    def surprise(tables: Array) -> Array:
        return rel_entr(tables / sizes[0][:, None], sizes[1] / len(truth)).sum(axis=2)

    def largest(tables: Array) -> Array:
        return tables.max(axis=(1, 2))

    theirs = {label_peers.TABLES: partial(label_peers.by_tables, *sizes, 1000, surprise)}
    yield race("`per_cluster`, 80 x 30", partial(dfrb.per_cluster, *usual), theirs)
    mine = dfrb.custom_measure(largest, greater_is_better=True, takes="tables")
    theirs = {label_peers.TABLES: partial(label_peers.by_tables, *sizes, 1000, largest)}
    yield race(
        "A function of tables, 80 x 30", partial(dfrb.evaluate, *usual, measures=mine), theirs
    )
    mine = dfrb.custom_measure(lambda a, b: np.mean(a == b), greater_is_better=True)
    theirs = {
        "NumPy shuffle": lambda: [np.mean(truth == rng.permutation(clusters)) for _ in range(1000)]
    }
    yield race(
        "A function of labels, 200,000 items", partial(dfrb.evaluate, *usual, measures=mine), theirs
    )
    theirs = {"scikit-learn's AMI": partial(metrics.adjusted_mutual_info_score, *usual)}
    yield race(
        "Exact baselines of `nmi` and `ari`, 80 x 30",
        partial(dfrb.evaluate, *usual, method="exact"),
        theirs,
    )

    scored = dfrb.evaluate_many(labels[0], {k: zipf_labels(5000, k, k) for k in range(2, 48)})
    with tempfile.TemporaryDirectory() as folder:
        yield Row(
            "The report on 46 clusterings, 12 pictures",
            seconds(partial(dfrb.write_report, scored, Path(folder, "a.html"))),
        )
