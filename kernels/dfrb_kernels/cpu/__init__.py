"""The Numba back end. Kernels run without the GIL; what needs none is inherited from NumPy's."""

from collections.abc import Callable
from itertools import pairwise
from typing import Any

import numpy as np

from dfrb_kernels import interruption
from dfrb_kernels.backend import Deal
from dfrb_kernels.cells import Cells
from dfrb_kernels.cpu import (
    centroid_sums,
    crossings,
    cutting,
    expectation,
    shuffling,
    swapping,
    tables,
    weighing,
)
from dfrb_kernels.cpu import covers as cover_tables
from dfrb_kernels.cpu import pairs as pair_sums
from dfrb_kernels.cpu.dealer import (
    GUIDES,
    Dealer,
    deal_members,
    deal_strata,
    guide_shift,
    label_members,
    place_items,
)
from dfrb_kernels.cpu.matching import add_matchings, match_cells
from dfrb_kernels.cpu.topics import sum_topics
from dfrb_kernels.cpu.vectors import LABEL_LANES, LANES, VECTOR, aligned_zeros
from dfrb_kernels.cuts import plan_cuts
from dfrb_kernels.matrices.storage import Csr, Pairs, Strip, Survey
from dfrb_kernels.parallel import in_parallel, split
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
    Judgements,
    Margins,
    Sampler,
    StoredTables,
    Strata,
    Tiling,
    dense_layout,
    nlogn_table,
    scales_for,
    starts_of,
)
from dfrb_kernels.reference import NumpyBackend
from dfrb_kernels.reference.expectation import nlogn_lookup
from dfrb_kernels.reference.folding import fold
from dfrb_kernels.scalar.primitives import Array
from dfrb_kernels.scalar.retrieval import topic_scale
from dfrb_kernels.scalar.statistics import BY_MATCHING, FIRST_OF_CLUSTER
from dfrb_kernels.scalar.term_weights import Tally, Weigher
from dfrb_kernels.serial.topics import WORK_PER_JUDGEMENT

# Some tens of milliseconds a call: long beside its overhead, short for the progress bar.
_CELLS_PER_CALL = 2**21
_ITEMS_PER_CALL = 2**23
_ENTRIES_PER_THREAD = 2**17
# Strips pay while their sums stay in cache, and enough shuffles share each packed tile.
_CLUSTERS_IN_CACHE, _SHUFFLES_PER_TILE = 400, 8


def _draw(batch: Batch, seed: int, first: int, count: int, keep: bool) -> tuple[Ints, Codes]:
    """Statistics, and with ``keep`` the padded tables."""
    totals = np.zeros((count, batch.n_tables, batch.n_statistics), np.int64)
    n_kept = batch.n_clusters if keep else 0
    kept = np.zeros((count, batch.n_tables, n_kept, batch.n_classes), np.int32)
    scratch = tables.Scratch.allocate(batch.n_classes)
    tables.draw_tables(batch, np.uint64(seed), first, scratch, totals, kept)
    return totals, kept


def _arranged(deal: Deal) -> tuple[Array, Array]:
    if deal.arranged is None:
        count, n_items = deal.labels.shape
        shape = count, -(-n_items // centroid_sums.TILE_ROWS), len(deal.cluster_sizes)
        deal.arranged = np.empty(deal.labels.shape, np.uint16), np.zeros(shape, np.uint16)
        centroid_sums.sort_tiles(deal.labels, *deal.arranged)
    return deal.arranged


def _strip_of_sums(deal: Deal, width: int) -> Array:
    count, n_clusters = len(deal.labels), len(deal.cluster_sizes)
    return aligned_zeros(count * n_clusters * width).reshape(count, n_clusters, width)


def _tile_for(strip: Strip, kind: Any) -> Array:
    n_rows = min(centroid_sums.TILE_ROWS, len(strip.values))
    return aligned_zeros(n_rows * VECTOR, kind).reshape(-1, VECTOR)


def _members_by(kernel: Any, dealing: Dealing, *data: Any) -> Draw:
    def draw(first: int, count: int) -> Codes:
        dealer = Dealer.allocate(dealing)
        members = np.empty((count, dealer.domain.n_items), np.int32)
        kernel(dealer, *data, first, members)
        return members

    return draw


class CpuBackend(NumpyBackend):
    is_compiled = True
    strip_columns, n_lanes = VECTOR, LABEL_LANES

    def __init__(
        self, n_threads: int = 1, memory_limit: int | None = None, device: int | None = None
    ) -> None:
        super().__init__(n_threads, memory_limit)
        self.n_threads = self.n_cores = n_threads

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

    def draw_plainly(self, dealing: Dealing) -> Draw:
        return _members_by(deal_members, dealing)

    def draw_strata(self, strata: Strata, dealing: Dealing) -> Draw:
        return _members_by(deal_strata, dealing, strata)

    def draw_tiles(self, tiling: Tiling, dealing: Dealing) -> Draw:
        def draw(first: int, count: int) -> Codes:
            members = np.empty((count, len(tiling.items)), np.int32)
            cuts = plan_cuts(tiling, dealing.seed, first, count)
            bench = cutting.Workbench.allocate(len(tiling.items))
            cutting.cut_points(tiling, cuts, np.uint64(dealing.seed), first, bench, members)
            return members

        return draw

    def swap_ends(
        self, edges: Codes, bands: Ints, n_undirected: int, seed: int, n_sweeps: int
    ) -> int:
        """Rewire uint32 [edge, 2] in place, keeping every degree. Returns the swaps that were made.

        Edges swap only with others of their band, which begins at ``bands[b]``. Undirected ones
        come first. Only this back end has it, since each swap depends on those before it.
        """
        table = swapping.table_of(edges)
        ahead, n_swaps = np.empty((2, swapping.AHEAD), np.uint32), 0
        for sweep in range(n_sweeps):
            interruption.check()
            n_swaps += swapping.sweep(
                edges, bands, n_undirected, np.uint64(seed), sweep, ahead, table
            )
        return n_swaps

    def label_members(self, members: Array, clusters: Array) -> Array:
        labels = np.empty_like(members)
        label_members(members, clusters, labels)
        return labels

    def draw_places(self, dealing: Dealing, items: Codes) -> Draw:
        slot_starts = starts_of(dealing.cluster_sizes)
        signposts = np.arange(GUIDES + 1) << guide_shift(dealing.n_items)
        guide = slot_starts[:-1].searchsorted(signposts, "right") - 1

        def place(first: int, count: int) -> Codes:
            out = np.empty((count, len(items)), np.uint32)
            place_items(Dealer.allocate(dealing), items, slot_starts, guide, first, out)
            return out.view(np.int32)

        return place

    def topic_totals(self, clusters: Array, sizes: Array, judgements: Judgements) -> Array:
        totals = np.zeros((len(clusters), 1 + len(judgements.depths)), np.int64)
        work = np.empty(WORK_PER_JUDGEMENT * len(judgements.relevant), np.int64)
        scale = topic_scale(len(judgements.starts) - 1)
        sum_topics(judgements, clusters, sizes, scale, work, totals)
        return totals

    def strip_sums(self, strip: Strip, deal: Deal) -> Array:
        sums = _strip_of_sums(deal, VECTOR)
        centroid_sums.sum_strip(strip, *_arranged(deal), _tile_for(strip, np.float64), sums)
        return sums[:, :, : len(strip.centre)]

    def unshifted_sums(self, strip: Strip, deal: Deal, scales: Array | None) -> list[Array] | None:
        if len(deal.cluster_sizes) > _CLUSTERS_IN_CACHE or strip.values.dtype.kind != "f":
            return None
        width = VECTOR if scales is None else 2 * VECTOR
        sums, tile = _strip_of_sums(deal, width), _tile_for(strip, strip.values.dtype)
        centroid_sums.sum_as_stored(strip, *_arranged(deal), tile, scales, sums)
        sums[:, 0] = sums[0, 0] - sums[:, 1:].sum(axis=1)
        return [sums[:, :, start:][:, :, : len(strip.centre)] for start in range(0, width, VECTOR)]

    def products_to_distances(self, products: Array, of_rows: Array, of_columns: Array) -> None:
        centroid_sums.products_to_distances(products, of_rows, of_columns)

    add_both_ways = staticmethod(centroid_sums.add_both_ways)

    def row_moments(self, values: Array, centre: Array) -> tuple[Array, Array] | None:
        square_norms, step = np.empty(len(values)), max(1, _ITEMS_PER_CALL // (8 * len(centre)))
        starts = range(0, len(values), step)  # The same for any number of threads.
        totals = np.zeros((len(starts), len(centre)))

        def work(part: slice) -> None:
            for start, total in zip(starts[part], totals[part], strict=True):
                interruption.check()
                rows = slice(start, start + step)
                centroid_sums.measure_rows(values[rows], centre, square_norms[rows], total)

        in_parallel(work, split(len(starts), self.n_threads, least=1))
        return square_norms, totals.sum(axis=0)

    def squared_row_sums(self, whole: Strip, deal: Deal) -> Array | None:
        if (
            len(deal.cluster_sizes) <= _CLUSTERS_IN_CACHE
            and len(deal.members) >= _SHUFFLES_PER_TILE
        ):
            return None
        out, total = (
            np.empty((len(deal.members), len(deal.cluster_sizes))),
            aligned_zeros(len(whole.centre)),
        )
        centroid_sums.square_clusters(whole, deal.members, deal.cluster_sizes, total, out)
        return out

    def squared_column_sums(self, columns: Csr, deal: Deal) -> Array:
        (count, n_items), n_clusters, lanes = (
            deal.labels.shape,
            len(deal.cluster_sizes),
            centroid_sums.LANES,
        )
        out, sums = np.empty((count, n_clusters)), aligned_zeros(n_clusters * lanes)
        labels = aligned_zeros(n_items * lanes, np.uint8 if n_clusters <= 256 else np.uint32)
        for first in range(0, count, lanes):
            interruption.check()
            squares = aligned_zeros(n_clusters * lanes)
            centroid_sums.interleave(deal.labels[first : first + lanes], labels)
            centroid_sums.square_columns(columns, labels, sums, squares)
            out[first : first + lanes] = squares.reshape(n_clusters, lanes).T[: count - first]
        return out

    def add_sparse_sums(self, rows: Csr, labels: Array, sums: Array) -> None:
        centroid_sums.add_sparse_sums(rows, labels, sums)

    def dense_residuals(self, rows: Array, labels: Array, centroids: Array) -> Array:
        out = np.empty(labels.shape)
        centroid_sums.dense_residuals(rows, labels, centroids, out)
        return out

    def sparse_own_products(self, rows: Csr, labels: Array, centroids: Array) -> Array:
        out = np.empty(labels.shape)
        centroid_sums.sparse_own_products(rows, labels, centroids, out)
        return out

    def multiplier(self, vectors: Array) -> Callable[[Csr], Array]:
        n_strips, (n_vectors, length) = -(-len(vectors) // VECTOR), vectors.shape
        strips = aligned_zeros(n_strips * length * VECTOR).reshape(n_strips, length, VECTOR)
        for strip, first in zip(strips, range(0, n_vectors, VECTOR), strict=True):
            strip[:, : n_vectors - first] = vectors[first : first + VECTOR].T

        def multiply(rows: Csr) -> Array:
            out = np.zeros((rows.n_rows, n_strips, VECTOR))
            centroid_sums.add_sparse_product(rows, strips, out)
            return out.reshape(rows.n_rows, -1)[:, :n_vectors]

        return multiply

    def fill_lanes(self, members: Array, sizes: Ints, lanes: Array, first_lane: int) -> None:
        pair_sums.fill_lanes(
            members, sizes, np.empty(members.shape, lanes.dtype), lanes, first_lane
        )

    def matching_sums(self, pairs: Pairs, lanes: Array, squared: bool) -> Array:
        out = np.empty((lanes.shape[1], len(pairs.starts)))
        for labels, sums in zip(np.ascontiguousarray(lanes.T), out, strict=True):
            pair_sums.sum_matches(pairs, labels, squared or None, sums)
        return out.T

    def inside_sums(self, pairs: Pairs, lanes: Array, k: int, squared: bool) -> Array:
        if lanes.shape[1] == 1:
            return super().inside_sums(pairs, lanes, k, squared)
        out = np.zeros((k, LABEL_LANES))
        pair_sums.add_inside(pairs, lanes, squared or None, aligned_zeros(LABEL_LANES), out)
        return out.T

    def edge_tables(self, pairs: Pairs, lanes: Array, count: int, k: int, scale: float) -> Array:
        tables = np.zeros((count, k, k), np.int64)
        edges, cells = np.empty((1024, 3), np.int64), np.empty((1024, LABEL_LANES), np.uint32)
        pair_sums.add_edges(pairs, lanes, scale, k, edges, cells, tables.reshape(-1))
        return tables

    def simpsons(self, pairs: Pairs, lanes: Array, count: int, k: int) -> Array:
        out = np.empty((len(pairs.starts), count))
        pair_sums.fill_simpsons(pairs, lanes, np.zeros(k), out)
        return out

    def _over_rows(self, counts: Csr, work: Callable[[int, int], Any], least: int = 0) -> list[Any]:
        """Run on ranges of rows with equal entries, each of at least ``least``."""
        n_entries = len(counts.values)
        n_parts = min(self.n_threads, n_entries // max(least, _ENTRIES_PER_THREAD))
        n_parts = max(n_parts, 1)
        cuts = counts.indptr.searchsorted(np.arange(n_parts) * n_entries // n_parts).tolist()
        return in_parallel(lambda rows: work(*rows), pairwise([*cuts, counts.n_rows]))

    def survey(self, counts: Csr, tally: Tally) -> Survey:
        def work(first: int, last: int) -> Survey:
            frequencies, latest = np.zeros((2, counts.n_columns), np.int32)
            sums = np.zeros(counts.n_columns)
            found = weighing.survey_rows(counts, first, last, tally, frequencies, sums, latest)
            return Survey(found[0], found[1], frequencies, sums)

        valid, distinct, *figures = zip(
            *self._over_rows(counts, work, counts.n_columns), strict=True
        )
        return Survey(all(valid), all(distinct), sum(figures[0]), sum(figures[1]))

    def weigh(self, counts: Csr, weigher: Weigher, copy_indices: bool) -> Csr:
        out = np.empty(len(counts.values))
        copies = copy_indices and not counts.is_dense
        indices = np.empty(len(out) if copies else 0, counts.indices.dtype)
        self._over_rows(
            counts,
            lambda first, last: weighing.weigh_rows(counts, first, last, weigher, out, indices),
        )
        return counts._replace(values=out, indices=indices if copies else counts.indices)
