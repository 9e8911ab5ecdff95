"""The NumPy back end. It compiles nothing and never imports Numba."""

from collections.abc import Callable
from typing import Any

import numpy as np

from dfrb_kernels import host_memory
from dfrb_kernels.backend import Backend, Deal
from dfrb_kernels.cells import Cells, cell_keys, dealt_cells, drawn_cells
from dfrb_kernels.cuts import plan_cuts
from dfrb_kernels.matrices.storage import Csr, Pairs, Strip, Survey
from dfrb_kernels.parallel import chunks
from dfrb_kernels.permutations import follow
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
    Sampler,
    Strata,
    Tiling,
)
from dfrb_kernels.reference import covers as cover_tables
from dfrb_kernels.reference import draws, expectation, topics, weighing
from dfrb_kernels.reference import pairs as pair_sums
from dfrb_kernels.reference.cutting import cut_points
from dfrb_kernels.reference.dealing import deal_strata, deal_whole
from dfrb_kernels.reference.folding import fold, match_with_scipy
from dfrb_kernels.scalar.bijection import domain_for
from dfrb_kernels.scalar.distances import distance_from
from dfrb_kernels.scalar.primitives import Array
from dfrb_kernels.scalar.term_weights import Tally, Weigher


def _as_scipy(matrix: Csr) -> Any:
    from scipy.sparse import csr_array

    narrow = np.int32 if len(matrix.values) < 2**31 else np.int64
    arrays = matrix.values, matrix.indices.astype(narrow, copy=False), matrix.indptr.astype(narrow)
    return csr_array(arrays, shape=(matrix.n_rows, matrix.n_columns))


def _indicator(labels: Array, n_clusters: int) -> Any:
    """Sparse [shuffle * n_clusters + cluster, item]."""
    count, n_items = labels.shape
    rows = (labels.T + np.arange(count, dtype=np.int32) * n_clusters).reshape(-1)
    by_item = Csr(np.ones(len(rows)), rows, np.arange(n_items + 1) * count, count * n_clusters)
    return _as_scipy(by_item).T


class NumpyBackend(Backend):
    xp = np
    is_compiled = False
    block_size = 2**18
    strip_columns = 32

    def free_bytes(self) -> int:
        return host_memory.available_bytes()

    def upload(self, array: Array) -> Array:
        return np.ascontiguousarray(array)

    def download(self, array: Array) -> Array:
        return array

    def table_statistics(self, batch: Batch, cells: Cells) -> Ints:
        return fold(batch, cells, match_with_scipy)

    def draw_tables(self, batch: Batch, seed: int) -> Draw:
        return lambda first, count: draws.draw_tables(batch, seed, first, count).reshape(count, -1)

    def table_sampler(self, batch: Batch, seed: int, n_shuffles: int = MAX_SHUFFLES) -> Sampler:
        draw = self.draw_tables(batch, seed)

        def run(first: int, count: int) -> Ints:
            return self.table_statistics(batch, drawn_cells(batch, draw(first, count)))

        diagonal = batch.n_tables * min(batch.n_clusters, batch.n_classes)
        n_fitting = min(2**22, self.spare_bytes() // 100) // batch.n_cells
        return Sampler(run, min(draws.BLOCK // diagonal, n_fitting))

    def shuffle_sampler(self, batch: Batch, dealing: Dealing, items: ItemClasses) -> Sampler:
        draw = self.draw_members(dealing)

        def run(first: int, count: int) -> Ints:
            return self.table_statistics(batch, dealt_cells(batch, items, draw(first, count)))

        n_pairs = batch.n_tables * batch.n_pairs
        return Sampler(run, min(self.block_size, self.spare_bytes() // 100) // n_pairs)

    def mean_nlogn(self, population: float, marks: Floats, samples: Floats) -> Floats:
        return expectation.mean_nlogn(population, marks, samples)

    def cover_pair_sums(self, covers: Covers, kinds: Array, weights: Array) -> Array:
        return np.array([cover_tables.pair_sums(covers, one, weights) for one in kinds])

    def cover_gains(self, covers: Covers, kinds: Array, scale: float) -> Array:
        return np.array([cover_tables.best_gains(covers, one, scale) for one in kinds])

    def count_table(self, rows: Codes, columns: Codes, shape: tuple[int, int]) -> Codes:
        """Of a real clustering's codes against the truth's."""
        table = np.zeros(shape[0] * shape[1], np.int64)
        for chunk in chunks(slice(0, len(rows))):  # So that no temporary is as long as the input.
            np.add.at(table, cell_keys(rows[chunk], columns[chunk], shape[1]), 1)
        return table.reshape(shape)

    def cross_tables(self, offsets: Array, labels: Array, n_cells: int) -> Array:
        return np.array([np.bincount(offsets + one, minlength=n_cells) for one in labels], np.int32)

    def add_cell_values(self, offsets: Array, labels: Array, values: Array, sums: Array) -> None:
        for one, table in zip(labels, values, strict=True):
            sums += table[offsets + one]

    def draw_plainly(self, dealing: Dealing) -> Draw:
        domain = domain_for(dealing.n_items)
        return lambda first, count: deal_whole(domain, dealing.seed, first + np.arange(count))

    def draw_strata(self, strata: Strata, dealing: Dealing) -> Draw:
        return lambda first, count: deal_strata(strata, dealing.seed, first + np.arange(count))

    def draw_tiles(self, tiling: Tiling, dealing: Dealing) -> Draw:
        def draw(first: int, count: int) -> Codes:
            cuts = plan_cuts(tiling, dealing.seed, first, count)
            return cut_points(tiling, cuts, dealing.seed, first)

        return draw

    def label_members(self, members: Array, clusters: Array) -> Array:
        labels = np.empty_like(members)
        if members.shape[1] < 1000:
            np.put_along_axis(labels, members, clusters[None], axis=1)
        else:  # Flat indices are faster.
            for own, items in zip(labels, members, strict=True):
                own[items] = clusters
        return labels

    def draw_places(self, dealing: Dealing, items: Codes) -> Draw:
        domain, ends = domain_for(dealing.n_items), np.cumsum(dealing.cluster_sizes)

        def place(first: int, count: int) -> Codes:
            slots = follow(
                items, domain, dealing.seed, np.arange(first, first + count), inverse=True
            )
            return ends.searchsorted(slots, "right")

        return place

    def topic_totals(self, clusters: Array, sizes: Array, judgements: Judgements) -> Array:
        return topics.topic_totals(clusters, sizes, judgements)

    def sum_by(self, bins: Array, terms: Array, n_bins: int) -> Array:
        return np.bincount(bins, terms, n_bins).astype(float, copy=False)  # Even with no terms.

    def row_numbers(self, matrix: Csr) -> Array:
        return np.arange(matrix.n_rows).repeat(np.diff(matrix.indptr))

    def transpose(self, matrix: Csr) -> Csr:
        columns = _as_scipy(matrix).tocsc()
        rows = columns.indices.astype(np.int32, copy=False)
        return Csr(columns.data, rows, columns.indptr.astype(np.int64), matrix.n_rows)

    def products_to_distances(self, products: Array, of_rows: Array, of_columns: Array) -> None:
        for rows in chunks(slice(0, len(products)), max(1, self.block_size // len(of_columns))):
            products[rows] = distance_from(products[rows], of_rows[rows, None] + of_columns)

    def square_sums(self, array: Array) -> Array:
        return np.einsum("...i,...i->...", array, array)

    def strip_sums(self, strip: Strip, deal: Deal) -> Array:
        block = strip.values[:, strip.start : strip.start + len(strip.centre)] - strip.centre
        block *= strip.scales[:, None]
        if deal.arranged is None:
            deal.arranged = _indicator(deal.labels, len(deal.cluster_sizes))
        sums = deal.arranged @ block
        return sums.reshape(len(deal.labels), len(deal.cluster_sizes), -1)

    def squared_column_sums(self, columns: Csr, deal: Deal) -> Array:
        n_clusters, matrix = len(deal.cluster_sizes), _as_scipy(columns)
        squares = np.empty((len(deal.labels), n_clusters))
        for labels, row in zip(deal.labels, squares, strict=True):
            if columns.n_rows * n_clusters <= len(columns.values):  # Then the sums may be dense.
                by_cluster = labels.take(columns.indices)
                sums = _as_scipy(columns._replace(indices=by_cluster, n_columns=n_clusters))
                row[:] = self.square_sums(sums.toarray().T)
            else:
                sums = matrix @ _indicator(labels[None], n_clusters).T
                row[:] = np.bincount(sums.indices, sums.data * sums.data, n_clusters)
        return squares

    def add_sparse_sums(self, rows: Csr, labels: Array, sums: Array) -> None:
        lengths = np.diff(rows.indptr)
        for clusters, own_sums in zip(labels.astype(np.int64), sums, strict=True):
            keys = (clusters * rows.n_columns).repeat(lengths) + rows.indices
            np.add.at(own_sums.reshape(-1), keys, rows.values)

    def dense_residuals(self, rows: Array, labels: Array, centroids: Array) -> Array:
        pairs = zip(labels, centroids, strict=True)
        return np.array([self.square_sums(rows - own[clusters]) for clusters, own in pairs])

    def sparse_own_products(self, rows: Csr, labels: Array, centroids: Array) -> Array:
        numbers = self.row_numbers(rows)
        return np.array(
            [
                np.bincount(
                    numbers, rows.values * own[clusters[numbers], rows.indices], rows.n_rows
                )
                for clusters, own in zip(labels, centroids, strict=True)
            ]
        )

    def multiplier(self, vectors: Array) -> Callable[[Csr], Array]:
        by_column = self.upload(vectors.T)
        return lambda rows: _as_scipy(rows) @ by_column

    def matching_sums(self, pairs: Pairs, lanes: Array, squared: bool) -> Array:
        return pair_sums.matching_sums(pairs, lanes, squared)

    def edge_tables(self, pairs: Pairs, lanes: Array, count: int, k: int, scale: float) -> Array:
        return pair_sums.edge_tables(pairs, lanes, k, scale)

    def simpsons(self, pairs: Pairs, lanes: Array, count: int, k: int) -> Array:
        return pair_sums.simpsons(pairs, lanes, k)

    def survey(self, counts: Csr, tally: Tally) -> Survey:
        return weighing.survey(counts, tally)

    def weigh(self, counts: Csr, weigher: Weigher, copy_indices: bool) -> Csr:
        indices = counts.indices.copy() if copy_indices else counts.indices
        return counts._replace(values=weighing.weigh(counts, weigher), indices=indices)
