"""Take a user's matrix as plain arrays, check it on a back end, and give one back."""

from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import dataclass
from typing import Any

import numpy as np

from dfrb_kernels.backend import Backend
from dfrb_kernels.matrices.restructuring import dense_array, sum_duplicates, wrap_dense
from dfrb_kernels.matrices.storage import Csr, Survey
from dfrb_kernels.problem import MAX_ITEMS
from dfrb_kernels.scalar.term_weights import Tally, is_valid
from gpu_dfrb.errors import InputError
from gpu_dfrb.inputs.devices import (
    adopt,
    array_module,
    device_number,
    device_of,
    on_device,
    to_host,
)
from gpu_dfrb.inputs.encoding import library_of
from gpu_dfrb.inputs.ids import Ids

# Memory follows a matrix's sides as well as its entries, so a nearly empty one may not be vast.
ALWAYS_ALLOWED_SIDE, SIDE_PER_ENTRY = 2**26, 16


@dataclass(frozen=True, eq=False)
class Matrix:
    name: str
    csr: Csr
    rebuild: Callable[[Csr], Any]
    """Gives a matrix of this shape the type that the user passed."""
    ids: Ids | None = None
    first_number: int = 0
    """What its messages call the first row and column."""

    def __repr__(self) -> str:
        return f"<Matrix {self.name!r}: {self.csr.n_rows:,} x {self.csr.n_columns:,}>"

    def to_array(self) -> Any:
        return self.rebuild(self.csr)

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
        return data
    values = getattr(data, "data", None) if hasattr(data, "tocsr") else data
    with device_of(values).selected() if on_device(values) else nullcontext():
        return _as_matrix(data, name)


def _as_matrix(data: Any, name: str) -> Matrix:
    if library_of(data) == "pandas" and hasattr(data, "sparse") and data.ndim == 2:
        sparse = _from_sparse(data.sparse.to_coo(), name)
        return Matrix(name, sparse.csr, sparse.rebuild, data.index)
    if hasattr(data, "tocsr"):
        return _from_sparse(data, name)
    try:
        array = adopt(data)
        if isinstance(array, np.ma.MaskedArray):
            array = np.ma.filled(array.astype(float), np.nan)
        array = np.asarray(array) if isinstance(array, np.ndarray) else array
        array = array.astype(float) if array.dtype == object else array
    except (TypeError, ValueError) as error:
        raise InputError(f"{name} is not a matrix of numbers ({error}).") from None
    check_shape(name, array.shape, array.size)
    csr = wrap_dense(array_module(array), _in_kernel_type(array, name))
    return Matrix(name, csr, dense_array, data.index if library_of(data) == "pandas" else None)


def _in_kernel_type(values: Any, name: str) -> Any:
    """Kernels are compiled for each type they meet, so the narrow ones are widened."""
    if values.dtype.kind not in "biuf":
        raise InputError(f"{name} holds {values.dtype}, not real numbers. Vectorise text first.")
    if values.dtype in (np.int32, np.int64, np.float32, np.float64):
        return values
    return values.astype(np.float32 if values.dtype.itemsize <= 2 else np.float64)


def _from_sparse(data: Any, name: str) -> Matrix:
    check_shape(name, data.shape, data.nnz)
    rows = data.tocsr()
    xp, indptr = array_module(rows.data), rows.indptr.astype(np.int64)
    n_entries = int(indptr[-1])
    if int(indptr[0]) or n_entries > len(rows.indices) or bool((xp.diff(indptr) < 0).any()):
        raise InputError(f"{name} is damaged: its row starts do not ascend within its entries.")
    values, indices = _in_kernel_type(rows.data[:n_entries], name), rows.indices[:n_entries]
    if not n_entries:  # Kernels take no empty arrays: store one zero.
        values, indices = xp.zeros(1), xp.zeros(1, np.int32)
        indptr[1:] = 1

    def rebuild(csr: Csr) -> Any:
        index_type = csr.indices.dtype if len(csr.values) <= MAX_ITEMS else np.int64
        return type(rows)(
            (csr.values, csr.indices, csr.indptr.astype(index_type)), shape=rows.shape
        )

    arrays = map(xp.ascontiguousarray, (values, indices))
    return Matrix(name, Csr(next(arrays), next(arrays), indptr, rows.shape[1]), rebuild)


def move(csr: Csr, backend: Backend) -> Csr:
    if backend.xp is np:
        csr = Csr._make(map(to_host, csr))
    return backend.upload_fields(csr)


def move_back(csr: Csr, backend: Backend, origin: Matrix) -> Any:
    """As the user's kind of matrix, where the user's matrix is."""
    if origin.device is None:
        csr = Csr._make(map(to_host, csr))
    elif backend.xp is np:
        upload = device_of(origin.csr.values).upload
        csr = Csr._make(upload(field) if isinstance(field, np.ndarray) else field for field in csr)
    return origin.rebuild(csr)


def surveyed(matrix: Matrix, csr: Csr, backend: Backend, tally: Tally) -> tuple[Csr, Survey]:
    """Refuse invalid entries, and sum those that share a place."""
    survey = backend.survey(csr, tally)
    if not survey.valid:
        raise fault_in(matrix, csr, tally)
    if not survey.distinct:
        csr = sum_duplicates(backend, csr)
        survey = backend.survey(csr, tally)
    return csr, survey


def fault_in(matrix: Matrix, csr: Csr, tally: Tally) -> InputError:
    values, indices, indptr = map(to_host, csr[:3])
    bad = ~is_valid(values.astype(float), tally)
    if not csr.is_dense:
        bad |= (indices < 0) | (indices >= csr.n_columns)
    entry = int(bad.argmax())
    row = int(indptr.searchsorted(entry, "right")) - 1
    column, value = entry - indptr[row] if csr.is_dense else indices[entry], values[entry].item()
    if not 0 <= column < csr.n_columns:
        problem = f"the matrix has {csr.n_columns:,} columns. Save or build it again"
    elif not np.isfinite(value):
        problem = "NaN and inf cannot be scored. Fill it in or leave the row out"
    elif value < 0:
        problem = "a count cannot be negative. Give raw counts, or score it with no weighting"
    else:
        problem = "alt_log is undefined between 0 and 1. Use the local weight 'log'"
    first = matrix.first_number
    return InputError(
        f"{matrix.name} has {value} in row {row + first}, column {column + first} "
        f"(counting from {first}): {problem}."
    )
