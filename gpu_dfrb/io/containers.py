"""Tables and arrays that other libraries read: Parquet, Feather, Excel, NumPy and MATLAB."""

import csv
import io
import warnings
import zipfile
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa

from gpu_dfrb.data import arrow
from gpu_dfrb.data.encoding import highest_unless_negative
from gpu_dfrb.errors import InputError
from gpu_dfrb.io.delimited import read_table
from gpu_dfrb.io.grid import Grid, GridColumn
from gpu_dfrb.io.hints import Hints
from gpu_dfrb.io.openings import Judge
from gpu_dfrb.io.samples import Text
from gpu_dfrb.io.sources import Source, reading


def grid_of_table(name: str, table: Any) -> Grid:
    """pandas stores its index last, or only describes it if it is a range. Ids come first here."""
    index = (table.schema.pandas_metadata or {}).get("index_columns", [])
    stored = [one for one in index if one in table.column_names]
    order = sorted(range(table.num_columns), key=lambda n: table.column_names[n] not in stored)
    names = [table.column_names[n] for n in order]
    names = ["" if one.startswith("__index_level_") else one for one in names]
    arrays, implied = [table.column(n) for n in order], None
    for steps in (one for one in index if isinstance(one, dict)):
        numbers = np.arange(steps["start"], steps["stop"], steps["step"])
        if len(numbers) != len(table):  # The table was filtered after pandas wrote it.
            continue
        if (steps["name"], steps["start"], steps["step"]) == (None, 0, 1):
            implied = GridColumn(name, "", arrow.integers(numbers))
        else:
            names, arrays = [str(steps["name"] or ""), *names], [arrow.integers(numbers), *arrays]
    return Grid.of(name, names, arrays, implied_index=implied)


def read_arrow(source: Source, kind: str) -> Grid:
    stream = pa.BufferReader(source.data)
    with reading(source.name, kind.capitalize()):
        if kind == "parquet":
            from pyarrow import parquet

            return grid_of_table(source.name, parquet.ParquetFile(stream).read())
        if kind == "feather" and source.data.startswith(b"FEA1"):
            from pyarrow import feather

            with warnings.catch_warnings(action="ignore"):  # That the first version is old.
                return grid_of_table(source.name, feather.read_table(stream))
        open_ipc = pa.ipc.open_file if kind == "feather" else pa.ipc.open_stream
        return grid_of_table(source.name, open_ipc(stream).read_all())


def read_spreadsheet(source: Source, hints: Hints, judge: Judge) -> list[Grid]:
    from python_calamine import CalamineWorkbook, MergedCellsNotSupported

    with reading(source.name, "a spreadsheet"):
        book = CalamineWorkbook.from_filelike(io.BytesIO(source.data))
        sheets = {
            title: book.get_sheet_by_name(title, load_merged_cells=False)
            for title in book.sheet_names
            if hints.sheet in (None, title)
        }
        filled = [title for title, sheet in sheets.items() if sheet.height]
        if len(filled) != 1:
            raise InputError(
                f"Choose one sheet of {source.name} with {hints.option('sheet')}: "
                f"{', '.join(book.sheet_names)}."
            )
        sheet = sheets[filled[0]]
        rows, (n_above, n_beside) = sheet.to_python(), sheet.start or (0, 0)
        if any("" in row for row in rows[1:]):
            with suppress(MergedCellsNotSupported):
                merged = book.get_sheet_by_name(
                    filled[0], load_merged_cells=True
                ).merged_cell_ranges
                _fill_down(rows, merged, n_above, n_beside)
    text = io.StringIO("\n" * n_above)  # So that lines keep the numbers of their rows.
    text.seek(0, io.SEEK_END)
    csv.writer(text, lineterminator="\n").writerows(
        [int(v) if isinstance(v, float) and v.is_integer() else v for v in row] for row in rows
    )
    file = Text(source.name, text.getvalue(), True, replace(hints, quotes=True))
    return [
        replace(grid, details=(f"sheet {filled[0]!r}", *grid.details))
        for grid in read_table(file, ",", judge)
    ]


def _fill_down(rows: list[list[Any]], merged: Any, n_above: int, n_beside: int) -> None:
    """A merged cell stands in each of its rows. ``rows`` lacks the sheet's empty margins."""
    for (top, left), (bottom, _) in merged:
        top, bottom, left = top - n_above, bottom - n_above, left - n_beside
        if top >= 0 and 0 <= left < len(rows[0]):
            for row in rows[top + 1 : bottom + 1]:
                row[left] = rows[top][left]


def load_array(source: Source) -> Any:
    with reading(source.name, "a NumPy array"):
        stream, formats = io.BytesIO(source.data), np.lib.format
        read_header = (
            formats.read_array_header_1_0
            if formats.read_magic(stream)[0] == 1
            else formats.read_array_header_2_0
        )
        shape, fortran, dtype = read_header(stream)
        if dtype.hasobject:
            raise _pickled(source.name)
        # A view of the bytes, so a header that claims more than the file holds allocates nothing.
        return np.ndarray(shape, dtype, source.data, stream.tell(), order="F" if fortran else "C")


def _pickled(name: str) -> InputError:
    return InputError(
        f"{name} holds Python objects, which cannot be read without unpickling. "
        "Save the array again with .astype(str) or .astype(float)."
    )


def read_array(source: Source) -> Grid:
    array = load_array(source)
    if array.dtype.names and array.ndim == 1:
        return _grid_of_arrays(
            source.name, array.dtype.names, [array[n] for n in array.dtype.names]
        )
    if not array.size:
        raise InputError(f"{source.name} holds no data. Save a label for each item.")
    if array.ndim == 2 and len(array) == 1:
        array = array[0]
    if array.ndim not in (1, 2) or (array.ndim == 2 and array.shape[1] > array.shape[0]):
        raise InputError(f"{source.name} has the shape {array.shape}. Save a row for each item.")
    return _grid_of_arrays(source.name, None, list(array.reshape(len(array), -1).T))


def _grid_of_arrays(name: str, names: Any, arrays: list[Any]) -> Grid:
    with reading(name, "an array of labels"):
        native = (one.astype(one.dtype.newbyteorder("="), order="C", copy=False) for one in arrays)
        return Grid.of(name, names, list(map(_as_column, native)))


def _as_column(values: Any) -> Any:
    """Integers are copied into few bytes each, so that the file's own can be freed."""
    if values.dtype.kind not in "iu" or not len(values):
        return pa.array(values)
    highest = highest_unless_negative(values)
    if highest is None or highest >= 2**32:
        return arrow.wrap(values)
    return arrow.wrap(values.astype(np.min_scalar_type(highest)))


def is_sparse_npz(source: Source) -> bool:
    if not source.data.startswith(b"PK"):
        return False
    with reading(source.name, "a .npz file"), zipfile.ZipFile(io.BytesIO(source.data)) as archive:
        return {"format.npy", "shape.npy"} <= set(archive.namelist())


def load_variables(source: Source, kind: str) -> Mapping[str, Any]:
    """The arrays in a .npz or MATLAB file, by name."""
    if kind == "npz":
        with reading(source.name, "a .npz file"), np.load(io.BytesIO(source.data)) as archive:
            found = {}
            for name in archive.files:
                try:
                    found[name] = archive[name]
                except ValueError as error:
                    if "allow_pickle" not in str(error):
                        raise
            if not found:
                raise _pickled(source.name)
            return found
    from scipy.io import loadmat

    with reading(source.name, "a MATLAB file"):
        loaded = loadmat(io.BytesIO(source.data), spmatrix=False)
    return {name: value for name, value in loaded.items() if not name.startswith("__")}


def read_vectors(source: Source, kind: str, hints: Hints, size: int | None = None) -> Grid:
    """The vectors of a .npz or MATLAB file, as the columns of a table."""
    vectors = {}
    for name, value in load_variables(source, kind).items():
        if isinstance(value, np.ndarray) and value.size > 1 and value.size in value.shape:
            cells = value.reshape(-1)
            if cells.dtype == object:  # A MATLAB cell array, in which each cell is an array.
                cells = np.array(["".join(map(str, np.ravel(cell))) for cell in cells])
            vectors[name] = cells
    if not vectors:
        raise InputError(f"{source.name} holds no vector. Save one with a label for each item.")
    wanted = [name for name in vectors if hints.asks_for(name)] or list(vectors)
    size = size or max(len(vectors[name]) for name in wanted)
    names = [name for name, cells in vectors.items() if len(cells) == size]
    return _grid_of_arrays(source.name, names, [vectors[name] for name in names])
