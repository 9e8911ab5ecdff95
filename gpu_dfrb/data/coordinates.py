"""Where items lie: on a slide, a map or a time line."""

from typing import Any

import numpy as np

from dfrb_kernels.matrices.restructuring import dense_array
from dfrb_kernels.problem import Floats
from gpu_dfrb.data.devices import to_host
from gpu_dfrb.data.encoding import library_of
from gpu_dfrb.data.matrices import Matrix, as_matrix
from gpu_dfrb.errors import InputError, on_command_line, option

MOST_AXES = 4


def as_coordinates(data: Any, name: str) -> Matrix:
    """A vector is one axis, and may hold dates."""
    if isinstance(data, Matrix):
        return data
    import pandas as pd

    if isinstance(data, str) or hasattr(data, "__fspath__"):
        raise InputError(f"{name} is a path. Pass read_matrix(path, features=[...]).")
    if hasattr(type(data), "obs_names"):
        if "spatial" not in data.obsm:
            raise InputError(f"The AnnData in {name} has no obsm['spatial']. Pass an array.")
        data = pd.DataFrame(np.asarray(data.obsm["spatial"]), data.obs_names)
    if library_of(data) in ("polars", "pyarrow") and not hasattr(data, "columns"):
        data = np.asarray(data).tolist()
    if isinstance(data, dict) and np.size(next(iter(data.values()), ())) <= MOST_AXES:
        data = pd.DataFrame.from_dict(data, orient="index")
    if library_of(data) != "pandas" and not hasattr(data, "columns") and not hasattr(data, "tocsr"):
        try:
            data = pd.DataFrame(to_host(data))
        except (TypeError, ValueError) as error:
            raise InputError(
                f"{name} must have a row of numbers for each item ({error})."
            ) from None
        return as_matrix(_numbers(data, name).to_numpy(), name)
    return as_matrix(
        _numbers(pd.DataFrame(data), name) if library_of(data) == "pandas" else data, name
    )


def _numbers(frame: Any, name: str) -> Any:
    import pandas as pd

    if all(kind.kind in "iuf" for kind in frame.dtypes):
        return frame.astype(float)
    if frame.shape[1] > 1:
        if any(kind.kind in "mM" for kind in frame.dtypes):
            raise InputError(
                f"{name} has times beside other axes. Give all as numbers in one unit."
            )
        return frame
    times = frame.iloc[:, 0]
    if times.dtype.kind not in "mM":
        try:
            times = pd.to_datetime(times.astype(str), format="ISO8601", utc=True)
        except ValueError:
            return frame
    return (times - times.min()).dt.total_seconds().to_frame()


def points_of(matrix: Matrix) -> Floats:
    """[item, axis]."""
    csr = matrix.csr
    if csr.n_columns > MOST_AXES or not csr.is_dense:
        way = option("coordinates_columns", "X,Y") if on_command_line.get() else "only those"
        raise InputError(
            f"{matrix.name} is {csr.n_rows:,} x {csr.n_columns:,}, and coordinates are a dense "
            f"table with a row for each item and 1 to {MOST_AXES} axes. Pass {way}."
        )
    return np.ascontiguousarray(to_host(dense_array(csr)), float)
