"""What a skilled user would write for label baselines. ``xp`` is NumPy or CuPy."""

from itertools import chain
from typing import Any

import numpy as np
from scipy import sparse
from scipy.optimize import linear_sum_assignment
from scipy.sparse.csgraph import min_weight_full_bipartite_matching
from scipy.special import xlogy
from scipy.stats import random_table

from workloads import Array

TABLES = "SciPy `random_table`"
PLAIN_SCRIPT = """
import sys
import pandas as pd
from sklearn.metrics import adjusted_rand_score, normalized_mutual_info_score
clusters, truth = (pd.read_csv(path, sep=" ", header=None) for path in sys.argv[1:])
both = truth.merge(clusters, on=0)
true, found = pd.factorize(both["1_x"])[0], both["1_y"]
print(normalized_mutual_info_score(true, found), adjusted_rand_score(true, found))
"""


class Scorer:
    """Purity, NMI and ARI from cell counts, with all that the sizes fix worked out once."""

    def __init__(self, rows: Array, columns: Array, xp: Any = np) -> None:
        self.n = n = int(rows.sum())
        largest = min(int(rows.max()), int(columns.max()))
        self.nlogn: Any = lambda counts: counts * xp.log(xp.maximum(counts, 1))
        if largest < 10**6:
            self.nlogn = self.nlogn(xp.arange(largest + 1)).take
        self.entropies = sum(
            np.log(n) - float((s * xp.log(s)).sum()) / n
            for s in (rows[rows > 0], columns[columns > 0])
        )
        self.row_pairs, self.column_pairs = (float(s @ s - n) / 2 for s in (rows, columns))

    def __call__(self, majority: Array, cells: Array) -> tuple[Array, Array, Array]:
        n = self.n
        joint = np.log(n) - self.nlogn(cells).sum(axis=-1) / n
        together = ((cells * cells).sum(axis=-1) - n) / 2
        chance = self.row_pairs * self.column_pairs / (n * (n - 1) / 2)
        ari = (together - chance) / ((self.row_pairs + self.column_pairs) / 2 - chance)
        return majority / n, 2 - 2 * joint / self.entropies, ari


def patefield(truth: Array, clusters: Array, n_shuffles: int) -> Array:
    """Scores as [measure, shuffle], from SciPy's table sampler."""
    rows, columns = np.bincount(clusters), np.bincount(truth)
    score = Scorer(rows, columns)

    def scores(tables: Array) -> Array:
        return np.transpose(score(tables.max(axis=2).sum(axis=1), tables.reshape(len(tables), -1)))

    return by_tables(rows, columns, n_shuffles, scores).T


def shuffle_and_unique(truth: Array, clusters: Array, n_shuffles: int) -> Array:
    rows, columns = np.bincount(clusters), np.bincount(truth)
    score, rng = Scorer(rows, columns), np.random.default_rng(0)
    row_keys, dealt, parts = np.sort(clusters) * len(columns), truth.copy(), []
    first_keys = np.flatnonzero(rows) * len(columns)
    for _ in range(n_shuffles):
        rng.shuffle(dealt)
        keys, cells = np.unique(row_keys + dealt, return_counts=True)
        parts.append(score(np.maximum.reduceat(cells, keys.searchsorted(first_keys)).sum(), cells))
    return np.transpose(parts)


def permute_and_bincount(truth: Array, clusters: Array, n_shuffles: int, xp: Any = np) -> Array:
    truth, clusters = xp.asarray(truth), xp.asarray(clusters)
    rows, columns = xp.bincount(clusters), xp.bincount(truth)
    score, row_keys, parts = Scorer(rows, columns, xp), clusters * len(columns), []
    for _ in range(n_shuffles):
        keys = row_keys + xp.random.permutation(truth)
        cells = xp.bincount(keys, minlength=len(rows) * len(columns))
        parts.append(xp.stack(score(cells.reshape(len(rows), -1).max(axis=1).sum(), cells)))
    scores = xp.stack(parts).T
    return scores if xp is np else scores.get()


def by_tables(rows: Array, columns: Array, n_shuffles: int, score: Any) -> Array:
    """Any function of a batch of SciPy's tables."""
    distribution, batch = random_table(rows, columns), max(1, 2**18 // (len(rows) * len(columns)))
    sizes = np.diff([*range(0, n_shuffles, batch), n_shuffles])
    return np.concatenate([score(distribution.rvs(size, method="patefield")) for size in sizes])


def matched(tables: Array) -> Array:
    return np.array([table[linear_sum_assignment(table, maximize=True)].sum() for table in tables])


def many_measures(tables: Array) -> Array:
    """The sums behind every measure but accuracy."""
    rows, columns = tables[0].sum(axis=1), tables[0].sum(axis=0)
    squares, entropies = tables * tables, xlogy(rows, rows) - xlogy(tables, tables).sum(axis=2)
    commonest, largest = tables.argmax(axis=2), tables.max(axis=2)
    keys = (commonest + np.arange(len(tables))[:, None] * len(columns)).ravel()
    hits, predicted = (
        np.bincount(keys, w.ravel(), len(tables) * len(columns))
        for w in (largest, largest * 0 + rows)
    )
    sums = (
        largest @ (1 / rows),
        entropies @ (1 / rows),
        (entropies / np.log(np.maximum(np.count_nonzero(tables, axis=2), 2))).sum(axis=1),
        squares.sum(axis=2) @ (1 / rows),
        squares.sum(axis=1) @ (1 / columns),
        tables.max(axis=1).sum(axis=1),
        (tables / (rows[:, None] + columns)).max(axis=1) @ columns,
        (hits.reshape(len(tables), -1) / (predicted.reshape(len(tables), -1) + columns)) @ columns,
    )
    return np.transpose(sums)


def sparse_matching(truth: Array, clusters: Array, n_shuffles: int) -> None:
    rng, spare = np.random.default_rng(0), sparse.eye_array(clusters.max() + 1)
    for _ in range(n_shuffles):
        places = clusters.astype(np.int32), rng.permutation(truth).astype(np.int32)
        table = sparse.csr_array((np.ones(len(truth)), places))
        table.data += 1
        min_weight_full_bipartite_matching(
            sparse.hstack([table, spare], format="csr"), maximize=True
        )


def several_labels(truth: list[list[int]], clusters: Array, n_shuffles: int) -> None:
    items = np.arange(len(truth)).repeat(list(map(len, truth)))
    classes, rng = np.fromiter(chain.from_iterable(truth), np.int64), np.random.default_rng(0)
    shape, keys = (clusters.max() + 1, classes.max() + 1), clusters * (classes.max() + 1)
    for _ in range(n_shuffles):
        table = np.bincount(
            rng.permutation(keys)[items] + classes, minlength=shape[0] * shape[1]
        ).reshape(shape)
        _ = table.max(axis=1).sum(), xlogy(table, table).sum(axis=1), table.sum(axis=1)


def within_strata(truth: Array, clusters: Array, strata: Array, n_shuffles: int) -> None:
    """Strata of one size are shuffled together, as the rows of a matrix."""
    order = np.lexsort((strata, np.bincount(strata)[strata]))
    rows, columns, rng = np.bincount(clusters), np.bincount(truth), np.random.default_rng(0)
    score, dealt, keys = Scorer(rows, columns), truth[order], clusters[order] * len(columns)
    sizes, repeats = np.unique(np.bincount(strata), return_counts=True)
    blocks = [
        b.reshape(-1, size)
        for b, size in zip(np.split(dealt, np.cumsum(sizes * repeats)), sizes, strict=False)
    ]
    for _ in range(n_shuffles):
        for block in blocks:
            rng.permuted(block, axis=1, out=block)
        cells = np.bincount(keys + dealt, minlength=len(rows) * len(columns))
        score(cells.reshape(len(rows), -1).max(axis=1).sum(), cells)
