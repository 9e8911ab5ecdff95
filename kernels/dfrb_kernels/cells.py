"""The non-empty cells of contingency tables, as NumPy arrays."""

from typing import Any, NamedTuple

import numpy as np

from dfrb_kernels.problem import Batch, Codes, Ints, ItemClasses, has_several, ranges


class Cells(NamedTuple):
    """The non-empty cells of one or more tables, table by table, with each row's together.

    In a batch, a row is (shuffle * n_tables + table) * n_clusters + cluster.
    """

    rows: Codes
    classes: Codes
    counts: Ints

    @property
    def starts(self) -> Ints:
        """Where each row that has cells begins."""
        is_first = np.ones(len(self.rows), bool)
        np.not_equal(self.rows[1:], self.rows[:-1], out=is_first[1:])
        return is_first.nonzero()[0]

    def totals(self, codes: Codes) -> Ints:
        """The margin over ``rows`` or over ``classes``."""
        return np.bincount(codes, self.counts).astype(np.int64)

    def pick(self, chosen: Any) -> "Cells":
        return Cells(self.rows[chosen], self.classes[chosen], self.counts[chosen])


def cell_keys(rows: Codes, columns: Codes, n_columns: int) -> Ints:
    keys = np.multiply(rows, n_columns, dtype=np.int64)
    keys += columns
    return keys


def count_keys(keys: Codes, n_keys: int, xp: Any = np) -> tuple[Ints, Ints]:
    """The distinct keys in order, and how often each occurs."""
    # CuPy's bincount gives each of a GPU's many blocks a histogram of its own.
    if n_keys > 4 * len(keys) or (xp is not np and n_keys > 2**16):
        return xp.unique(keys, return_counts=True)
    counts = xp.bincount(keys, minlength=n_keys)
    present = (counts > 0).nonzero()[0]
    return present, counts[present]


def cells_of(keys: Ints, counts: Codes, n_classes: int) -> Cells:
    """``keys`` are places in an array of [row, class]."""
    rows = keys // n_classes
    return Cells(rows, keys - rows * n_classes, counts.astype(np.int64, copy=False))


def drawn_cells(batch: Batch, tables: Codes) -> Cells:
    keys = np.flatnonzero(tables > 0)
    return cells_of(keys, tables.reshape(-1)[keys], batch.n_classes)


def dealt_cells(batch: Batch, items: ItemClasses, members: Codes) -> Cells:
    """Count the items of ``members[shuffle, slot]`` in each table."""
    count = len(members)
    dealt = (members if batch.n_tables == 1 else members.repeat(batch.n_tables, 0)).reshape(-1)
    rows = np.arange(count * batch.cluster_sizes.size) * batch.n_classes
    keys = rows.repeat(np.tile(batch.cluster_sizes.reshape(-1), count))
    if has_several(items):
        lengths = items.starts[dealt + 1] - items.starts[dealt]
        keys, dealt = keys.repeat(lengths), ranges(items.starts[dealt], lengths)
    keys += items.classes.take(dealt)
    return cells_of(*count_keys(keys, count * batch.n_cells), batch.n_classes)


def indicator(columns: Codes, starts: Codes, width: int) -> Any:
    """A sparse array of ones. Row r has ``columns[starts[r]:starts[r + 1]]``."""
    from scipy.sparse import csr_array

    return csr_array((np.ones(len(columns), np.int64), columns, starts), (len(starts) - 1, width))
