"""A checked graph, and the sums over it that no shuffle changes."""

from collections.abc import Iterator
from functools import cached_property
from typing import Any

import numpy as np

from dfrb_kernels.matrices.pairs import PairValues
from dfrb_kernels.matrices.storage import EVERY, UPPER, Pairs
from dfrb_kernels.problem import Codes, Floats
from gpu_dfrb.data.between import Between, checked_sparse
from gpu_dfrb.data.graphs import both_ways
from gpu_dfrb.errors import InputError, option
from gpu_dfrb.measures.pair_moments import PairSums

_BLOCK_ENTRIES = 2**19


def row_blocks(matrix: Any) -> Iterator[tuple[slice, Any]]:
    """In float64, which the whole may be too large to be copied to."""
    starts, n_items = matrix.indptr, matrix.shape[0]
    step = max(1, n_items * max(_BLOCK_ENTRIES, n_items) // max(matrix.nnz, 1))
    for first in range(0, n_items, step):
        own = starts[first : first + step + 1]
        block = type(matrix)((len(own) - 1, n_items))
        block.data = matrix.data[own[0] : own[-1]].astype(float, copy=False)
        block.indices, block.indptr = matrix.indices[own[0] : own[-1]], own - own[0]
        yield slice(first, first + step), block


def _times(matrix: Any, vector: Floats) -> Floats:
    return np.concatenate([block @ vector for _, block in row_blocks(matrix)])


def _turned_times(matrix: Any, vector: Floats) -> Floats:
    total = np.zeros(len(vector))
    for rows, block in row_blocks(matrix):
        total += block.T @ vector[rows]
    return total


def is_symmetric(matrix: Any) -> bool:
    """Of a CSR array that is not negative. Its two products with a random vector show that."""
    rounding = 4e-7 if matrix.dtype == np.float32 else 1e-12
    first, second = _probed(matrix, weighted=True)
    if (np.abs(first - second) > rounding * first).any():
        return False
    if matrix.data.min() > 4 * rounding * first.max():
        return True
    first, second = _probed(matrix, weighted=False)  # A faint edge can hide in the rounding.
    return bool((np.abs(first - second) <= 1e-12 * first).all())


def _probed(matrix: Any, weighted: bool) -> tuple[Floats, Floats]:
    probe = np.random.default_rng(0).uniform(1, 2, matrix.shape[0])
    first, second = np.empty(len(probe)), np.zeros(len(probe))
    for rows, block in row_blocks(matrix):
        if not weighted:
            block.data = np.sign(block.data)
        first[rows] = block @ probe
        second += block.T @ probe[rows]
    return first, second


class Adjacency:
    """An undirected edge is stored both ways, and a loop then counts twice, as in NetworkX."""

    def __init__(self, matrix: Any, is_directed: bool) -> None:
        self.matrix, self.is_directed = matrix, is_directed
        self.n_items: int = matrix.shape[0]

    def __reduce__(self) -> tuple[Any, ...]:
        return Adjacency, (self.matrix, self.is_directed)

    def __getitem__(self, keep: Codes) -> "Adjacency":
        return Adjacency(self.matrix[keep][:, keep].sorted_indices(), self.is_directed)

    @property
    def n_bytes(self) -> int:
        return self.matrix.data.nbytes + self.matrix.indices.nbytes

    def identity(self) -> tuple[Any, ...]:
        return self.matrix.data, self.matrix.indices, self.matrix.indptr, self.is_directed

    @cached_property
    def values(self) -> PairValues:
        """Of an undirected graph, each edge once."""
        matrix, layout = self.matrix, EVERY if self.is_directed else UPPER
        starts = matrix.indptr
        return PairValues(Pairs(matrix.data, matrix.indices, starts[:-1], starts[1:], 0, layout))

    @cached_property
    def loops(self) -> Floats:
        return self.matrix.diagonal().astype(float)

    @cached_property
    def degrees(self) -> tuple[Floats, Floats]:
        """Out and in."""
        ones = np.ones(self.n_items)
        if self.is_directed:
            return _times(self.matrix, ones), _turned_times(self.matrix, ones)
        both = _times(self.matrix, ones) + self.loops
        return both, both

    @cached_property
    def total(self) -> float:
        return float(self.degrees[0].sum())

    @property
    def loop_share(self) -> float:
        return float(self.loops.sum()) * (1 if self.is_directed else 2) / self.total

    def node_sums(self, weighted: bool) -> tuple[Floats, Floats, Floats, Floats]:
        """Without loops: weights out and in, their squares, and each times its reverse."""
        if weighted:
            loops = self.loops
            twice = loops * (1 if self.is_directed else 2)
            out, into = (one - twice for one in self.degrees)
            by_block = [block.power(2).sum(axis=1) for _, block in row_blocks(self.matrix)]
            squares = np.concatenate(by_block) - loops**2
        else:
            loops = (self.loops > 0).astype(float)
            out = into = squares = np.diff(self.matrix.indptr) - loops
            if self.is_directed:
                into = np.bincount(self.matrix.indices, minlength=self.n_items) - loops
        if not self.is_directed:
            return out, into, squares, squares
        return out, into, squares, self._mutual_sums(weighted) - loops**2

    def _mutual_sums(self, weighted: bool) -> Floats:
        sums = np.empty(self.n_items)
        reverses = row_blocks(self.matrix.T.tocsr())
        for (rows, block), (_, reverse) in zip(row_blocks(self.matrix), reverses, strict=True):
            if not weighted:
                block.data, reverse.data = np.sign(block.data), np.sign(reverse.data)
            sums[rows] = block.multiply(reverse).sum(axis=1)
        return sums

    def pair_sums(self, resolution: float) -> PairSums:
        """Of each pair's share of the weight, less ``resolution`` times what degrees predict."""
        out, into = (one / self.total for one in self.degrees)
        rows, columns, squares, mutual = self._weighted_sums
        own = out * into
        on_loops = self.loops @ own

        def less_predicted(found: Floats, left: Floats, right: Floats, whole: float) -> float:
            shared = (left @ _times(self.matrix, right) - on_loops) / self.total
            predicted = resolution**2 * (whole - own @ own)
            return float(found.sum() / self.total**2 - 2 * resolution * shared + predicted)

        return PairSums.of(
            rows / self.total - resolution * (out - own),
            columns / self.total - resolution * (into - own),
            less_predicted(squares, out, into, float((out @ out) * (into @ into))),
            less_predicted(mutual, into, out, own.sum() ** 2),
        )

    @cached_property
    def _weighted_sums(self) -> tuple[Floats, Floats, Floats, Floats]:
        return self.node_sums(weighted=True)


def adjacency_of(data: Between, directed: Any) -> Adjacency:
    """With ``directed`` None, the data's form decides, or else its symmetry."""
    if directed not in (None, True, False):
        raise InputError(f"directed must be True or False, not {directed!r}.")
    matrix = checked_sparse(data, "weight")
    if matrix.nnz and not matrix.data.min():
        matrix = matrix.copy()
        matrix.eliminate_zeros()
    if not matrix.nnz:
        raise InputError(f"{data.name} has no edges. Give it some.")
    if not 1e-100 < (largest := float(matrix.data.max())) < 1e100:
        raise InputError(f"The largest weight of {data.name} is {largest:g}. Scale them nearer 1.")
    directed = data.is_directed if directed is None else directed
    if directed or is_symmetric(matrix):
        return Adjacency(matrix, bool(directed))
    if directed is not None:
        return Adjacency(both_ways(data, matrix), False)
    if _is_triangular(matrix):
        raise InputError(
            f"{data.name} has edges on one side of its diagonal only. Pass "
            f"{option('directed', False)} if each goes both ways, "
            f"or else {option('directed', True)}."
        )
    return Adjacency(matrix, True)


def _is_triangular(matrix: Any) -> bool:
    rows = np.flatnonzero(np.diff(matrix.indptr))
    firsts, lasts = matrix.indices[matrix.indptr[rows]], matrix.indices[matrix.indptr[rows + 1] - 1]
    return bool((firsts >= rows).all() or (lasts <= rows).all())
