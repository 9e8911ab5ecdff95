"""A matrix's rows as points, ready for sums over clusters in float64.

Points are either shifted to lie near the origin, which changes no distance but keeps sums of
squares from cancelling, or scaled to unit length. The matrix stays at its ``home``: the back end
itself, or the host if it does not fit on the device. Blocks are uploaded as they are used.
"""

import threading
from abc import ABC, abstractmethod
from collections.abc import Iterator
from typing import Any

import numpy as np

from dfrb_kernels import interruption
from dfrb_kernels.backend import Backend, Deal
from dfrb_kernels.matrices.restructuring import dense_array, from_entries, keep_rows, row_ranges
from dfrb_kernels.matrices.storage import Csr, Strip
from dfrb_kernels.scalar.distances import EXPANSION_NOISE
from dfrb_kernels.scalar.primitives import Array

_CENTRE_ROWS, _CENTRE_ENTRIES = 1024, 2**15
# Points lie far out if their squared mean is this many times their variance. Nearer, sums that are
# not shifted first lose at most 8 of their 52 bits.
_FAR = 256
_TIGHT = 1e-6
# Past these, the exact spread would cost more than thousands of shuffles.
MOST_SPARSE_PRODUCTS, MOST_DENSE_SIDE = 2**32, 2**13


class Points(ABC):
    square_norms: Array
    """Of each point, on the back end."""
    mean: Array
    """Of shifted points. Scaled ones have no use for it."""

    def __init__(self, backend: Backend, home: Backend, matrix: Csr) -> None:
        self.backend, self.home, self.matrix = backend, home, matrix
        self.n_items, self.n_columns = matrix.n_rows, matrix.n_columns

    @abstractmethod
    def squared_sums(self, deal: Deal) -> Array:
        """[shuffle, cluster]: the squared length of the sum of a cluster's points."""

    def quick_squared_sums(self, deal: Deal, directions: "Points | None") -> list[Array]:
        """Those of shifted points, then of any ``directions``, in one pass where that can be."""
        return [one.squared_sums(deal) for one in (self, directions) if one is not None]

    @abstractmethod
    def sums(self, deal: Deal) -> Array:
        """[shuffle, cluster, column]."""

    @abstractmethod
    def residuals(self, deal: Deal, centroids: Array) -> Array:
        """[shuffle, item]: the squared distance to the item's own centroid."""

    @abstractmethod
    def products(self, vectors: Array) -> Iterator[tuple[slice, Array]]:
        """Blocks of items, and their dot products with some vectors, as [vector, item]."""

    def fill_products(self, vectors: Array, out: Array) -> None:
        """Those as [item, vector]. Dense points also take an ``out`` for the last items alone."""
        for rows, products in self.products(vectors):
            out[rows] = products.T

    @abstractmethod
    def dense_rows(self, start: int, end: int) -> Array: ...

    @abstractmethod
    def second_moments(self) -> tuple[float, Array] | None:
        """The sum of the squares of all shifted points' products, and each one's with the mean."""


def as_points(backend: Backend, stored: "Stored", unit: bool) -> Points:
    if stored.matrix.is_dense:
        return _DensePoints(backend, stored.home, stored.matrix, unit)
    return _SparsePoints(backend, stored, unit)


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


def _inverse_lengths(backend: Backend, square_norms: Array) -> Array:
    return 1.0 / backend.xp.sqrt(backend.xp.where(square_norms > 0, square_norms, np.inf))


class _DensePoints(Points):
    """The caller's matrix is never copied: blocks are shifted and scaled as they are read."""

    def __init__(self, backend: Backend, home: Backend, matrix: Csr, unit: bool) -> None:
        super().__init__(backend, home, matrix)
        xp, self._values = backend.xp, dense_array(matrix)
        self._centre, self._scales = xp.zeros(self.n_columns), xp.ones(self.n_items)
        self._scaled = False
        if not unit:  # Any point amid the data will do.
            n_rows = min(_CENTRE_ROWS, 4 + _CENTRE_ENTRIES // self.n_columns)
            sample = home.as_float64(self._values[:: -(-self.n_items // n_rows)])
            self._centre = backend.upload(sample[0] + (sample - sample[0]).mean(axis=0))
        self.square_norms, total = self._moments()
        self.mean = total / self.n_items
        if unit:
            self._scales, self._scaled = _inverse_lengths(backend, self.square_norms), True
            self.square_norms = (self.square_norms > 0).astype(np.float64)

    def _moments(self) -> tuple[Array, Array]:
        backend = self.backend
        if found := backend.row_moments(self._values, self._centre):
            return found
        square_norms, total = backend.xp.empty(self.n_items), backend.xp.zeros(self.n_columns)
        for rows, block in self._blocks(0):
            square_norms[rows] = backend.square_sums(block)
            total += block.sum(axis=0)
        return square_norms, total

    def dense_rows(self, start: int, end: int) -> Array:
        block = self.backend.as_float64(self.backend.upload(self._values[start:end]), copy=True)
        block -= self._centre
        if self._scaled:
            block *= self._scales[start:end, None]
        return block

    def _blocks(
        self, n_outputs: int, n_joined: int = 1, first: int = 0
    ) -> Iterator[tuple[slice, Array]]:
        size = min(n_joined * self.backend.block_size, self.backend.spare_bytes() // 32)
        step = max(1, size // max(self.n_columns, n_outputs // 8))
        for start in range(first, self.n_items, step):
            interruption.check()
            yield slice(start, start + step), self.dense_rows(start, start + step)

    def _strips(self) -> Iterator[tuple[slice, Strip]]:
        backend, step = self.backend, self.backend.strip_columns
        if self.home is not backend:
            step = max(1, min(step, backend.spare_bytes() // (8 * self.n_items)))
        for start in range(0, self.n_columns, step):
            interruption.check()
            columns = slice(start, start + step)
            strip = Strip(self._values, start, self._centre[columns], self._scales)
            if self.home is not backend:
                strip = strip._replace(values=backend.upload(self._values[:, columns]), start=0)
            yield columns, strip

    def squared_sums(self, deal: Deal) -> Array:
        whole = Strip(self._values, 0, self._centre, self._scales)
        if (
            self.home is self.backend
            and (squares := self.backend.squared_row_sums(whole, deal)) is not None
        ):
            return squares
        parts = (self.backend.strip_sums(strip, deal) for _, strip in self._strips())
        return sum(map(self.backend.square_sums, parts))

    def quick_squared_sums(self, deal: Deal, directions: Points | None) -> list[Array]:
        backend, spread = self.backend, float(self.square_norms.mean())
        if self.home is not backend or float(backend.square_sums(self._centre)) > _FAR * spread:
            return super().quick_squared_sums(deal, directions)
        scales = directions._scales if isinstance(directions, _DensePoints) else None
        squares: Array = 0.0
        for _, strip in self._strips():
            if (sums := backend.unshifted_sums(strip, deal, scales)) is None:
                return super().quick_squared_sums(deal, directions)
            sums[0] -= deal.cluster_sizes[:, None] * strip.centre
            squares += np.stack([backend.square_sums(one) for one in sums])
        return list(squares)

    def sums(self, deal: Deal) -> Array:
        sums = self.backend.xp.empty((len(deal.labels), len(deal.cluster_sizes), self.n_columns))
        for columns, strip in self._strips():
            sums[:, :, columns] = self.backend.strip_sums(strip, deal)
        return sums

    def residuals(self, deal: Deal, centroids: Array) -> Array:
        backend = self.backend
        squares = backend.xp.empty(deal.labels.shape)
        for rows, block in self._blocks(0):
            labels = backend.upload(deal.labels[:, rows])
            squares[:, rows] = backend.dense_residuals(block, labels, centroids)
        return backend.xp.where(squares > EXPANSION_NOISE**2 * self.square_norms, squares, 0.0)

    def products(self, vectors: Array) -> Iterator[tuple[slice, Array]]:
        return ((rows, vectors @ block.T) for rows, block in self._blocks(len(vectors)))

    def fill_products(self, vectors: Array, out: Array) -> None:
        first = self.n_items - len(out)
        for rows, block in self._blocks(0, first=first):
            self.backend.xp.matmul(block, vectors.T, out=out[rows.start - first :][: len(block)])

    def second_moments(self) -> tuple[float, Array] | None:
        xp, n_columns = self.backend.xp, self.n_columns
        if min(n_columns, self.n_items) > MOST_DENSE_SIDE:
            return None
        if n_columns > self.n_items:  # XX' is then the smaller of two with the same squares.
            products = (one for _, block in self._blocks(0) for _, one in self.products(block))
            along_mean = xp.concatenate([one[0] for _, one in self.products(self.mean[None])])
            return sum(float((one * one).sum()) for one in products), along_mean
        gram, along_mean = xp.zeros((n_columns, n_columns)), xp.empty(self.n_items)
        for rows, block in self._blocks(0, 12):
            gram += block.T @ block
            along_mean[rows] = (block @ self.mean[:, None])[:, 0]
        return float((gram * gram).sum()), along_mean


def _n_products(rows: Any) -> float:
    """Of a sparse matrix's transpose with it."""
    return float(np.square(np.diff(rows.indptr), dtype=float).sum())


class _SparsePoints(Points):
    """Blocks are widened and scaled as they are read, so the transpose is the only copy."""

    def __init__(self, backend: Backend, stored: Stored, unit: bool) -> None:
        super().__init__(backend, stored.home, stored.matrix)
        self._scales: Array | None = None
        self._stored = stored
        self.square_norms, self.mean, mean_squares = self._moments(not unit)
        if unit:
            self._scales = _inverse_lengths(backend, self.square_norms)
            self.square_norms = (self.square_norms > 0).astype(np.float64)
        elif len(far := backend.xp.flatnonzero(self.mean**2 * (1 + 1 / _FAR) > mean_squares)):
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
        if _n_products(right) > MOST_SPARSE_PRODUCTS:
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
