"""Seeded inputs and a timer, shared by the benchmark and the GPU check."""

import os
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from scipy import sparse

import gpu_dfrb as dfrb
from gpu_dfrb.api.variance import skewed_sizes

Array = Any

ROOT = Path(__file__).resolve().parents[1]
DATA = ROOT.parent / "shared" / "data"
INEX_CLUSTERS = DATA / "inex10" / "inex10_clusters_50.txt"
INEX_TRUTH = DATA / "inex10" / "inex10_single_label.txt"
HEADLINE_MEASURES = ("purity", "nmi", "ari")


def zipf_sizes(n_items: int, n_groups: int) -> Array:
    return skewed_sizes(n_items, n_groups, 1.0)


def zipf_labels(n_items: int, n_groups: int, seed: int) -> Array:
    rng = np.random.default_rng(seed)
    labels = np.repeat(rng.permutation(n_groups), zipf_sizes(n_items, n_groups))
    rng.shuffle(labels)
    return labels


def zipf_pair(n_items: int, n_clusters: int, n_classes: int) -> tuple[Array, Array]:
    """(true labels, clusters)."""
    return zipf_labels(n_items, n_classes, 1), zipf_labels(n_items, n_clusters, 2)


def term_counts(n_documents: int, n_terms: int, distinct_terms: int) -> Any:
    """Documents of varied length over a Zipf vocabulary, with about so many terms in each."""
    rng = np.random.default_rng(3)
    lengths = 1 + rng.gamma(4, 0.34 * distinct_terms, n_documents).astype(np.int64)
    ranks = (n_terms ** rng.random(lengths.sum())).astype(np.int32) - 1
    places = (
        np.arange(n_documents, dtype=np.int32).repeat(lengths),
        rng.permutation(n_terms).astype(np.int32)[ranks],
    )
    return sparse.csr_array((np.ones(len(ranks), np.int64), places), (n_documents, n_terms))


def embeddings(n_items: int, n_columns: int) -> Array:
    return np.random.default_rng(4).standard_normal((n_items, n_columns), np.float32)


def neighbour_graph(n_items: int, n_neighbours: int = 15) -> Any:
    """Points in a plane, in no order, each joined to its nearest. Undirected and unweighted."""
    from sklearn.neighbors import kneighbors_graph

    near = kneighbors_graph(np.random.default_rng(0).random((n_items, 2)), n_neighbours)
    graph = sparse.csr_array(near.maximum(near.T), dtype=np.float32)
    graph.sort_indices()
    return graph


def runs(n_runs: int, n_items: int = 10**5, n_clusters: int = 30) -> dict[int, Array]:
    """Each agrees with one clustering on about seven items in ten."""
    rng, base = np.random.default_rng(0), zipf_labels(n_items, n_clusters, 0).astype(np.int32)
    return {
        run: np.where(rng.random(n_items) < 0.3, rng.permutation(base), base)
        for run in range(n_runs)
    }


def cover(n_items: int, n_clusters: int, seed: int) -> Any:
    """Each item is in one cluster, and three in ten are in another."""
    rng = np.random.default_rng(seed)
    items = np.r_[np.arange(n_items), rng.choice(n_items, 3 * n_items // 10, replace=False)]
    places = items, rng.integers(n_clusters, size=len(items))
    return sparse.csr_array((np.ones(len(items), bool), places))


def inex() -> tuple[str, Array, Array]:
    """INEX 2010 as integer labels, or where its files are absent, made-up data of its shape."""
    if not INEX_TRUTH.exists():
        rng = np.random.default_rng(0)
        return "INEX-shaped", rng.integers(36, size=138_822), rng.integers(50, size=138_822)
    import pandas as pd

    truth, clusters = (pd.read_csv(p, sep=" ", header=None) for p in (INEX_TRUTH, INEX_CLUSTERS))
    joined = truth.merge(clusters, on=0)
    return "INEX", pd.factorize(joined["1_x"])[0], pd.factorize(joined["1_y"])[0]


def seconds(work: Callable[[], object], repeats: int = 25, enough: float = 1.5) -> float:
    """The median of some runs, fewer if they are long. The first warms up, unless very long."""
    times: list[float] = []
    while len(times) <= repeats and (len(times) < 2 or sum(times[1:]) < enough):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
        if times[0] > 4 * enough:
            return times[0]
    return statistics.median(times[1:])


def run_python(*arguments: object, **environment: str) -> str:
    command = [sys.executable, *map(str, arguments)]
    return subprocess.run(
        command, check=True, capture_output=True, text=True, env=os.environ | environment
    ).stdout


def show_time(time_taken: float) -> str:
    for unit, size in (("s", 1.0), ("ms", 1e-3)):
        if time_taken >= size:
            return f"{time_taken / size:.3g} {unit}"
    return f"{time_taken * 1e6:.3g} µs"


def scores(*data: Any, **options: Any) -> Any:
    """[measure, the real score and then each shuffle's]."""
    result = dfrb.evaluate(*data, progress=False, **options)
    return np.array([[one.score, *one.null_distribution] for one in result.values()])
