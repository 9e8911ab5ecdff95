"""Make one matrix from another."""

from typing import Any

import numpy as np

from dfrb_kernels.backend import Backend
from dfrb_kernels.matrices.storage import Csr
from dfrb_kernels.scalar.primitives import Array


def wrap_dense(xp: Any, array: Array) -> Csr:
    n_rows, n_columns = array.shape
    indptr = xp.arange(n_rows + 1, dtype=np.int64) * n_columns
    return Csr(
        xp.ascontiguousarray(array).reshape(-1), xp.zeros(1, np.int32), indptr, n_columns, True
    )


def dense_array(matrix: Csr) -> Array:
    return matrix.values.reshape(matrix.n_rows, matrix.n_columns)


def from_entries(backend: Backend, rows: Array, columns: Array, values: Array, like: Csr) -> Csr:
    """Sort the entries, and sum those that share a place."""
    xp = backend.xp
    keys, places = xp.unique(rows.astype(np.int64) * like.n_columns + columns, return_inverse=True)
    indptr = xp.searchsorted(keys, xp.arange(like.n_rows + 1, dtype=np.int64) * like.n_columns)
    sums = backend.sum_by(places, backend.as_float64(values), len(keys))
    indices = (keys % like.n_columns).astype(like.indices.dtype)
    return Csr(sums, indices, indptr.astype(np.int64), like.n_columns)


def sum_duplicates(backend: Backend, matrix: Csr) -> Csr:
    rows = backend.row_numbers(matrix)
    return from_entries(backend, rows, matrix.indices, matrix.values, matrix)


def keep_rows(backend: Backend, matrix: Csr, keep: Array) -> Csr:
    xp, keep = backend.xp, backend.upload(keep)
    if matrix.is_dense:
        return wrap_dense(xp, dense_array(matrix)[keep])
    entries, lengths = keep[backend.row_numbers(matrix)], xp.diff(matrix.indptr)[keep]
    indptr = xp.concatenate([xp.zeros(1, np.int64), xp.cumsum(lengths)])
    return Csr(matrix.values[entries], matrix.indices[entries], indptr, matrix.n_columns)


def row_ranges(
    backend: Backend, matrix: Csr, most_entries: int, most_rows: int
) -> list[tuple[int, int]]:
    """Cut into consecutive rows. A range passes ``most_entries`` only if it is one row."""
    indptr, ranges, start = backend.download(matrix.indptr), [], 0
    while start < matrix.n_rows:
        end = int(indptr.searchsorted(indptr[start] + most_entries, "right")) - 1
        end = max(min(end, start + most_rows), start + 1)
        ranges.append((start, end))
        start = end
    return ranges
