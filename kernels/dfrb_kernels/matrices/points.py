"""A matrix's rows as points, ready for sums over clusters in float64.

Points are either shifted to lie near the origin, which changes no distance but keeps sums of
squares from cancelling, or scaled to unit length. The matrix stays at its ``home``: the back end
itself, or the host if it does not fit on the device. Blocks are uploaded as they are used.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterator

import numpy as np

from dfrb_kernels.backend import Backend, Deal
from dfrb_kernels.matrices.storage import Csr
from dfrb_kernels.scalar.primitives import Array

# Points lie far out if their squared mean is this many times their variance. Nearer, sums that are
# not shifted first lose at most 8 of their 52 bits.
FAR = 256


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


def inverse_lengths(backend: Backend, square_norms: Array) -> Array:
    return 1.0 / backend.xp.sqrt(backend.xp.where(square_norms > 0, square_norms, np.inf))
