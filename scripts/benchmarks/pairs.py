"""Graphs and distances. scikit-bio is fastest with conda-forge's scikit-bio-binaries."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numba
import numpy as np
import pandas as pd
from scipy import sparse
from scipy.spatial.distance import pdist, squareform

import gpu_dfrb as dfrb
from benchmarks import Peers, Row, race
from benchmarks.scale import measured
from workloads import Array, embeddings, neighbour_graph, zipf_labels


@numba.njit
def _modularity(starts: Array, others: Array, weights: Array, degrees: Array, labels: Array) -> Any:
    inside, volumes = 0.0, np.zeros(labels.max() + 1)
    for item in range(len(labels)):
        volumes[labels[item]] += degrees[item]
        for entry in range(starts[item], starts[item + 1]):
            inside += weights[entry] * (labels[others[entry]] == labels[item])
    return inside / volumes.sum() - ((volumes / volumes.sum()) ** 2).sum()


def _modularities(graph: Any, labels: Array) -> list[float]:
    rng, arrays = np.random.default_rng(0), (graph.indptr, graph.indices, graph.data, graph.sum(1))
    return [_modularity(*arrays, rng.permutation(labels)) for _ in range(1000)]


def _ring_graph(n_items: int) -> Any:
    """Ten edges a node, to nodes that lie far from it in memory."""
    steps = np.random.default_rng(0).choice(n_items // 2 - 1, 10, replace=False) + 1
    others = np.arange(n_items, dtype=np.int32)[:, None] + np.r_[steps, -steps].astype(np.int32)
    others %= n_items
    others.sort(axis=1)
    starts = np.arange(0, others.size + 1, 20, dtype=np.int32)
    return sparse.csr_array((np.ones(others.size, np.float32), others.ravel(), starts))


def _graph_rows() -> Iterator[Row]:
    import anndata
    import joblib
    import squidpy

    graph, labels = neighbour_graph(100_000), zipf_labels(100_000, 20, 0)
    size = f"100,000 nodes, {graph.nnz // 2:,} edges"
    ours = partial(dfrb.evaluate, None, labels, graph=graph, measures="modularity")
    peer = {"a Numba loop over `permutation`": partial(_modularities, graph, labels)}
    yield race(f"`modularity`, {size}, 1,000 shuffles", ours, peer)
    cells = anndata.AnnData(
        obs=pd.DataFrame({"found": pd.Categorical(labels)}, np.arange(len(labels)).astype(str)),
        obsp={"spatial_connectivities": sparse.csr_matrix(graph)},
    )
    theirs = partial(
        squidpy.gr.nhood_enrichment, cells, cluster_key="found", copy=True, show_progress_bar=False
    )

    def in_two_processes() -> None:
        with joblib.parallel_config(max_nbytes=None):  # Its kernel refuses a read-only map.
            theirs(n_jobs=2)

    in_two_processes()  # Starts them, and compiles.
    peers: Peers = {"squidpy": theirs, "squidpy, two processes": in_two_processes}
    table = partial(dfrb.enrichment, labels, graph=graph)
    yield race("`enrichment` on that graph, exact", table, peers)
    yield race("The same with 1,000 shuffles", partial(table, n_shuffles=1000), peers)


def _distance_rows() -> Iterator[Row]:
    from skbio.stats import distance

    square, labels = squareform(pdist(embeddings(5000, 20))), zipf_labels(5000, 20, 0)
    matrix = distance.DistanceMatrix(square)
    for measure, peer in (("pseudo_f", "permanova"), ("anosim", "anosim")):
        ours = partial(
            dfrb.evaluate, None, labels, distances=square, measures=measure, n_shuffles=999
        )
        peers = {f"scikit-bio's `{peer}`": partial(getattr(distance, peer), matrix, labels)}
        yield race(f"`{measure}`, 5,000 items, 999 shuffles", ours, peers)


def _large_rows() -> Iterator[Row]:
    rows, labels = embeddings(10**6, 384), zipf_labels(10**6, 100, 0)
    ours = partial(dfrb.evaluate, None, labels, X=rows, measures="explained_variance")
    work = "Exact z of `explained_variance`, 10⁶ x 384"
    yield race(work, partial(ours, method="exact"), {"our 1,000 shuffles": ours})
    del rows, ours
    for n_items in (10**6, 10**7):
        graph, labels = _ring_graph(n_items), zipf_labels(n_items, 20, 0)
        call = partial(dfrb.evaluate, None, labels, graph=graph, n_shuffles=100)
        n_bytes = graph.data.nbytes + graph.indices.nbytes + graph.indptr.nbytes
        yield measured(f"{n_items:,} nodes, {graph.nnz // 2:,} edges, 100 shuffles", call, n_bytes)


def rows() -> Iterator[Row]:
    yield from _graph_rows()
    yield from _distance_rows()
    yield from _large_rows()
