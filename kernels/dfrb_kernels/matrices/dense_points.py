"""A dense matrix's rows as points."""

from collections.abc import Iterator

import numpy as np

from dfrb_kernels import interruption
from dfrb_kernels.backend import Backend, Deal
from dfrb_kernels.matrices.points import FAR, Points, inverse_lengths
from dfrb_kernels.matrices.restructuring import dense_array
from dfrb_kernels.matrices.storage import Csr, Strip
from dfrb_kernels.scalar.distances import EXPANSION_NOISE
from dfrb_kernels.scalar.primitives import Array

_CENTRE_ROWS, _CENTRE_ENTRIES = 1024, 2**15
# Past this, the exact spread would cost more than thousands of shuffles.
_MOST_SIDE = 2**13


class DensePoints(Points):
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
            self._scales, self._scaled = inverse_lengths(backend, self.square_norms), True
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
        if self.home is not backend or float(backend.square_sums(self._centre)) > FAR * spread:
            return super().quick_squared_sums(deal, directions)
        scales = directions._scales if isinstance(directions, DensePoints) else None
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
        if min(n_columns, self.n_items) > _MOST_SIDE:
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
