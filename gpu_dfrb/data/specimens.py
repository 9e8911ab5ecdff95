"""Data to cluster: checked, and handed to a clusterer in the form that the user gave it."""

from typing import Any

import numpy as np

from dfrb_kernels.matrices.storage import Csr
from gpu_dfrb.data.between import Between
from gpu_dfrb.data.devices import to_host
from gpu_dfrb.data.edge_lists import EdgeList
from gpu_dfrb.data.encoding import library_of
from gpu_dfrb.data.graphs import as_graph
from gpu_dfrb.data.ids import from_file, index_of
from gpu_dfrb.data.keys import Items, Key, Kind
from gpu_dfrb.data.matrices import Matrix
from gpu_dfrb.data.readings import Readings


def values_of(matrix: Matrix) -> Any:
    """On the host, as a NumPy array or a CSR array with no stored zeros or repeats."""
    from scipy.sparse import csr_array

    csr = Csr._make(map(to_host, matrix.csr))
    if csr.is_dense:
        return csr.values.reshape(csr.n_rows, -1)
    values = csr_array(tuple(csr[:3]), (csr.n_rows, csr.n_columns), copy=True)
    values.sum_duplicates()
    values.eliminate_zeros()
    return values


def graph_alone(data: Any, name: str) -> Between:
    """With no clustering to say what its nodes are, a list of edges has those that it names."""
    found = as_graph(data.alone() if isinstance(data, Readings) else data, name)
    if not isinstance(found, EdgeList):
        return found
    nodes = index_of(found.ends[0]).append(index_of(found.ends[1])).unique()
    if not from_file(found.ends[0]) and nodes.dtype.kind in "iu":
        nodes = nodes.sort_values()
    return found.among(Items(found.name, len(nodes), (Key(nodes, Kind.NAMES),)))


def _narrow(matrix: Any) -> Any:
    """A copy. scikit-learn refuses 64-bit indices."""
    from scipy.sparse import csr_array

    matrix = csr_array(matrix, copy=True)
    if matrix.nnz < 2**31:
        matrix.indices, matrix.indptr = (
            a.astype(np.int32) for a in (matrix.indices, matrix.indptr)
        )
    return matrix


class MatrixForm:
    """Each call makes a copy, which a clusterer is free to change."""

    def __init__(self, given: Any, matrix: Matrix) -> None:
        self._is_sparse = not matrix.csr.is_dense
        self._columns = given.columns if library_of(given) == "pandas" and given.ndim == 2 else None
        self.ids = None if self._columns is None else given.index
        """What the clusterer knows the items by, if not their positions."""

    def __call__(self, values: Any) -> Any:
        if self._is_sparse:
            return _narrow(values)
        array = values.toarray() if hasattr(values, "toarray") else values.copy()
        if self._columns is None:
            return array
        import pandas as pd

        return pd.DataFrame(array, self.ids, self._columns, copy=False)


class GraphForm:
    """A NetworkX or igraph graph with the same nodes, or else a sparse matrix."""

    def __init__(self, given: Any, is_directed: bool) -> None:
        self._is_directed, self._nodes = is_directed, None
        self.ids = None
        if hasattr(given, "is_multigraph"):
            import networkx

            self._nodes = networkx.DiGraph() if is_directed else networkx.Graph()
            self._nodes.add_nodes_from(given.nodes(data=True))
            self.ids = index_of(list(given))
        elif library_of(given) == "igraph":
            self._nodes = given.as_directed() if is_directed else given.as_undirected()
            self._nodes.delete_edges()

    def __call__(self, values: Any) -> Any:
        from scipy.sparse import triu

        if self._nodes is None:
            return _narrow(values)
        graph, entries = self._nodes.copy(), (values if self._is_directed else triu(values)).tocoo()
        sources, targets, weights = (a.tolist() for a in (*entries.coords, entries.data))
        if library_of(graph) == "igraph":
            graph.add_edges(list(zip(sources, targets, strict=True)), {"weight": weights})
        else:
            nodes = list(graph)
            ends = ([nodes[number] for number in end] for end in (sources, targets))
            graph.add_weighted_edges_from(zip(*ends, weights, strict=True))
        return graph
