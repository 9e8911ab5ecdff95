"""Small graphs and distances whose answers are known, and every shuffle of a small clustering."""

from functools import cache

import numpy as np
from scipy import sparse

from oracle import arrangements

PRED = np.array([0, 0, 0, 0, 1, 1, 1, 2, 2])
EDGES = list(
    zip([0, 0, 1, 2, 1, 3, 4, 5, 4, 6, 7, 2], [1, 2, 2, 3, 3, 4, 5, 6, 6, 7, 8, 5], strict=True)
)
WEIGHTS = [1, 2, 1, 3, 1, 1, 2, 2, 1, 1, 4, 1]
WEIGHTED = [(*edge, weight) for edge, weight in zip(EDGES, WEIGHTS, strict=True)]
POINTS = np.array(
    [[0, 1, 0.3, 2.6, 4, 5.2, 4.4, 8, 9.5], [0, 0.2, 1.4, 1.1, 3, 3.1, 4.7, 1, 2.3]]
).T


@cache
def every_shuffle(labels):
    return np.array(arrangements(labels))


def random_graph(n_items, directed, seed=0, density=0.3):
    """With weights and loops, and a last node that has no edges."""
    rng = np.random.default_rng(seed)
    weights = rng.uniform(0.5, 3, (n_items, n_items)) * (rng.random((n_items, n_items)) < density)
    weights[-1] = weights[:, -1] = 0
    return sparse.csr_array(weights if directed else np.triu(weights) + np.triu(weights, 1).T)


def figures(one):
    return one.score, one.baseline_mean, one.baseline_std
