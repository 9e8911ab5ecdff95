"""A sparse matrix's rows as points."""

import threading
from collections.abc import Iterator
from typing import Any

import numpy as np

from dfrb_kernels import interruption
from dfrb_kernels.backend import Backend, Deal
from dfrb_kernels.matrices.points import FAR, Points, inverse_lengths
from dfrb_kernels.matrices.restructuring import from_entries, keep_rows, row_ranges
from dfrb_kernels.matrices.storage import Csr
from dfrb_kernels.scalar.distances import EXPANSION_NOISE
from dfrb_kernels.scalar.primitives import Array

_TIGHT = 1e-6
# Past this, the exact spread would cost more than thousands of shuffles.
_MOST_PRODUCTS = 2**32


class Stored:
    """A matrix at its home. Shifted and scaled points share its one transpose where they can."""

    def __init__(self, home: Backend, matrix: Csr) -> None:
        self.home, self.matrix, self._lock = home, matrix, threading.Lock()
        self._transposed: Csr | None = None

    @property
    def transposed(self) -> Csr:
        with self._lock:  # Or each thread would make its own.
            if self._transposed is None:
                self._transposed = self.home.transpose(self.matrix)
            return self._transposed


def _n_products(rows: Any) -> float:
    """Of a sparse matrix's transpose with it."""
    return float(np.square(np.diff(rows.indptr), dtype=float).sum())


class SparsePoints(Points):
    """Blocks are widened and scaled as they are read, so the transpose is the only copy."""

    def __init__(self, backend: Backend, stored: Stored, unit: bool) -> None:
        super().__init__(backend, stored.home, stored.matrix)
        self._scales: Array | None = None
        self._stored = stored
        self.square_norms, self.mean, mean_squares = self._moments(not unit)
        if unit:
            self._scales = inverse_lengths(backend, self.square_norms)
            self.square_norms = (self.square_norms > 0).astype(np.float64)
        elif len(far := backend.xp.flatnonzero(self.mean**2 * (1 + 1 / FAR) > mean_squares)):
            far, means = (self.home.upload(backend.download(one)) for one in (far, self.mean))
            self.matrix = self._near_origin(far, means)
            self._stored = Stored(self.home, self.matrix)
            self.square_norms, self.mean, _ = self._moments(True)

    def _moments(self, of_columns: bool) -> tuple[Array, Array, Array]:
        """Each row's squared length, and if wanted each column's mean and mean square."""
        backend, xp, n_columns = self.backend, self.backend.xp, self.n_columns
        square_norms, (sums, squares) = xp.zeros(self.n_items), xp.zeros((2, n_columns))
        for rows, block in self._row_blocks(self.n_items):
            squared = block.values * block.values
            square_norms[rows] = backend.sum_by(backend.row_numbers(block), squared, block.n_rows)
            if of_columns:
                sums += backend.sum_by(block.indices, block.values, n_columns)
                squares += backend.sum_by(block.indices, squared, n_columns)
        return square_norms, sums / self.n_items, squares / self.n_items

    def _near_origin(self, far: Array, means: Array) -> Csr:
        """Only a nearly full column can lie far out, so filling those in costs little."""
        xp, matrix, n_items = self.home.xp, self.matrix, self.n_items
        added = xp.arange(n_items * len(far))
        return from_entries(
            self.home,
            xp.concatenate([self.home.row_numbers(matrix), added // len(far)]),
            xp.concatenate([matrix.indices, far[added % len(far)]]),
            xp.concatenate([matrix.values, -means[far][added % len(far)]]),
            matrix,
        )

    def _blocks(
        self, matrix: Csr, most_rows: int, n_joined: int = 4
    ) -> Iterator[tuple[slice, Csr]]:
        most_entries = min(n_joined * self.backend.block_size, self.backend.spare_bytes() // 64)
        for start, end in row_ranges(self.home, matrix, most_entries, most_rows):
            interruption.check()
            yield slice(start, end), self._read(matrix, start, end)

    def _read(self, matrix: Csr, start: int, end: int) -> Csr:
        block = self.backend.upload_fields(matrix.rows(start, end))
        return block._replace(values=self.backend.as_float64(block.values))

    def _scaled(self, block: Csr, rows: slice | Array) -> Csr:
        """``rows`` picks the block's among the items."""
        if self._scales is None:
            return block
        scales = self._scales[rows][self.backend.row_numbers(block)]
        return block._replace(values=block.values * scales)

    def _row_blocks(self, most_rows: int) -> Iterator[tuple[slice, Csr]]:
        for rows, block in self._blocks(self.matrix, most_rows):
            yield rows, self._scaled(block, rows)

    def _column_blocks(self) -> Iterator[tuple[slice, Csr]]:
        """Large ones, since each is matched with every item's labels."""
        for columns, block in self._blocks(self._stored.transposed, self.n_columns, 32):
            if self._scales is not None:
                block = block._replace(values=block.values * self._scales.take(block.indices))
            yield columns, block

    def squared_sums(self, deal: Deal) -> Array:
        blocks = self._column_blocks()
        return sum(self.backend.squared_column_sums(block, deal) for _, block in blocks)

    def sums(self, deal: Deal) -> Array:
        sums = self.backend.xp.zeros((len(deal.labels), len(deal.cluster_sizes), self.n_columns))
        if self.backend.sums_by_column:
            for columns, block in self._column_blocks():
                self.backend.add_sparse_sums(block, deal.labels, sums[:, :, columns])
        else:
            for rows, block in self._row_blocks(self.n_items):
                self.backend.add_sparse_sums(block, self.backend.upload(deal.labels[:, rows]), sums)
        return sums

    def residuals(self, deal: Deal, centroids: Array) -> Array:
        backend, xp = self.backend, self.backend.xp
        own = xp.take_along_axis(backend.square_sums(centroids), deal.labels, axis=1)
        terms = self.square_norms + own
        squares = terms.copy()
        for rows, block in self._row_blocks(self.n_items):
            labels = backend.upload(deal.labels[:, rows])
            squares[:, rows] -= 2 * backend.sparse_own_products(block, labels, centroids)
        alone = backend.upload(deal.cluster_sizes == 1)[deal.labels]
        doubtful = (squares < _TIGHT * terms) & ~alone
        for shuffle in np.flatnonzero(backend.download(doubtful.any(axis=1))).tolist():
            rows, part = doubtful[shuffle], slice(shuffle, shuffle + 1)
            squares[shuffle, rows] = self._direct_residuals(
                rows, deal.labels[part, rows], centroids[part]
            )
        return xp.where((squares > EXPANSION_NOISE**2 * terms) & ~alone, squares, 0.0)

    def _direct_residuals(self, chosen: Array, labels: Array, centroids: Array) -> Array:
        """Over every column, for rows so near their centroid that the expansion has cancelled."""
        backend, squares = self.backend, []
        rows = keep_rows(self.home, self.matrix, backend.download(chosen))
        numbers = backend.xp.flatnonzero(chosen)
        for part, block in self._blocks(rows, max(1, backend.block_size // self.n_columns)):
            own, block = backend.upload(labels[:, part]), self._scaled(block, numbers[part])
            squares.append(backend.dense_residuals(self._densified(block), own, centroids)[0])
        return backend.xp.concatenate(squares)

    def products(self, vectors: Array) -> Iterator[tuple[slice, Array]]:
        multiply = self.backend.multiplier(vectors)
        size = min(8 * self.backend.block_size, self.backend.spare_bytes() // 32)
        for rows, block in self._row_blocks(max(1, size // len(vectors))):
            yield rows, multiply(block).T

    def dense_rows(self, start: int, end: int) -> Array:
        return self._densified(self._scaled(self._read(self.matrix, start, end), slice(start, end)))

    def second_moments(self) -> tuple[float, Array] | None:
        """SciPy multiplies, on the host."""
        from scipy.sparse import csr_array

        arrays = tuple(map(self.home.download, self.matrix[:3]))
        rows = csr_array(arrays, (self.n_items, self.n_columns), dtype=np.float64)
        sides = [(rows, rows.T.tocsr())]
        left, right = min([*sides, sides[0][::-1]], key=lambda pair: _n_products(pair[1]))
        if _n_products(right) > _MOST_PRODUCTS:
            return None
        total, step = 0.0, max(1, 2**22 // right.shape[1])
        for start in range(0, left.shape[0], step):
            interruption.check()
            products = (left[start : start + step] @ right).data
            total += float(products @ products)
        return total, self.backend.upload(rows @ self.backend.download(self.mean))

    def _densified(self, block: Csr) -> Array:
        dense = self.backend.xp.zeros((block.n_rows, self.n_columns))
        dense[self.backend.row_numbers(block), block.indices] = block.values
        return dense
