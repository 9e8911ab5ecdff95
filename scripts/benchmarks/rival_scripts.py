"""Commands beside the scripts that a user would write in their place. Both are whole processes."""

import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.spatial.distance import pdist, squareform

from benchmarks import Row, race
from workloads import embeddings, neighbour_graph, run_python, runs, zipf_labels

_EDGES = """
import sys, numpy as np, pandas as pd
found, edges = (pd.read_csv(path, engine="pyarrow") for path in sys.argv[1:])
ids, labels = pd.Index(found.id), found.cluster.to_numpy()
sources, targets = ids.get_indexer(edges.source), ids.get_indexer(edges.target)
rng, k = np.random.default_rng(0), labels.max() + 1
shuffles = (rng.permutation(labels) for _ in range(1000))
"""
_MODULARITY = f"""{_EDGES}
shares = np.bincount(np.r_[sources, targets], minlength=len(ids)) / (2 * len(edges))
def score(one):
    return np.mean(one[sources] == one[targets]) - (np.bincount(one, shares) ** 2).sum()
print(score(labels) - np.mean(list(map(score, shuffles))))
"""
_ENRICHMENT = f"""{_EDGES}
def count(one):
    table = np.bincount(one[sources] * k + one[targets], minlength=k * k).reshape(k, k)
    return table + table.T
tables = np.array(list(map(count, shuffles)))
print((count(labels) - tables.mean(axis=0)) / tables.std(axis=0))
"""
_PERMANOVA = """
import sys, numpy as np, pandas as pd
from skbio.stats.distance import DistanceMatrix, permanova
found, path = pd.read_csv(sys.argv[1]), sys.argv[2]
square = np.load(path) if path.endswith("npy") else pd.read_csv(path, index_col=0).to_numpy()
print(permanova(DistanceMatrix(np.ascontiguousarray(square)), found.cluster.to_numpy()))
"""
_AGREEMENT = """
import sys, itertools, pandas as pd
from genieclust.compare_partitions import adjusted_rand_score
runs = pd.read_csv(sys.argv[1], index_col=0, engine="pyarrow").to_numpy("int32").T.copy()
print([adjusted_rand_score(*pair) for pair in itertools.combinations(runs, 2)])
"""
# The command's default clusterer, and as many references.
_GAPS = """
import sys, numpy as np
from sklearn.cluster import KMeans
rows, rng = np.load(sys.argv[1]), np.random.default_rng(0)
rows = rows - rows.mean(axis=0)
rows = rows @ np.linalg.svd(rows, full_matrices=False)[2].T
def log_sse(data):
    return np.log([KMeans(k, n_init=3).fit(data).inertia_ for k in (2, 3, 5, 8)])
boxes = (rng.uniform(rows.min(axis=0), rows.max(axis=0), rows.shape) for _ in range(99))
print(np.mean(list(map(log_sse, boxes)), axis=0) - log_sse(rows))
"""


def _race(work: str, arguments: list[object], peer: str, script: str) -> Row:
    """The script takes the command's files, in their order."""
    files = [one for one in arguments if isinstance(one, Path)]
    ours = partial(run_python, "-m", "gpu_dfrb", *arguments)
    return race(work, ours, {peer: partial(run_python, "-c", script, *files)})


def _write_clustering(path: Path, n_items: int) -> pd.Index:
    ids = pd.Index([f"item-{number}" for number in range(n_items)], name="id")
    pd.Series(zipf_labels(n_items, 12, 0), ids, name="cluster").to_csv(path)
    return ids


def _graph_rows(folder: Path, n_items: int) -> Iterator[Row]:
    ids = _write_clustering(found := folder / "found.csv", n_items)
    sources, targets = sparse.triu(neighbour_graph(n_items, 10)).nonzero()
    edges = pd.DataFrame({"source": ids[sources], "target": ids[targets]})
    edges.to_csv(graph := folder / "edges.csv", index=False)
    size, files = f"{len(edges):,} edges", [found, "--graph", graph]
    yield _race(f"`score --graph`, {size}", ["score", *files], "pandas + NumPy", _MODULARITY)
    yield _race(f"`enrich`, {size}", ["enrich", *files], "pandas + NumPy", _ENRICHMENT)


def _distance_row(folder: Path, n_items: int, suffix: str) -> Row:
    ids = _write_clustering(found := folder / "found.csv", n_items)
    square, path = squareform(pdist(embeddings(n_items, 10))), folder / f"distances{suffix}"
    if suffix == ".npy":
        np.save(path, square)
    else:
        pd.DataFrame(square, ids, ids).to_csv(path, float_format="%.6f")
    arguments = ["score", found, "--distances", path, "--measure=pseudo_f"]
    work = f"`score --distances`, {n_items:,} items in `{suffix}`"
    return _race(work, arguments, "scikit-bio's `permanova`", _PERMANOVA)


def _agreement_row(folder: Path, n_runs: int, n_items: int) -> Row:
    table = pd.DataFrame(runs(n_runs, n_items)).add_prefix("run-").rename(index="item-{}".format)
    table.to_csv(path := folder / "runs.csv", index_label="id")
    work = f"`agree`, {n_runs} clusterings of {n_items:,} items"
    return _race(work, ["agree", path, "--columns=run-*"], "pandas + genieclust", _AGREEMENT)


def _structure_row(folder: Path, n_items: int, n_columns: int) -> Row:
    blobs = 5 * np.eye(n_columns)[np.arange(n_items) % 3]
    np.save(path := folder / "rows.npy", embeddings(n_items, n_columns) + blobs)
    arguments = ["structure", "--matrix", path, "--clusters", 2, 3, 5, 8]
    return _race(f"`structure`, {n_items:,} x {n_columns}", arguments, "a k-means loop", _GAPS)


def rows() -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        yield from _graph_rows(folder, 300)
        yield from _graph_rows(folder, 200_000)
        yield _distance_row(folder, 100, ".csv")
        yield _distance_row(folder, 2000, ".csv")
        yield _distance_row(folder, 8000, ".npy")
        yield _agreement_row(folder, 5, 500)
        yield _agreement_row(folder, 60, 200_000)
        yield _structure_row(folder, 300, 4)
        yield _structure_row(folder, 10_000, 20)
