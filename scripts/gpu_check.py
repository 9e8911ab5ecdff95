"""Check the CUDA back end on a real GPU, then time it. Runs from a bare checkout.

Each case runs at full size, must equal the CPU back end, and is repeated to expose races.
For compute-sanitizer, pass ``--shrink 30 --repeats 1 --no-benchmarks --unpooled``.
"""

import argparse
import sys
import time
import traceback
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any

sys.path[:0] = [str(Path(__file__).resolve().parents[1] / folder) for folder in ("", "kernels")]

import numpy as np
from scipy.spatial.distance import pdist

import gpu_dfrb as dfrb
from benchmarks import gpu
from benchmarks.report import print_rows
from gpu_dfrb import backends
from gpu_dfrb.engine import selfcheck
from gpu_dfrb.engine.selfcheck import Check, differs, measures_of
from workloads import (
    Array,
    cover,
    embeddings,
    neighbour_graph,
    runs,
    scores,
    term_counts,
    zipf_labels,
    zipf_pair,
)

_TIME_LIMIT = 300.0


def cases(shrink: int) -> Iterator[Check]:
    def less(size: int, least: int = 2) -> int:
        return max(size // shrink, least)

    def pair(n_items: int, n_clusters: int, n_classes: int) -> tuple[Array, Array]:
        return zipf_pair(less(n_items, 60), less(n_clusters, 9), less(n_classes, 7))

    def case(name: str, data: Any, n_shuffles: int, measures: Any, **options: Any) -> Check:
        inexact = not options.keys().isdisjoint({"X", "graph", "distances"})
        run = partial(scores, *data, n_shuffles=less(n_shuffles), measures=measures, **options)
        return Check(name, run, 1e-9 * inexact)

    every, unmatched = measures_of("labels"), measures_of("labels", "accuracy")
    several = [name for name in every if dfrb.MEASURES[name].several_labels]
    usual, large, many = pair(138_822, 50, 36), pair(10**7, 1000, 100), pair(10**6, 10**5, 10**5)
    yield case("tables, one thread each", usual, 300_000, unmatched, method="table")
    yield case("tables, by teams", large, 1000, unmatched, method="table")
    yield case("tables, wide urns", pair(10**7, 5, 3), 20_000, every, method="table")
    yield case("tables, matched", usual, 5000, every, method="table")
    yield case("shuffles, full rows", large, 100, unmatched, method="shuffle")
    yield case("shuffles, hashed rows", many, 200, unmatched, method="shuffle")
    yield case("shuffles, matched", pair(2000, 200, 300), 2000, every, method="shuffle")
    yield case("shuffles, few items", pair(60, 9, 7), 50_000, every, method="shuffle")
    for method in ("table", "shuffle"):
        batch = {n: zipf_labels(len(usual[0]), 9 + n % 23, n) for n in range(less(100, 5))}
        run = partial(_batch, usual[0], batch, measures=every, method=method, n_shuffles=less(64))
        yield Check(f"a batch, by {method}", run)
    truth, clusters = pair(200_000, 3000, 300)
    tags = [[label, (label * 7 + i) % 300][: 1 + i % 2] for i, label in enumerate(truth.tolist())]
    yield case("shuffles, several labels", (tags, clusters), 200, several)
    strata = zipf_labels(less(10**6, 300), less(20_000), 4)
    yield case("shuffles, strata", zipf_pair(len(strata), 50, 30), 200, unmatched, strata=strata)
    yield Check("assignments", partial(dfrb.shuffles, many[1], n_shuffles=less(50)))
    rng = np.random.default_rng(0)
    covers = tuple(cover(less(100_000, 60), less(200, 5), seed) for seed in (0, 1))
    yield case("overlapping clusters", covers, 300, [*measures_of("covers")])
    yield case("extended B-cubed", covers, 300, ["bcubed_f1"])
    for n_clusters in (30, 80):  # In shared memory, and outside it.
        family = runs(less(100, 5), less(10**5, 7000), n_clusters)
        yield Check(f"all pairs, {n_clusters} clusters", partial(_agreement, family))
    places = rng.random((len(usual[0]), 2))
    yield case("compact clusters", usual, 50, unmatched, coordinates=places)
    qrels = {t: rng.choice(len(many[1]), 2 + t % 50, replace=False) for t in range(less(2000))}
    yield case("retrieval", (None, many[1]), 2000, ["nccg"], qrels=qrels)

    counts = term_counts(less(50_000, 30), less(50_000, 20), less(120, 4))
    dense = embeddings(less(100_000, 30), less(384, 3))
    quick, slow = ["rmse", "cosine"], measures_of("matrix", "silhouette")
    for name, matrix in (("sparse", counts), ("dense", dense)):
        few, more = (zipf_labels(matrix.shape[0], k, 5) for k in (less(50, 3), less(2000, 9)))
        head = min(len(few), 5000)
        yield case(f"{name} sums", (None, few), 300, quick, X=matrix)
        yield case(f"{name} sums, many clusters", (None, more), 64, quick, X=matrix)
        yield case(
            f"{name} sums, streamed",
            (None, few),
            32,
            quick,
            X=matrix,
            memory_limit=less(2**27, 2**12),
        )
        yield case(f"{name} centroids", (None, few), 32, slow, X=matrix)
        yield case(f"{name} silhouette", (None, few[:head]), 64, ["silhouette"], X=matrix[:head])
    tall = term_counts(less(50_000, 220), less(50_000, 5), less(120, 2))
    yield case(
        "sparse sums, outside shared memory",
        (None, np.arange(tall.shape[0]) % 200),
        300,
        quick,
        X=tall,
    )
    for scheme in ("a:smooth_idf:l2", "c:entropy:l1", "bm25:normal:none"):
        yield Check(f"weights {scheme}", partial(_weights, counts, scheme), 1e-9)
    graph = neighbour_graph(less(100_000, 60))
    nodes = zipf_labels(graph.shape[0], 20, 6)
    yield case("graph sums", (None, nodes), 300, measures_of("graph"), graph=graph)
    yield Check("edge tables", partial(_edge_pvalues, nodes, graph=graph, n_shuffles=less(300)))
    lengths = graph.copy()
    lengths.data = rng.random(graph.nnz)
    yield case("neighbours' labels", (None, nodes), 100, ["lisi"], distances=lengths)
    items = zipf_labels(less(5000, 30), 9, 7)
    on_all = [*measures_of("distances", "lisi"), "silhouette"]
    yield case(
        "distance sums", (None, items), 100, on_all, distances=pdist(embeddings(len(items), 3))
    )
    yield Check("arrays that are on the device", partial(_resident, usual, counts), 1e-9)


def _batch(*data: Any, **options: Any) -> Array:
    found = dfrb.evaluate_many(*data, **options)
    return np.array([one.null_distribution for each in found.values() for one in each.values()])


def _agreement(batch: Any, **options: Any) -> Array:
    found = dfrb.agreement(batch, **options)
    return np.append(found.scores, found.item_stability)


def _edge_pvalues(labels: Array, **options: Any) -> Array:
    found = dfrb.enrichment(labels, **options)
    return np.array([found.counts, found.table("pvalue")])


def _weights(counts: Any, scheme: str, backend: str) -> Array:
    return dfrb.weight(counts, scheme, backend=backend).data


def _resident(labels: tuple[Array, Array], counts: Any, backend: str) -> Array:
    if backend == "cuda":
        labels, counts = tuple(map(gpu.Gpu().array, labels)), gpu.Gpu().sparse(counts)
    weights = dfrb.weight(counts, local="log", norm="l2")
    found = scores(*labels, n_shuffles=3, method="shuffle")
    return np.append(found, float(weights.data.sum()))


def verdict(case: Check, repeats: int) -> str | None:
    expected = case.run(backend="cpu")
    for repeat in range(repeats):
        try:
            found = case.run(backend="cuda")
        except Exception as error:  # Go on: device time is scarce, and other cases tell more.
            traceback.print_exc()
            return f"raised {type(error).__name__}"
        if differs(case, found, expected):
            return "differs from the CPU" + (" only sometimes: a race" if repeat else "")
    return None


def _allocate_exactly() -> None:
    """In a pool, a stray access lands in memory that a sanitizer takes to be valid."""
    import cupy

    from dfrb_kernels.cuda.memory import Pool

    def malloc(pool: Pool, size: int) -> Any:
        return cupy.cuda.MemoryPointer(cupy.cuda.Memory(size), 0)

    Pool.malloc = malloc  # type: ignore[method-assign,assignment]


def main(argv: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--shrink", type=int, default=1, help="divide every size by this")
    parser.add_argument("--repeats", type=int, default=5, help="GPU runs of each case")
    parser.add_argument("--no-benchmarks", action="store_true")
    parser.add_argument("--unpooled", action="store_true", help="allocate each array by itself")
    options = parser.parse_args(argv)
    if reason := backends.obstacle("cuda"):
        print(f"No check was made: {reason}.")
        return 2
    if options.unpooled:
        _allocate_exactly()
    began = time.monotonic()
    print(f"Checking {gpu.Gpu().name}", flush=True)
    faults = [selfcheck.find_fault("cuda")]
    print(f"small problems against NumPy: {faults[0] or 'ok'}", flush=True)
    for case in cases(options.shrink):
        start = time.monotonic()
        out_of_time = start - began > _TIME_LIMIT
        faults.append("not run: out of time" if out_of_time else verdict(case, options.repeats))
        print(f"{case.name}: {faults[-1] or 'ok'} ({time.monotonic() - start:.1f} s)", flush=True)
    if any(faults):
        print("FAILED")
        return 1
    if not options.no_benchmarks:
        print_rows(gpu.rows(options.shrink))
    print(f"PASSED in {time.monotonic() - began:.0f} s")
    return 0


if __name__ == "__main__":
    sys.exit(main())
