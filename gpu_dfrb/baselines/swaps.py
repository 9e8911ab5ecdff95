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

    def __init__(self, edges: Codes, bands: Ints, is_directed: bool, refusal: str) -> None:
        self._edges = np.ascontiguousarray(edges, np.uint32)
        self._bands, self._is_directed = bands, is_directed
        n_sweeps = max(2, _LEAST_TRIES // max(len(edges), 1))
        n_swaps = self._swap(self._edges.copy(), 0, n_sweeps)
        if not n_swaps:
            raise InputError(refusal)
        n_needed = math.ceil(_SWAPS_EACH * n_sweeps * len(edges) / n_swaps)
        self.n_sweeps = min(n_needed, max(_MOST_SWEEPS, n_sweeps))

    def _swap(self, edges: Codes, seed: int, n_sweeps: int) -> int:
        backend: Any = backends.load("cpu")
        return backend.swap_ends(edges, self._bands, self._is_directed, seed, n_sweeps)

    def _swapped(self, generator: np.random.Generator) -> Codes:
        edges = self._edges.copy()
        self._swap(edges, int(generator.bit_generator.random_raw()), self.n_sweeps)
        return edges.view(np.int32)


class SwappedEdges(Swaps):
    """Loops stay where they are, and a weight moves with one end of its edge."""

    description = "the graph with its edges swapped at random, which keeps every degree"

    def __init__(self, name: str, graph: Any, is_directed: bool) -> None:
        entries = graph.tocoo()
        rows, columns = entries.coords
        moves = rows != columns if is_directed else rows < columns
        self._weights, self._loops = entries.data[moves], graph.diagonal()
        refusal = (
            f"No two edges of {name} can swap ends without making a loop or a repeated edge, as in "
            "a star or a complete graph. Its degrees decide it, so there is no other graph to hold "
            "it against. Drop its weakest edges, or supply a reference of your own."
        )
        edges = np.column_stack([rows[moves], columns[moves]])
        super().__init__(edges, np.array([0, len(edges)]), is_directed, refusal)

    def draw(self, generator: np.random.Generator) -> Any:
        from scipy.sparse import csr_array, diags_array

        shape = (len(self._loops),) * 2
        graph = csr_array((self._weights, tuple(self._swapped(generator).T)), shape)
        graph = graph if self._is_directed else graph + graph.T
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
        order = np.argsort(bands, kind="stable")
        self._values, self._are_unit = counts.data[order], are_unit
        rows = np.arange(n_rows).repeat(lengths)
        edges = np.column_stack([counts.indices, n_columns + rows])[order]
        refusal = (
            f"No two entries of {name} can swap between rows{like}: it has too few rows, or too "
            "few zeros. If its rows are not counts, use the reference 'unimodal'."
        )
        super().__init__(edges, starts_of(np.bincount(bands)), True, refusal)

    def draw(self, generator: np.random.Generator) -> Any:
        from scipy.sparse import csr_array
        from sklearn.preprocessing import normalize

        columns, rows = self._swapped(generator).T
        counts = csr_array((self._values, (rows - self._shape[1], columns)), self._shape)
        return normalize(counts) if self._are_unit else counts
