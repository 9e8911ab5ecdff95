"""The host's side of label baselines.

A sampler uploads its data once. A batch is then two to four launches, tables never leave the
device, and one row of statistics for each shuffle comes back.
"""

import numpy as np

from dfrb_kernels.backend import Draw
from dfrb_kernels.cuda import shuffling, tables
from dfrb_kernels.cuda.launching import WARP, Launcher
from dfrb_kernels.cuda.layout import plan_layout
from dfrb_kernels.problem import (
    Codes,
    Dealing,
    Ints,
    ItemClasses,
    Margins,
    Reduction,
    Sampler,
    Table,
    dense_layout,
    starts_of,
)
from dfrb_kernels.scalar import statistics as st
from dfrb_kernels.scalar.bijection import domain_for
from dfrb_kernels.scalar.primitives import Array
from dfrb_kernels.serial.matching import N_WORK_COLUMNS

# Bounds on one launch, for Ctrl-C and for the watchdog of a GPU that drives a display.
_CELLS_PER_LAUNCH = 2**28
_ITEMS_PER_LAUNCH = 2**32
_SHUFFLES_PER_LAUNCH = 2**19


class LabelHost(Launcher):
    def _batch(self, margins: Margins, groups: int, table_bytes: int, most: int) -> int:
        each = table_bytes + 8 * st.N_STATISTICS
        if groups & st.BY_CLASS:
            each += 8 * st.N_CLASS_TALLIES * margins.n_classes
        if groups & st.BY_MATCHING:
            each += 4 * N_WORK_COLUMNS * max(margins.n_clusters, margins.n_classes)
        return min(most, _SHUFFLES_PER_LAUNCH, self.spare_bytes() // each)

    def _reduce(self, how: Reduction, batch: Table) -> Ints:
        """From tables on the device to statistics on the host."""
        count, n_clusters, n_classes = (
            len(batch.counts),
            len(how.cluster_sizes),
            len(how.class_sizes),
        )
        totals = self.xp.zeros((count, st.N_STATISTICS), np.int64)
        tallied = (count, n_classes) if how.groups & st.BY_CLASS else (1, 1)
        tallies = self.xp.zeros((*tallied, st.N_CLASS_TALLIES), np.int64)
        team = self.team_size(count, n_clusters)
        self.launch_threads(tables.fold_clusters, count * team, how, batch, team, tallies, totals)
        if how.groups & st.BY_CLASS:
            team = self.team_size(count, n_classes)
            self.launch_threads(tables.fold_classes, count * team, how, team, tallies, totals)
        if how.groups & st.BY_MATCHING:
            work = self.xp.empty((count, max(n_clusters, n_classes), N_WORK_COLUMNS), np.int32)
            team = self.team_size(count, WARP)
            self.launch_threads(tables.match_tables, count * team, batch, team, work, totals)
        return self.download(totals)

    def table_statistics(self, margins: Margins, groups: int, table: Table) -> Ints:
        batch = self.upload_fields(Table(table.starts, table.classes[None], table.counts[None]))
        return self._reduce(self.upload_fields(margins.reduction(groups)), batch)[0]

    def mean_nlogn(self, population: float, marks: Codes, samples: Codes) -> Codes:
        return self.host.mean_nlogn(population, marks, samples)

    def draw_tables(self, margins: Margins, seed: int) -> Draw:
        slot_starts = self.upload(starts_of(margins.cluster_sizes))
        class_sizes = self.upload(margins.class_sizes.astype(np.int32))
        largest_team = min(margins.n_clusters, margins.n_classes, self.device.block_threads)

        def draw(first: int, count: int) -> Array:
            unplaced = self.xp.tile(class_sizes, (count, 1))
            counts = self.xp.empty((count, margins.n_cells), np.int32)
            team = self.team_size(count, largest_team)
            arguments = slot_starts, np.uint64(seed), first, team, unplaced, counts
            self.launch_threads(tables.draw_tables, count * team, *arguments)
            return counts

        return draw

    def table_sampler(self, margins: Margins, groups: int, seed: int) -> Sampler:
        how, draw = self.upload_fields(margins.reduction(groups)), self.draw_tables(margins, seed)
        starts, classes = map(self.upload, dense_layout(margins))
        table_bytes = 4 * (margins.n_cells + margins.n_classes)
        return Sampler(
            lambda first, count: self._reduce(
                how, Table(starts, classes[None], draw(first, count))
            ),
            self._batch(margins, groups, table_bytes, _CELLS_PER_LAUNCH // margins.n_cells),
        )

    def shuffle_sampler(
        self, margins: Margins, groups: int, dealing: Dealing, items: ItemClasses
    ) -> Sampler:
        xp, how = self.xp, self.upload_fields(margins.reduction(groups))
        host_layout, host_classes = plan_layout(margins, items)
        layout, template = self.upload_fields(host_layout), self.upload(host_classes[None])
        # Classes are read at random, so the narrower they are, the more of them stay in cache.
        narrow = items.classes.astype(np.min_scalar_type(margins.n_classes - 1))
        fixed = (
            layout,
            self.upload_fields(items._replace(classes=narrow)),
            domain_for(margins.n_items),
        )
        any_hashed, draw = layout.n_full_rows < margins.n_clusters, self.draw_members(dealing)

        def run(first: int, count: int) -> Ints:
            members = xp.zeros((1, 1), np.int32) if dealing.strata is None else draw(first, count)
            classes = xp.tile(template, (count, 1)) if any_hashed else template
            counts = xp.zeros((count, len(host_classes)), np.int32)
            arguments = np.uint64(dealing.seed), first, members, classes, counts
            self.device.launch(shuffling.count_tiles, count * len(layout.tiles), *fixed, *arguments)
            return self._reduce(how, Table(layout.cell_starts, classes, counts))

        table_bytes = 8 * len(host_classes) + (4 * margins.n_items if dealing.strata else 0)
        most = _ITEMS_PER_LAUNCH // margins.n_pairs
        return Sampler(run, self._batch(margins, groups, table_bytes, most))
