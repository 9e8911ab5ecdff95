"""Work out a file's format, and list the ways to cut it into a grid."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import pyarrow as pa
import pyarrow.compute as pc

from gpu_dfrb.data import arrow
from gpu_dfrb.data.readings import Standing
from gpu_dfrb.errors import InputError
from gpu_dfrb.io import containers, json_files
from gpu_dfrb.io.delimited import read_table
from gpu_dfrb.io.delimiters import delimiter_of
from gpu_dfrb.io.evidence import Body, all_numbers
from gpu_dfrb.io.formats import format_of
from gpu_dfrb.io.grid import Grid
from gpu_dfrb.io.hints import Hints
from gpu_dfrb.io.openings import Judge
from gpu_dfrb.io.samples import Text
from gpu_dfrb.io.sources import Source
from gpu_dfrb.io.tool_outputs import read_tool_output
from gpu_dfrb.io.word_lines import cluster_layouts, in_each_layout, of_members, read_words


def read_grids(source: Source, hints: Hints, judge: Judge = Body.judge) -> list[Grid]:
    """``judge`` says whether a row is a header."""
    grids = (one for grid in _grids(source, hints, judge) for one in _with_members(grid, hints))
    return [replace(grid, identity=source.identity) for grid in grids]


def _with_members(grid: Grid, hints: Hints) -> list[Grid]:
    """A table may have a row for each cluster, and a list of its members there."""
    lists = [column for column in grid.columns if column.holds_lists]
    if len(lists) != 1 or hints.layout not in ("auto", "groups", "members"):
        return [grid]
    members = pc.list_flatten(lists[0].raw)
    if hints.layout == "auto" and (
        hints.columns
        or len(members) <= len(grid)
        or not (pa.types.is_integer(members.type) or "string" in str(members.type))
        or len(members.unique()) < len(members)
    ):
        return [grid]
    names = next((c.text for c in grid.columns if c.head and c.ids.is_distinct()), None)
    if names is None:
        names = arrow.strings([str(n + 1) for n in range(len(grid))])
    lengths = arrow.numbers(pc.list_value_length(lists[0].raw).fill_null(0))
    groups = of_members(grid.name, lists[0].as_text(members), names, lengths)
    if hints.layout != "auto":
        return [groups]
    return [
        grid.if_chosen(
            Standing.LIKELY, hints.choice("a list is an item's labels", "layout", "table")
        ),
        groups.if_chosen(
            Standing.LIKELY, hints.choice("a list is a cluster's members", "layout", "groups")
        ),
    ]


def _grids(source: Source, hints: Hints, judge: Judge) -> list[Grid]:
    kind = format_of(source)
    if kind == "folder":
        raise InputError(f"{source.name} is a folder. Name a file of labels.")
    if kind == "hdf5":
        from gpu_dfrb.io.single_cell import read_observations

        return [read_observations(source)]
    if kind == "npy":
        return [containers.read_array(source)]
    if kind in ("npz", "matlab"):
        return [containers.read_vectors(source, kind, hints)]
    if kind == "spreadsheet":
        return containers.read_spreadsheet(source, hints, judge)
    if kind != "text":
        return [containers.read_arrow(source, kind)]
    file = Text(source.name, source.text, source.suffix in (".csv", ".tsv"), hints, source.utf8)
    if json_files.is_json(file, source.suffix):
        return json_files.read_json(file, source.suffix)
    if hints.layout in ("auto", "groups") and (grid := read_tool_output(file)):
        return [grid]
    grids = _text_grids(file, judge)
    # Infomap sorts its nodes by module.
    return [
        replace(g, is_by_cluster=True) if {"module", "flow"} <= set(g.names) else g for g in grids
    ]


def _text_grids(file: Text, judge: Judge) -> list[Grid]:
    layout, start = file.hints.layout, file.below_comments()
    delimiter = delimiter_of(file.text[start : start + 2**20], file.is_table)
    if layout in ("auto", "labels") and file.text.find("\n", start) in (-1, len(file.text) - 1):
        row = file.sample(start, delimiter).cells_of(file.text[start:])
        if len(row) > 3:  # As MATLAB writes a row vector.
            return [Grid.of(file.name, None, [arrow.strings(row)], details=("from one line",))]
    if layout == "labels" and delimiter and file.sample(start, delimiter).width == 1:
        return read_table(file, delimiter, judge)  # The labels are quoted.
    if layout == "labels" or delimiter is None:
        return read_words(file, None, ["table" if layout == "cluster-item" else layout], judge)
    if layout in ("members", "groups"):
        return read_words(file, delimiter, [layout], judge)

    def as_table() -> list[Grid]:
        grids = read_table(file, delimiter, judge)
        # ClusterEval's lines may have a tab in place of the space.
        lists_labels = layout == "auto" and delimiter == "\t" and not file.is_table
        return [
            replace(grid, layout="id-labels") if lists_labels and _is_bare_pair(grid) else grid
            for grid in grids
        ]

    if delimiter != "\t" or layout not in ("auto", "id-labels"):
        return as_table()
    records = file.sample(start, delimiter).data
    if layout == "auto" and (layouts := cluster_layouts(records)):
        return read_words(file, delimiter, layouts, judge)
    widths = set(map(len, records[2:] or records))
    if widths == {2} and _spaces_divide_labels(records, layout, file.is_table):
        readers: dict[str, Callable[[], list[Grid]]] = {
            "id-label": as_table,
            "id-labels": partial(read_words, file, None, ["id-labels"], judge),
        }
        return in_each_layout(file, readers) if layout == "auto" else readers[layout]()
    if layout == "id-labels" or (len(widths) > 1 and not file.is_table):
        return read_words(file, delimiter, ["id-labels"], judge)
    return as_table()


def _is_bare_pair(grid: Grid) -> bool:
    return len(grid.columns) == 2 and not grid.has_header


def _spaces_divide_labels(records: list[list[str]], layout: str, is_table: bool) -> bool:
    """For lines of an id, a tab, and words."""
    pairs = [record for record in records if len(record) == 2]
    phrases = [words for _, label in pairs if len(words := label.split()) > 1]
    if layout == "id-labels":  # An item's several labels are on one line, or else on several.
        return bool(phrases) and len({item for item, _ in pairs}) == len(pairs)
    alone = {label for _, label in pairs}
    return not is_table and any(all_numbers(words) or alone >= set(words) for words in phrases)
