"""Write a matrix in the format that its suffix names."""

from pathlib import Path
from typing import Any

import numpy as np

from gpu_dfrb.errors import InputError, check_choice
from gpu_dfrb.io.output import replacing

WRITABLE = (".mtx", ".npz", ".npy", ".svm", ".csv")


def write_matrix(path: Path, values: Any) -> None:
    from scipy import sparse
    from scipy.io import mmwrite

    check_choice("suffix for a matrix", suffix := path.suffix.lower(), WRITABLE)
    if suffix in (".npy", ".csv") and sparse.issparse(values):
        if values.shape[0] * values.shape[1] > 2**27:
            raise InputError(f"{path} would hold every zero of {values.shape}. Write .npz or .mtx.")
        values = values.toarray()
    with replacing(path) as file:
        if suffix == ".mtx":
            mmwrite(file, values, symmetry="general")
        elif suffix == ".npz":
            sparse.save_npz(file, sparse.csr_array(values), compressed=False)
        elif suffix == ".npy":
            np.save(file, values)
        elif suffix == ".csv":
            np.savetxt(file, values, "%.17g", ",")
        else:
            from sklearn.datasets import dump_svmlight_file

            rows = sparse.csr_matrix(values)
            rows.indices, rows.indptr = rows.indices.astype(np.int32), rows.indptr.astype(np.int32)
            dump_svmlight_file(rows, np.zeros(values.shape[0]), file, zero_based=False)
