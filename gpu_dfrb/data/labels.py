"""One labelling of items, true or predicted, in the form that the rest of the package takes."""

import re
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import chain
from typing import Any, NamedTuple

import numpy as np

from dfrb_kernels.problem import MAX_ITEMS, Codes, Ints, ranges, starts_of
from gpu_dfrb.data.devices import adopt, on_device, to_host
from gpu_dfrb.data.encoding import MISSING, encode, library_of, without
from gpu_dfrb.data.ids import Ids, describe_at, index_of
from gpu_dfrb.data.keys import Items, Key, Kind, Origin, ids_of, key_of_index
from gpu_dfrb.data.readings import Readings
from gpu_dfrb.errors import InputError, option

_COLLECTIONS = (list, tuple, set, frozenset, np.ndarray)
WAYS_TO_OVERLAP = (
    "If each entry is a cluster's members, pass from_members(entries). If each is an item's "
    "clusters, pass dict(enumerate(entries))."
)
_FOR_PROBABILITIES = (
    "If they are probabilities, take each row's argmax, or for clusters that overlap, pass "
    "scipy.sparse.csr_array(probabilities >= a threshold)."
)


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
        codes = self.codes_of(value)
        if not codes or on_device(self.codes):  # A device's negative labels are all in use.
            return bool(codes)
        return any((self.codes == code).any() for code in codes)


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


def as_labels(data: Any, name: str, n_threads: int = 1) -> Labels:
    """Check and encode what a user passed."""
    if isinstance(data, Labels):
        return data.readings.alone() if data.readings else replace(data, name=data.name or name)
    if hasattr(data, "tocsr"):
        return _from_memberships(data, name)
    data, keys = _values_and_keys(data, name)
    if len(data) == 0:
        raise InputError(f"{name} is empty. Give one label for each item.")
    if len(data) > MAX_ITEMS:
        raise InputError(f"{name} has {len(data):,} items, and the limit is {MAX_ITEMS:,}.")
    data = _as_arrow_text(data)
    element = getattr(getattr(data, "dtype", None), "type", None)
    holds_objects = isinstance(data, Sequence) or element is np.object_
    try:
        if holds_objects and any(issubclass(kind, _COLLECTIONS) for kind in set(map(type, data))):
            return replace(_from_collections(data, name), keys=keys, may_overlap=bool(keys))
        return Labels(name, *encode(data, name, n_threads), keys=keys)
    except TypeError as error:
        raise InputError(f"{name} holds something that cannot be a label ({error}).") from error


def as_clustering(data: Any, name: str, noise: object = None, n_threads: int = 1) -> Labels:
    """Like ``as_labels``, with ``noise`` as missing, and clusters that overlap ``by_kind``."""
    labels = as_labels(data, name, n_threads)
    if labels.starts is not None:
        if not labels.may_overlap:
            raise _unasked_overlap(labels)
        noise_codes = [code for value in noise_labels(noise) for code in labels.codes_of(value)]
        items = np.arange(len(labels)).repeat(np.diff(labels.starts))
        codes = without(labels.codes, noise_codes)
        rest = from_pairs(name, items, codes, labels.values, len(labels))
        labels = replace(labels, codes=rest.codes, starts=rest.starts, has_missing=rest.has_missing)
        return labels if labels.starts is None else labels.by_kind(labels.is_whole)
    if noise_codes := [code for value in noise_labels(noise) for code in labels.codes_of(value)]:
        codes = without(labels.on_host().codes, noise_codes)
        return replace(labels, codes=codes, has_missing=True)
    return labels


def _unasked_overlap(labels: Labels) -> InputError:
    assert labels.starts is not None
    item = int(labels.with_several()[0])
    first, second = (str(labels.values[c])[:40] for c in labels.codes[labels.starts[item] :][:2])
    found = f"{labels.name} puts {labels.describe_item(item)} in several clusters"
    if labels.origin is None:
        return InputError(f"{found}, or else lists clusters' members. {WAYS_TO_OVERLAP}")
    return InputError(
        f"{found} ({first!r} and {second!r}). Give each item one cluster. If clusters overlap, or "
        f"the file is laid out another way, say so with {option('layout')}: id-labels, members, "
        "groups or cluster-item."
    )


def _from_memberships(matrix: Any, name: str) -> Labels:
    """From a sparse matrix of items by clusters."""
    entries = (matrix.get() if library_of(matrix) == "cupyx" else matrix).tocoo()
    if len(entries.shape) != 2 or not entries.count_nonzero():
        raise InputError(
            f"{name} has no memberships. Give a 1 for each item in each of its clusters."
        )
    if not np.isin(entries.data, (0, 1)).all():
        raise InputError(f"{name} holds other values than 0 and 1. {_FOR_PROBABILITIES}")
    items, codes = (one[entries.data != 0] for one in (entries.row, entries.col))
    labels = from_pairs(name, items, codes, range(matrix.shape[1]), matrix.shape[0])
    return replace(labels, may_overlap=True, is_whole=True)


def noise_labels(noise: Any) -> list[Any]:
    """From None, one label, or a collection of them."""
    if hasattr(noise, "__dlpack__") and hasattr(noise, "ndim"):
        return to_host(noise).reshape(-1).tolist()
    if isinstance(noise, Iterable) and not isinstance(noise, str | bytes):
        return [value.item() if isinstance(value, np.generic) else value for value in noise]
    return [] if noise is None else [noise]


def _values_and_keys(data: Any, name: str) -> tuple[Any, tuple[Key, ...]]:
    if isinstance(data, Mapping):
        return list(data.values()), (Key(index_of(list(data)), Kind.NAMES),)
    if library_of(data) == "pandas":
        if data.ndim == 2 and data.shape[1] == 1:
            data = data.iloc[:, 0]
        if data.ndim == 1:
            values = np.asarray(data) if str(data.dtype).startswith("Sparse") else data
            return values, (key_of_index(data.index),) if hasattr(data, "index") else ()
    if library_of(data) == "polars":
        data = data.to_arrow()
    if library_of(data) == "pyarrow":
        return _arrow_values(data, name), ()
    if hasattr(data, "__array__") or on_device(data):
        array = np.asarray(data) if isinstance(data, np.matrix) else adopt(data)
        if array.ndim == 1 or array.shape[1:] == (1,):
            return array.reshape(-1), ()
        raise InputError(
            f"{name} has the shape {array.shape}. Give one label for each item, "
            f"or a list of labels for each item that has several. {_FOR_PROBABILITIES}"
        )
    if isinstance(data, str | bytes | set | frozenset) or not isinstance(data, Iterable):
        raise InputError(
            f"{name} must be a list, array, Series or dict of labels, not {type(data).__name__}. "
            "To read a file, use read_labels(path)."
        )
    return (data if isinstance(data, Sequence) else list(data)), ()


def _as_arrow_text(data: Any) -> Any:
    """Arrow checks and hashes a long list of strings several times faster than Python."""
    if (
        isinstance(data, list | tuple | np.ndarray)
        and len(data) > 10_000
        and isinstance(data[0], str)
    ):
        import pyarrow as pa

        with suppress(TypeError, ValueError):
            return (
                data if isinstance(data, np.ma.MaskedArray) else pa.array(data, pa.large_string())
            )
    return data


def _arrow_values(data: Any, name: str) -> Any:
    import pyarrow as pa

    if getattr(data, "num_columns", None) == 1:
        data = data.column(0)
    if not isinstance(data, pa.Array | pa.ChunkedArray):
        raise InputError(f"{name} is a table. Give one of its columns.")
    return data.to_pylist() if pa.types.is_nested(data.type) else data


def _from_collections(data: Any, name: str) -> Labels:
    groups = data
    if not set(map(type, data)) <= {list, tuple}:
        groups = [_in_order(item) if isinstance(item, _COLLECTIONS) else (item,) for item in data]
    lengths, flat = (
        np.fromiter(map(len, groups), np.int64, len(groups)),
        list(chain.from_iterable(groups)),
    )
    try:
        codes, values, _ = encode(flat, name)
    except InputError as error:
        raise InputError(f"{error} {_FOR_PROBABILITIES}") from None
    if lengths.min() == lengths.max() > 1 and len(values) <= 2 and set(values) <= {0, 1}:
        raise InputError(
            f"{name} looks like rows of 0/1 indicators. Give each item's labels themselves, "
            "for instance [np.flatnonzero(row) for row in indicators]."
        )
    if lengths.min() == lengths.max() > 1 and set(map(type, data)) == {tuple}:
        raise InputError(
            f"{name} holds tuples such as {next(iter(data))!r}, and a tuple could be one label or "
            "several. For one, join its parts into text; for several, give lists."
        )
    return from_pairs(name, np.arange(len(groups)).repeat(lengths), codes, values, len(groups))


def _in_order(group: Any) -> Any:
    """A set's order changes between processes, and codes follow first appearance."""
    return sorted(group, key=repr) if isinstance(group, set | frozenset) else group
