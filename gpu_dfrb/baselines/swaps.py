"""Counts and graphs with no clusters, made from some data by swapping the ends of its entries."""

import math
from typing import Any

import numpy as np

from dfrb_kernels.problem import Codes, Ints, starts_of
from gpu_dfrb import backends
from gpu_dfrb.errors import InputError

_SWAPS_EACH, _MOST_SWEEPS = 10, 200
_LEAST_TRIES = 5000
_BAND = 1.2
"""The most by which the totals of two rows that swap may differ."""


class Swaps:
    """Edges, each with a value, and how many sweeps over them it takes to mix them."""

    description: str

    def __init__(self, edges: Codes, bands: Ints, n_undirected: int, refusal: str) -> None:
        self._edges = np.ascontiguousarray(edges, np.uint32)
        self._bands, self._n_undirected = bands, n_undirected
        n_sweeps = max(2, _LEAST_TRIES // max(len(edges), 1))
        n_swaps = self._swap(self._edges.copy(), 0, n_sweeps)
        if not n_swaps:
            raise InputError(refusal)
        n_needed = math.ceil(_SWAPS_EACH * n_sweeps * len(edges) / n_swaps)
        self.n_sweeps = min(n_needed, max(_MOST_SWEEPS, n_sweeps))

    def _swap(self, edges: Codes, seed: int, n_sweeps: int) -> int:
        backend: Any = backends.load("cpu")
        return backend.swap_ends(edges, self._bands, self._n_undirected, seed, n_sweeps)

    def _swapped(self, generator: np.random.Generator) -> Codes:
        edges = self._edges.copy()
        self._swap(edges, int(generator.bit_generator.random_raw()), self.n_sweeps)
        return edges.view(np.int32)


class SwappedEdges(Swaps):
    """Loops stay where they are, and a weight moves with one end of its edge.

    Mutual edges swap in pairs. They alone would make a directed graph look clustered.
    """

    description = "the graph with its edges swapped at random, which keeps every degree"

    def __init__(self, name: str, graph: Any, is_directed: bool) -> None:
        entries, self._loops = graph.tocoo(), graph.diagonal()
        (rows, columns), weights = entries.coords, entries.data
        backward = graph[columns, rows] if is_directed else weights
        mutual, single = (
            np.flatnonzero((rows < columns) & (backward > 0)),
            np.flatnonzero(backward == 0),
        )
        moving = np.r_[mutual, single]
        self._weights = np.r_[weights[moving], backward[mutual]]
        refusal = (
            f"No two edges of {name} can swap ends without making a loop or a repeated edge, as in "
            "a star or a complete graph. Its degrees decide it, so there is no other graph to hold "
            "it against. Drop its weakest edges, or supply a reference of your own."
        )
        edges = np.column_stack([rows[moving], columns[moving]])
        super().__init__(edges, np.array([0, len(mutual), len(edges)]), len(mutual), refusal)

    def draw(self, generator: np.random.Generator) -> Any:
        from scipy.sparse import csr_array, diags_array

        edges = self._swapped(generator)
        both_ways = np.vstack([edges, edges[: self._n_undirected, ::-1]])
        graph = csr_array((self._weights, tuple(both_ways.T)), (len(self._loops),) * 2)
        return graph + diags_array(self._loops, dtype=None) if self._loops.any() else graph


class SwappedEntries(Swaps):
    """Each row keeps its number of entries, and each column its values.

    Long documents have the larger counts. Unless rows are normalised, a reference that lacked that
    would be beaten by any clustering by length, so ``by_length`` only rows with like totals swap.
    """

    def __init__(self, name: str, counts: Any, are_unit: bool, by_length: bool) -> None:
        like = " of like length" if by_length else ""
        self.description = f"the matrix with its entries swapped at random between rows{like}"
        n_rows, n_columns = self._shape = counts.shape
        lengths = np.diff(counts.indptr)
        totals = np.maximum(abs(counts).sum(axis=1), 1e-300) if by_length else np.ones(n_rows)
        bands = np.unique(np.log(totals) // math.log(_BAND), return_inverse=True)[1].repeat(lengths)
        if n_variables := count_variables(counts):
            bands = np.tile(np.arange(n_variables), n_rows)
            self.description = "the matrix with each one-hot variable shuffled on its own"
        order = np.argsort(bands, kind="stable")
        self._values, self._are_unit = counts.data[order], are_unit
        rows = np.arange(n_rows).repeat(lengths)
        edges = np.column_stack([counts.indices, n_columns + rows])[order]
        refusal = (
            f"No two entries of {name} can swap between rows{like}: it has too few rows, or too "
            "few zeros. If its rows are not counts, use the reference 'unimodal'."
        )
        super().__init__(edges, starts_of(np.bincount(bands)), 0, refusal)

    def draw(self, generator: np.random.Generator) -> Any:
        from scipy.sparse import csr_array
        from sklearn.preprocessing import normalize

        columns, rows = self._swapped(generator).T
        counts = csr_array((self._values, (rows - self._shape[1], columns)), self._shape)
        return normalize(counts) if self._are_unit else counts


def count_variables(matrix: Any) -> int:
    """How many variables a CSR array encodes one-hot, side by side. 0 if it holds other data."""
    lengths = np.diff(matrix.indptr)
    if not matrix.nnz or np.ptp(lengths) or np.ptp(matrix.data):
        return 0
    levels = matrix.indices.reshape(len(lengths), -1)
    return int(lengths[0]) if (levels.max(axis=0)[:-1] < levels.min(axis=0)[1:]).all() else 0
