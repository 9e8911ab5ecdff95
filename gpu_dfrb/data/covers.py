"""Clusters that overlap, from lists of their members or a matrix of memberships."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from itertools import chain
from typing import Any

import numpy as np

from gpu_dfrb.data.encoding import MISSING
from gpu_dfrb.data.ids import index_of, positions
from gpu_dfrb.data.keys import Key, Kind, key_of_index
from gpu_dfrb.data.labels import Labels, from_pairs
from gpu_dfrb.errors import InputError


def from_members(clusters: Any, *, items: Iterable[Any] | None = None) -> Labels:
    """A clustering or truth from each cluster's members, which may overlap.

    ``clusters`` is a list of sets or lists of ids, as NetworkX gives, a dict of them by name, or
    cdlib's or igraph's clustering. ``items`` lists every item, such as a graph's nodes, where some
    are in no cluster. omega, onmi and onmi_lfk then count those too.
    """
    clusters = getattr(clusters, "communities", clusters)
    named = dict(clusters) if isinstance(clusters, Mapping) else dict(enumerate(clusters))
    for name, members in named.items():
        if isinstance(members, str | bytes | Mapping) or not isinstance(members, Iterable):
            raise InputError(
                f"from_members takes a set or list of items for each cluster, and cluster {name!r} "
                f"is {type(members).__name__}. If you have a label for each item, pass those alone."
            )
    groups = [list(members) for members in named.values()]
    if not (flat := list(chain.from_iterable(groups))):
        raise InputError("from_members was given no members. Give it some.")
    members = index_of(flat)
    if members.dtype.kind == "f" and (members % 1 != 0).any():
        raise InputError(
            "from_members takes ids, not probabilities. List the members that pass a threshold."
        )
    ids = _in_order(members.unique()) if items is None else index_of(list(items)).unique()
    places = positions(members, ids)
    if (places == MISSING).any():
        stranger = flat[int((places == MISSING).argmax())]
        raise InputError(f"The member {stranger!r} is not among the items. Add it, or drop it.")
    codes = np.arange(len(groups)).repeat(list(map(len, groups)))
    labels = from_pairs("", places, codes, list(named), len(ids))
    key = replace(key_of_index(ids), is_by_cluster=items is None)
    if key.kind == Kind.DEFAULT:  # They are ids even if they count the rows.
        key = Key(ids, Kind.NUMBERING)
    return replace(labels, keys=(key,), may_overlap=True, is_whole=items is not None)


def _in_order(ids: Any) -> Any:
    """A set's order changes between processes."""
    try:
        return ids.sort_values()
    except TypeError:
        return index_of(sorted(ids, key=repr))
