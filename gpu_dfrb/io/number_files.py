"""Formats that hold a matrix and no table: NumPy, MATLAB, Matrix Market, svmlight and CLUTO."""

import io
import re
from collections.abc import Callable
from typing import Any

from gpu_dfrb.io import containers, sparse_text
from gpu_dfrb.io.sources import Source, reading


def read_numbers(source: Source, kind: str, choose: Callable[..., str]) -> Any:
    """The matrix in a format that holds nothing but numbers. None if the file is a table."""
    if kind == "npy":
        return containers.load_array(source)
    if kind in ("npz", "matlab"):
        return _read_variable(source, kind, choose)
    if kind != "text":
        return None
    if source.data.startswith(b"%%MatrixMarket") or source.suffix == ".mtx":
        return sparse_text.read_matrix_market(source)
    name, text = source.name, source.text
    if text.startswith("%%MatrixMarket"):
        return sparse_text.read_matrix_market(source)
    if re.search(r"^[-+\d.,]*[ \t]+(qid:\d+[ \t]+)?\d+:[-+.\d]", text[: 2**16], re.MULTILINE):
        return sparse_text.read_svmlight(name, text)
    if source.suffix in (".mat", ".clu", ".cluto") or (
        source.suffix != ".tsv" and _has_cluto_head(text)
    ):
        return sparse_text.read_cluto(name, text)
    return None


def _read_variable(source: Source, kind: str, choose: Callable[..., str]) -> Any:
    if kind == "npz" and containers.is_sparse_npz(source):
        from scipy import sparse

        with reading(source.name, "a sparse matrix"):
            return sparse.load_npz(io.BytesIO(source.data))
    found = containers.load_variables(source, kind)
    numeric = [n for n, v in found.items() if getattr(v, "ndim", 0) == 2 and v.dtype.kind in "biuf"]
    wide = [name for name in numeric if min(found[name].shape) > 1]
    return found[choose(numeric, wide[0] if len(wide) == 1 else None)]


def _has_cluto_head(text: str) -> bool:
    first, *others = (line.split() for line in text[: 2**20].split("\n", 9)[:9])
    return (
        len(first) == 3
        and not text.startswith("\t")
        and "".join(first).isdigit()
        and first not in (["0", "1", "2"], ["1", "2", "3"])  # More likely the names of columns.
        and bool(others)
        and all(len(o) % 2 == 0 for o in others)
        and any(others)
    )
