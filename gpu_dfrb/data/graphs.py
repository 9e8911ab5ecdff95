"""Take a graph from a matrix, another library, or a list of edges."""

from dataclasses import replace
from itertools import chain
from typing import Any

import numpy as np

from dfrb_kernels.problem import Codes, Floats
from gpu_dfrb.data.between import Between, as_square
from gpu_dfrb.data.edge_lists import SOURCE, WEIGHT, EdgeList, edge_list
from gpu_dfrb.data.encoding import is_frame, library_of, names_of
from gpu_dfrb.data.ids import Ids, index_of
from gpu_dfrb.data.keys import key_of_index
from gpu_dfrb.errors import InputError, option


def as_graph(data: Any, name: str) -> Between | EdgeList:
    if isinstance(data, EdgeList):
        return data
    if hasattr(data, "is_multigraph"):
        return _from_networkx(data, name)
    if library_of(data) == "igraph":
        return _from_igraph(data, name)
    if library_of(data) == "networkx":  # A view of its edges.
        data = list(data)
    if isinstance(data, list) and data and all(isinstance(edge, tuple) for edge in data):
        return _from_tuples(data, name)
    if is_frame(data) and _lists_edges(data):
        return _from_frame(data, name)
    return as_square(data, name, "connectivities")


def _lists_edges(frame: Any) -> bool:
    names = names_of(frame)
    if library_of(frame) == "pandas" and set(names) == set(frame.index):
        return False
    is_named = any(SOURCE.fullmatch(str(one)) or WEIGHT.fullmatch(str(one)) for one in names)
    return is_named or len(names) != len(frame)


def _from_tuples(edges: list[tuple[Any, ...]], name: str) -> EdgeList:
    import pandas as pd

    if isinstance(edges[0][-1], dict):
        edges = [(*edge[:2], edge[-1].get("weight", 1)) for edge in edges]
    frame = pd.DataFrame(edges)
    if frame.shape[1] == 3:
        frame.columns = ["source", "target", "weight"]
    return _from_frame(frame, name)


def _from_frame(frame: Any, name: str) -> EdgeList:
    names = names_of(frame)

    def cells(number: int) -> Ids:
        found = index_of(np.asarray(frame[names[number]])).infer_objects()
        # One array of edges and weights makes floats of the nodes.
        is_whole = found.dtype.kind == "f" and ((found % 1 == 0) & (abs(found) < 2**53)).all()
        return found.astype(np.int64) if is_whole else found

    found = edge_list(name, names, True, cells, lambda number: _as_weights(cells(number), name))
    return replace(found, how_read=None)


def _as_weights(values: Any, name: str) -> Floats:
    if not len(values):
        raise InputError(f"{name} has no edges. Give it some.")
    try:
        return np.array(values, float)
    except (TypeError, ValueError) as error:
        raise InputError(f"The weights of {name} are not all numbers ({error}).") from None


def _from_networkx(graph: Any, name: str) -> Between:
    place = {node: number for number, node in enumerate(graph)}
    edges = [(place[a], place[b], weight) for a, b, weight in graph.edges(data="weight", default=1)]
    weights = _as_weights([edge[2] for edge in edges], name)
    ends = np.array([edge[:2] for edge in edges])
    return _of_nodes(name, index_of(list(place)), ends, weights, graph.is_directed())


def _from_igraph(graph: Any, name: str) -> Between:
    is_named = "name" in graph.vs.attributes()
    nodes = index_of(graph.vs["name"] if is_named else range(graph.vcount()))
    given = graph.es["weight"] if graph.is_weighted() else np.ones(graph.ecount())
    ends = np.fromiter(chain.from_iterable(graph.get_edgelist()), np.int32).reshape(-1, 2)
    return _of_nodes(name, nodes, ends, _as_weights(given, name), graph.is_directed())


def _of_nodes(name: str, nodes: Any, ends: Codes, weights: Floats, is_directed: bool) -> Between:
    """Parallel edges add up, as they do in those libraries."""
    import pandas as pd
    from scipy.sparse import csr_array, triu

    numbers = nodes
    if nodes.dtype.kind not in "iu":  # NetworkX reads numbers as text.
        numbers = pd.to_numeric(nodes.astype(str), errors="coerce")
    places = tuple(ends.T) if is_directed else (np.minimum(*ends.T), np.maximum(*ends.T))
    matrix = csr_array((weights, places), (len(nodes), len(nodes)))
    return Between(
        name,
        matrix if is_directed else csr_array(matrix + triu(matrix, 1).T),
        len(nodes),
        (key_of_index(nodes),),
        is_directed=is_directed,
        is_out_of_order=not numbers.hasnans and not numbers.is_monotonic_increasing,
    )


def both_ways(data: Between, matrix: Any) -> Any:
    """Every edge in both directions. One that is given in both is still one edge."""
    turned = matrix.T.tocsr()
    both = matrix.maximum(turned)
    if both.nnz == 2 * matrix.nnz - np.count_nonzero(matrix.diagonal()):  # None is given twice.
        return both
    gaps = abs(matrix - turned).multiply(matrix.minimum(turned) > 0)
    clashes = (gaps > 1e-6 * matrix.astype(float)).tocoo()
    if clashes.nnz:
        row, column = int(clashes.row[0]), int(clashes.col[0])
        raise InputError(
            f"{data.name} has {matrix[row, column]} at {data.place(row, column)}, and "
            f"{matrix[column, row]} the other way. Give that edge one weight, or pass "
            f"{option('directed', True)}."
        )
    return both
