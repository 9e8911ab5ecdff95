"""What each CUDA kernel executes, counted on the emulator. No figure here is a time.

Instructions are PTX after link-time optimisation, once for each warp that runs them. A card of one
multiprocessor stands for a full one: its threads do what they would in a long run on a large card.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from functools import partial
from importlib import import_module
from typing import Any, NamedTuple

import numpy as np
from scipy.spatial.distance import pdist

import gpu_dfrb as dfrb
from benchmarks.report import print_headings, print_line
from workloads import (
    cover,
    embeddings,
    inex,
    neighbour_graph,
    runs,
    term_counts,
    zipf_labels,
    zipf_pair,
)

_HEADINGS = (
    "Work",
    "Kernel",
    "Instructions",
    "float64",
    "Busy lanes",
    "Sectors a load",
    "Sectors a store",
    "Launches x blocks",
    "Longest block",
    "Registers",
)
_BY_CLASS = ("f_measure", "accuracy")
_LEAST_SHARE = 0.2
"""A kernel is listed where it first runs, and again where it has this share of the work."""


class Case(NamedTuple):
    work: str
    run: Callable[..., Any]
    """Takes ``backend=``."""
    n_units: int
    """What the instructions are divided by."""
    n_multiprocessors: int = 1


def _stability(batch: Any, backend: str) -> Any:
    return dfrb.agreement(batch, backend=backend).item_stability


def cases() -> Iterator[Case]:
    def shuffled(work: str, data: Any, n_shuffles: int, n_units: int = 1, **options: Any) -> Case:
        run = partial(dfrb.evaluate, *data, n_shuffles=n_shuffles, **options)
        return Case(work, run, n_shuffles * n_units)

    name, *labels = inex()
    yield shuffled(f"{name}, a table", labels, 1536)
    yield shuffled("The same, 1,000 shuffles on 128 multiprocessors", labels, 1000)._replace(
        n_multiprocessors=128
    )
    yield shuffled("10⁷ items, 100 x 20, a table", zipf_pair(10**7, 100, 20), 768)
    longest = shuffled(
        "The longest table on a card, 8,192 x 2", zipf_pair(10**6, 8192, 2), 256, n_threads=2
    )
    yield longest._replace(n_multiprocessors=128)
    usual = zipf_pair(20_000, 30, 20)
    yield shuffled("`f_measure` and `accuracy`, 30 x 20", usual, 1536, measures=_BY_CLASS)
    yield shuffled("`nca` and `psi`, 30 x 20", usual, 1536, measures=["nca", "psi"])
    covers = cover(2000, 20, 0), cover(2000, 20, 1)
    for measure in ("omega", "onmi"):
        yield shuffled(f"`{measure}`, 1,000 items dealt", covers, 64, 2, measures=measure)
    yield Case("`agreement`, 1,000 items of a pair", partial(_stability, runs(12, 32_000)), 66 * 32)
    for n_clusters, n_classes in ((100, 30), (10_000, 10_000)):
        pair = zipf_pair(100_000, n_clusters, n_classes)
        work = f"{n_clusters:,} x {n_classes:,}, 1,000 items dealt"
        yield shuffled(work, pair, 32, 100, method="shuffle")
    strata = zipf_labels(20_000, 500, 4)
    yield shuffled("500 strata, 1,000 items dealt", usual, 32, 20, strata=strata)
    rng = np.random.default_rng(0)
    qrels = {topic: rng.choice(20_000, 2 + topic % 50, replace=False) for topic in range(200)}
    yield shuffled("`nccg`, a topic", (None, usual[1]), 128, 200, qrels=qrels)

    counts, dense = term_counts(2000, 5000, 100), embeddings(4000, 128)
    for kind, matrix in (("sparse", counts), ("dense", dense)):
        rows, n_units = (None, zipf_labels(matrix.shape[0], 20, 5)), matrix.size // 1000
        for measure in ("rmse", "davies_bouldin"):
            work = f"`{measure}`, {kind}, 1,000 entries"
            yield shuffled(work, rows, 64, n_units, X=matrix, measures=measure)
    rows, n_units = (None, zipf_labels(2000, 20, 5)), counts.size // 1000
    work = "`cosine_silhouette`, sparse, 1,000 entries"
    yield shuffled(work, rows, 32, n_units, X=counts, measures="cosine_silhouette")
    work, rows = "`rmse`, sparse, K = 500, 1,000 entries", (None, zipf_labels(2000, 500, 5))
    yield shuffled(work, rows, 64, n_units, X=counts, measures="rmse")
    graph, nodes = neighbour_graph(2000), (None, zipf_labels(2000, 20, 5))
    n_units = graph.nnz // 1000
    yield shuffled("`modularity`, 1,000 entries", nodes, 64, n_units, graph=graph)
    yield shuffled("`lisi`, 1,000 entries", nodes, 64, n_units, distances=graph)
    run = partial(dfrb.enrichment, nodes[1], graph=graph, n_shuffles=64)
    yield Case("`enrichment`, 1,000 entries", run, 64 * n_units)
    distances, items = pdist(embeddings(500, 3)), (None, zipf_labels(500, 20, 5))
    yield shuffled(
        "`pseudo_f`, 1,000 pairs", items, 64, len(distances) // 1000, distances=distances
    )
    n_units = counts.size // 1000
    for scheme in ("a:smooth_idf:l2", "c:entropy:l1"):
        yield Case(f"`{scheme}`, 1,000 entries", partial(dfrb.weight, counts, scheme), n_units)


def lines_of(case: Case, shown: set[str]) -> Iterator[tuple[str, ...]]:
    machine = import_module("emulator").install()
    resources = import_module("emulator.assembling").resources
    machine.n_multiprocessors = case.n_multiprocessors
    import_module("dfrb_kernels.cuda.device").properties_of.cache_clear()
    machine.launches.clear()
    case.run(backend="cuda")
    by_kernel = defaultdict(list)
    for launch in machine.launches:
        by_kernel[launch.kernel].append(launch)
    everything = sum(launch.counts["instructions"] for launch in machine.launches)
    for kernel, launches in by_kernel.items():
        n: Counter[str] = sum((launch.counts for launch in launches), Counter())
        if n["instructions"] < _LEAST_SHARE * everything and kernel in shown:
            continue
        shown.add(kernel)
        yield (
            f"`{kernel}`",
            f"{n['instructions'] / case.n_units:,.0f}",
            f"{n['float64'] / case.n_units:,.0f}",
            f"{n['lanes'] / n['instructions'] / 32:.0%}",
            f"{n['load_sectors'] / max(n['loads'], 1):.1f}",
            f"{n['store_sectors'] / max(n['stores'], 1):.1f}",
            f"{len(launches)} x {max(launch.n_blocks for launch in launches):,}",
            f"{max(launch.counts['longest_block'] for launch in launches):,}",
            str(resources(launches[-1].ptx).registers),
        )


def main() -> None:
    print_headings(*_HEADINGS)
    shown: set[str] = set()
    for case in cases():
        for number, cells in enumerate(lines_of(case, shown)):
            print_line("" if number else case.work, *cells)


if __name__ == "__main__":
    main()
