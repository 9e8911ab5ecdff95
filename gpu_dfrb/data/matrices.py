"""Take a user's matrix as plain arrays, check it on a back end, and give one back."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from dfrb_kernels.backend import Backend
from dfrb_kernels.matrices.restructuring import dense_array, sum_duplicates, wrap_dense
from dfrb_kernels.matrices.storage import Csr, Survey
from dfrb_kernels.problem import MAX_ITEMS
from dfrb_kernels.scalar.term_weights import Tally, is_valid
from gpu_dfrb.data.devices import (
    adopt,
    array_module,
    beside,
    device_number,
    on_device,
    to_host,
)
from gpu_dfrb.data.encoding import is_frame, library_of
from gpu_dfrb.data.keys import Items, Key, Origin, key_of_index, refuse_id_columns
from gpu_dfrb.data.readings import Readings
from gpu_dfrb.errors import InputError

# Memory follows a matrix's sides as well as its entries, so a nearly empty one may not be vast.
ALWAYS_ALLOWED_SIDE, SIDE_PER_ENTRY = 2**26, 16


@dataclass(frozen=True, eq=False)
class Matrix:
    name: str
    csr: Csr
    rebuild: Callable[[Csr], Any]
    """Gives a matrix of this shape the type that the user passed."""
    keys: tuple[Key, ...] = ()
    first_number: int = 0
    """What its messages call the first row and column."""
    column_names: Sequence[str] | None = None
    remarks: tuple[str, ...] = ()
    origin: Origin | None = None
    readings: Readings | None = None
    """Set if its file can be read in other ways too."""
    pair: str | None = None
    column_numbers: Any = None
    """Each column's in the user's matrix, if empty ones were left out."""
    n_copied_bytes: int = 0
    """What it took to give the user's entries an order and type that kernels take."""

    def __repr__(self) -> str:
        return f"<Matrix {self.name!r}: {self.csr.n_rows:,} x {self.csr.n_columns:,}>"

    def to_array(self) -> Any:
        settled = as_matrix(self, self.name)
        return settled.rebuild(settled.csr)

    @property
    def items(self) -> Items:
        return Items(self.name, self.csr.n_rows, self.keys, self.origin, self.pair)

    @property
    def device(self) -> int | None:
        return device_number(self.csr.values) if on_device(self.csr.values) else None


def check_shape(name: str, shape: tuple[int, ...], n_entries: int) -> None:
    if len(shape) != 2 or 0 in shape:
        raise InputError(f"{name} has the shape {shape}. Give a matrix with a row for each item.")
    if max(shape) > min(MAX_ITEMS, max(ALWAYS_ALLOWED_SIDE, SIDE_PER_ENTRY * n_entries)):
        raise InputError(
            f"{name} claims {shape[0]:,} x {shape[1]:,} for {n_entries:,} entries. A side may "
            f"be at most {MAX_ITEMS:,}, and past {ALWAYS_ALLOWED_SIDE:,} at most {SIDE_PER_ENTRY} "
            "times the entries. Drop the empty rows and columns."
        )


def as_matrix(data: Any, name: str) -> Matrix:
    """Shares the user's arrays where it can, and never writes to them."""
    if isinstance(data, Matrix):
        return data.readings.alone() if data.readings else data
    if hasattr(type(data), "obs_names"):
        return _from_anndata(data, name)
    if is_frame(data):
        refuse_id_columns(data, name, "a feature")
    values = getattr(data, "data", None) if hasattr(data, "tocsr") else data
    with beside(values):
        return _as_matrix(data, name)


def _as_matrix(data: Any, name: str) -> Matrix:
    if library_of(data) == "pandas" and hasattr(data, "sparse") and data.ndim == 2:
        if all(kind.fill_value == 0 for kind in data.dtypes):
            return replace(_from_sparse(data.sparse.to_coo(), name), keys=_keys_of(data))
        data = data.sparse.to_dense()
    if hasattr(data, "tocsr"):
        return _from_sparse(data, name)
    try:
        array = adopt(_unlisted(data))
        if isinstance(array, np.ma.MaskedArray):
            array = np.ma.filled(array.astype(float), np.nan)
        array = np.asarray(array) if isinstance(array, np.ndarray) else array
        array = array.astype(float) if array.dtype == object else array
    except (TypeError, ValueError) as error:
        raise InputError(f"{name} is not a matrix of numbers ({error}).") from None
    check_shape(name, array.shape, array.size)
    csr = wrap_dense(array_module(array), in_kernel_type(array, name))
    return Matrix(name, csr, dense_array, _keys_of(data), n_copied_bytes=_copied(csr.values, array))


def _copied(values: Any, given: Any) -> int:
    return 0 if on_device(values) or np.may_share_memory(values, given) else values.nbytes


def _keys_of(data: Any) -> tuple[Key, ...]:
    has_index = library_of(data) == "pandas" and hasattr(data, "index")
    return (key_of_index(data.index),) if has_index else ()


def _from_anndata(data: Any, name: str) -> Matrix:
    if data.X is None:
        raise InputError(f"The AnnData in {name} has no X. Pass one of its layers or obsm entries.")
    values = data.X.to_memory() if hasattr(data.X, "to_memory") else data.X
    return replace(as_matrix(values, name), keys=(key_of_index(data.obs_names),))


def _unlisted(data: Any) -> Any:
    """A column whose cells are vectors, as rows. Anything else as it is."""
    if library_of(data) == "polars":
        data = data.to_arrow()
    if library_of(data) == "pyarrow":
        from gpu_dfrb.data import arrow

        return np.column_stack([arrow.rows(one) for one in getattr(data, "columns", [data])])
    is_column = library_of(data) == "pandas" and data.ndim == 1 and len(data)
    return np.stack(data.to_numpy()) if is_column and np.ndim(data.to_numpy()[0]) else data


def in_kernel_type(values: Any, name: str) -> Any:
    """Kernels are compiled for each type they meet, so the narrow ones are widened."""
    if values.dtype.kind not in "biuf":
        raise InputError(f"{name} holds {values.dtype}, not real numbers. Vectorise text first.")
    if values.dtype in (np.int32, np.int64, np.float32, np.float64):
        return values
    return values.astype(np.float32 if values.dtype.itemsize <= 2 else np.float64, order="C")


def _from_sparse(data: Any, name: str) -> Matrix:
    check_shape(name, data.shape, data.nnz)
    if getattr(data, "format", "") == "coo" and data.dtype.kind in "iu" and data.dtype.itemsize < 8:
        # Entries that share a place are summed in their own type, which they may outgrow.
        data = type(data)((data.data.astype(np.float64), (data.row, data.col)), shape=data.shape)
    rows = data.tocsr()
    xp, indptr = array_module(rows.data), rows.indptr.astype(np.int64)
    n_entries = int(indptr[-1])
    if int(indptr[0]) or n_entries > len(rows.indices) or bool((xp.diff(indptr) < 0).any()):
        raise InputError(f"{name} is damaged: its row starts do not ascend within its entries.")
    values, indices = in_kernel_type(rows.data[:n_entries], name), rows.indices[:n_entries]
    if not n_entries:  # Kernels take no empty arrays: store one zero.
        values, indices = xp.zeros(1), xp.zeros(1, np.int32)
        indptr[1:] = 1

    def rebuild(csr: Csr) -> Any:
        # scikit-learn refuses 64-bit indices.
        index_type = np.int32 if len(csr.values) <= MAX_ITEMS else np.int64
        places = (array.astype(index_type, copy=False) for array in (csr.indices, csr.indptr))
        return type(rows)((csr.values, *places), shape=rows.shape)

    csr = Csr(xp.ascontiguousarray(values), xp.ascontiguousarray(indices), indptr, rows.shape[1])
    n_copied = _copied(csr.values, rows.data)
    if rows is not data:
        n_copied += rows.data.nbytes + indices.nbytes
    return Matrix(name, csr, rebuild, n_copied_bytes=n_copied)


def narrowed(matrix: Matrix) -> Matrix:
    """Without its empty columns, if they are so many that memory would follow them."""
    csr = matrix.csr
    if csr.is_dense or matrix.device is not None or csr.n_columns < 2**16 + 4 * len(csr.values):
        return matrix
    used, indices = np.unique(csr.indices, return_inverse=True)
    if used[0] < 0 or used[-1] >= csr.n_columns:
        return matrix  # It will be refused.

    def rebuild(narrow: Csr) -> Any:
        wide = narrow._replace(indices=used[narrow.indices], n_columns=csr.n_columns)
        return matrix.rebuild(wide)

    narrow = csr._replace(indices=indices.astype(np.int32), n_columns=len(used))
    return replace(matrix, csr=narrow, rebuild=rebuild, column_numbers=used)


def move(csr: Csr, backend: Backend) -> Csr:
    if backend.xp is np:
        csr = Csr._make(map(to_host, csr))
    return backend.upload_fields(csr)


def move_back(csr: Csr, origin: Matrix) -> Any:
    """As the user's kind of matrix, where the user's matrix is."""
    with beside(origin.csr.values) as device:
        values, indices, indptr = map(device.upload if device else to_host, csr[:3])
        return origin.rebuild(csr._replace(values=values, indices=indices, indptr=indptr))


def surveyed(matrix: Matrix, csr: Csr, backend: Backend, tally: Tally) -> tuple[Csr, Survey]:
    """Refuse invalid entries, and sum those that share a place."""
    survey = backend.survey(csr, tally)
    if not survey.valid:
        raise fault_in(matrix, csr, tally)
    if not survey.distinct:
        csr = sum_duplicates(backend, csr)
        survey = backend.survey(csr, tally)
    return csr, survey


def fault_in(matrix: Matrix, csr: Csr, tally: Tally, rows: Any = None) -> InputError:
    """``rows`` numbers those of ``csr`` in the matrix, if it has only some."""
    values, indices, indptr = map(to_host, csr[:3])
    bad = ~is_valid(values.astype(float), tally)
    if not csr.is_dense:
        bad |= (indices < 0) | (indices >= csr.n_columns)
    entry = int(bad.argmax())
    row = int(indptr.searchsorted(entry, "right")) - 1
    column = entry - indptr[row] if csr.is_dense else indices[entry]
    value = values[entry].item()
    if not 0 <= column < csr.n_columns:
        problem = f"the matrix has {csr.n_columns:,} columns. Save or build it again"
    elif not np.isfinite(value):
        problem = "NaN and inf cannot be scored. Fill it in or leave the row out"
    elif value < 0:
        problem = "a count cannot be negative. Give raw counts, or score it with no weighting"
    else:
        problem = "alt_log is undefined between 0 and 1. Use the local weight 'log'"
    if matrix.column_numbers is not None:
        column = matrix.column_numbers[column]
    if rows is not None:
        row = rows[row]
    first = matrix.first_number
    return InputError(
        f"{matrix.name} has {value} in row {row + first}, column {column + first} "
        f"(counting from {first}): {problem}."
    )
