"""Buffers and calls for label baselines, and for given tables."""

import numpy as np

from dfrb_kernels.cells import Cells
from dfrb_kernels.cpu import covers as cover_tables
from dfrb_kernels.cpu import (
    crossings,
    expectation,
    shuffling,
    tables,
)
from dfrb_kernels.cpu.dealer import (
    Dealer,
)
from dfrb_kernels.cpu.matching import add_matchings, match_cells
from dfrb_kernels.cpu.vectors import LANES
from dfrb_kernels.parallel import in_parallel
from dfrb_kernels.problem import (
    MAX_SHUFFLES,
    Batch,
    Codes,
    Covers,
    Dealing,
    Draw,
    Floats,
    Ints,
    ItemClasses,
    Margins,
    Sampler,
    StoredTables,
    dense_layout,
    nlogn_table,
    scales_for,
)
from dfrb_kernels.reference import NumpyBackend
from dfrb_kernels.reference.expectation import nlogn_lookup
from dfrb_kernels.reference.folding import fold
from dfrb_kernels.scalar.primitives import Array
from dfrb_kernels.scalar.statistics import BY_MATCHING, FIRST_OF_CLUSTER

# Some tens of milliseconds a call: long beside its overhead, short for the progress bar.
_CELLS_PER_CALL = 2**21
_ITEMS_PER_CALL = 2**23


def _draw(batch: Batch, seed: int, first: int, count: int, keep: bool) -> tuple[Ints, Codes]:
    """Statistics, and with ``keep`` the padded tables."""
    totals = np.zeros((count, batch.n_tables, batch.n_statistics), np.int64)
    n_kept = batch.n_clusters if keep else 0
    kept = np.zeros((count, batch.n_tables, n_kept, batch.n_classes), np.int32)
    scratch = tables.Scratch.allocate(batch.n_classes)
    tables.draw_tables(batch, np.uint64(seed), first, scratch, totals, kept)
    return totals, kept


class CpuLabels(NumpyBackend):
    def table_statistics(self, batch: Batch, cells: Cells) -> Ints:
        # Given tables' sums are not worth loading another kernel for. Their matching is.
        return fold(batch, cells, match_cells)

    def draw_tables(self, batch: Batch, seed: int) -> Draw:
        return lambda first, count: _draw(batch, seed, first, count, True)[1].reshape(count, -1)

    def table_sampler(self, batch: Batch, seed: int, n_shuffles: int = MAX_SHUFFLES) -> Sampler:
        is_matched = bool(batch.groups & BY_MATCHING)

        def run(first: int, count: int) -> Ints:
            totals, kept = _draw(batch, seed, first, count, is_matched)
            if is_matched:
                counts = kept.reshape(count * batch.n_tables, -1)
                stored = StoredTables(*dense_layout(batch), counts)
                add_matchings(batch, stored, totals.reshape(len(counts), -1))
            return totals

        each = 8 * batch.n_statistics * batch.n_tables + (12 * batch.n_cells if is_matched else 0)
        fitting = max(1, self.spare_bytes() // each)
        most = _CELLS_PER_CALL // (batch.n_cells + 16 * batch.n_tables)
        return Sampler(run, min(most, fitting), granule=min(LANES, fitting))

    def shuffle_sampler(self, batch: Batch, dealing: Dealing, items: ItemClasses) -> Sampler:
        draw, n_pairs = self.draw_members(dealing), batch.n_pairs
        items = items._replace(classes=items.classes.astype(np.int32, copy=False))
        deals_first = dealing.rule is not None or batch.n_tables > 1
        n_cells = min(n_pairs, batch.n_clusters * batch.n_classes)

        def run(first: int, count: int) -> Ints:
            totals = np.zeros((count * batch.n_tables, batch.n_statistics), np.int64)
            n_kept = len(totals) if batch.groups & BY_MATCHING else 0
            classes, counts = np.empty((2, n_kept, n_cells), np.int32)
            kept = StoredTables(np.zeros((n_kept, batch.n_clusters + 1), np.int64), classes, counts)
            members = draw(first, count) if deals_first else np.empty((1, 0), np.int32)
            dealer = Dealer.allocate(dealing)
            counter = shuffling.Counter.allocate(batch.n_classes)
            shuffling.shuffle_items(batch, items, first, dealer, members, counter, totals, kept)
            if n_kept:
                add_matchings(batch, kept, totals)
            return totals.reshape(count, batch.n_tables, -1)

        most = min(_ITEMS_PER_CALL, self.spare_bytes() // 20)
        return Sampler(run, most // (batch.n_tables * (n_pairs + 100)))

    def mean_nlogn(self, population: float, marks: Floats, samples: Floats) -> Floats:
        out = np.empty((len(samples), len(marks)))
        lookup = nlogn_lookup()
        n_parts = max(1, min(self.n_threads, out.size // 2**12))

        def work(part: int) -> None:
            rows = np.empty_like(out[part::n_parts])
            expectation.mean_nlogn(population, marks, samples[part::n_parts].copy(), lookup, rows)
            out[part::n_parts] = rows

        in_parallel(work, range(n_parts))
        return out

    def cover_pair_sums(self, covers: Covers, kinds: Array, weights: Array) -> Array:
        sums = np.zeros((len(kinds), len(weights), kinds.shape[1]), np.int64)
        cover_tables.sum_pairs(covers, kinds, weights, cover_tables.counter_for(covers), sums)
        return sums

    def cover_gains(self, covers: Covers, kinds: Array, scale: float) -> Array:
        gains = np.zeros((len(kinds), len(covers.row_ranks) + len(covers.column_ranks)), np.int64)
        cover_tables.find_gains(covers, kinds, scale, cover_tables.counter_for(covers), gains)
        return gains

    def count_table(self, rows: Codes, columns: Codes, shape: tuple[int, int]) -> Codes:
        table = np.zeros(shape, np.int32)
        crossings.count_pairs(rows, columns, table)
        return table

    def sum_table(self, table: Codes, n_items: int) -> tuple[Ints, Margins, list[int]]:
        """CELL_STATISTICS, the margins in no order, and what ``sums_over_sizes`` gives for them."""
        scale, start = scales_for(n_items, 1).item, FIRST_OF_CLUSTER
        out = np.zeros(start + sum(table.shape), np.int64)
        n_rows, n_columns, *sums = crossings.sum_table(table, nlogn_table(scale), scale, out)
        middle = start + len(table)
        sizes = out[start : start + n_rows], out[middle : middle + n_columns]
        return out[:start], Margins(*sizes, n_items), sums

    def cross_tables(self, offsets: Array, labels: Array, n_cells: int) -> Array:
        tables = np.zeros((len(labels), n_cells), np.int32)
        crossings.cross_tables(offsets, labels, tables)
        return tables

    def add_cell_values(self, offsets: Array, labels: Array, values: Array, sums: Array) -> None:
        crossings.add_cell_values(offsets, labels, values, sums)
