"""Reduce the tables between overlapping groups, by sparse products."""

from typing import Any

import numpy as np

from dfrb_kernels.cells import indicator
from dfrb_kernels.parallel import chunks
from dfrb_kernels.problem import Codes, Covers, Ints
from dfrb_kernels.scalar.covers import gain_of, may_gain_apart


def _memberships(covers: Covers, kinds: Codes) -> tuple[Any, Any]:
    """[row, slot] and [slot, column]."""
    by_kind = indicator(covers.columns, covers.kind_starts, len(covers.column_ranks))
    return indicator(covers.slots, covers.row_starts, len(kinds)), by_kind[kinds]


def pair_sums(covers: Covers, kinds: Codes, weights: Ints) -> Ints:
    """Of one shuffle, as [table, slot]."""
    rows, columns = _memberships(covers, kinds)
    counts, entries = rows @ columns, rows.tocoo()
    counts.sort_indices()
    places = columns[entries.col].tocoo()
    row, slot = entries.row[places.row], entries.col[places.row]
    others = counts[row, places.col] - 1
    sums = np.zeros((len(weights), len(kinds)), np.int64)
    for own, table in zip(sums, weights, strict=True):
        np.add.at(own, slot, others * table[covers.row_ranks[row], covers.column_ranks[places.col]])
    return sums


def best_gains(covers: Covers, kinds: Codes, scale: float) -> Ints:
    """Of one shuffle, by row and then by column."""
    by_slot, by_column = _memberships(covers, kinds)
    counts, n_items = by_slot @ by_column, len(kinds)
    sizes = covers.row_ranks, covers.column_ranks
    cells = [counts.tocoo().coords]
    for row in np.flatnonzero(may_gain_apart(sizes[0], sizes[1][0], n_items)):
        large = np.flatnonzero(may_gain_apart(sizes[0][row], sizes[1], n_items))
        cells.append((np.full(len(large), row), large))
    rows, columns = np.concatenate(cells, axis=1)
    gains = np.zeros(len(sizes[0]) + len(sizes[1]), np.int64)
    for part in chunks(slice(0, len(rows))):
        row, column = rows[part], columns[part]
        found = gain_of(counts[row, column], sizes[0][row], sizes[1][column], n_items, scale)
        np.maximum.at(gains, row, found)
        np.maximum.at(gains, len(sizes[0]) + column, found)
    return gains
