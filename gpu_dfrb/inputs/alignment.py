"""Decide which items count: pair a clustering with other data, and place unassigned items."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from dfrb_kernels.problem import Codes
from gpu_dfrb.errors import InputError
from gpu_dfrb.inputs.encoding import MISSING
from gpu_dfrb.inputs.ids import Ids, describe_at, first_repeat, from_file, positions, same_ids
from gpu_dfrb.inputs.labels import Labels

_BY_ORDER = "items were paired by their order"


class Items(NamedTuple):
    """The things that some data is about."""

    name: str
    size: int
    ids: Ids | None

    def describe(self, position: int) -> str:
        return describe_at(self.ids, position)


def items_of(labels: Labels) -> Items:
    return Items(labels.name, len(labels), labels.ids)


class Aligned(NamedTuple):
    """A clustering of exactly a family's items, in their order. Unassigned ones are MISSING."""

    clustering: Labels
    n_left_out: int = 0
    """Items that the family has no data on."""
    remarks: tuple[str, ...] = ()

    def identity(self) -> Codes:
        return self.clustering.codes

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


def join(labels: Labels, items: Items) -> Aligned:
    """Reorder by id where both have ids, and otherwise go by position."""
    if labels.ids is None or items.ids is None or same_ids(labels.ids, items.ids):
        if len(labels) != items.size:
            raise InputError(
                f"{labels.name} has {len(labels):,} items but {items.name} has {items.size:,}. "
                "Give both the same items in the same order, or give both ids."
            )
        if from_file(labels.ids) and items.ids is None:
            return Aligned(labels, 0, (f"{items.name} has no ids, so {_BY_ORDER}",))
        if from_file(items.ids) and labels.ids is None:
            return Aligned(labels, 0, (f"{labels.name} has no ids, so {_BY_ORDER}",))
        return Aligned(labels)
    own = items_of(labels)
    for side in (own, items):
        if (repeat := first_repeat(side.ids)) is not None:
            raise InputError(
                f"The index of {side.name} repeats {side.describe(repeat)}, so items "
                "cannot be joined by it. Make it unique, or pass .to_numpy() to pair by position."
            )
    places = positions(items.ids, labels.ids)
    found = places != MISSING
    n_shared, remarks = int(np.count_nonzero(found)), list[str]()
    if 2 * n_shared < min(own.size, items.size):
        strangers = np.delete(np.arange(own.size), places[found])
        remarks.append(
            f"{own.name} and {items.name} share {f'only {n_shared:,}' if n_shared else 'no'} ids: "
            f"one has {_examples(own, strangers)} "
            f"and the other {_examples(items, np.flatnonzero(~found))}"
        )
    if not n_shared:
        raise InputError(f"{remarks[0]}. Spell the ids the same way in both.")
    codes = labels.codes.take(places)
    if n_shared < items.size:
        codes = np.where(found, codes, np.int8(MISSING))
    has_missing = labels.has_missing or n_shared < items.size
    joined = replace(labels, codes=codes, has_missing=has_missing, ids=items.ids)
    return Aligned(joined, own.size - n_shared, tuple(remarks))


def _examples(items: Items, places: Codes) -> str:
    return ", ".join(items.describe(int(place)) for place in places[:3])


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
            "or set unassigned to 'drop' (score the rest), 'singletons' (a cluster each) or "
            "'cluster' (one for all)."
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
