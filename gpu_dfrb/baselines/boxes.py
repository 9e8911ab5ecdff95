"""Dense rows with no clusters, made in the image of some data."""

import warnings
from typing import Any

import numpy as np

from dfrb_kernels.problem import Codes, Floats

_ROUNDS, _SLIGHT, _MODES_TRIED = 3, 0.01, 17
_MOST_UNMIXED_COLUMNS, _MOST_UNMIXED_ROWS = 64, 4000


class Box:
    """The reference of Tibshirani, Walther and Hastie (2001)."""

    description = "rows drawn evenly from the data's bounding box along its principal axes"

    def __init__(self, rows: Floats, are_unit: bool) -> None:
        self._mean, self._n_rows, self._are_unit = rows.mean(axis=0), len(rows), are_unit
        self._axes = _principal_axes(rows - self._mean)
        scores = (rows - self._mean) @ self._axes.T
        self._ends = scores.min(axis=0), scores.max(axis=0)

    def draw(self, generator: np.random.Generator) -> Floats:
        low, high = self._ends
        scores = low + (high - low) * generator.random((self._n_rows, len(low)))
        rows = scores @ self._axes + self._mean
        return _unit(rows) if self._are_unit else rows


class FittedBox:
    """A box along the principal axes, bent to the data's covariance, skew and tails.

    Of all shapes with one peak, a box is about the easiest to cut up. But a clusterer gains more
    from skewed columns than from any box, and a bounding box is too wide wherever tails are long.
    So each column takes the data's own distribution with its valleys filled in. The few rows
    that lie farthest out are kept as they are, since giving one a cluster always gains much.
    """

    description = "rows with the data's covariance, skew and tails, but only one peak"

    def __init__(self, rows: Floats, are_unit: bool) -> None:
        rows, self._outliers = _without_farthest(rows)
        self._mean, self._are_unit = rows.mean(axis=0), are_unit
        columns, self._mixing = _as_columns(rows - self._mean, np.ptp(rows, axis=0) > 0)
        self._quantiles = np.array([_one_peak(np.sort(column)) for column in columns])
        self._colouring = _power(columns @ columns.T, 0.5)
        # Far out in long tails, columns rise together, which those of a box do not.
        self._is_skewed = np.median(np.abs((columns * columns * columns).mean(axis=1))) > 1
        self._unmixing = np.linalg.pinv(self._mixing) if are_unit else None
        self._axes = _axes_of_ranks(columns, np.linalg.norm(self._mixing, axis=1))

    def draw(self, generator: np.random.Generator) -> Floats:
        return np.vstack([self._draw_bulk(generator), self._outliers])

    def _draw_bulk(self, generator: np.random.Generator) -> Floats:
        """Columns are held as [column, row]."""
        source = generator.standard_normal if self._is_skewed else generator.random
        columns = self._axes @ source(self._quantiles.shape)
        values = [_sample(quantiles, generator) for quantiles in self._quantiles]
        for _ in range(_ROUNDS):  # Each of the two steps undoes a little of the other.
            for column, ordered in zip(columns, values, strict=True):
                column[_order_of(column)] = ordered
            columns, mixing = self._with_covariance(columns)
            if mixing < _SLIGHT:
                break
        if self._unmixing is None:
            return self._rows(columns)
        for _ in range(_ROUNDS):
            columns, _ = self._with_covariance(self._unmixing.T @ _unit(self._rows(columns)).T)
        return _unit(self._rows(columns))

    def _with_covariance(self, columns: Floats) -> tuple[Floats, float]:
        """With the largest share of a column's variance that this takes from the others."""
        columns -= columns.mean(axis=1, keepdims=True)
        change = self._colouring @ _power(columns @ columns.T, -0.5)
        return change @ columns, float(((change**2).sum(axis=1) - change.diagonal() ** 2).max())

    def _rows(self, columns: Floats) -> Floats:
        rows = columns.T @ self._mixing
        rows += self._mean
        return rows


def _without_farthest(rows: Floats) -> tuple[Floats, Floats]:
    """The others, and those. None are taken if the others are all the same."""
    centred = rows - rows.mean(axis=0)
    order = np.argsort(np.einsum("ij,ij->i", centred, centred), kind="stable")
    n_kept = len(rows) - int(len(rows) ** 0.5 / 2)
    bulk = rows[np.sort(order[:n_kept])]
    return (bulk, rows[order[n_kept:]]) if np.ptp(bulk, axis=0).any() else (rows, rows[:0])


def _sample(quantiles: Floats, generator: np.random.Generator) -> Floats:
    """As many values, in order."""
    places = generator.random(len(quantiles))
    places.sort()
    places *= len(quantiles) - 1
    below = places.astype(np.int64)
    return quantiles[below] + (places - below) * np.diff(quantiles)[below]


def _order_of(column: Floats) -> Codes:
    """Sorting values with their places in the last bits is several times as fast as ``argsort``."""
    mask = (1 << len(column).bit_length()) - 1
    keys = (column - column.min()).view(np.int64) & ~mask | np.arange(len(column))
    keys.sort()
    return keys & mask


def _unit(rows: Floats) -> Floats:
    return rows / np.linalg.norm(rows, axis=1, keepdims=True)


def _principal_axes(centred: Floats) -> Floats:
    """[axis, column], without those along which nothing varies."""
    _, spreads, axes = np.linalg.svd(centred, full_matrices=False)
    return axes[spreads > 1e-12 * spreads[0]]


def _power(symmetric: Floats, exponent: float) -> Floats:
    values, vectors = np.linalg.eigh(symmetric)
    kept = values > 1e-12 * values[-1]
    return (vectors[:, kept] * values[kept] ** exponent) @ vectors[:, kept].T


def _as_columns(centred: Floats, varies: Any) -> tuple[Floats, Floats]:
    """Standardised columns as [column, row], and what mixes them into the data.

    They are the data's own, unless those are too many for the rows, or mix far more skewed ones.
    """
    if 2 * np.count_nonzero(varies) > len(centred):
        axes = _principal_axes(centred)
        columns = axes @ centred.T
    else:
        axes, columns = np.eye(len(varies))[varies], np.ascontiguousarray(centred.T[varies])
    spreads = columns.std(axis=1, keepdims=True)
    columns, mixing = columns / spreads, axes * spreads
    if (unmixing := _to_skewed_sources(columns)) is None:
        return columns, mixing
    sources = unmixing @ columns
    spreads = sources.std(axis=1, keepdims=True)
    return sources / spreads, spreads * np.linalg.pinv(unmixing).T @ mixing


def _to_skewed_sources(columns: Floats) -> Floats | None:
    from scipy.stats import skew
    from sklearn.decomposition import FastICA

    n_columns, n_rows = columns.shape
    if not 1 < n_columns <= min(_MOST_UNMIXED_COLUMNS, n_rows / 10):
        return None
    sample = columns[:, :: -(-n_rows // _MOST_UNMIXED_ROWS)].T
    finder = FastICA(
        int(np.linalg.matrix_rank(sample - sample.mean(axis=0), rtol=1e-5)),
        fun=lambda x: (x * x, 2 * x.mean(axis=-1)),
        max_iter=30,
        random_state=0,
    )
    with warnings.catch_warnings(action="ignore"):  # With no skew, there is nothing to converge on.
        sources = finder.fit_transform(sample)
        own, found = (np.nansum(skew(one) ** 2) for one in (sample, sources))
    by_chance = 12 * n_columns**2 / len(sample)
    if found < 1.25 * own + by_chance or _joint_skew(sources.T) > _joint_skew(sample.T):
        return None
    return finder.components_


def _joint_skew(columns: Floats) -> float:
    """Mardia's, of what bending each column cannot remove."""
    scores = _normal_scores(columns)
    scores = _power(scores @ scores.T / scores.shape[1], -0.5) @ scores
    return sum(float(np.square((scores * one) @ scores.T).sum()) for one in scores)


def _normal_scores(columns: Floats) -> Floats:
    from scipy.special import ndtri
    from scipy.stats import rankdata

    scores = ndtri((rankdata(columns, axis=1) - 0.5) / columns.shape[1])
    return scores - scores.mean(axis=1, keepdims=True)


def _axes_of_ranks(columns: Floats, weights: Floats) -> Floats:
    """[column, axis]: the box's sides, found from ranks so that no outlier turns them."""
    scores = _normal_scores(columns)
    scores *= (weights / weights.max() / scores.std(axis=1))[:, None]
    values, vectors = np.linalg.eigh(scores @ scores.T)
    return vectors * np.sqrt(np.maximum(values, 0.0))


def _one_peak(ordered: Floats) -> Floats:
    """The nearest quantiles whose steps shrink to one mode and then grow, as Grenander's do."""
    from scipy.optimize import isotonic_regression

    n_values = len(ordered)
    tail = np.arange(max(1, int(n_values**0.5 / 2)))
    knots = np.unique(np.r_[tail, np.arange(0, n_values, len(tail)), n_values - 1 - tail])
    widths = np.diff(knots)
    slopes = np.diff(ordered[knots]) / widths

    def around(mode: int) -> Floats:
        sides = (slice(mode), False), (slice(mode, None), True)
        fitted = [
            isotonic_regression(slopes[side], weights=widths[side], increasing=rises).x
            for side, rises in sides
            if len(slopes[side])
        ]
        return np.cumsum(np.r_[ordered[0], np.concatenate(fitted) * widths])

    modes = np.unique(np.linspace(0, len(slopes), _MODES_TRIED).astype(int))
    best = min(map(around, modes), key=lambda one: (one - ordered[knots])[1:] ** 2 @ widths)
    return np.interp(np.arange(n_values), knots, best)
