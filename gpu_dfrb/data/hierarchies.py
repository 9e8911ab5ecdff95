"""Cut a dendrogram into a batch of clusterings."""

from collections.abc import Iterable, Iterator, Mapping
from functools import cached_property
from typing import Any

import numpy as np

from dfrb_kernels.problem import Codes
from gpu_dfrb.data.devices import to_host
from gpu_dfrb.errors import InputError
from gpu_dfrb.options import whole

_MOST_BY_DEFAULT = 100


class Hierarchy(Mapping[int, Any]):
    """From a number of clusters to labels. It holds only the tree and its finest cut."""

    def __init__(self, children: Codes, n_items: int, sizes: list[int], ids: Any) -> None:
        self._children, self._n_items, self._ids = children, n_items, ids
        self._sizes, self._finest_size = dict.fromkeys(sizes), max(sizes)

    @cached_property
    def _finest(self) -> tuple[Codes, Codes]:
        """Each item's cluster, and the merges above in those clusters' numbers."""
        n_below, size = self._n_items - self._finest_size, self._finest_size
        labels, tops = _cut(self._children[:n_below], self._n_items)
        above = self._children[n_below:]
        first_new = self._n_items + n_below
        return labels, np.where(
            above < first_new, tops.searchsorted(above), above - first_new + size
        )

    def merges(self, size: int) -> Codes:
        """For each cluster of the finest cut, its cluster in another."""
        return _cut(self._finest[1][: self._finest_size - size], self._finest_size)[0]

    def __getitem__(self, size: int) -> Any:
        if size not in self._sizes:
            raise KeyError(size)
        labels = self.merges(size)[self._finest[0]]
        if self._ids is None:
            return labels
        import pandas as pd

        return pd.Series(labels, self._ids, copy=False)

    def __iter__(self) -> Iterator[int]:
        return iter(self._sizes)

    def __len__(self) -> int:
        return len(self._sizes)

    def __repr__(self) -> str:
        return f"<{len(self):,} cuts of a tree of {self._n_items:,} items>"


def _cut(children: Codes, n_leaves: int) -> tuple[Codes, Codes]:
    """After these merges: each leaf's cluster, and each cluster's node."""
    roots = np.arange(n_leaves + len(children))
    roots[children] = roots[n_leaves:, None]
    is_top = roots == np.arange(len(roots))
    while not is_top[roots[:n_leaves]].all():  # Each step halves the way that is left.
        roots = roots[roots]
    return (np.cumsum(is_top, dtype=np.int32) - 1)[roots[:n_leaves]], np.flatnonzero(is_top)


def cuts(tree: Any, n_clusters: int | Iterable[int] | None = None, *, ids: Any = None) -> Hierarchy:
    """The cuts of a dendrogram, as a batch by their numbers of clusters.

    ``tree`` is a SciPy linkage, or a fitted AgglomerativeClustering or HDBSCAN (its single-linkage
    tree). The cut into k clusters undoes the last k - 1 merges, even where heights tie.
    ``n_clusters`` defaults to 2 to 100. ``ids`` names the items, to join them to other data.
    """
    import pandas as pd

    children, n_items = _merges_of(tree)
    fewest = n_items - len(children)
    if n_clusters is None:
        n_clusters = range(max(2, fewest), max(fewest, min(n_items, _MOST_BY_DEFAULT)) + 1)
    listed = n_clusters if isinstance(n_clusters, Iterable) else [n_clusters]
    sizes = [whole("n_clusters for this tree", size, fewest, n_items) for size in listed]
    if not sizes:
        raise InputError("No number of clusters was given to cut the tree into. Give some.")
    if ids is not None and len(ids := pd.Index(ids)) != n_items:
        raise InputError(
            f"There are {len(ids):,} ids for a tree of {n_items:,} items. Give one each."
        )
    return Hierarchy(children, n_items, sizes, ids)


def _merges_of(tree: Any) -> tuple[Codes, int]:
    """[merge, 2], and the number of leaves. Merge m makes the node n + m."""
    if hasattr(tree, "children_"):  # It may have stopped before the root.
        return _checked(np.asarray(tree.children_), int(tree.n_leaves_)), int(tree.n_leaves_)
    if hasattr(tree, "fit"):
        found = getattr(tree, "_single_linkage_tree_", getattr(tree, "single_linkage_tree_", None))
        if found is None:
            raise InputError(
                f"This {type(tree).__name__} holds no tree. Fit it, or pass a linkage."
            )
        tree = found
    rows = np.asarray(to_host(tree.to_numpy() if hasattr(tree, "to_numpy") else tree))
    if rows.dtype.names:
        rows = np.column_stack([rows[name] for name in rows.dtype.names])
    if (
        rows.ndim != 2
        or rows.shape[1] not in (2, 3, 4)
        or not len(rows)
        or rows.dtype.kind not in "iuf"
    ):
        raise InputError(
            f"The linkage has the shape {rows.shape}. Give a row for each merge, which begins with "
            "the two nodes that it joins, as SciPy's linkage returns."
        )
    if rows.shape[1] > 2 and not np.isfinite(rows[:, 2]).all():
        raise InputError(
            "The tree has merges at no finite height, as HDBSCAN's has for rows with NaN. "
            "Leave those rows out, and fit it again."
        )
    return _checked(rows[:, :2], len(rows) + 1), len(rows) + 1


def _checked(children: Any, n_leaves: int) -> Codes:
    made = n_leaves + np.arange(len(children))[:, None]
    is_bad = ~((children >= 0) & (children < made)) | (children != np.floor(children))
    why = "which is neither an item nor an earlier merge"
    if not is_bad.any():
        children, why = children.astype(np.int64), "which another row joins too"
        is_bad = np.bincount(children.ravel())[children] > 1
    if is_bad.any():
        row, side = np.argwhere(is_bad)[0]
        raise InputError(
            f"The linkage is not a tree: row {row} (counting from 0) joins the node "
            f"{children[row, side]:g}, {why}. Number the items from 0, and the merges from "
            f"{n_leaves:,}, as SciPy does."
        )
    return children
