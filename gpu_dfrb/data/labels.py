"""One labelling of items, true or predicted, in the form that the rest of the package takes."""

import re
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from dfrb_kernels.problem import Codes, Ints, ranges, starts_of
from gpu_dfrb.data.devices import beside, on_device, to_host
from gpu_dfrb.data.encoding import MISSING
from gpu_dfrb.data.ids import Ids, describe_at
from gpu_dfrb.data.keys import Items, Key, Origin, ids_of
from gpu_dfrb.data.readings import Readings


class Cover(NamedTuple):
    """Items of kind t are in ``clusters[starts[t]:starts[t + 1]]``, which may be none."""

    starts: Ints
    clusters: Codes
    names: Any
    """Of the clusters."""


@dataclass(frozen=True, eq=False)
class Labels:
    name: str
    """What messages call it."""
    codes: Codes
    """Each item's position in ``values``, or MISSING."""
    values: Any
    has_missing: bool
    keys: tuple[Key, ...] = ()
    starts: Ints | None = None
    """Set if an item has several labels: item i then has ``codes[starts[i]:starts[i + 1]]``."""

    remarks: tuple[str, ...] = ()
    """What was assumed in reading it, for the user to see."""
    origin: Origin | None = None
    readings: Readings | None = None
    """Set if its file can be read in other ways too."""
    pair: str | None = None
    may_overlap: bool = False
    """Whether it was given in a form that can only mean several labels for an item."""
    is_whole: bool = False
    """Whether an item with no label is known to have none."""
    cover: Cover | None = None
    """Set for clusters that overlap. ``codes`` are then kinds of item."""

    def __len__(self) -> int:
        return len(self.codes) if self.starts is None else len(self.starts) - 1

    def __repr__(self) -> str:
        return f"<Labels {self.name!r}: {len(self):,} items>"

    @property
    def ids(self) -> Ids | None:
        return ids_of(self.keys)

    @property
    def items(self) -> Items:
        return Items(self.name, len(self), self.keys, self.origin, self.pair)

    @property
    def is_cover(self) -> bool:
        """Whether an item is known to be in several clusters, or in none."""
        return self.cover is not None or (self.is_whole and self.has_missing)

    def describe_item(self, position: int) -> str:
        return describe_at(self.ids, position)

    def with_several(self) -> Ints:
        """The positions of the items that have more than one label."""
        return np.flatnonzero(() if self.starts is None else np.diff(self.starts) > 1)

    def on_host(self) -> "Labels":
        return replace(self, codes=to_host(self.codes)) if on_device(self.codes) else self

    def value_array(self, dtype: Any = None) -> Codes:
        """``values`` in the given type, or else in one that keeps them distinct."""
        if self.cover is not None:
            starts, clusters, names = self.cover
            kinds = (
                tuple(names[c] for c in own.tolist()) for own in np.split(clusters, starts[1:-1])
            )
            return np.fromiter(kinds, object, len(self.values))
        if isinstance(self.values, range):
            return (np.arange(len(self.values)) + self.values.start).astype(dtype or np.int64)
        values = list(self.values)
        array = np.array(values, dtype)
        return array if dtype or array.tolist() == values else np.array(values, object)

    def known(self) -> Codes:
        """Whether each item has a label."""
        return self.codes != MISSING if self.starts is None else np.diff(self.starts) > 0

    def n_missing(self) -> int:
        return len(self) - int(np.count_nonzero(self.known())) if self.has_missing else 0

    def subset(self, keep: Codes) -> "Labels":
        """The chosen items, without their ids."""
        codes, starts = self.codes, None
        if self.starts is not None:
            lengths = np.diff(self.starts)
            keep, starts = keep.repeat(lengths), starts_of(lengths[keep])
            if (np.diff(starts) == 1).all():
                starts = None
        codes = codes[keep]
        has_missing = self.has_missing and bool((codes == MISSING).any())
        return Labels(self.name, codes, self.values, has_missing, (), starts, cover=self.cover)

    def by_kind(self, keeps_empty: bool) -> "Labels":
        """As a partition into kinds of item, each with the same labels, and a ``cover``.

        Items with none are missing, unless it ``keeps_empty``.
        """
        import pandas as pd

        if self.cover is not None:
            return self
        labels = self.on_host()
        starts = starts_of(labels.known()) if labels.starts is None else labels.starts
        codes, lengths = labels.codes[labels.codes != MISSING], np.diff(starts)
        kinds, n_kinds = np.zeros(len(self), np.int64), 1
        going = np.arange(len(self))
        for place in range(lengths.max()):  # Each step parts the items by one more label.
            going = going[lengths[going] > place]
            found, distinct = pd.factorize(
                kinds[going] * len(self.values) + codes[starts[going] + place]
            )
            kinds[going], n_kinds = n_kinds + found, n_kinds + len(distinct)
        kinds, distinct = pd.factorize(kinds)
        examples = np.empty(len(distinct), np.int64)
        examples[kinds] = np.arange(len(self))
        cover = Cover(
            starts_of(lengths[examples]),
            codes[ranges(starts[examples], lengths[examples])],
            self.values,
        )
        has_missing = not keeps_empty and not lengths.all()
        kinds = np.where(lengths > 0, kinds, MISSING) if has_missing else kinds
        return replace(
            labels,
            codes=kinds,
            values=range(len(distinct)),
            starts=None,
            has_missing=has_missing,
            cover=cover,
        )

    def codes_of(self, value: Any) -> list[int]:
        """The codes that mean ``value``. Files hold text, so -1 also matches "-1" and "-1.0"."""
        if isinstance(self.values, range):
            whole = int(value) if re.fullmatch(r"-?\d+", str(value)) else value
            return [self.values.index(whole)] if whole in self.values else []
        spellings = {value, str(value), f"{value}.0"}
        if spellings.isdisjoint(self.values):
            return []
        return [code for code, label in enumerate(self.values) if label in spellings]

    def uses(self, value: Any) -> bool:
        """Whether some item has this label."""
        if not (codes := self.codes_of(value)):
            return False
        with beside(self.codes):
            return any(bool((self.codes == code).any()) for code in codes)


def from_pairs(name: str, items: Codes, codes: Codes, values: Any, n_items: int) -> Labels:
    """Gather (item, code) pairs, in any order and perhaps repeated, by item."""
    known, n_values = codes != MISSING, max(len(values), 1)
    keys = np.sort(items[known].astype(np.int64) * n_values + codes[known])
    items, codes = np.divmod(keys[np.diff(keys, prepend=-1) > 0], n_values)
    lengths = np.bincount(items, minlength=n_items)
    has_missing = not lengths.all()
    if lengths.max() > 1:
        return Labels(name, codes, values, has_missing, starts=starts_of(lengths))
    single = np.full(n_items, MISSING, np.int64)
    single[items] = codes
    return Labels(name, single, values, has_missing)
