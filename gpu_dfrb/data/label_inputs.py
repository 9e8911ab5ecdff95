"""Take labels in any form that a user holds them in, and check them."""

from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import chain
from typing import Any

import numpy as np

from dfrb_kernels.problem import MAX_ITEMS
from gpu_dfrb.data.devices import adopt, on_device, to_host
from gpu_dfrb.data.encoding import encode, library_of, without
from gpu_dfrb.data.ids import index_of
from gpu_dfrb.data.keys import Key, Kind, key_of_index
from gpu_dfrb.data.labels import Labels, from_pairs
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
    if labels.starts is not None and not labels.may_overlap:
        raise _unasked_overlap(labels)
    noise_codes = [code for value in noise_labels(noise) for code in labels.codes_of(value)]
    if labels.starts is not None:
        items = np.arange(len(labels)).repeat(np.diff(labels.starts))
        codes = without(labels.codes, noise_codes)
        rest = from_pairs(name, items, codes, labels.values, len(labels))
        labels = replace(labels, codes=rest.codes, starts=rest.starts, has_missing=rest.has_missing)
        return labels if labels.starts is None else labels.by_kind(labels.is_whole)
    if noise_codes:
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
    lengths = np.fromiter(map(len, groups), np.int64, len(groups))
    flat = list(chain.from_iterable(groups))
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
