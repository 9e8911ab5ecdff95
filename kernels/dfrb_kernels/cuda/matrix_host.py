"""The host's side of matrix work."""

from collections.abc import Callable

import numpy as np

from dfrb_kernels.backend import Deal
from dfrb_kernels.cuda import centroid_sums, ordered_sums, weighing
from dfrb_kernels.cuda.launching import WARP, Launcher, power_of_two
from dfrb_kernels.cuda.layout import cut_runs
from dfrb_kernels.matrices.storage import Csr, Strip, Survey
from dfrb_kernels.problem import starts_of
from dfrb_kernels.scalar.primitives import Array
from dfrb_kernels.scalar.term_weights import NOTHING, Tally, Weigher

_RUN_SLOTS = 256
_ENTRIES_PER_THREAD = 8
_COLUMN_COPIES = 16
_MOST_TEAMS, _ENTRIES_PER_SUM = 2048, 16


def _teams_for(columns: Csr, n_clusters: int) -> int:
    """From the data alone, so that the order of the sums never depends on the card."""
    wanted = len(columns.values) // (_ENTRIES_PER_SUM * n_clusters)
    return max(1, min(wanted, columns.n_rows, _MOST_TEAMS))


class MatrixHost(Launcher):
    strip_columns = 64
    sums_by_column = True

    def as_float64(self, array: Array, copy: bool = False) -> Array:
        if array.dtype != np.float32 or not array.size:
            return array.astype(np.float64, copy=copy)
        values, out = self.upload(array).reshape(-1), self.xp.empty(array.shape)
        self.launch_threads(ordered_sums.widen, out.size, values, out.reshape(-1))
        return out

    def sum_by(self, bins: Array, terms: Array, n_bins: int) -> Array:
        xp, exponents = self.xp, self.xp.zeros(n_bins, np.int32)
        limbs, odd = xp.zeros((2, n_bins), np.int64), xp.zeros(n_bins)
        if len(terms):
            given = self.upload(bins), self.upload(terms), exponents
            self.launch_threads(ordered_sums.bound_bins, len(terms), *given)
            self.launch_threads(ordered_sums.add_to_bins, len(terms), *given, limbs, odd)
        scaled = limbs[0] + limbs[1] * 2.0**-ordered_sums.LOW_BITS
        return xp.ldexp(scaled, exponents - ordered_sums.UNIT_EXPONENT) + odd

    def _add_runs(self, parts: Array, starts: Array) -> Array:
        sums = self.xp.empty((len(parts), len(starts) - 1, parts.shape[2]))
        self.launch_threads(ordered_sums.add_runs, sums.size, parts, starts, sums)
        return sums

    def row_numbers(self, matrix: Csr) -> Array:
        return self.xp.searchsorted(matrix.indptr, self.xp.arange(len(matrix.values)), "right") - 1

    def transpose(self, matrix: Csr) -> Csr:
        xp, order = self.xp, self.xp.argsort(matrix.indices)
        terms = xp.arange(matrix.n_columns + 1, dtype=matrix.indices.dtype)
        indptr = xp.searchsorted(matrix.indices[order], terms).astype(np.int64)
        rows = self.row_numbers(matrix)[order].astype(np.int32)
        return Csr(matrix.values[order], rows, indptr, matrix.n_rows)

    def square_sums(self, array: Array) -> Array:
        return (array * array).sum(axis=-1)

    def products_to_distances(self, products: Array, of_rows: Array, of_columns: Array) -> None:
        arguments = products, of_rows, of_columns
        self.launch_threads(centroid_sums.products_to_distances, products.size, *arguments)

    def strip_sums(self, strip: Strip, deal: Deal) -> Array:
        if deal.arranged is None:
            runs = cut_runs(deal.cluster_sizes, _RUN_SLOTS)
            deal.arranged = self.upload(runs), self.upload(starts_of(np.bincount(runs[:, 0])))
        runs, first_runs = deal.arranged
        parts = self.xp.empty((len(deal.members), len(runs), len(strip.centre)))
        self.launch_threads(centroid_sums.sum_strip, parts.size, strip, deal.members, runs, parts)
        return self._add_runs(parts, first_runs)

    def squared_column_sums(self, columns: Csr, deal: Deal) -> Array:
        n_clusters, squares = len(deal.cluster_sizes), []
        n_teams = _teams_for(columns, n_clusters)
        everything, step = self.upload(np.array([0, n_teams])), self._fitting(n_teams, n_clusters)
        for first in range(0, len(deal.labels), step):
            labels = deal.labels[first : first + step]
            parts = self._sum_columns(columns, labels, n_teams, n_clusters, is_squared=True)
            total = self._add_runs(parts.reshape(1, n_teams, -1), everything)
            squares.append(total.reshape(n_clusters, -1).T)
        return self.xp.concatenate(squares)

    def add_sparse_sums(self, block: Csr, labels: Array, sums: Array) -> None:
        n_clusters = sums.shape[1]
        n_teams = _teams_for(block, n_clusters)
        step = self._fitting(max(n_teams, block.n_rows), n_clusters)
        for part in (slice(first, first + step) for first in range(0, len(labels), step)):
            sums[part] += self._sum_columns(block, labels[part], n_teams, n_clusters, False).T

    def _fitting(self, n_rows: int, n_clusters: int) -> int:
        """How many shuffles' sums fit in memory."""
        return max(1, self.spare_bytes() // (16 * n_rows * n_clusters))

    def _sum_columns(
        self, columns: Csr, labels: Array, n_teams: int, n_clusters: int, is_squared: bool
    ) -> Array:
        device, n_workers = self.device, n_teams * len(labels)
        out = self.xp.zeros((n_teams if is_squared else columns.n_rows, n_clusters, len(labels)))
        if not len(columns.values):
            return out
        by_item = self.upload(labels.T.astype(np.uint8 if n_clusters <= 256 else np.uint32))
        n_active = min(centroid_sums.SHARED_SUMS // n_clusters // WARP * WARP, device.block_threads)
        if n_active >= 3 * WARP:
            arguments = columns, by_item, n_teams, n_active, out, is_squared
            device.launch(centroid_sums.sum_columns_near, -(-n_workers // n_active), *arguments)
        else:
            sums = self.xp.empty((n_clusters, n_workers))
            arguments = columns, by_item, n_teams, sums, out, is_squared
            self.launch_threads(centroid_sums.sum_columns_far, n_workers, *arguments)
        return out

    def dense_residuals(self, rows: Array, labels: Array, centroids: Array) -> Array:
        out, team = self.xp.empty(labels.shape), power_of_two(min(rows.shape[1] // 16, 8))
        arguments = rows, labels, centroids, team, out
        self.launch_threads(centroid_sums.dense_residuals, labels.size * team, *arguments)
        return out

    def sparse_own_products(self, rows: Csr, labels: Array, centroids: Array) -> Array:
        out = self.xp.zeros(labels.shape[::-1])
        if len(rows.values):
            arguments = rows, self.upload(labels.T), centroids, out
            self.launch_threads(centroid_sums.sparse_own_products, out.size, *arguments)
        return out.T

    def multiplier(self, vectors: Array) -> Callable[[Csr], Array]:
        by_column = self.upload(vectors.T)

        def multiply(rows: Csr) -> Array:
            out = self.xp.zeros((rows.n_rows, len(vectors)))
            if len(rows.values):
                self.launch_threads(centroid_sums.sparse_product, out.size, rows, by_column, out)
            return out

        return multiply

    def _row_team(self, counts: Csr) -> int:
        wanted = len(counts.values) // (counts.n_rows * _ENTRIES_PER_THREAD)
        return power_of_two(min(wanted, WARP, self.device.block_threads))

    def survey(self, counts: Csr, tally: Tally) -> Survey:
        xp, team = self.xp, self._row_team(counts)
        n_copies = max(1, min(_COLUMN_COPIES, len(counts.values) // (64 * counts.n_columns)))
        frequencies = xp.zeros((n_copies, counts.n_columns), np.int32)
        sums, faults = xp.zeros(counts.n_columns), xp.zeros(2, np.int32)
        arguments = counts, team, tally, frequencies, faults
        self.launch_threads(weighing.survey_rows, counts.n_rows * team, *arguments)
        valid, distinct = (self.download(faults) == 0).tolist()
        if valid and tally.kind != NOTHING:
            columns, terms = xp.empty(len(counts.values), np.int32), xp.empty(len(counts.values))
            self.launch_threads(weighing.column_terms, len(terms), counts, tally, columns, terms)
            sums = self.sum_by(columns, terms, counts.n_columns)
        return Survey(valid, distinct, frequencies.sum(axis=0), sums)

    def weigh(self, counts: Csr, weigher: Weigher, copy_indices: bool) -> Csr:
        out, team = self.xp.empty(len(counts.values)), self._row_team(counts)
        self.launch_threads(weighing.weigh_rows, counts.n_rows * team, counts, team, weigher, out)
        return counts._replace(
            values=out, indices=counts.indices.copy() if copy_indices else counts.indices
        )
