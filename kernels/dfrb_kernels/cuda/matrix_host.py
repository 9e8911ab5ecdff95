"""The host's side of matrix work."""

from collections.abc import Callable

import numpy as np

from dfrb_kernels.backend import Deal
from dfrb_kernels.cuda import centroid_sums, weighing
from dfrb_kernels.cuda.launching import WARP, Launcher, power_of_two
from dfrb_kernels.cuda.layout import cut_runs
from dfrb_kernels.matrices.storage import Csr, Strip, Survey
from dfrb_kernels.scalar.primitives import Array
from dfrb_kernels.scalar.term_weights import Tally, Weigher

_RUN_SLOTS = 256
_ENTRIES_PER_THREAD = 8
_COLUMN_COPIES = 16


class MatrixHost(Launcher):
    strip_columns = 64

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

    def strip_sums(self, strip: Strip, deal: Deal) -> Array:
        if deal.arranged is None:
            deal.arranged = self.upload(cut_runs(deal.cluster_sizes, _RUN_SLOTS))
        runs, count, width = deal.arranged, len(deal.members), len(strip.centre)
        sums = self.xp.zeros((count, len(deal.cluster_sizes), width))
        arguments = strip, deal.members, runs, sums
        self.launch_threads(centroid_sums.sum_strip, count * len(runs) * width, *arguments)
        return sums

    def squared_column_sums(self, columns: Csr, deal: Deal) -> Array:
        xp, device, count, n_clusters = (
            self.xp,
            self.device,
            len(deal.labels),
            len(deal.cluster_sizes),
        )
        squares = xp.zeros((n_clusters, count))
        if not len(columns.values):
            return squares.T
        labels = self.upload(deal.labels.T.astype(np.uint8 if n_clusters <= 256 else np.uint32))
        n_teams = max(1, min(columns.n_rows, device.resident_threads // count))
        n_active = min(centroid_sums.SHARED_SUMS // n_clusters // WARP * WARP, device.block_threads)
        if n_active >= min(3 * WARP, device.block_threads):
            arguments = columns, labels, n_teams, n_active, squares
            device.launch(
                centroid_sums.square_columns_near, -(-n_teams * count // n_active), *arguments
            )
        else:
            n_teams = max(1, min(n_teams, self.spare_bytes() // (16 * n_clusters * count)))
            arguments = columns, labels, n_teams, xp.empty((n_clusters, n_teams * count)), squares
            self.launch_threads(centroid_sums.square_columns_far, n_teams * count, *arguments)
        return squares.T

    def add_sparse_sums(self, rows: Csr, labels: Array, sums: Array) -> None:
        if len(rows.values):
            self.launch_threads(centroid_sums.add_sparse_sums, labels.size, rows, labels, sums)

    def dense_residuals(self, rows: Array, labels: Array, centroids: Array) -> Array:
        out, team = self.xp.zeros(labels.shape), power_of_two(min(rows.shape[1] // 16, 8))
        arguments = rows, labels, centroids, team, out
        self.launch_threads(centroid_sums.dense_residuals, labels.size * team, *arguments)
        return out

    def sparse_own_products(self, rows: Csr, labels: Array, centroids: Array) -> Array:
        out = self.xp.zeros(labels.shape)
        if len(rows.values):
            self.launch_threads(
                centroid_sums.sparse_own_products, out.size, rows, labels, centroids, out
            )
        return out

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
        sums, faults = xp.zeros(frequencies.shape), xp.zeros(2, np.int32)
        arguments = counts, team, tally, frequencies, sums, faults
        self.launch_threads(weighing.survey_rows, counts.n_rows * team, *arguments)
        valid, distinct = (self.download(faults) == 0).tolist()
        return Survey(valid, distinct, frequencies.sum(axis=0), sums.sum(axis=0))

    def weigh(self, counts: Csr, weigher: Weigher, copy_indices: bool) -> Csr:
        out, team = self.xp.empty(len(counts.values)), self._row_team(counts)
        self.launch_threads(weighing.weigh_rows, counts.n_rows * team, counts, team, weigher, out)
        return counts._replace(
            values=out, indices=counts.indices.copy() if copy_indices else counts.indices
        )
