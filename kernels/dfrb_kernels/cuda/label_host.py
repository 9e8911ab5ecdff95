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
    MAX_SHUFFLES,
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
# A table's rows depend on each other, and so do its columns. With more of either, few threads would
# each work for long.
_LONGEST_SIDE = 2**13
# A block takes about 8,000 instructions for each cell that its threads draw.
_MOST_STEPS_ALONE = 128
# One thread matches a table.
_MOST_MATCHED_CELLS = 2**12


def _is_long(batch: Batch) -> bool:
    return max(batch.n_clusters, batch.n_classes) > _LONGEST_SIDE


def _is_slow_to_match(batch: Batch, n_cells: int) -> bool:
    return bool(batch.groups & st.BY_MATCHING) and n_cells > _MOST_MATCHED_CELLS


class LabelHost(Launcher):
    def _most_shuffles(self, batch: Batch, table_bytes: int, most: int) -> int:
        each = table_bytes + 8 * batch.n_statistics
        if batch.groups & st.BY_CLASS:
            each += 8 * st.N_CLASS_TALLIES * batch.n_classes
        if batch.groups & st.BY_MATCHING:
            each += 2 * table_bytes + 8 * N_WORK_COLUMNS * max(batch.n_clusters, batch.n_classes)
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
        for kind, statistic in st.matchings_in(batch.groups):
            weights = stored.counts
            if kind != st.MATCHING_COUNTS:
                weights = self.xp.zeros(weights.shape, np.int64)
                self.launch_threads(
                    tables.share_tables, count * n_clusters, kind, batch, stored, weights
                )
            work = self.xp.empty((count, max(n_clusters, n_classes), N_WORK_COLUMNS), weights.dtype)
            team = self.team_size(count, WARP)
            arguments = stored._replace(counts=weights), team, work, statistic, totals
            self.launch_threads(tables.match_tables, count * team, *arguments)
        return self.download(totals).reshape(-1, batch.n_tables, batch.n_statistics)

    def table_statistics(self, batch: Batch, cells: Cells) -> Ints:
        return self.host.table_statistics(batch, cells)

    def mean_nlogn(self, population: float, marks: Floats, samples: Floats) -> Floats:
        return self.host.mean_nlogn(population, marks, samples)

    def _drawing_team(self, batch: Batch, n_tasks: int) -> int:
        most = min(batch.n_clusters, batch.n_classes, self.device.block_threads)
        return self.team_size(2 * n_tasks, most)  # Its registers leave room for half the threads.

    def _is_starved(self, batch: Batch, n_shuffles: int) -> bool:
        """Whether a few blocks would work for long. On paper, one is about as quick as a core."""
        n_tasks = min(n_shuffles * batch.n_tables, _TASKS_PER_LAUNCH)
        team = self._drawing_team(batch, n_tasks)
        is_few = n_tasks * team < self.device.block_threads * self.n_cores
        is_slow = batch.n_clusters * batch.n_classes > _MOST_STEPS_ALONE * team
        return _is_long(batch) or (is_few and is_slow)

    def draw_tables(self, batch: Batch, seed: int) -> Draw:
        if _is_long(batch):
            on_host = self.host.draw_tables(batch, seed)
            return lambda first, count: self.upload(on_host(first, count))
        draw = self._draw_by_cell(batch, seed)
        return lambda first, count: draw(first, count).reshape(count, -1)

    def _draw_by_cell(self, batch: Batch, seed: int) -> Draw:
        """[task, cell], stored cell by cell."""
        slot_starts = self.upload(row_starts(batch.cluster_sizes))
        class_sizes = self.upload(batch.class_sizes.T.astype(np.int32))

        def draw(first: int, count: int) -> Array:
            unplaced, n_tasks = self.xp.tile(class_sizes, (1, count)), count * batch.n_tables
            counts = self.xp.empty((batch.n_clusters * batch.n_classes, n_tasks), np.int32)
            team = self._drawing_team(batch, n_tasks)
            arguments = slot_starts, np.uint64(seed), first, team, unplaced, counts
            self.launch_threads(tables.draw_tables, n_tasks * team, *arguments)
            return counts.T

        return draw

    def table_sampler(self, batch: Batch, seed: int, n_shuffles: int = MAX_SHUFFLES) -> Sampler:
        n_cells = batch.n_clusters * batch.n_classes
        if self._is_starved(batch, n_shuffles) or _is_slow_to_match(batch, n_cells):
            return self.host.table_sampler(batch, seed)._replace(on_host=True)
        resident, draw = self.upload_fields(batch), self._draw_by_cell(batch, seed)
        starts, classes = map(self.upload, dense_layout(batch))

        def run(first: int, count: int) -> Ints:
            return self._reduce(resident, StoredTables(starts, classes, draw(first, count)))

        table_bytes = 4 * (n_cells + batch.n_classes)
        return Sampler(run, self._most_shuffles(batch, table_bytes, _CELLS_PER_LAUNCH // n_cells))

    def shuffle_sampler(self, batch: Batch, dealing: Dealing, items: ItemClasses) -> Sampler:
        if _is_slow_to_match(batch, min(2 * batch.n_pairs, batch.n_clusters * batch.n_classes)):
            on_host = items._replace(classes=self.xp.asnumpy(items.classes))
            return self.host.shuffle_sampler(batch, dealing, on_host)._replace(on_host=True)
        xp, resident, draw = self.xp, self.upload_fields(batch), self.draw_members(dealing)
        host_layout, host_classes = plan_layout(batch, items)
        layout, template = self.upload_fields(host_layout), self.upload(host_classes)
        # Classes are read at random, so the narrower they are, the more of them stay in cache.
        narrow = self.upload(items.classes).astype(np.min_scalar_type(batch.n_classes - 1))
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
