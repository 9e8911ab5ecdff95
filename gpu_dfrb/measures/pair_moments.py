"""The exact mean and variance of a sum over pairs of items, when the items are shuffled.

The sum is of ``A[shuffled i, shuffled j] * B[i, j]`` over all i other than j (Mantel 1967). A holds
the data, and B what the clusters make of each pair.
"""

from typing import Any, NamedTuple, Self

import numpy as np

from dfrb_kernels.problem import Floats, Ints


class PairSums(NamedTuple):
    """Of a square matrix, leaving out its diagonal. Fields may be arrays, for many at once."""

    total: Any
    squares: Any
    mutual: Any
    """Of each entry times the one across the diagonal."""
    row_squares: Any
    """Of the squares of the rows' sums."""
    column_squares: Any
    crossed: Any
    """Of each row's sum times its column's."""

    @classmethod
    def of(cls, rows: Floats, columns: Floats, squares: float, mutual: float) -> Self:
        return cls(rows.sum(), squares, mutual, rows @ rows, columns @ columns, rows @ columns)

    @classmethod
    def within_clusters(cls, sizes: Ints, weights: Any = 1.0) -> Self:
        """A pair in one cluster has that cluster's weight."""
        rows = weights * (sizes - 1.0)
        squares, row_squares = sizes @ (weights * rows), sizes @ (rows * rows)
        return cls(sizes @ rows, squares, squares, row_squares, row_squares, row_squares)

    @classmethod
    def of_cells(cls, sizes: Ints) -> Self:
        """[cluster, cluster]: a pair counts if it leads from the one to the other."""
        same = np.eye(len(sizes))
        sources, targets = sizes[:, None] * 1.0, sizes[None] - same
        total = sources * targets
        rows, columns = total * targets, total * (sources - same)
        return cls(total, total, total * same, rows, columns, rows * same)

    def products(self, n_items: int) -> list[Any]:
        """Centred: of two entries, summed for each way in which two pairs can share items."""
        level = self.total**2 / n_items
        same, turned = (one - level / (n_items - 1) for one in (self.squares, self.mutual))
        sources, targets = self.row_squares - level - same, self.column_squares - level - same
        chains = self.crossed - level - turned
        apart = -(same + turned + sources + targets + 2 * chains)
        return [same, turned, sources, targets, chains, chains, apart]


def moments(n_items: int, data: PairSums, design: PairSums) -> tuple[Any, Any]:
    """The mean and the variance."""
    if n_items < 2:
        return 0.0 * design.total, 0.0 * design.total
    two, three, four = np.cumprod(n_items - np.arange(4.0))[1:]
    ways = (two, two, three, three, three, three, four)
    terms = zip(data.products(n_items), design.products(n_items), ways, strict=True)
    variance = sum(first * second / count for first, second, count in terms if count)
    is_rounding = variance <= 1e-13 * data.squares * design.squares / two
    return data.total * design.total / two, np.where(is_rounding, 0.0, variance)


def within_deviation(sizes: Ints, data: PairSums, weights: Any = 1.0) -> float:
    """Of the sum over pairs in one cluster."""
    design = PairSums.within_clusters(sizes, weights)
    return float(np.sqrt(moments(int(sizes.sum()), data, design)[1]))
