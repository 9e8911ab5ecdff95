"""How a shuffle's table is stored on the device, and cut into one block's work.

A cluster with many items gets a cell for every class. A smaller one gets a hash table with twice
as many cells as it can fill, so a table's size follows the items, not clusters x classes.
"""

from typing import NamedTuple

import numpy as np

from dfrb_kernels.problem import Codes, Ints, ItemClasses, Margins, has_several, starts_of

SHARED_CELLS = 4096
TILE_SLOTS = 16384
UNCLAIMED = -1


class Layout(NamedTuple):
    slot_starts: Ints
    cell_starts: Ints
    tiles: Ints
    """Rows of (first slot, end slot, first cluster, end cluster)."""
    n_full_rows: int


def plan_layout(margins: Margins, items: ItemClasses) -> tuple[Layout, Codes]:
    """The layout, and each cell's class before any item is dealt."""
    most_pairs = margins.cluster_sizes
    if has_several(items):
        most_pairs = np.cumsum(np.sort(np.diff(items.starts))[::-1])[most_pairs - 1]
    widths = np.minimum(2 * most_pairs, margins.n_classes)
    n_full_rows = int(np.count_nonzero(widths == margins.n_classes))
    slot_starts, cell_starts = starts_of(margins.cluster_sizes), starts_of(widths)
    classes = np.full(cell_starts[-1], UNCLAIMED, np.int32)
    full_rows = classes[: cell_starts[n_full_rows]].reshape(n_full_rows, margins.n_classes)
    full_rows[:] = np.arange(margins.n_classes)
    tiles = _cut_tiles(slot_starts, cell_starts, n_full_rows)
    return Layout(slot_starts, cell_starts, tiles, n_full_rows), classes


def _cut_tiles(slot_starts: Ints, cell_starts: Ints, n_full_rows: int) -> Ints:
    """A tile is some whole clusters of one kind that fit in shared memory, or part of one.

    A hashed row that fits in shared memory has fewer than TILE_SLOTS items, so it is never cut.
    """
    tiles, cluster, n_clusters = [], 0, len(slot_starts) - 1
    while cluster < n_clusters:
        end = min(
            int(slot_starts.searchsorted(slot_starts[cluster] + TILE_SLOTS, "right")) - 1,
            int(cell_starts.searchsorted(cell_starts[cluster] + SHARED_CELLS, "right")) - 1,
            n_full_rows if cluster < n_full_rows else n_clusters,
        )
        end = max(end, cluster + 1)
        for slot in range(slot_starts[cluster], slot_starts[end], TILE_SLOTS):
            tiles.append((slot, min(slot + TILE_SLOTS, slot_starts[end]), cluster, end))
        cluster = end
    return np.array(tiles, np.int64)


def cut_runs(sizes: Ints, longest: int) -> Ints:
    """Consecutive groups of these sizes in pieces, as rows of (group, start, end)."""
    n_pieces, starts = -(-sizes // longest), starts_of(sizes)
    groups = np.arange(len(sizes)).repeat(n_pieces)
    firsts = starts[groups] + (np.arange(len(groups)) - starts_of(n_pieces)[groups]) * longest
    return np.column_stack([groups, firsts, np.minimum(firsts + longest, starts[groups + 1])])
