"""Each item's distances to its neighbours, and the weights that LISI gives them."""

import math
from collections.abc import Iterator
from functools import cached_property
from typing import Any

import numpy as np

from dfrb_kernels.matrices.pairs import PairValues
from dfrb_kernels.matrices.storage import EVERY, Pairs
from dfrb_kernels.problem import Codes, Floats, Ints, starts_of
from gpu_dfrb.data.between import Between, checked_sparse
from gpu_dfrb.errors import InputError, option
from gpu_dfrb.options import between

_BLOCK, _MOST_STEPS = 2**16, 60


class Neighbours:
    """A stored zero is a neighbour at the same point. An item is never its own neighbour."""

    def __init__(self, matrix: Any, perplexity: float) -> None:
        self.matrix, self.perplexity = matrix, perplexity

    def __reduce__(self) -> tuple[Any, ...]:
        return Neighbours, (self.matrix, self.perplexity)

    def __getitem__(self, keep: Codes) -> "Neighbours":
        return Neighbours(self.matrix[keep][:, keep], self.perplexity)

    def identity(self) -> tuple[Any, ...]:
        return self.matrix.data, self.matrix.indices, self.matrix.indptr

    def _blocks(self) -> Iterator[tuple[slice, slice, Ints]]:
        """Some rows, their entries, and how many each has."""
        starts, n_items = self.matrix.indptr, self.matrix.shape[0]
        step = max(1, _BLOCK * n_items // max(self.matrix.nnz, 1))
        for first in range(0, n_items, step):
            own = starts[first : first + step + 1]
            yield slice(first, first + step), slice(own[0], own[-1]), np.diff(own)

    @cached_property
    def values(self) -> PairValues:
        matrix, starts = self.matrix, self.matrix.indptr
        weights = np.empty(matrix.nnz)
        for _, part, lengths in self._blocks():
            if lengths.any():
                weights[part] = _weights(matrix.data[part], lengths[lengths > 0], self.perplexity)
        return PairValues(Pairs(weights, matrix.indices, starts[:-1], starts[1:], 0, EVERY))

    def weights_inside(self, clusters: Codes) -> Floats:
        """For each cluster, the weight that its items give to each other."""
        totals, weights = np.zeros(clusters.max() + 1), self.values.whole
        for rows, part, lengths in self._blocks():
            own = clusters[rows].repeat(lengths)
            np.add.at(totals, own, weights.values[part] * (own == clusters[weights.indices[part]]))
        return totals


def _weights(distances: Floats, lengths: Ints, perplexity: float) -> Floats:
    """In proportion to exp(-rate * distance), at the rate that gives each row the perplexity.

    Newton's method finds the rate's logarithm, and halves a bracket where a step would leave it.
    """
    starts = starts_of(lengths)[:-1]

    def by_row(terms: Floats) -> Floats:
        return np.add.reduceat(terms, starts)

    excess = distances.astype(float) - np.minimum.reduceat(distances, starts).repeat(lengths)
    excess /= np.maximum(by_row(excess) / lengths, 1e-300).repeat(lengths)
    # Too few neighbours, or too many that tie for nearest, cannot reach it at any rate.
    are_few, are_tied = lengths <= perplexity, by_row((excess == 0) * 1.0) >= perplexity
    logs = np.where(are_few, -60.0, np.where(are_tied, 60.0, 1.0))
    low, high = np.full(len(lengths), -60.0), np.full(len(lengths), 60.0)
    for _ in range(_MOST_STEPS):
        scaled = excess * np.exp(logs).repeat(lengths)
        weights = np.exp(-scaled)
        total = by_row(weights)
        mean = by_row(moment := weights * scaled) / total
        gap = np.log(total) + mean - math.log(perplexity)
        if not (is_open := (np.abs(gap) > 1e-12) & ~are_few & ~are_tied).any():
            break
        low, high = np.where(gap > 0, logs, low), np.where(gap > 0, high, logs)
        slope = np.maximum(by_row(moment * scaled) / total - mean**2, 1e-300)
        stepped = logs + np.clip(gap / slope, -2, 2)
        stepped = np.where((low < stepped) & (stepped < high), stepped, (low + high) / 2)
        logs = np.where(is_open, stepped, logs)
    return weights / total.repeat(lengths)


def neighbours_of(data: Between, perplexity: Any) -> Neighbours:
    matrix = checked_sparse(data, "distance")
    stored = type(matrix)((np.ones(matrix.nnz, bool), matrix.indices, matrix.indptr), matrix.shape)
    has_self = stored.diagonal()
    counts = np.diff(matrix.indptr) - has_self
    if not counts.all():
        raise InputError(
            f"{data.name} gives {data.items.describe(int(counts.argmin()))} no neighbours. "
            "Give each item its nearest, and store a distance of 0 as an entry."
        )
    if has_self.any():
        rows = np.arange(data.n_items, dtype=np.int32)
        is_other = rows.repeat(np.diff(matrix.indptr)) != matrix.indices
        entries = matrix.data[is_other], matrix.indices[is_other], starts_of(counts)
        matrix = type(matrix)(entries, matrix.shape)
    usual = int(np.median(counts))
    if perplexity is None:
        return Neighbours(matrix, max(2.0, float((usual + 1) // 3)))
    if between("perplexity", perplexity, 1, math.inf) > usual:
        raise InputError(
            f"{option('perplexity', perplexity)} needs more neighbours than the {usual} that most "
            f"items of {data.name} have. Lower it, or find about three times as many."
        )
    return Neighbours(matrix, float(perplexity))
