"""Tables that other libraries read: Parquet, Excel, JSON Lines, NumPy and AnnData."""

import csv
import io
import json
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

import numpy as np
import pyarrow as pa

from gpu_dfrb.errors import InputError
from gpu_dfrb.io.delimited import read_table
from gpu_dfrb.io.grid import Grid
from gpu_dfrb.io.sources import FilePath, Source


@contextmanager
def reading(name: object, kind: str) -> Iterator[None]:
    """Readers raise errors of many types for a damaged file."""
    try:
        yield
    except InputError:
        raise
    except Exception as error:
        raise InputError(
            f"{name} is damaged, cut off, or not {kind}: {str(error).rstrip('.')}. "
            "Save or copy it again."
        ) from None


def _grid_of(name: str, table: Any) -> Grid:
    """pandas stores its index last, and ids come first here."""
    index = [
        n
        for n in (table.schema.pandas_metadata or {}).get("index_columns", ())
        if isinstance(n, str)
    ]
    names = [*index, *(n for n in table.column_names if n not in index)]
    shown = ["" if n.startswith("__index_level_") else n for n in names]
    return Grid(name, shown, [table.column(n) for n in names], True)


def read_parquet(source: Source) -> Grid:
    from pyarrow import parquet

    with reading(source.name, "Parquet"):
        return _grid_of(source.name, parquet.ParquetFile(pa.BufferReader(source.data)).read())


def read_spreadsheet(source: Source, header: bool | None, sheet: str | None) -> Grid:
    from python_calamine import CalamineWorkbook

    with reading(source.name, "a spreadsheet"):
        book = CalamineWorkbook.from_filelike(io.BytesIO(source.data))
        sheets = {
            title: book.get_sheet_by_name(title, load_merged_cells=False).to_python()
            for title in book.sheet_names
        }
    filled = [title for title, rows in sheets.items() if rows and sheet in (None, title)]
    if len(filled) != 1:
        raise InputError(f"Choose one sheet of {source.name} with --sheet: {', '.join(sheets)}.")
    text = io.StringIO()
    rows = (
        [int(v) if isinstance(v, float) and v.is_integer() else v for v in row]
        for row in sheets[filled[0]]
    )
    csv.writer(text, lineterminator="\n").writerows(rows)
    return read_table(source.name, text.getvalue(), ",", header)


def read_json_lines(name: str, text: str) -> Grid:
    """Arrow is fast, but rounds long numbers, reads dates, and takes one type for each key."""
    from pyarrow import json as arrow_json

    with suppress(pa.ArrowInvalid):
        table = arrow_json.read_json(pa.BufferReader(text.encode()))
        if not re.search("double|timestamp|struct", " ".join(map(str, table.schema.types))):
            return _grid_of(name, table)
    decode, records = (
        json.JSONDecoder(parse_int=str, parse_float=str, parse_constant=str).decode,
        [],
    )
    for number, line in enumerate(text.split("\n"), 1):
        try:
            if line.strip():
                records.append({**decode(line)})
        except (ValueError, TypeError) as error:
            raise InputError(
                f"{name}, line {number}, is not one JSON object ({error}). Mend it."
            ) from None
    names = list(dict.fromkeys(key for record in records for key in record))
    return Grid(
        name, names, [_json_column([record.get(key) for record in records]) for key in names], True
    )


def _json_column(values: list[Any]) -> Any:
    def spelt(value: Any) -> Any:
        return value if value is None or isinstance(value, str) else json.dumps(value)

    if any(isinstance(value, list) for value in values):
        lists = [list(map(spelt, v if isinstance(v, list) else [v])) for v in values]
        return pa.array(lists, pa.list_(pa.large_string()))
    return pa.array(list(map(spelt, values)), pa.large_string())


def load_array(source: Source) -> Any:
    with reading(source.name, "a NumPy array that loads without unpickling"):
        stream, formats = io.BytesIO(source.data), np.lib.format
        read_header = (
            formats.read_array_header_1_0
            if formats.read_magic(stream)[0] == 1
            else formats.read_array_header_2_0
        )
        shape, fortran, dtype = read_header(stream)
        if dtype.hasobject:
            raise ValueError("it holds Python objects; save it with .astype(str)")
        # A view of the bytes, so a header that claims more than the file holds allocates nothing.
        return np.ndarray(shape, dtype, source.data, stream.tell(), order="F" if fortran else "C")


def read_array(source: Source) -> Grid:
    array = load_array(source)
    if (
        array.ndim not in (1, 2)
        or array.dtype.names
        or (array.ndim == 2 and array.shape[1] > array.shape[0])
    ):
        raise InputError(f"{source.name} has the shape {array.shape}. Save a row for each item.")
    with reading(source.name, "an array of labels"):
        native = array.astype(array.dtype.newbyteorder("="), copy=False).reshape(len(array), -1)
        return Grid.numbered(
            source.name, [pa.array(np.ascontiguousarray(column)) for column in native.T]
        )


@contextmanager
def open_anndata(path: FilePath) -> Iterator[tuple[Any, Any]]:
    """The open file, and a function that reads one of its elements."""
    try:
        import h5py
        from anndata.io import read_elem
    except ImportError:
        raise InputError(
            f"Reading {path} needs AnnData. Install this package with the extra h5ad."
        ) from None
    with reading(path, "an AnnData file"), h5py.File(path, "r") as file:
        yield file, read_elem


def read_observations(path: FilePath) -> Grid:
    with open_anndata(path) as (file, read):
        frame = read(file["obs"])
        columns = [
            pa.array(frame.index.astype(str)),
            *(pa.array(column) for _, column in frame.items()),
        ]
        return Grid(str(path), ["", *map(str, frame.columns)], columns, True)
