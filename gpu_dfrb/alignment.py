"""Decide which items count: pair a clustering with other data, and place unassigned items."""

from typing import NamedTuple

import numpy as np

from dfrb_kernels.problem import Codes
from gpu_dfrb.encoding import MISSING
from gpu_dfrb.errors import InputError
from gpu_dfrb.ids import first_repeat, positions, same_ids
from gpu_dfrb.labels import Labels


class Placed(NamedTuple):
    clusters: Codes
    """The cluster of each item that is scored."""
    n_codes: int
    kept: Codes | None
    """Which of the offered items those are, unless all."""
    n_unassigned: int


def join(clustering: Labels, other: Labels) -> tuple[Codes, int]:
    """The cluster of each of the other's items, and how many clustered items it lacks."""
    if clustering.ids is None or other.ids is None or same_ids(clustering.ids, other.ids):
        if len(clustering) != len(other):
            raise InputError(
                f"{clustering.name} has {len(clustering):,} items but {other.name} has "
                f"{len(other):,}. Give both the same items in the same order, or give both ids."
            )
        return clustering.codes, 0
    for labels in (clustering, other):
        if (repeat := first_repeat(labels.ids)) is not None:
            raise InputError(
                f"The index of {labels.name} repeats {labels.describe_item(repeat)}, so items "
                "cannot be joined by it. Make it unique, or pass .to_numpy() to pair by position."
            )
    places = positions(other.ids, clustering.ids)
    found = places != MISSING
    if not found.any():
        raise InputError(
            f"{clustering.name} and {other.name} share no ids: one begins with "
            f"{clustering.describe_item(0)} and the other with {other.describe_item(0)}. "
            "Spell the ids the same way in both."
        )
    clusters = np.where(found, clustering.codes[places], np.int64(MISSING))
    return clusters, len(clustering) - int(np.count_nonzero(found))


def place(
    clustering: Labels, clusters: Codes, items: Labels, wanted: Codes | None, policy: str | None
) -> Placed:
    """Apply the policy for unassigned items to the ``wanted`` ones of ``items`` (None: all)."""
    n_codes = len(clustering.values)
    complete = clusters is clustering.codes and not clustering.has_missing
    if wanted is not None:
        clusters = clusters[wanted]
    if complete or not (missing := clusters == MISSING).any():
        return Placed(clusters, n_codes, None, 0)
    n_missing = int(np.count_nonzero(missing))
    if policy is None:
        first = missing.argmax() if wanted is None else np.flatnonzero(wanted)[missing.argmax()]
        raise InputError(
            f"{clustering.name} gives no cluster to {n_missing:,} of {len(clusters):,} items "
            f"(first: {items.describe_item(int(first))}). Assign them, or set unassigned to "
            "'drop' (score the rest), 'singletons' (a cluster each) or 'cluster' (one for all)."
        )
    if policy == "drop":
        if missing.all():
            raise InputError(f"{clustering.name} leaves no item to score: none has a cluster.")
        return Placed(clusters[~missing], n_codes, ~missing, n_missing)
    n_new = n_missing if policy == "singletons" else 1
    clusters = clusters.astype(np.int64)
    clusters[missing] = n_codes + np.arange(n_new)
    return Placed(clusters, n_codes + n_new, None, n_missing)
