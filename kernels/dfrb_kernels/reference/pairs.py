"""Sums over pairs of items with whole-array operations."""

import numpy as np

from dfrb_kernels.matrices.storage import DENSE, UPPER, Pairs
from dfrb_kernels.problem import Codes, Floats, Ints, starts_of


def _entries(pairs: Pairs) -> tuple[Ints, Codes, Floats]:
    """Rows, from the block's first; columns; and values."""
    lengths = pairs.ends - pairs.starts
    rows = np.arange(len(lengths)).repeat(lengths)
    places = np.arange(len(rows)) - starts_of(lengths)[rows]
    entries = pairs.starts[rows] + places
    items = pairs.first_row + rows
    columns = items + 1 + places if pairs.layout == DENSE else pairs.indices[entries]
    counted = columns >= items if pairs.layout == UPPER else slice(None)
    return rows[counted], columns[counted], pairs.values[entries[counted]].astype(float)


def matching_sums(pairs: Pairs, lanes: Codes, squared: bool) -> Floats:
    rows, columns, values = _entries(pairs)
    items, values = pairs.first_row + rows, values * values if squared else values
    sums = [
        np.bincount(rows, values * (labels[items] == labels[columns]), len(pairs.starts))
        for labels in np.ascontiguousarray(lanes.T)
    ]
    return np.array(sums, float).T


def edge_tables(pairs: Pairs, lanes: Codes, n_clusters: int, scale: float) -> Ints:
    rows, columns, values = _entries(pairs)
    items = pairs.first_row + rows
    weights = (values * scale + 0.5).astype(np.int64) if scale else np.ones(len(rows), np.int64)
    weights *= items != columns
    tables = np.zeros((lanes.shape[1], n_clusters**2), np.int64)
    for table, labels in zip(tables, lanes.T.astype(np.int64, order="C"), strict=True):
        np.add.at(table, labels[items] * n_clusters + labels[columns], weights)
    return tables.reshape(-1, n_clusters, n_clusters)


def simpsons(pairs: Pairs, lanes: Codes, n_clusters: int) -> Floats:
    (rows, columns, values), out = _entries(pairs), np.empty((len(pairs.starts), lanes.shape[1]))
    for shuffle, labels in enumerate(lanes.T):
        cells, places = np.unique(rows * n_clusters + labels[columns], return_inverse=True)
        shares = np.bincount(places, values)
        out[:, shuffle] = np.bincount(cells // n_clusters, shares * shares, len(out))
    return out
