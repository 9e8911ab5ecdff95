"""What a skilled user would write for matrix and retrieval baselines."""

from typing import Any

import numpy as np
from scipy import sparse

from workloads import Array

NAME = "SciPy indicator product"


def _sums(labels: Array, matrix: Any, xp: Any = np, library: Any = sparse) -> Any:
    """An indicator by columns streams a dense matrix in order; a sparse one is faster by rows."""
    columns = xp.ones(len(labels), matrix.dtype), labels, xp.arange(len(labels) + 1, dtype=np.int32)
    indicator = library.csc_matrix(columns)
    return (indicator if isinstance(matrix, np.ndarray) else indicator.tocsr()) @ matrix


def _squares(matrix: Any) -> Array:
    if hasattr(matrix, "tocsr"):
        return (
            type(matrix)((matrix.data**2, matrix.indices, matrix.indptr), matrix.shape)
            .sum(axis=1)
            .reshape(-1)
        )
    return (
        np.einsum("ij,ij->i", matrix, matrix)
        if isinstance(matrix, np.ndarray)
        else (matrix**2).sum(axis=1)
    )


def _shuffled(labels: Array, n_shuffles: int, xp: Any = np) -> Any:
    labels = xp.asarray(labels, np.int32)
    return (xp.random.permutation(labels) for _ in range(n_shuffles))


def rmse(matrix: Any, labels: Array, n_shuffles: int, xp: Any = np, library: Any = sparse) -> Array:
    """By the product of an indicator matrix with the data. ``xp`` is NumPy or CuPy."""
    total, sizes = _squares(matrix).sum(), xp.bincount(xp.asarray(labels))
    between = [
        (_squares(_sums(dealt, matrix, xp, library)) / sizes).sum()
        for dealt in _shuffled(labels, n_shuffles, xp)
    ]
    return xp.sqrt((total - xp.stack(between)) / len(labels))


def _unit_rows(matrix: Any) -> Any:
    from sklearn.preprocessing import normalize

    return normalize(matrix)


def cosine(matrix: Any, labels: Array, n_shuffles: int) -> Array:
    units = _unit_rows(matrix)
    sums = (_sums(dealt, units) for dealt in _shuffled(labels, n_shuffles))
    return np.array([np.sqrt(_squares(one)).sum() / len(labels) for one in sums])


def _centroid_products(matrix: Any, labels: Array, sizes: Array) -> tuple[Array, Array]:
    sums = _sums(labels, matrix)
    centroids = (sums.toarray() if sparse.issparse(sums) else sums) / sizes[:, None].astype(
        matrix.dtype
    )
    return centroids, matrix @ centroids.T


def rms_cosine(matrix: Any, labels: Array, n_shuffles: int) -> Array:
    units, sizes, rows, scores = _unit_rows(matrix), np.bincount(labels), np.arange(len(labels)), []
    for dealt in _shuffled(labels, n_shuffles):
        centroids, products = _centroid_products(units, dealt, sizes)
        scores.append(np.sqrt(np.mean(products[rows, dealt] ** 2 / _squares(centroids)[dealt])))
    return np.array(scores)


def davies_bouldin(matrix: Any, labels: Array, n_shuffles: int) -> Array:
    from sklearn.metrics import euclidean_distances

    norms, sizes, scores = np.ravel(_squares(matrix)), np.bincount(labels), []
    for dealt in _shuffled(labels, n_shuffles):
        centroids, products = _centroid_products(matrix, dealt, sizes)
        squares = norms - 2 * products[np.arange(len(labels)), dealt] + _squares(centroids)[dealt]
        spreads, apart = (
            np.bincount(dealt, np.sqrt(np.maximum(squares, 0))) / sizes,
            euclidean_distances(centroids),
        )
        np.fill_diagonal(apart, np.inf)
        scores.append(((spreads[:, None] + spreads) / apart).max(axis=1).mean())
    return np.array(scores)


def _widths(means: Array, labels: Array, sizes: Array) -> float:
    place, size = (np.arange(len(labels)), labels), sizes[labels]
    own = means[place] * size / np.maximum(size - 1, 1)
    means[place] = np.inf
    rival = means.min(axis=1)
    return float(np.mean((size > 1) * (rival - own) / np.maximum(own, rival)))


def cosine_silhouette(matrix: Any, labels: Array, n_shuffles: int) -> Array:
    units, sizes = _unit_rows(matrix), np.bincount(labels)
    shuffles = _shuffled(labels, n_shuffles)
    return np.array(
        [_widths(1 - _centroid_products(units, d, sizes)[1], d, sizes) for d in shuffles]
    )


def silhouette(matrix: Any, labels: Array, n_shuffles: int) -> Array:
    """On distances computed once and held whole."""
    from sklearn.metrics import euclidean_distances

    distances, sizes = euclidean_distances(matrix), np.bincount(labels)
    shuffles = _shuffled(labels, n_shuffles)
    return np.array([_widths(_sums(d, distances).T / sizes, d, sizes) for d in shuffles])


def nccg(qrels: dict[Any, Array], labels: Array, n_shuffles: int) -> Array:
    """Draws slots for the judged items alone, and sorts each topic's counts."""
    items, places = np.unique(np.concatenate(list(qrels.values())), return_inverse=True)
    n_relevant, n_clusters = np.array([len(found) for found in qrels.values()]), labels.max() + 1
    offsets, rng = np.arange(len(qrels)).repeat(n_relevant) * n_clusters, np.random.default_rng(0)
    worst, scores = n_relevant * (n_relevant - 1) / 2, []
    for _ in range(n_shuffles):
        keys = offsets + labels[rng.choice(len(labels), len(items), replace=False)][places]
        counts = np.bincount(keys, minlength=len(qrels) * n_clusters).reshape(len(qrels), -1)
        counts.sort(axis=1)
        scores.append(np.mean(1 - counts @ np.arange(n_clusters)[::-1] / worst))
    return np.array(scores)
