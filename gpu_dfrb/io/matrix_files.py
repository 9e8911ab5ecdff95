"""Read matrices. Nothing is ever unpickled."""

import io
import re
from collections.abc import Collection
from contextlib import suppress
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gpu_dfrb.errors import InputError
from gpu_dfrb.inputs import arrow
from gpu_dfrb.inputs.matrices import Matrix, as_matrix, check_shape
from gpu_dfrb.inputs.text_ids import TextIds
from gpu_dfrb.io import containers, sparse_text
from gpu_dfrb.io.grid import Grid
from gpu_dfrb.io.headers import all_numbers, names_ids
from gpu_dfrb.io.label_files import LabelFile
from gpu_dfrb.io.sources import FilePath, Source, open_source, suffix_of
from gpu_dfrb.io.tables import Hints, grid_of


class Contents(NamedTuple):
    values: Any
    row_ids: Any = None
    column_names: list[str] | None = None


def read_matrix(
    path: FilePath,
    *,
    transpose: bool = False,
    key: str | None = None,
    text_column: str | None = None,
    id_column: str | None = None,
    encoding: str | None = None,
) -> Matrix:
    """Read a matrix to pass as ``X`` or to ``weight``. ``docs/files.md`` has the formats.

    ``key`` names one of several matrices in a file. ``text_column`` names raw text, whose words are
    counted by scikit-learn's CountVectorizer. ``to_array()`` gives a NumPy or SciPy matrix.
    """
    hints = Hints(layout="table", encoding=encoding)
    return as_named_matrix(
        str(path), read_contents(path, hints, key, text_column, id_column), transpose
    )


def as_named_matrix(name: str, contents: Contents, transpose: bool) -> Matrix:
    values, ids, columns = contents
    if hasattr(values, "nnz"):
        check_shape(name, values.shape, values.nnz)
        with containers.reading(name, "a sparse matrix"):
            if hasattr(values, "check_format"):
                values.check_format(full_check=True)
    if transpose:
        values, ids = values.T, columns and TextIds(arrow.strings(columns))
    if ids is not None and not ids.is_distinct():
        raise InputError(f"{name} gives two rows the same id. Give each row its own.")
    return replace(as_matrix(values, name), ids=ids, first_number=1)


def read_contents(
    path: FilePath, hints: Hints, key: str | None, text_column: str | None, id_column: str | None
) -> Contents:
    if suffix_of(path) == ".h5ad":
        return _read_anndata(path, key)
    source = open_source(path, hints.encoding)
    if text_column is None and (values := _read_numbers(source, key)) is not None:
        return Contents(values)
    grid = grid_of(source, replace(hints, header=True) if text_column or id_column else hints)
    return contents_of(grid, text_column, id_column, ())


def _read_numbers(source: Source, key: str | None) -> Any:
    """None if the file is a table."""
    from scipy import sparse
    from scipy.io import loadmat

    name, data = source.name, source.data
    if data.startswith(b"\x93NUMPY"):
        return containers.load_array(source)
    if source.suffix == ".npz":
        with containers.reading(name, "a .npz file that loads without unpickling"):
            with np.load(io.BytesIO(data), allow_pickle=False) as archive:
                if "format" not in archive:
                    return archive[_choose(name, archive.files, key)]
            return sparse.load_npz(io.BytesIO(data))
    if data.startswith(b"MATLAB 7.3"):
        raise InputError(f"{name} is a MATLAB 7.3 file. Save it again with save(..., '-v7').")
    if data.startswith(b"MATLAB") or (source.suffix == ".mat" and b"\0\0" in data[:20]):
        with containers.reading(name, "a MATLAB file"):
            found = loadmat(io.BytesIO(data), spmatrix=False)
        numeric = [
            n for n, v in found.items() if getattr(v, "ndim", 0) == 2 and v.dtype.kind in "biuf"
        ]
        wide = [n for n in numeric if min(found[n].shape) > 1]
        return found[_choose(name, wide if wide and key is None else numeric, key)]
    if data.startswith((b"PAR1", b"PK\x03\x04")):
        return None
    if data.startswith(b"%%MatrixMarket") and b"\r" not in data[:200]:
        return sparse_text.read_matrix_market(name, data)
    text = source.text
    if text.startswith("%%MatrixMarket") or source.suffix == ".mtx":
        return sparse_text.read_matrix_market(name, text.encode())
    if re.search(r"^[-+\d.,]*[ \t]+(qid:\d+[ \t]+)?\d+:[-+.\d]", text[: 2**16], re.MULTILINE):
        return sparse_text.read_svmlight(name, text)
    if source.suffix in (".mat", ".clu", ".cluto") or _has_cluto_head(text):
        return sparse_text.read_cluto(name, text)
    return None


def _has_cluto_head(text: str) -> bool:
    first, *others = (line.split() for line in text[: 2**20].split("\n", 9)[:9])
    return (
        len(first) == 3
        and "".join(first).isdigit()
        and bool(others)
        and all(len(o) % 2 == 0 for o in others)
        and any(others)
    )


def _choose(name: object, keys: list[str], key: str | None) -> str:
    if key in keys or (key is None and len(keys) == 1):
        return key or keys[0]
    raise InputError(
        f"Choose a matrix of {name} with --matrix-key: {', '.join(keys) or 'it has none'}."
    )


def _read_anndata(path: FilePath, key: str | None) -> Contents:
    with containers.open_anndata(path) as (file, read):
        places = {n: f"{group}/{n}" for group in ("layers", "obsm") for n in file.get(group, ())}
        places |= {"X": "X"} if "X" in file else {}
        values = read(file[places[_choose(path, list(places), key or "X")]])
        ids = read(file["obs"][file["obs"].attrs["_index"]])
    return Contents(values, TextIds(arrow.strings(list(map(str, ids)))))


def contents_of(
    grid: Grid, text_column: str | None, id_column: str | None, besides: Collection[str]
) -> Contents:
    """The matrix in a table, leaving out the columns named in ``besides``."""
    if text_column is not None:
        return _count_words(grid, text_column, LabelFile(grid, id_column, [text_column, *besides]))
    columns = [n for n, name in enumerate(grid.names) if name not in besides]
    place = _id_column(grid, columns) if id_column is None else grid.find(id_column)
    ids, columns = (
        None if place is None else TextIds(grid.text(place)),
        [n for n in columns if n != place],
    )
    values = np.empty((len(columns), len(grid))).T
    for target, column in zip(values.T, columns, strict=True):
        with suppress(pa.ArrowInvalid, pa.ArrowNotImplementedError, TypeError):
            target[:] = arrow.numbers(grid.raw_columns[column].cast(pa.float64()))
            continue
        texts = (
            pc.replace_substring(grid.text(column), ",", ".")
            if grid.decimal_comma
            else grid.text(column)
        )
        numbers, bad = sparse_text.to_floats(texts)
        if bad is not None:
            raise InputError(
                f"{grid.name} has {texts[bad].as_py()[:40]!r} in row {bad + 1} of the data, under "
                f"{grid.names[column]!r}. Give numbers only, or name raw text with --text-column."
            )
        target[:] = numbers
    if (
        not grid.has_header
        and len(values) > 1
        and np.array_equal(values[0], np.arange(max(2, len(columns))))
        and (values % 1).any()
    ):
        values = values[1:]  # pandas numbers its columns from 0.
    return Contents(values, ids, [grid.names[n] for n in columns] if grid.has_header else None)


def _id_column(grid: Grid, columns: list[int]) -> int | None:
    if len(columns) < 2:
        return None
    first = columns[0]
    if not grid.names[first] or not all_numbers(grid.text(first)[:200].to_pylist()):
        return first
    # A term may be called "index" or "cell" too, but its counts would repeat.
    named = (n for n in columns if names_ids(grid.names[n]))
    return next((n for n in named if TextIds(grid.text(n)).is_distinct()), None)


def _count_words(grid: Grid, text_column: str, file: LabelFile) -> Contents:
    from sklearn.feature_extraction.text import CountVectorizer

    vectoriser = CountVectorizer()
    try:
        counts = vectoriser.fit_transform(grid.text(grid.find(text_column)).to_pylist())
    except InputError:
        raise
    except ValueError:
        raise InputError(
            f"The column {text_column!r} of {grid.name} has no words. Choose another."
        ) from None
    has_ids = file.id_column is not None and (
        names_ids(grid.names[file.id_column]) or file.items[0] is None
    )
    ids = TextIds(grid.text(file.id_column)) if has_ids and file.id_column is not None else None
    return Contents(counts, ids, vectoriser.get_feature_names_out().tolist())


def read_counts(path: FilePath, hints: Hints) -> Any:
    """A contingency table. Under a header, the first column names the classes."""
    source = open_source(path, hints.encoding)
    if (values := _read_numbers(source, None)) is not None:
        return values
    grid = grid_of(source, hints)
    named = grid.has_header and len(grid.names) > 1
    values = contents_of(grid, None, grid.names[0] if named else None, ()).values
    if (
        min(values.shape) > 2
        and (values[:-1].sum(0) == values[-1]).all()
        and (values[:, :-1].sum(1) == values[:, -1]).all()
    ):
        return values[:-1, :-1]  # Totals in the margins.
    return values
