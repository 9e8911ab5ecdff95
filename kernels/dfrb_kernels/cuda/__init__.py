"""The CUDA back end: Numba CUDA kernels over CuPy arrays.

A sampler uploads its data once. A batch is then two to four launches, tables never leave the
device, and one row of statistics for each shuffle comes back.
"""

from typing import Any

import numpy as np

from dfrb_kernels.cuda import shuffling, tables
from dfrb_kernels.cuda.device import Device as Device
from dfrb_kernels.cuda.layout import TILE_SLOTS, plan_layout
from dfrb_kernels.problem import (
    Codes,
    Ints,
    ItemClasses,
    Margins,
    Sampler,
    Table,
    dense_layout,
    slot_clusters,
    starts_of,
)
from dfrb_kernels.scalar import statistics as st
from dfrb_kernels.scalar.bijection import grid_for
from dfrb_kernels.serial.matching import N_WORK_COLUMNS

THREADED = False

# Bounds on one launch, for Ctrl-C and for the watchdog of a GPU that drives a display.
_CELLS_PER_LAUNCH = 2**28
_ITEMS_PER_LAUNCH = 2**32
_SHUFFLES_PER_LAUNCH = 2**19
_WARP = 32


def _upload_fields(device: Device, fields: Any) -> Any:
    return fields._make(device.upload(f) if isinstance(f, np.ndarray) else f for f in fields)


def _team_size(device: Device, n_shuffles: int, most: int) -> int:
    """Threads for each shuffle: a power of two, and no more than it takes to fill the card."""
    wanted = min(most, max(1, device.resident_threads // n_shuffles))
    return 1 << (wanted.bit_length() - 1)


def _launch_teams(device: Device, kernel: Any, n_shuffles: int, team: int, *arguments: Any) -> None:
    device.launch(kernel, -(-n_shuffles * team // device.block_threads), *arguments)


class _Reducer:
    """From tables on the device to statistics on the host."""

    def __init__(self, device: Device, margins: Margins, groups: int) -> None:
        self._device, self._groups = device, groups
        self._n_clusters, self._n_classes = margins.n_clusters, margins.n_classes
        self._how = _upload_fields(device, margins.reduction(groups))

    def batch(self, table_bytes: int, most: int) -> int:
        """How many shuffles fit in memory."""
        longer_side = max(self._n_clusters, self._n_classes)
        each = table_bytes + 8 * st.N_STATISTICS
        if self._groups & st.BY_CLASS:
            each += 8 * st.N_CLASS_TALLIES * self._n_classes
        if self._groups & st.BY_MATCHING:
            each += 4 * N_WORK_COLUMNS * longer_side
        return min(most, _SHUFFLES_PER_LAUNCH, self._device.spare_bytes() // each)

    def __call__(self, batch: Table) -> Ints:
        device, how, count = self._device, self._how, batch.counts.shape[0]
        by_class = self._groups & st.BY_CLASS
        totals = device.zeros((count, st.N_STATISTICS), np.int64)
        tallied = (count, self._n_classes) if by_class else (1, 1)
        tallies = device.zeros((*tallied, st.N_CLASS_TALLIES), np.int64)
        team = _team_size(device, count, self._n_clusters)
        _launch_teams(device, tables.fold_clusters, count, team, how, batch, team, tallies, totals)
        if by_class:
            team = _team_size(device, count, self._n_classes)
            _launch_teams(device, tables.fold_classes, count, team, how, team, tallies, totals)
        if self._groups & st.BY_MATCHING:
            longer_side = max(self._n_clusters, self._n_classes)
            work = device.zeros((count, longer_side, N_WORK_COLUMNS), np.int32)
            team = _team_size(device, count, _WARP)
            _launch_teams(device, tables.match_tables, count, team, batch, team, work, totals)
        statistics: Ints = device.download(totals)
        return statistics


def table_statistics(margins: Margins, groups: int, table: Table) -> Ints:
    device = Device()
    batch = _upload_fields(device, Table(table.starts, table.classes[None], table.counts[None]))
    return _Reducer(device, margins, groups)(batch).reshape(-1)


def table_sampler(margins: Margins, groups: int, seed: int) -> Sampler:
    device = Device()
    reduce = _Reducer(device, margins, groups)
    host_starts, host_classes = dense_layout(margins)
    starts, classes = device.upload(host_starts), device.upload(host_classes[None])
    slot_starts = device.upload(starts_of(margins.cluster_sizes))
    class_sizes = device.upload(margins.class_sizes.astype(np.int32)[None])
    largest_team = min(margins.n_clusters, margins.n_classes, device.block_threads)

    def run(first: int, count: int) -> Ints:
        unplaced = device.repeat_rows(class_sizes, count)
        counts = device.zeros((count, margins.n_cells), np.int32)
        team = _team_size(device, count, largest_team)
        arguments = slot_starts, np.uint64(seed), first, team, unplaced, counts
        _launch_teams(device, tables.draw_tables, count, team, *arguments)
        return reduce(Table(starts, classes, counts))

    table_bytes = 4 * (margins.n_cells + margins.n_classes)
    return Sampler(run, reduce.batch(table_bytes, _CELLS_PER_LAUNCH // margins.n_cells))


def shuffle_sampler(margins: Margins, groups: int, seed: int, items: ItemClasses) -> Sampler:
    device = Device()
    reduce, grid = _Reducer(device, margins, groups), grid_for(margins.n_items)
    host_layout, host_classes = plan_layout(margins, items)
    layout, template = _upload_fields(device, host_layout), device.upload(host_classes[None])
    # Classes are read at random, so the narrower they are, the more of them stay in cache.
    narrow = items.classes.astype(np.min_scalar_type(margins.n_classes - 1))
    device_items = _upload_fields(device, items._replace(classes=narrow))
    any_hashed = layout.n_full_rows < margins.n_clusters

    def run(first: int, count: int) -> Ints:
        classes = device.repeat_rows(template, count) if any_hashed else template
        counts = device.zeros((count, len(host_classes)), np.int32)
        arguments = layout, device_items, grid, np.uint64(seed), first, classes, counts
        device.launch(shuffling.count_tiles, count * len(host_layout.tiles), *arguments)
        return reduce(Table(layout.cell_starts, classes, counts))

    return Sampler(run, reduce.batch(8 * len(host_classes), _ITEMS_PER_LAUNCH // margins.n_pairs))


def assignment_sampler(cluster_sizes: Ints, seed: int) -> Sampler:
    device = Device()
    clusters = device.upload(slot_clusters(cluster_sizes))
    grid = grid_for(clusters.shape[0])
    n_tiles = -(-grid.n_items // TILE_SLOTS)

    def run(first: int, count: int) -> Codes:
        out = device.zeros((count, grid.n_items), np.int32)
        arguments = clusters, grid, np.uint64(seed), first, out
        device.launch(shuffling.assign_items, count * n_tiles, *arguments)
        assignments: Codes = device.download(out)
        return assignments

    return Sampler(run, min(device.spare_bytes() // 4, _CELLS_PER_LAUNCH) // grid.n_items)
