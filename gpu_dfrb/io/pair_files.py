"""Read graphs and distances."""

import re
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow.compute as pc

from gpu_dfrb.data import arrow
from gpu_dfrb.data.between import as_distances
from gpu_dfrb.data.edge_lists import SOURCE, TARGET, EdgeList, edge_list
from gpu_dfrb.data.readings import Readings, Standing
from gpu_dfrb.errors import InputError
from gpu_dfrb.io import evidence
from gpu_dfrb.io.formats import format_of, not_read
from gpu_dfrb.io.grid import Grid, GridColumn
from gpu_dfrb.io.hints import Hints
from gpu_dfrb.io.matrix_files import MatrixFile
from gpu_dfrb.io.sources import FilePath, Source, open_source, reading
from gpu_dfrb.io.tables import read_grids

_OTHER_GRAPHS = {".gml": "a GML graph", ".adjlist": "an adjacency list"}
_ATTRIBUTES = re.compile(r"(?m)\{(?:.*?'weight': (?:np\.\w+\()?([^,})]+))?.*\}$")
"""As NetworkX writes them after each edge."""


def read_graph(
    path: FilePath,
    *,
    key: str | None = None,
    header: bool | None = None,
    id_column: str | None = None,
    encoding: str | None = None,
    sheet: str | None = None,
    skip: int | None = None,
) -> Any:
    """Read a list of edges or a square matrix, to pass as ``graph``.

    ``key`` names one of several matrices in a file. ``docs/graphs.md`` has the formats.
    """
    hints = Hints(header, id_column=id_column, sheet=sheet, skip=skip)
    found = graph_in(MatrixFile(open_source(path, encoding), hints, key=key))
    return found.provisional() if isinstance(found, Readings) else found


def read_distances(
    path: FilePath,
    *,
    key: str | None = None,
    header: bool | None = None,
    id_column: str | None = None,
    encoding: str | None = None,
    sheet: str | None = None,
    skip: int | None = None,
) -> Any:
    """Read a square matrix or table, to pass as ``distances``.

    A .npy file may hold a condensed vector too, and is mapped, not read into memory.
    """
    if (found := mapped_distances(path)) is not None:
        return found
    hints = Hints(header, id_column=id_column, sheet=sheet, skip=skip)
    file = MatrixFile(open_source(path, encoding), hints, key=key)
    return square_in(file, "distances").provisional()


def mapped_distances(path: FilePath) -> Any:
    """None unless it is a plain .npy file."""
    if Path(path).suffix.lower() != ".npy" or not Path(path).is_file():
        return None
    with reading(path, "an array of numbers"):
        values = np.load(path, mmap_mode="r", allow_pickle=False)
    return replace(as_distances(values, str(path)), first_number=1)


def square_in(file: MatrixFile, in_anndata: str) -> Readings:
    is_anndata = file.key is None and format_of(file.source) == "hdf5"
    key = in_anndata if is_anndata else file.key
    file = replace(file, hints=replace(file.hints, layout="table"), key=key)
    return file.readings(lambda: read_grids(file.source, file.hints, _judge_square))


def _judge_square(body: evidence.Body, record: evidence.Record, is_table: bool) -> evidence.Verdict:
    """Its header is the rows' own ids, which in another table would mark a row of data."""
    has_numbers = any(map(evidence.NUMBER.fullmatch, record))
    return body.judge(record, is_table) if has_numbers else evidence.HEADER


def graph_in(file: MatrixFile) -> Readings | EdgeList:
    source, kind = file.source, format_of(file.source)
    if source.suffix in _OTHER_GRAPHS:
        advice = "Save its edges one to a line, as NetworkX's write_weighted_edgelist does"
        raise not_read(source.name, _OTHER_GRAPHS[source.suffix], advice)
    is_market = kind == "text" and source.data[:20].lstrip(b"\xef\xbb\xbf").startswith(b"%%Matrix")
    if is_market or kind in ("npy", "npz", "matlab", "hdf5"):
        return square_in(file, "connectivities")
    hints = replace(file.hints, layout="table")
    grids = read_grids(_without_attributes(source, kind), hints, _judge)
    grid = grids[0]
    is_named = grid.has_header and any(map(SOURCE.fullmatch, grid.names))
    if len(grid.columns) > 3 and abs(len(grid.columns) - len(grid)) <= 1 and not is_named:
        return square_in(file, "connectivities")
    if len({one.has_header for one in grids if one.standing is Standing.LIKELY}) > 1:
        raise InputError(
            f"The first row of {grid.name} could be an edge, or the names that pandas gives "
            f"columns. Pass {hints.option('header', False)} or {hints.option('header', True)}."
        )
    return _edges_of(grid, hints)


def _without_attributes(source: Source, kind: str) -> Source:
    if (
        kind != "text"
        or not source.data[-999:].rstrip().endswith(b"}")
        or source.text.startswith("{")
    ):
        return source
    text = _ATTRIBUTES.sub(lambda found: found[1] or "1", source.text)
    return replace(source, data=text.encode(), encoding="utf-8")


def _judge(body: evidence.Body, record: evidence.Record, is_table: bool) -> evidence.Verdict:
    """A header that passes for an edge is soon found out, since its names are no nodes."""
    is_named = any(map(SOURCE.fullmatch, record)) and any(map(TARGET.fullmatch, record))
    is_named &= not set(record) <= set("uvij") or body.has_word_over_numbers(record)
    is_header = is_named or not record[0] or body.has_word_over_numbers(record)
    if evidence.counts_up(record, "", [0]) and is_table:  # As pandas names columns, or an edge.
        return evidence.EITHER
    return evidence.HEADER if is_header else evidence.DATA


def _edges_of(grid: Grid, hints: Hints) -> EdgeList:
    found = edge_list(
        grid.name,
        grid.names,
        grid.has_header,
        lambda number: grid.columns[number].ids,
        lambda number: _weights_in(grid.columns[number], grid, hints),
    )
    how = f"{grid.describe_rows()}; edges {found.how_read}"
    return replace(found, remarks=(*grid.remarks, *found.remarks), how_read=how)


def _weights_in(column: GridColumn, grid: Grid, hints: Hints) -> Any:
    texts = column.text
    if grid.decimal_comma:
        texts = pc.replace_substring(texts, ",", ".")
    weights, bad = arrow.to_floats(texts)
    if bad is not None:
        raise InputError(
            f"{grid.name} has {texts[bad].as_py()!r} as the weight of edge {bad + 1:,}. Give each "
            f"a number, or if that row names the columns, pass {hints.option('header', True)}."
        )
    return weights
