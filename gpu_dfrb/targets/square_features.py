"""Notice a graph or distances that were given as a matrix of features."""

from typing import Any

import numpy as np

from dfrb_kernels.matrices.storage import Csr
from gpu_dfrb.data.between import Between, checked_sparse
from gpu_dfrb.data.devices import to_host
from gpu_dfrb.data.matrices import Matrix
from gpu_dfrb.errors import InputError, on_command_line, option
from gpu_dfrb.targets.adjacency import is_symmetric
from gpu_dfrb.targets.all_distances import all_distances_of

_FEWEST_ROWS = 6
"""Smaller tables have those shapes by chance."""


def refuse_pairs(matrix: Matrix) -> None:
    n_items = matrix.csr.n_rows
    if n_items != matrix.csr.n_columns or n_items < _FEWEST_ROWS:
        return
    csr = Csr._make(map(to_host, matrix.csr))
    try:
        kinds = _dense_kinds(csr) if csr.is_dense else _sparse_kinds(csr)
    except InputError:  # It is not even valid as one.
        return
    if kinds:
        insist = option("as_features") if on_command_line.get() else "as_features=True"
        raise InputError(
            f"{matrix.name} is square, and looks like values between its items, which would be "
            f"scored as features. Pass it as {' or '.join(map(option, kinds))}. If its rows are "
            f"features, pass {insist}."
        )


def _dense_kinds(csr: Csr) -> list[str]:
    array = csr.values.reshape(csr.n_rows, -1)
    if array[0, 0] > 1e-5 * array[0].max():
        return []
    all_distances_of(Between("", array, csr.n_rows))
    share = np.count_nonzero(array) / array.size
    return ["distances"] if share > 0.5 else ["graph"] if share else []


def _sparse_kinds(csr: Csr) -> list[str]:
    from scipy.sparse import csr_array

    # Most matrices of features show a diagonal that varies, or lopsided edges, at a glance.
    lengths = np.diff(csr.indptr)
    is_even = 2 <= lengths.min() == lengths.max() < csr.n_rows
    if not is_even and np.count_nonzero(csr.indices == lengths.argmax()) != lengths.max():
        return []
    given: Any = csr_array(csr[:3], (csr.n_rows, csr.n_rows))
    matrix = checked_sparse(Between("", given, csr.n_rows), "value")
    diagonal = matrix.diagonal()
    if (diagonal != diagonal[0]).any() or matrix.count_nonzero() <= np.count_nonzero(diagonal):
        return []
    if is_symmetric(matrix):
        return ["graph"]
    # Nearest neighbours are often mutual, which rows of features are not.
    pattern = matrix.astype(bool)
    n_mutual = pattern.multiply(pattern.T).nnz - np.count_nonzero(diagonal)
    is_mutual = n_mutual > max(0.1, 3 * lengths[0] / csr.n_rows) * matrix.nnz
    return ["graph", "distances"] if is_even and is_mutual else []
