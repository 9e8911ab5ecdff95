"""Structure tests, and the compact baseline."""

import time
from collections.abc import Iterator
from functools import partial
from typing import Any

import igraph
import numpy as np
from scipy import sparse
from sklearn.cluster import KMeans

import gpu_dfrb as dfrb
from benchmarks import Row, race
from benchmarks.scale import measured
from gpu_dfrb.baselines.swaps import SwappedEdges
from workloads import Array, embeddings, zipf_pair

SIZES = range(2, 10)


def _gaps(rows: Array, n_references: int) -> Array:
    """As a user would write it. k-means takes every core."""
    rng, centred = np.random.default_rng(0), rows - rows.mean(axis=0)
    scores = centred @ np.linalg.svd(centred, full_matrices=False)[2].T
    low, high = scores.min(axis=0), scores.max(axis=0)

    def log_sse(data: Array) -> Array:
        return np.log([KMeans(k, random_state=0).fit(data).inertia_ for k in SIZES])

    boxes = (rng.uniform(low, high, rows.shape) for _ in range(n_references))
    return np.mean([log_sse(box) for box in boxes], axis=0) - log_sse(rows)


def _share_outside_fits(rows: Array) -> float:
    """On one core, where the fits' times can be added up."""
    spent = []

    def timed(k: int, data: Array) -> Array:
        began, labels = time.perf_counter(), KMeans(k).fit_predict(data)
        spent.append(time.perf_counter() - began)
        return labels

    began, search = time.perf_counter(), {k: partial(timed, k) for k in SIZES}
    dfrb.structure_test(search, X=rows, n_references=20, n_threads=1)
    return 1 - sum(spent) / (time.perf_counter() - began)


def _search_rows() -> Iterator[Row]:
    noise = embeddings(20_000, 50).astype(float)
    blobs, search = noise + 4 * np.eye(50)[np.arange(len(noise)) % 5], {k: KMeans(k) for k in SIZES}
    for name, rows in (("noise", noise), ("5 blobs", blobs)):
        ours = partial(dfrb.structure_test, search, X=rows, n_references=20)
        work = f"k-means on {name}, 20,000 x 50, 8 sizes, 20 references"
        row = race(work, ours, {"a plain loop": partial(_gaps, rows, 20)})
        yield row._replace(work=f"{work}; {_share_outside_fits(rows):.1%} outside the fits")


def _swap_row() -> Row:
    graph = igraph.Graph.Static_Power_Law(100_000, 10**6, 2.5)
    swaps = SwappedEdges("", sparse.csr_array(graph.get_adjacency_sparse()), False)
    n_swaps = swaps.n_sweeps * graph.ecount()
    peer = {"igraph's `rewire`": partial(graph.rewire, n_swaps)}
    ours = partial(swaps.draw, np.random.default_rng(0))
    return race(f"Swapping 10⁶ edges, {n_swaps:,} tries", ours, peer)


def _tilings(points: Array, labels: Array, n_shuffles: int) -> None:
    rng, sizes, out = np.random.default_rng(0), np.bincount(labels), np.empty_like(labels)

    def cut(items: Array, clusters: Array) -> None:
        if len(clusters) == 1:
            out[items] = clusters[0]
            return
        items = items[np.argsort(points.take(items, axis=0) @ rng.normal(size=2))]
        first, second = np.array_split(clusters, 2)
        cut(items[: sizes[first].sum()], first)
        cut(items[sizes[first].sum() :], second)

    for _ in range(n_shuffles):
        cut(np.arange(len(labels)), rng.permutation(len(sizes)))


def _compact_rows() -> Iterator[Row]:
    for n_items in (10**6, 10**7):
        points, (truth, labels) = (
            np.random.default_rng(0).random((n_items, 2)),
            zipf_pair(n_items, 20, 10),
        )
        ours: Any = partial(dfrb.evaluate, truth, labels, coordinates=points, n_shuffles=50)
        work = f"Compact baseline, {n_items:,} points, 20 clusters, 50 shuffles"
        if n_items == 10**6:
            peer = {"NumPy `argsort`, not scoring": partial(_tilings, points, labels, 50)}
            yield race(work, ours, peer)
        yield measured(work, ours, points.nbytes + truth.nbytes + labels.nbytes)


def rows() -> Iterator[Row]:
    yield _swap_row()
    yield from _compact_rows()
    yield from _search_rows()
