"""Item ids: an Arrow array of text when they come from a file, and a pandas Index otherwise."""

from typing import Any

import numpy as np

from dfrb_kernels.problem import Codes
from gpu_dfrb.encoding import MISSING, library_of

Ids = Any


def arrow_codes(indices: Any) -> Codes:
    """An Arrow int32 array in NumPy, with MISSING for null. Arrow's own way imports pandas."""
    validity, data = indices.buffers()
    part = slice(indices.offset, indices.offset + len(indices))
    codes = np.frombuffer(data or b"", np.int32)[part]
    if indices.null_count:
        known = np.unpackbits(np.frombuffer(validity, np.uint8), bitorder="little")[part]
        return np.where(known, codes, np.int32(MISSING))
    return codes


def _is_arrow(ids: Ids) -> bool:
    return library_of(ids) == "pyarrow"


def _as_index(ids: Ids) -> Ids:
    import pandas as pd

    return pd.Index(ids.to_pandas()) if _is_arrow(ids) else ids


def same_ids(first: Ids, second: Ids) -> bool:
    return first is second or (_is_arrow(first) == _is_arrow(second) and first.equals(second))


def id_at(ids: Ids, position: int) -> object:
    return ids[position].as_py() if _is_arrow(ids) else ids[position : position + 1].tolist()[0]


def first_repeat(ids: Ids) -> int | None:
    """The position of an id's second use. Files are free of them once read."""
    if _is_arrow(ids) or ids.is_unique:
        return None
    return int(ids.duplicated().argmax())


def positions(ids: Ids, among: Ids) -> Codes:
    """Where each id is among distinct others, or MISSING."""
    if _is_arrow(ids) and _is_arrow(among):
        import pyarrow.compute as pc

        return arrow_codes(pc.index_in(ids, value_set=among))
    return _as_index(among).get_indexer(_as_index(ids))
