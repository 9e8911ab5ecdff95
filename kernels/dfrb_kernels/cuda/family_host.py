"""The host's side of overlapping groups, and of many clusterings against each other."""

import numpy as np

from dfrb_kernels.cuda import covers as cover_kernels
from dfrb_kernels.cuda import crossings
from dfrb_kernels.cuda.launching import Launcher
from dfrb_kernels.cuda.layout import TILE_SLOTS
from dfrb_kernels.problem import Covers
from dfrb_kernels.scalar.primitives import Array
from dfrb_kernels.serial.covers import RowCounter


class FamilyHost(Launcher):
    def _by_rows(
        self, kernel: object, covers: Covers, kinds: Array, how: Array, out: Array
    ) -> None:
        count, n_kinds, n_columns = len(kinds), len(covers.kind_starts), len(covers.column_ranks)
        fitting = self.spare_bytes() // (2 * (16 * n_kinds + 4 * n_columns))
        n_teams = min(len(covers.row_ranks), min(self.device.resident_threads, fitting) // count)
        n_threads, zeros = max(1, n_teams) * count, self.xp.zeros
        by_kind, by_column, seen = (
            zeros((n, n_threads), np.int32) for n in (n_kinds, n_columns, n_kinds)
        )
        counters = RowCounter(by_kind, by_column, seen, zeros((n_kinds, n_threads), np.int64))
        self.launch_threads(kernel, n_threads, covers, self.upload(kinds.T), how, counters, out)

    def cover_pair_sums(self, covers: Covers, kinds: Array, weights: Array) -> Array:
        sums = self.xp.zeros((len(weights), *kinds.shape[::-1]), np.int64)
        self._by_rows(cover_kernels.sum_cover_pairs, covers, kinds, weights, sums)
        return sums.transpose(2, 0, 1)

    def cover_gains(self, covers: Covers, kinds: Array, scale: float) -> Array:
        n_groups = len(covers.row_ranks) + len(covers.column_ranks)
        gains = self.xp.zeros((n_groups, len(kinds)), np.int64)
        self._by_rows(cover_kernels.find_cover_gains, covers, kinds, scale, gains)
        return gains.T

    def cross_tables(self, offsets: Array, labels: Array, n_cells: int) -> Array:
        tables = self.xp.zeros((len(labels), n_cells), np.int32)
        n_blocks = len(labels) * -(-len(offsets) // TILE_SLOTS)
        self.device.launch(crossings.cross_tables, n_blocks, offsets, labels, tables)
        return tables

    def add_cell_values(self, offsets: Array, labels: Array, values: Array, sums: Array) -> None:
        self.launch_threads(crossings.add_cell_values, len(offsets), offsets, labels, values, sums)
