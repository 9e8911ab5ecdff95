"""What a skilled user would write for label baselines. ``xp`` is NumPy or CuPy."""

from typing import Any

import numpy as np
from scipy.stats import random_table

from workloads import Array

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
        counts = xp.arange(min(int(rows.max()), int(columns.max())) + 1)
        self.lookup = counts * xp.log(xp.maximum(counts, 1))
        self.entropies = sum(
            np.log(n) - float((s * xp.log(s)).sum()) / n
            for s in (rows[rows > 0], columns[columns > 0])
        )
        self.row_pairs, self.column_pairs = (float(s @ s - n) / 2 for s in (rows, columns))

    def __call__(self, majority: Array, cells: Array) -> tuple[Array, Array, Array]:
        n = self.n
        joint = np.log(n) - self.lookup[cells].sum(axis=-1) / n
        together = ((cells * cells).sum(axis=-1) - n) / 2
        chance = self.row_pairs * self.column_pairs / (n * (n - 1) / 2)
        ari = (together - chance) / ((self.row_pairs + self.column_pairs) / 2 - chance)
        return majority / n, 2 - 2 * joint / self.entropies, ari


def patefield(truth: Array, clusters: Array, n_shuffles: int) -> Array:
    """Scores as [measure, shuffle], from SciPy's table sampler."""
    rows, columns = np.bincount(clusters), np.bincount(truth)
    score, rng = Scorer(rows, columns), np.random.default_rng(0)
    batch = max(1, 2**18 // (len(rows) * len(columns)))
    distribution, parts = random_table(rows, columns), []
    for first in range(0, n_shuffles, batch):
        tables = distribution.rvs(
            min(batch, n_shuffles - first), method="patefield", random_state=rng
        )
        parts.append(score(tables.max(axis=2).sum(axis=1), tables.reshape(len(tables), -1)))
    return np.concatenate(parts, axis=1)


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
