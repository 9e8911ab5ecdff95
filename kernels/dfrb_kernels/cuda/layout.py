"""How a shuffle's table is stored on the device, and cut into one block's work.

A cluster with many items gets a cell for every class. A smaller one gets a hash table with twice
as many cells as it can fill, so a table's size follows the items, not clusters x classes.
"""

from typing import NamedTuple

import numpy as np

from dfrb_kernels.problem import Batch, Codes, Ints, ItemClasses, has_several, starts_of

SHARED_CELLS = 4096
TILE_SLOTS = 16384
UNCLAIMED = -1


class Layout(NamedTuple):
    slot_starts: Ints
    """[table, cluster]."""
    cell_starts: Ints
    tiles: Ints
    """Rows of (first slot, end slot, first cluster, end cluster, whether hashed, table)."""


def plan_layout(batch: Batch, items: ItemClasses) -> tuple[Layout, Codes]:
    """The layout, and as [table, cell] each cell's class before any item is dealt."""
    most_pairs = batch.cluster_sizes
    if has_several(items):
        most_pairs = starts_of(np.sort(np.diff(items.starts))[::-1])[most_pairs]
    widths = np.minimum(2 * most_pairs, batch.n_classes)
    slot_starts, cell_starts = row_starts(batch.cluster_sizes), row_starts(widths)
    classes = np.full((batch.n_tables, cell_starts.max()), UNCLAIMED, np.int32)
    tiles = []
    for table, n_full_rows in enumerate((widths == batch.n_classes).sum(axis=1).tolist()):
        full_rows = classes[table, : n_full_rows * batch.n_classes].reshape(-1, batch.n_classes)
        full_rows[:] = np.arange(batch.n_classes)
        end = batch.shapes[table, 0] + 1
        own = _cut_tiles(slot_starts[table, :end], cell_starts[table, :end], n_full_rows)
        tiles += [(*tile, table) for tile in own]
    return Layout(slot_starts, cell_starts, np.array(tiles, np.int64)), classes


def row_starts(sizes: Ints) -> Ints:
    """``starts_of`` each row."""
    return np.pad(np.cumsum(sizes, axis=1), ((0, 0), (1, 0)))


def _cut_tiles(slot_starts: Ints, cell_starts: Ints, n_full_rows: int) -> list[tuple[int, ...]]:
    """A tile is some whole clusters of one kind that fit in shared memory, or part of one.

    A hashed row that fits in shared memory has fewer than TILE_SLOTS items, so it is never cut.
    """
    tiles: list[tuple[int, ...]] = []
    cluster, n_clusters = 0, len(slot_starts) - 1
    while cluster < n_clusters:
        end = min(
            int(slot_starts.searchsorted(slot_starts[cluster] + TILE_SLOTS, "right")) - 1,
            int(cell_starts.searchsorted(cell_starts[cluster] + SHARED_CELLS, "right")) - 1,
            n_full_rows if cluster < n_full_rows else n_clusters,
        )
        end = max(end, cluster + 1)
        for slot in range(slot_starts[cluster], slot_starts[end], TILE_SLOTS):
            end_slot = min(slot + TILE_SLOTS, slot_starts[end])
            tiles.append((slot, end_slot, cluster, end, cluster >= n_full_rows))
        cluster = end
    return tiles


def cut_runs(sizes: Ints, longest: int) -> Ints:
    """Consecutive groups of these sizes in pieces, as rows of (group, start, end)."""
    n_pieces, starts = -(-sizes // longest), starts_of(sizes)
    groups = np.arange(len(sizes)).repeat(n_pieces)
    firsts = starts[groups] + (np.arange(len(groups)) - starts_of(n_pieces)[groups]) * longest
    return np.column_stack([groups, firsts, np.minimum(firsts + longest, starts[groups + 1])])
