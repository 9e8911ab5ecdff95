"""Matrices as plain arrays, which kernels can take on the host and on a device alike."""

from typing import NamedTuple

from dfrb_kernels.scalar.primitives import Array


class Csr(NamedTuple):
    """Compressed rows. A dense matrix stores every entry and leaves ``indices`` unused."""

    values: Array
    indices: Array
    indptr: Array
    """int64."""
    n_columns: int
    is_dense: bool = False

    @property
    def n_rows(self) -> int:
        return len(self.indptr) - 1

    @property
    def n_bytes(self) -> int:
        """Once its values are float64."""
        return 8 * len(self.values) + self.indices.nbytes + self.indptr.nbytes

    def rows(self, start: int, end: int) -> "Csr":
        if (start, end) == (0, self.n_rows):
            return self
        indptr = self.indptr[start : end + 1]
        first, last = int(indptr[0]), int(indptr[-1])
        indices = self.indices if self.is_dense else self.indices[first:last]
        return self._replace(values=self.values[first:last], indices=indices, indptr=indptr - first)


class Strip(NamedTuple):
    """Stands for ``(values[:, start:start + len(centre)] - centre) * scales[:, None]``."""

    values: Array
    start: int
    centre: Array
    scales: Array


class Survey(NamedTuple):
    valid: bool
    """Every value is allowed and every column exists."""
    distinct: bool
    """False if a row may store a column twice."""
    frequencies: Array
    """For each column, the rows in which it is positive."""
    sums: Array


EVERY, UPPER, DENSE = range(3)


class Pairs(NamedTuple):
    """Some rows of values between items. Row r has ``values[starts[r]:ends[r]]``."""

    values: Array
    indices: Array
    starts: Array
    ends: Array
    first_row: int
    layout: int
    """EVERY entry counts; or the UPPER ones, from the diagonal on, where ``indices`` ascend; or a
    row is DENSE, and has each later item in turn."""
