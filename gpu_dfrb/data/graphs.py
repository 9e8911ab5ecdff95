"""Take a graph from a matrix, another library, or a list of edges."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from dfrb_kernels.problem import Codes, Floats
from gpu_dfrb.data.between import Between, as_square
from gpu_dfrb.data.encoding import is_frame, library_of, names_of
from gpu_dfrb.data.ids import Ids, from_file, id_at, index_of, positions
from gpu_dfrb.data.keys import Items, Key, Kind, key_of_index
from gpu_dfrb.errors import InputError, counted, option

SOURCE = re.compile(r"(?i)#? ?(source|src|from|u|i|(node|vertex|id)[\W_]?[1a])[\W_]?(node)?(id)?")
TARGET = re.compile(r"(?i)(target|dst|to|v|j|(node|vertex|id)[\W_]?[2b])[\W_]?(node)?(id)?")
_WEIGHT = re.compile(r"(?i)(.*[\W_])?weights?|w|value|count|strength|similarity|connectivity")


@dataclass(frozen=True, eq=False)
class EdgeList:
    """Its nodes are the items of the clustering that it meets."""

    name: str
    ends: Ids
    """Every edge's source, and then every edge's target."""
    weights: Floats
    remarks: tuple[str, ...] = ()
    how_read: str | None = None

    def __repr__(self) -> str:
        return f"<{len(self.weights):,} edges of {self.name!r}>"

    def _edge(self, number: int) -> str:
        number %= len(self.weights)
        source, target = (id_at(self.ends, n) for n in (number, number + len(self.weights)))
        return f"edge {number + 1:,}, from {source!r} to {target!r}"

    def among(self, items: Items) -> Between:
        """Each edge in the direction that it is listed in. One that is repeated counts once."""
        from scipy.sparse import csr_array

        if (is_bad := ~np.isfinite(self.weights) | (self.weights < 0)).any():
            edge = int(is_bad.argmax())
            raise InputError(
                f"{self.name} has the weight {self.weights[edge]} on {self._edge(edge)}. "
                "Every weight must be finite and not negative."
            )
        keys, places = self._places(items)
        rows, columns = places.astype(np.int64).reshape(2, -1)
        _, firsts, repeats = np.unique(rows * items.size + columns, True, True)
        if (differs := self.weights != self.weights[firsts][repeats]).any():
            raise InputError(
                f"{self.name} repeats {self._edge(int(differs.argmax()))}, with another weight. "
                "List each edge once, with the weight that it should have."
            )
        entries = self.weights[firsts], (rows[firsts], columns[firsts])
        matrix = csr_array(entries, (items.size, items.size))
        first_number = 0 if keys else int(_whole_numbers(self.ends)[0] - rows[0])
        return Between(
            self.name, matrix, items.size, keys, first_number, self.remarks, is_directed=False
        )

    def _places(self, items: Items) -> tuple[tuple[Key, ...], Codes]:
        chosen = [key for key in items.keys if key.kind != Kind.DEFAULT]
        found = [(key, positions(self.ends, key.ids)) for key in chosen]
        whole = [(key, places) for key, places in found if (places >= 0).all() and not key.fault()]
        if any((places != whole[0][1]).any() for _, places in whole):
            ways = ", or ".join(key.option for key, _ in whole)
            raise InputError(
                f"The nodes of {self.name} fit several columns of {items.name}. "
                f"Name the ids: {ways}."
            )
        if whole:
            return (replace(whole[0][0], is_sure=True),), whole[0][1]
        for key, places in found:
            if key.is_sure and (fault := key.fault()):
                raise InputError(f"{items.name} {fault}. Give each row an id of its own.")
            if key.is_sure:
                raise self._unknown(places < 0, f"which is no id of {items.name}")
        return (), self._positions(items)

    def _positions(self, items: Items) -> Codes:
        """Files count their nodes from 0 or from 1."""
        try:
            numbers = _whole_numbers(self.ends)
        except ValueError:
            raise InputError(
                f"{self.name} names nodes by id, as in {self._edge(0)}, but {items.name} has no "
                "ids. Give it an id for each item."
            ) from None
        first = int(from_file(self.ends) and numbers.min() > 0)
        if (is_outside := (numbers < first) | (numbers >= first + items.size)).any():
            span = f"{first} to {first + items.size - 1}"
            raise self._unknown(is_outside, f"but the items of {items.name} run from {span}")
        if first and numbers.max() < items.size:
            raise InputError(
                f"{self.name} has neither a node 0 nor a node {items.size}, so it is not clear "
                f"whether it counts from 0 or from 1. Give {items.name} an id for each item."
            )
        return numbers - first

    def _unknown(self, is_unknown: Codes, why: str) -> InputError:
        by_edge = is_unknown.reshape(2, -1)
        edge = int(by_edge.any(axis=0).argmax())
        node = id_at(self.ends, edge if by_edge[0, edge] else edge + len(self.weights))
        return InputError(
            f"{self.name} has the node {node!r} in {self._edge(edge)}, {why}. "
            "List every node in the clustering, or drop its edges."
        )


def _whole_numbers(ids: Ids) -> Codes:
    """Raises ValueError."""
    if from_file(ids):
        return ids.texts.cast("int64").to_numpy()
    if ids.dtype.kind not in "iuf" or (ids.dtype.kind == "f" and (ids % 1 != 0).any()):
        raise ValueError(ids.dtype)
    return ids.to_numpy(np.int64)


def edge_columns(names: Sequence[Any], has_header: bool, name: str) -> tuple[list[int], list[str]]:
    """The positions of the source, the target and any weight; and remarks on the others."""
    named = [n for n, one in enumerate(names) if str(one) and not str(one).startswith("Unnamed: ")]
    is_bare = not has_header or [str(names[n]) for n in named] == list(map(str, range(len(named))))
    if len(named) < 2 or (is_bare and len(named) > 3):
        raise InputError(
            f"{name} has {counted(len(named), 'column')}. Give a square matrix, or for each edge a "
            "source, a target and perhaps a weight."
        )
    if is_bare:
        return named, []
    sources, targets, weights = (
        [n for n in named if pattern.fullmatch(str(names[n]))]
        for pattern in (SOURCE, TARGET, _WEIGHT)
    )
    ends = sources + targets if len(sources) == len(targets) == 1 else []
    ends = ends or [n for n in named if n not in weights][:2]
    if len(ends) < 2 or len(weights) > 1:
        raise InputError(
            f"The columns of {name} are {', '.join(map(str, names[:8]))}. "
            "Name one source, one target, and at most one weight."
        )
    unused = [names[n] for n in named if n not in ends and not weights]
    remarks = [f"{name} is unweighted; to use {one!r}, name it weight" for one in unused[:1]]
    return ends + weights, remarks


def as_graph(data: Any, name: str) -> Between | EdgeList:
    if isinstance(data, EdgeList):
        return data
    if hasattr(data, "is_multigraph"):
        return _from_networkx(data, name)
    if library_of(data) == "igraph":
        return _from_igraph(data, name)
    if isinstance(data, list) and data and all(isinstance(edge, tuple) for edge in data):
        import pandas as pd

        return _from_frame(pd.DataFrame(data), name)
    if is_frame(data) and _lists_edges(data):
        return _from_frame(data, name)
    return as_square(data, name, "connectivities")


def _lists_edges(frame: Any) -> bool:
    names = names_of(frame)
    if library_of(frame) == "pandas" and set(names) == set(frame.index):
        return False
    return len(names) != len(frame) or any(SOURCE.fullmatch(str(one)) for one in names)


def _from_frame(frame: Any, name: str) -> EdgeList:
    names = names_of(frame)
    used, remarks = edge_columns(names, True, name)
    columns = [np.asarray(frame[names[n]]) for n in used]
    weights = _as_weights(columns[2] if len(used) > 2 else np.ones(len(frame)), name)
    ends = index_of(columns[0]).append(index_of(columns[1]))
    return EdgeList(name, ends, weights, tuple(remarks))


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
    weights, ends = _as_weights(given, name), np.array(graph.get_edgelist())
    return _of_nodes(name, nodes, ends, weights, graph.is_directed())


def _of_nodes(name: str, nodes: Any, ends: Codes, weights: Floats, is_directed: bool) -> Between:
    """Parallel edges add up, as they do in those libraries."""
    from scipy.sparse import csr_array, triu

    ends = ends if is_directed else np.sort(ends, axis=1)
    matrix = csr_array((weights, tuple(ends.T)), (len(nodes), len(nodes)))
    return Between(
        name,
        matrix if is_directed else csr_array(matrix + triu(matrix, 1).T),
        len(nodes),
        (key_of_index(nodes),),
        is_directed=is_directed,
        is_out_of_order=nodes.dtype.kind in "iu" and not nodes.is_monotonic_increasing,
    )


def both_ways(data: Between, matrix: Any) -> Any:
    """Every edge in both directions. One that is given in both is still one edge."""
    turned = matrix.T.tocsr()
    gaps = abs(matrix - turned).multiply(matrix.minimum(turned) > 0)
    clashes = (gaps > 1e-6 * matrix.astype(float)).tocoo()
    if clashes.nnz:
        row, column = int(clashes.row[0]), int(clashes.col[0])
        raise InputError(
            f"{data.name} has {matrix[row, column]} at {data.place(row, column)}, and "
            f"{matrix[column, row]} the other way. Give that edge one weight, or pass "
            f"{option('directed', True)}."
        )
    return matrix.maximum(turned)
