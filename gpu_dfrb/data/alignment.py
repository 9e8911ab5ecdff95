"""Decide which items count: pair a clustering with other data, and place unassigned items."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from dfrb_kernels.problem import Codes
from gpu_dfrb.data.encoding import MISSING
from gpu_dfrb.data.keys import Items
from gpu_dfrb.data.labels import Labels
from gpu_dfrb.data.pairing import match, overlap_of
from gpu_dfrb.errors import InputError, option


class Aligned(NamedTuple):
    """A clustering of exactly a target's items, in their order. Unassigned ones are MISSING."""

    clustering: Labels
    n_left_out: int = 0
    """Items that the target has no data on."""
    remarks: tuple[str, ...] = ()

    def identity(self) -> Any:
        codes, cover = self.clustering.codes, self.clustering.cover
        return codes if cover is None else (codes, cover.starts, cover.clusters)

    def subset(self, keep: Codes) -> "Aligned":
        return self._replace(clustering=self.clustering.on_host().subset(keep))


class Placed(NamedTuple):
    clusters: Codes
    """The cluster of each item that is scored."""
    n_codes: int
    kept: Codes | None
    """Which of the aligned items those are, unless all."""
    n_unassigned: int
    policy: str | None = None

    def names(self, clustering: Labels) -> list[object]:
        """By code."""
        n_new = self.n_codes - len(clustering.values)
        new = ["unassigned"] if n_new == 1 else [f"unassigned {n + 1}" for n in range(n_new)]
        return [*clustering.values, *new]


def join(labels: Labels, items: Items) -> Aligned:
    """Reorder by id where both have ids, and otherwise go by position."""
    own = labels.items
    found = match(own, items)
    if found.keys is None or found.places is None:
        return Aligned(labels)
    is_weak = 2 * found.n_shared < min(own.size, items.size)
    codes = labels.on_host().codes.take(found.places)
    if found.n_shared < items.size:
        codes = np.where(found.places != MISSING, codes, np.int8(MISSING))
    has_missing = labels.has_missing or found.n_shared < items.size
    joined = replace(labels, codes=codes, has_missing=has_missing, keys=items.keys, origin=None)
    remarks = (overlap_of(own, items, found),) if is_weak else ()
    return Aligned(joined, own.size - found.n_shared, remarks)


def require_policy(
    aligned: Aligned, items: Items, wanted: Codes | None, policy: str | None
) -> None:
    """Refuse unassigned items among the ``wanted`` (None: all) unless a policy was chosen."""
    clustering = aligned.clustering
    if policy is not None or not clustering.has_missing:
        return
    missing = ~clustering.known() if wanted is None else ~clustering.known() & wanted
    if missing.any():
        n_wanted = items.size if wanted is None else np.count_nonzero(wanted)
        raise InputError(
            "".join(f"{remark}. " for remark in aligned.remarks)
            + f"{clustering.name} gives no cluster to {np.count_nonzero(missing):,} of "
            f"{n_wanted:,} items (first: {items.describe(int(missing.argmax()))}). Assign them, "
            f"or set {option('unassigned').rstrip('=')} to 'drop' (score the rest), 'singletons' "
            "(a cluster each) or 'cluster' (one for all)."
        )


def place(clustering: Labels, policy: str | None) -> Placed:
    clusters, n_codes = clustering.codes, len(clustering.values)
    if not clustering.has_missing or not (missing := clusters == MISSING).any():
        return Placed(clusters, n_codes, None, 0)
    n_missing = int(np.count_nonzero(missing))
    if policy == "drop":
        if missing.all():
            raise InputError(f"{clustering.name} leaves no item to score: none has a cluster.")
        return Placed(clusters[~missing], n_codes, ~missing, n_missing, policy)
    n_new = n_missing if policy == "singletons" else 1
    clusters = clusters.astype(np.int64)
    clusters[missing] = n_codes + np.arange(n_new)
    return Placed(clusters, n_codes + n_new, None, n_missing, policy)
