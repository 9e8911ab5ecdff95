"""Buffers and calls for sums over a matrix, and for term weights."""

from collections.abc import Callable
from itertools import pairwise
from typing import Any

import numpy as np

from dfrb_kernels import interruption
from dfrb_kernels.backend import Deal
from dfrb_kernels.cpu import (
    centroid_sums,
    weighing,
)
from dfrb_kernels.cpu.row_sums import ROWS_AHEAD
from dfrb_kernels.cpu.vectors import VECTOR, aligned_zeros
from dfrb_kernels.matrices.storage import Csr, Strip, Survey
from dfrb_kernels.parallel import in_parallel, split
from dfrb_kernels.reference import NumpyBackend
from dfrb_kernels.scalar.primitives import Array
from dfrb_kernels.scalar.term_weights import Tally, Weigher

_ENTRIES_PER_CALL = 2**20
_ENTRIES_PER_THREAD = 2**17
# Strips pay while their sums stay in cache, and enough shuffles share each packed tile.
_CLUSTERS_IN_CACHE, _SHUFFLES_PER_TILE = 400, 8


def _arranged(deal: Deal) -> tuple[Array, Array]:
    if deal.arranged is None:
        count, n_items = deal.labels.shape
        shape = count, -(-n_items // centroid_sums.TILE_ROWS), len(deal.cluster_sizes)
        order = np.zeros((count, n_items + ROWS_AHEAD), np.uint16)
        deal.arranged = order, np.zeros(shape, np.uint16)
        centroid_sums.sort_tiles(deal.labels, *deal.arranged)
    return deal.arranged


def _strip_of_sums(deal: Deal, width: int) -> Array:
    count, n_clusters = len(deal.labels), len(deal.cluster_sizes)
    return aligned_zeros(count * n_clusters * width).reshape(count, n_clusters, width)


def _tile_for(strip: Strip, kind: Any) -> Array:
    n_rows = min(centroid_sums.TILE_ROWS, len(strip.values))
    return aligned_zeros(n_rows * VECTOR, kind).reshape(-1, VECTOR)


class CpuMatrices(NumpyBackend):
    strip_columns = VECTOR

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
        square_norms, step = np.empty(len(values)), max(1, _ENTRIES_PER_CALL // len(centre))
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
