"""Find the columns of a list of edges, and its nodes among a clustering's items."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from dfrb_kernels.problem import Codes, Floats
from gpu_dfrb.data.between import Between
from gpu_dfrb.data.ids import Ids, from_file, id_at, index_of, positions
from gpu_dfrb.data.keys import Items, Key, Kind, is_named_like_ids
from gpu_dfrb.errors import InputError, counted

SOURCE = re.compile(r"(?i)#? ?(source|src|from|u|i|(node|vertex|id)[\W_]?[1a])[\W_]?(node)?(id)?")
TARGET = re.compile(r"(?i)(target|dst|to|v|j|(node|vertex|id)[\W_]?[2b])[\W_]?(node)?(id)?")
_UNNAMED = r"|Unnamed: \d+"
WEIGHT = re.compile(r"(?i)(.*[\W_])?weights?|w|value|count|strength|similarity|connectivity")


@dataclass(frozen=True, eq=False)
class EdgeList:
    """Its nodes are the items of the clustering that it meets."""

    name: str
    ends: tuple[Ids, Ids]
    """Every edge's source, and every edge's target."""
    weights: Floats
    is_directed: bool
    remarks: tuple[str, ...] = ()
    how_read: str | None = None

    def __repr__(self) -> str:
        return f"<{len(self.weights):,} edges of {self.name!r}>"

    def _edge(self, number: int) -> str:
        source, target = (id_at(nodes, number) for nodes in self.ends)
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
        keys, (rows, columns) = self._places(items)
        matrix = csr_array((self.weights, (rows, columns)), (items.size, items.size))
        if n_repeats := len(rows) - matrix.nnz:  # They have been summed.
            firsts = self._firsts(rows.astype(np.int64) * items.size + columns)
            entries = self.weights[firsts], (rows[firsts], columns[firsts])
            matrix = csr_array(entries, matrix.shape)
        first_number = 0 if keys else int(float(str(id_at(self.ends[0], 0)))) - int(rows[0])
        remarks = self.remarks
        if n_repeats:
            remarks += (f"{self.name} has {counted(n_repeats, 'repeated edge')}, left out",)
        return Between(
            self.name, matrix, items.size, keys, first_number, remarks, is_directed=self.is_directed
        )

    def _firsts(self, cells: Codes) -> Codes:
        """The first edge in each cell, whose weight all its repeats must have."""
        _, firsts, repeats = np.unique(cells, return_index=True, return_inverse=True)
        if (differs := self.weights != self.weights[firsts][repeats]).any():
            raise InputError(
                f"{self.name} repeats {self._edge(int(differs.argmax()))}, with another weight. "
                "List each edge once, with the weight that it should have."
            )
        return firsts

    def _places(self, items: Items) -> tuple[tuple[Key, ...], Codes]:
        """With the nodes' positions as [source or target, edge]."""
        chosen = [key for key in items.keys if key.kind != Kind.DEFAULT]
        found = [(key, np.stack([positions(one, key.ids) for one in self.ends])) for key in chosen]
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
            numbers = np.stack(list(map(_whole_numbers, self.ends)))
        except ValueError:
            sources, targets = (
                index_of(nodes).astype(str).str.fullmatch(r"\d+(\.0)?") for nodes in self.ends
            )
            is_text = ~(sources & targets)
            raise InputError(
                f"{self.name} names nodes by id, as in {self._edge(int(is_text.argmax()))}, but "
                f"{items.name} has no ids. Give it an id for each item."
            ) from None
        first = int(from_file(self.ends[0]) and numbers.min() > 0)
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
        edge = int(is_unknown.any(axis=0).argmax())
        node = id_at(self.ends[0 if is_unknown[0, edge] else 1], edge)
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


def edge_list(
    name: str,
    names: Sequence[Any],
    has_header: bool,
    cells: Callable[[int], Ids],
    weights_in: Callable[[int], Floats],
) -> EdgeList:
    """From a table whose columns are fetched by their positions."""
    titles = {n: str(one) for n, one in enumerate(names) if not re.fullmatch(_UNNAMED, str(one))}
    is_bare = not has_header or list(titles.values()) == list(map(str, range(len(titles))))
    used = _bare_columns(name, list(titles), cells) if is_bare else _named_columns(name, titles)
    source, target = cells(used[0]), cells(used[1])
    _refuse_loose_ends(name, source, "source")
    _refuse_loose_ends(name, target, "target")
    is_weighted = len(used) > 2
    weights = weights_in(used[2]) if is_weighted else np.ones(len(source))
    if 2 * np.count_nonzero(weights) < len(weights):
        raise InputError(
            f"Most weights of {name} are 0. Drop those edges, or if they are a multigraph's keys, "
            "pass the graph itself."
        )
    is_directed = False
    for number in [n for n, title in titles.items() if title.lower() == "type"]:  # As Gephi's.
        kinds = {str(kind).lower() for kind in index_of(cells(number)).unique()}
        if kinds == {"directed", "undirected"}:
            raise InputError(f"{name} has directed and undirected edges. Give one kind.")
        if kinds <= {"directed", "undirected"}:
            is_directed = kinds == {"directed"}
            del titles[number]
    unused = [
        title for n, title in titles.items() if n not in used and not is_named_like_ids(title)
    ]
    remarks: tuple[str, ...] = ()
    if unused and not is_weighted:
        remarks = (f"{name} is unweighted; to use {unused[0]!r}, name it weight",)
    how = f"from {titles[used[0]]!r} to {titles[used[1]]!r}; "
    how += f"weights in {titles[used[2]]!r}" if is_weighted else "no weights"
    return EdgeList(name, (source, target), weights, is_directed, remarks, how)


def _refuse_loose_ends(name: str, nodes: Ids, end: str) -> None:
    if from_file(nodes):
        edge = nodes.first_blank()
    else:
        edge = int(nodes.isna().argmax()) if nodes.hasnans else None
    if edge is not None:
        raise InputError(f"Edge {edge + 1:,} of {name} has no {end}. Give it one, or drop it.")


def _bare_columns(name: str, columns: list[int], cells: Callable[[int], Ids]) -> list[int]:
    if len(columns) not in (2, 3):
        raise InputError(
            f"{name} has {counted(len(columns), 'column')}. Give a square matrix, or for each edge "
            "a source, a target and perhaps a weight."
        )
    try:
        firsts, lasts = (_whole_numbers(cells(columns[n])) for n in (0, -1))
    except ValueError:
        return columns
    counts_rows = len(firsts) > 2 and firsts[0] in (0, 1) and (np.diff(firsts) == 1).all()
    if len(columns) == 3 and counts_rows and np.ptp(lasts):
        raise InputError(
            f"The first column of {name} could number its rows, or be the edges' sources. "
            "Give it a header that names a source, a target and any weight."
        )
    return columns


def _named_columns(name: str, titles: dict[int, str]) -> list[int]:
    sources, targets, weights = (
        [n for n, title in titles.items() if pattern.fullmatch(title)]
        for pattern in (SOURCE, TARGET, WEIGHT)
    )
    are_named = len(sources) == len(targets) == 1
    ends = sources + targets if are_named else [n for n in titles if n not in weights]
    if len(ends) != 2 or len(weights) > 1:
        raise InputError(
            f"The columns of {name} are {', '.join(list(titles.values())[:8])}. "
            "Name one source, one target, and at most one weight. If it is a square table, make "
            "its ids the index."
        )
    return ends + weights
