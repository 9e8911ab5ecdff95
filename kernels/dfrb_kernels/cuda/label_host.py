"""The host's side of label baselines.

A sampler uploads its data once. A range of shuffles is then two to four launches for a whole batch.
Tables never leave the device, and a row of statistics for each comes back.
"""

import numpy as np

from dfrb_kernels.cells import Cells
from dfrb_kernels.cuda import shuffling, tables
from dfrb_kernels.cuda.launching import WARP, Launcher
from dfrb_kernels.cuda.layout import plan_layout, row_starts
from dfrb_kernels.problem import (
    Batch,
    Dealing,
    Draw,
    Floats,
    Ints,
    ItemClasses,
    Sampler,
    StoredTables,
    dense_layout,
)
from dfrb_kernels.scalar import statistics as st
from dfrb_kernels.scalar.bijection import domain_for
from dfrb_kernels.scalar.primitives import Array
from dfrb_kernels.serial.matching import N_WORK_COLUMNS

# Bounds on one launch, for Ctrl-C and for the watchdog of a GPU that drives a display.
_CELLS_PER_LAUNCH = 2**28
_ITEMS_PER_LAUNCH = 2**32
_TASKS_PER_LAUNCH = 2**19


class LabelHost(Launcher):
    def _most_shuffles(self, batch: Batch, table_bytes: int, most: int) -> int:
        each = table_bytes + 8 * batch.n_statistics
        if batch.groups & st.BY_CLASS:
            each += 8 * st.N_CLASS_TALLIES * batch.n_classes
        if batch.groups & st.BY_MATCHING:
            each += 4 * N_WORK_COLUMNS * max(batch.n_clusters, batch.n_classes)
        return min(most, _TASKS_PER_LAUNCH, self.spare_bytes() // each) // batch.n_tables

    def _reduce(self, batch: Batch, stored: StoredTables) -> Ints:
        """From tables on the device to statistics on the host."""
        count, n_clusters, n_classes = len(stored.counts), batch.n_clusters, batch.n_classes
        totals = self.xp.zeros((count, batch.n_statistics), np.int64)
        tallied = (count, n_classes) if batch.groups & st.BY_CLASS else (1, 1)
        tallies = self.xp.zeros((*tallied, st.N_CLASS_TALLIES), np.int64)
        team = self.team_size(count, n_clusters)
        self.launch_threads(
            tables.fold_clusters, count * team, batch, stored, team, tallies, totals
        )
        if batch.groups & st.BY_CLASS:
            team = self.team_size(count, n_classes)
            self.launch_threads(tables.fold_classes, count * team, batch, team, tallies, totals)
        if batch.groups & st.BY_MATCHING:
            work = self.xp.empty((count, max(n_clusters, n_classes), N_WORK_COLUMNS), np.int32)
            team = self.team_size(count, WARP)
            self.launch_threads(tables.match_tables, count * team, stored, team, work, totals)
        return self.download(totals).reshape(-1, batch.n_tables, batch.n_statistics)

    def table_statistics(self, batch: Batch, cells: Cells) -> Ints:
        return self.host.table_statistics(batch, cells)

    def mean_nlogn(self, population: float, marks: Floats, samples: Floats) -> Floats:
        return self.host.mean_nlogn(population, marks, samples)

    def draw_tables(self, batch: Batch, seed: int) -> Draw:
        slot_starts = self.upload(row_starts(batch.cluster_sizes))
        class_sizes = self.upload(batch.class_sizes.astype(np.int32))
        largest_team = min(batch.n_clusters, batch.n_classes, self.device.block_threads)

        def draw(first: int, count: int) -> Array:
            unplaced = self.xp.tile(class_sizes, (count, 1))
            counts = self.xp.empty((len(unplaced), batch.n_clusters * batch.n_classes), np.int32)
            team = self.team_size(len(counts), largest_team)
            arguments = slot_starts, np.uint64(seed), first, team, unplaced, counts
            self.launch_threads(tables.draw_tables, len(counts) * team, *arguments)
            return counts.reshape(count, -1)

        return draw

    def table_sampler(self, batch: Batch, seed: int) -> Sampler:
        resident, draw = self.upload_fields(batch), self.draw_tables(batch, seed)
        starts, classes = map(self.upload, dense_layout(batch))
        n_cells = batch.n_clusters * batch.n_classes

        def run(first: int, count: int) -> Ints:
            counts = draw(first, count).reshape(-1, n_cells)
            return self._reduce(resident, StoredTables(starts, classes, counts))

        table_bytes = 4 * (n_cells + batch.n_classes)
        return Sampler(run, self._most_shuffles(batch, table_bytes, _CELLS_PER_LAUNCH // n_cells))

    def shuffle_sampler(self, batch: Batch, dealing: Dealing, items: ItemClasses) -> Sampler:
        xp, resident, draw = self.xp, self.upload_fields(batch), self.draw_members(dealing)
        host_layout, host_classes = plan_layout(batch, items)
        layout, template = self.upload_fields(host_layout), self.upload(host_classes)
        # Classes are read at random, so the narrower they are, the more of them stay in cache.
        narrow = items.classes.astype(np.min_scalar_type(batch.n_classes - 1))
        labelled = self.upload_fields(items._replace(classes=narrow))
        fixed = layout, labelled, domain_for(dealing.n_items)
        any_hashed, n_cells = host_layout.tiles[:, 4].any(), host_classes.shape[1]

        def run(first: int, count: int) -> Ints:
            members = xp.zeros((1, 1), np.int32) if dealing.rule is None else draw(first, count)
            classes = xp.tile(template, (count, 1)) if any_hashed else template
            counts = xp.zeros((count * batch.n_tables, n_cells), np.int32)
            arguments = np.uint64(dealing.seed), first, members, classes, counts
            self.device.launch(shuffling.count_tiles, count * len(layout.tiles), *fixed, *arguments)
            return self._reduce(resident, StoredTables(layout.cell_starts, classes, counts))

        table_bytes = 8 * n_cells + (0 if dealing.rule is None else 4 * dealing.n_items)
        most = _ITEMS_PER_LAUNCH // batch.n_pairs
        return Sampler(run, self._most_shuffles(batch, table_bytes, most))
