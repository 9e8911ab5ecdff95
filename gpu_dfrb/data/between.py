"""Values between items, as users hold them: a graph's weights, or distances."""

import math
import os
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from dfrb_kernels.problem import MAX_ITEMS
from gpu_dfrb.data.devices import to_host
from gpu_dfrb.data.encoding import library_of
from gpu_dfrb.data.ids import index_of
from gpu_dfrb.data.keys import Items, Key, Origin, key_of_index
from gpu_dfrb.data.matrices import Matrix, as_matrix, in_kernel_type
from gpu_dfrb.data.square_tables import in_row_order
from gpu_dfrb.errors import InputError, on_command_line, option


@dataclass(frozen=True, eq=False)
class Between:
    name: str
    values: Any
    """On the host: a square CSR array or NumPy array, or each row's later columns in one vector."""
    n_items: int
    keys: tuple[Key, ...] = ()
    first_number: int = 0
    """What its messages call the first row and column."""
    remarks: tuple[str, ...] = ()
    origin: Origin | None = None
    pair: str | None = None
    is_directed: bool | None = None
    """Set if its form says so."""
    is_out_of_order: bool = False
    """Whether its items are numbered, and listed in another order."""

    def __repr__(self) -> str:
        return f"<Values between the {self.n_items:,} items of {self.name!r}>"

    @property
    def items(self) -> Items:
        return Items(self.name, self.n_items, self.keys, self.origin, self.pair)

    def place(self, row: int, column: int) -> str:
        if self.items.ids is None:
            return f"row {row + self.first_number}, column {column + self.first_number}"
        return f"row {self.items.describe(row)}, column {self.items.describe(column)}"

    def invalid(self, value: float, row: int, column: int, what: str) -> InputError:
        return InputError(
            f"{self.name} has {value} at {self.place(row, column)}. "
            f"Every {what} must be finite and not negative."
        )


def as_square(data: Any, name: str, in_anndata: str) -> Between:
    """``in_anndata`` is the entry of an AnnData's ``obsp`` to take."""
    if isinstance(data, Between):
        return data
    if isinstance(data, str | os.PathLike):
        raise InputError(f"{name} is a path. Pass read_{name}(path).")
    if hasattr(type(data), "obs_names"):
        if in_anndata not in data.obsp:
            raise InputError(
                f"The AnnData in {name} has no obsp[{in_anndata!r}]. Compute its neighbours, or "
                f"pass one of its entries: {', '.join(data.obsp) or 'it has none'}."
            )
        found = as_square(data.obsp[in_anndata], name, in_anndata)
        return replace(found, keys=(key_of_index(data.obs_names),))
    columns = data.columns if library_of(data) == "pandas" and data.ndim == 2 else None
    matrix = as_matrix(_on_host(data), name)
    if (n_items := matrix.csr.n_rows) != matrix.csr.n_columns:
        advice = ""
        if matrix.origin and abs(n_items - matrix.csr.n_columns) == 1:
            prefix = f"{name}_" if on_command_line.get() else ""
            ways = option(f"{prefix}header", True), option(f"{prefix}id_column", "column 1")
            advice = f" If its ids are numbers, pass {' or '.join(ways)}."
        raise InputError(
            f"{matrix.name} is {n_items:,} x {matrix.csr.n_columns:,}, and must be square, with a "
            "row and a column for each item. Features are a matrix to score on, and edges go in a "
            f"list of tuples, a frame or a table.{advice}"
        )
    names = matrix.column_names if columns is None else columns
    keys, values = in_row_order(matrix, _values_of(matrix), names)
    origin = matrix.origin and matrix.origin._replace(features="as many columns")
    return Between(matrix.name, values, n_items, keys, matrix.first_number, matrix.remarks, origin)


def _on_host(data: Any) -> Any:
    return data.get() if library_of(data) == "cupyx" else to_host(data)


def _values_of(matrix: Matrix) -> Any:
    """Without a copy, whatever the width of its indices."""
    csr = matrix.csr
    if csr.is_dense:
        return matrix.rebuild(csr)
    from scipy.sparse import csr_array

    index_type = csr.indices.dtype if len(csr.values) <= MAX_ITEMS else np.int64
    return csr_array((csr.values, csr.indices, csr.indptr.astype(index_type)), (csr.n_rows,) * 2)


def as_distances(data: Any, name: str) -> Between:
    if library_of(data) == "skbio":
        return replace(as_distances(data.data, name), keys=(key_of_index(index_of(data.ids)),))
    is_vector = getattr(data, "ndim", None) == 1 or (
        isinstance(data, list | tuple) and data and not np.ndim(data[0])
    )
    return (
        _condensed(np.asarray(to_host(data)), name)
        if is_vector
        else as_square(data, name, "distances")
    )


def _condensed(values: Any, name: str) -> Between:
    n_items = (1 + math.isqrt(1 + 8 * len(values))) // 2
    if n_items * (n_items - 1) != 2 * len(values) or n_items < 2:
        raise InputError(
            f"{name} has {len(values):,} values, which is not one for each pair of some items. "
            "Give a square matrix, or the vector that SciPy's pdist returns."
        )
    return Between(name, np.ascontiguousarray(in_kernel_type(values, name)), n_items)


def checked_sparse(data: Between, what: str) -> Any:
    """As a CSR array whose rows ascend, with entries that share a place summed."""
    from scipy.sparse import csr_array

    matrix = csr_array(data.values)
    if not matrix.nnz:
        return matrix
    if not 0 <= matrix.indices.min() <= matrix.indices.max() < data.n_items:
        raise InputError(f"{data.name} is damaged: an entry lies outside its columns.")
    if not 0 <= matrix.data.min() <= matrix.data.max() < math.inf:
        entry = int((~np.isfinite(matrix.data) | (matrix.data < 0)).argmax())
        row = int(matrix.indptr.searchsorted(entry, "right")) - 1
        raise data.invalid(matrix.data[entry], row, int(matrix.indices[entry]), what)
    if not matrix.has_canonical_format:
        matrix = matrix.copy()
        if matrix.dtype.kind == "i":  # Their sums may outgrow it.
            matrix.data = matrix.data.astype(float)
        matrix.sum_duplicates()
    return matrix
