"""The non-empty cells of contingency tables, as NumPy arrays."""

from typing import Any, NamedTuple

import numpy as np

from dfrb_kernels.problem import (
    Codes,
    Ints,
    ItemClasses,
    Margins,
    Table,
    has_several,
    starts_of,
)


class Cells(NamedTuple):
    """The non-empty cells of some tables, ordered by row: shuffle * n_clusters + cluster."""

    rows: Codes
    classes: Codes
    counts: Ints

    @property
    def starts(self) -> Ints:
        """Where each row begins. None is empty."""
        return self.rows.searchsorted(np.arange(self.rows[-1] + 1))


def count_keys(keys: Codes, n_keys: int, xp: Any = np) -> tuple[Ints, Ints]:
    """The distinct keys in order, and how often each occurs."""
    # CuPy's bincount gives each of a GPU's many blocks a histogram of its own.
    if n_keys > 4 * len(keys) or (xp is not np and n_keys > 2**16):
        return xp.unique(keys, return_counts=True)
    counts = xp.bincount(keys, minlength=n_keys)
    present = xp.flatnonzero(counts > 0)
    return present, counts[present]


def cells_of(margins: Margins, keys: Ints, counts: Codes) -> Cells:
    """``keys`` are places in an array of [shuffle, cluster, class]."""
    rows = keys // margins.n_classes
    return Cells(rows, keys - rows * margins.n_classes, counts.astype(np.int64, copy=False))


def drawn_cells(margins: Margins, tables: Codes) -> Cells:
    keys = np.flatnonzero(tables > 0)
    return cells_of(margins, keys, tables.reshape(-1)[keys])


def dealt_cells(margins: Margins, items: ItemClasses, members: Codes) -> Cells:
    """Count the items of ``members[shuffle, slot]``."""
    count, dealt = len(members), members.reshape(-1)
    rows = np.arange(count * margins.n_clusters) * margins.n_classes
    keys = rows.repeat(np.tile(margins.cluster_sizes, count))
    if has_several(items):
        lengths = items.starts[dealt + 1] - items.starts[dealt]
        offsets = items.starts[dealt] - starts_of(lengths)[:-1]
        keys = keys.repeat(lengths)
        dealt = offsets.repeat(lengths) + np.arange(len(keys))
    keys += items.classes.take(dealt)
    return cells_of(margins, *count_keys(keys, count * margins.n_cells))


def given_cells(table: Table) -> Cells:
    rows = np.arange(len(table.starts) - 1).repeat(np.diff(table.starts))
    return Cells(rows, table.classes, table.counts.astype(np.int64))
