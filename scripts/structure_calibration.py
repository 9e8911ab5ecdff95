"""Measure how often ``structure_test`` raises a false alarm, and how often it finds clusters."""

import argparse
from collections import Counter
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from typing import Any

import igraph
import numpy as np
from scipy import sparse
from sklearn import datasets
from sklearn.cluster import AgglomerativeClustering, KMeans
from sklearn.preprocessing import normalize

import gpu_dfrb as dfrb
from benchmarks.report import print_headings, print_line
from workloads import DATA, Array

Rng = np.random.Generator
N_ITEMS, SIZES = 300, (2, 3, 4, 5, 8)


def corpus(rng: Rng, n_topics: int = 1) -> Any:
    """Documents of very varied length, in which a word that has come up is likely to recur."""
    topics = [rng.permutation(1 / np.arange(1, 1001)) for _ in range(n_topics)]
    rows = []
    for length in 5 + rng.lognormal(3.8, 0.7, N_ITEMS).astype(int):
        topic = topics[rng.integers(n_topics)]
        rows.append(rng.multinomial(length, rng.dirichlet(80 * topic / topic.sum())))
    return sparse.csr_array(np.array(rows))


def skewed_graph(rng: Rng, n_groups: int = 1, is_weighted: bool = False) -> Any:
    """Chung and Lu's, with degrees from a power law. Edges inside a group are likelier."""
    weights, groups = rng.pareto(1.5, N_ITEMS) + 1, rng.integers(n_groups, size=N_ITEMS)
    rates = np.outer(weights, weights) * np.where(groups[:, None] == groups, 8, 1)
    counts = np.triu(rng.poisson(rates * 8 * N_ITEMS / rates.sum()), 1)
    counts = counts if is_weighted else counts.clip(max=1)
    return sparse.csr_array((counts + counts.T).astype(float))


def _mixed(rng: Rng, rows: Array) -> Array:
    return rows @ rng.normal(size=(rows.shape[1], rows.shape[1]))


def _on_a_sphere(rng: Rng, offset: float) -> Array:
    return normalize(rng.normal(size=(N_ITEMS, 32)) / np.sqrt(np.arange(1, 33)) + offset)


def _blobs(rng: Rng, n_blobs: int, gap: float) -> Array:
    centres = np.eye(8)[rng.integers(n_blobs, size=N_ITEMS)] * gap / np.sqrt(2)
    return centres + rng.normal(size=(N_ITEMS, 8))


SHAPE = N_ITEMS, 8
DENSE: dict[str, Callable[[Rng], Array]] = {
    "Gaussian": lambda rng: rng.normal(size=SHAPE),
    "Correlated Gaussian": lambda rng: _mixed(rng, rng.normal(size=SHAPE)),
    "Uniform square": lambda rng: rng.random((N_ITEMS, 2)),
    "Uniform oblong, 4 columns": lambda rng: rng.random((N_ITEMS, 4)) * [4, 3, 2, 1],
    "Uniform triangle": lambda rng: rng.dirichlet([1, 1, 1], N_ITEMS),
    "Student's t, 3 degrees": lambda rng: rng.standard_t(3, SHAPE),
    "Log-normal": lambda rng: rng.lognormal(size=SHAPE),
    "Log-normal, correlated": lambda rng: np.exp(
        rng.normal(size=(N_ITEMS, 1)) + rng.normal(size=SHAPE) / 2
    ),
    "Gaussian, with one outlier": lambda rng: rng.normal(size=SHAPE) + 15 * np.eye(N_ITEMS, 1),
    "Exponential, mixed linearly": lambda rng: _mixed(rng, rng.exponential(size=SHAPE)),
    "Unit length, 32 columns": partial(_on_a_sphere, offset=0),
    "Unit length, off centre": partial(_on_a_sphere, offset=0.5),
    "Gaussian, 60 x 200": lambda rng: rng.normal(size=(60, 200)),
}
OTHER: dict[str, Callable[[Rng], dict[str, Any]]] = {
    "Bursty one-topic corpus, `l:idf:l2`": lambda rng: {"X": corpus(rng), "weighting": "l:idf:l2"},
    "The same, as raw counts": lambda rng: {"X": corpus(rng)},
    "The same, weighted beforehand": lambda rng: {"X": dfrb.weight(corpus(rng), "l:idf:l2")},
    "Five one-hot variables": lambda rng: {
        "X": np.eye(4)[rng.integers(4, size=(N_ITEMS, 5))].reshape(N_ITEMS, -1)
    },
    "Random graph, skewed degrees": lambda rng: {"graph": skewed_graph(rng)},
    "The same, with repeats as weights": lambda rng: {"graph": skewed_graph(rng, is_weighted=True)},
}
PLANTED: dict[str, Callable[[Rng], dict[str, Any]]] = {
    "2 blobs, 4 deviations apart": lambda rng: {"X": _blobs(rng, 2, 4)},
    "3 blobs, 4 apart": lambda rng: {"X": _blobs(rng, 3, 4)},
    "5 blobs, 6 apart": lambda rng: {"X": _blobs(rng, 5, 6)},
    "Bursty corpus, 3 topics": lambda rng: {"X": corpus(rng, 3), "weighting": "l:idf:l2"},
    "Skewed graph, 4 groups": lambda rng: {"graph": skewed_graph(rng, 4)},
}


def _ward(n_clusters: int, rows: Any) -> Array:
    rows = rows.toarray() if sparse.issparse(rows) else rows
    return AgglomerativeClustering(n_clusters).fit_predict(rows)


def _louvain(resolution: float, matrix: Any) -> Any:
    edges = sparse.triu(matrix).tocoo()
    graph = igraph.Graph(matrix.shape[0], np.column_stack(edges.coords).tolist())
    return graph.community_multilevel(edges.data.tolist(), resolution=resolution)


def search(method: str, sizes: tuple[int, ...] = SIZES) -> dict[Any, Any]:
    if method == "Louvain":
        return {resolution: partial(_louvain, resolution) for resolution in (0.5, 1, 2)}
    return {k: KMeans(k) if method == "k-means" else partial(_ward, k) for k in sizes}


def trial(name: str, method: str, reference: str | None, seed: int) -> int | None:
    """The number of clusters that is found, with the fewest references that allow p = 0.05."""
    rng = np.random.default_rng(seed)
    data = {"X": DENSE[name](rng)} if name in DENSE else (OTHER | PLANTED)[name](rng)
    found = dfrb.structure_test(
        search(method), **data, reference=reference, n_references=19, seed=seed, n_threads=1
    )
    return None if found.best is None else found[found.best].n_clusters


def print_rates(names: list[str], n_trials: int, pool: ProcessPoolExecutor) -> None:
    print_headings("Data", "k-means", "Ward", "Louvain", "k-means, `box`")
    for name in names:
        is_graph, cells = "graph" in name or "repeats" in name, []
        for method, reference in (
            ("k-means", None),
            ("Ward", None),
            ("Louvain", None),
            ("k-means", "box"),
        ):
            is_dense = name in DENSE or "blobs" in name
            if is_graph != (method == "Louvain") or (reference and not is_dense):
                cells.append("")
                continue
            found = list(pool.map(partial(trial, name, method, reference), range(n_trials)))
            sizes = Counter(filter(None, found))
            cells.append(f"{sizes.total() / n_trials:.0%}")
            if name in PLANTED and sizes:
                cells[-1] += f" ({sizes.most_common(1)[0][0]})"
        print_line(name, *cells)


def print_public() -> None:
    sizes = (2, 3, 4, 5, 6, 8, 10, 12, 16, 20)
    cases = {"Iris": {"X": datasets.load_iris().data}, "Digits": {"X": datasets.load_digits().data}}
    if (path := DATA / "classic4" / "docbyterm.mat").exists():
        cases["Classic4, `l:idf:l2`"] = {"X": dfrb.read_matrix(path), "weighting": "l:idf:l2"}
    print_headings("Data", "p", "Best k", "Its z", "Largest divergence at")
    for name, data in cases.items():
        found = dfrb.structure_test(search("k-means", sizes), **data)
        top = max(found, key=lambda row: row.divergence).candidate
        print_line(name, found.pvalue, found.best, f"{found[found.best].zscore:.0f}", top)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=100)
    n_trials = parser.parse_args().trials
    with ProcessPoolExecutor() as pool:
        print("False alarms:\n")
        print_rates([*DENSE, *OTHER], n_trials, pool)
        print("\nStructure found (and the commonest number of clusters):\n")
        print_rates(list(PLANTED), n_trials, pool)
    print("\nPublic data, by k-means:\n")
    print_public()


if __name__ == "__main__":
    main()
