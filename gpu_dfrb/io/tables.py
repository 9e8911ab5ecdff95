"""Work out a file's format, and read it as a grid."""

import re
from dataclasses import dataclass

from gpu_dfrb.choices import LAYOUTS
from gpu_dfrb.errors import InputError, check_choice
from gpu_dfrb.io import containers
from gpu_dfrb.io.delimited import read_table, sample_of
from gpu_dfrb.io.grid import Grid
from gpu_dfrb.io.sources import FilePath, Source, open_source, suffix_of
from gpu_dfrb.io.word_lines import looks_like_members, read_words

_TABLE_SUFFIXES = (".csv", ".tsv")


@dataclass(frozen=True)
class Hints:
    """What the user said about a file."""

    header: bool | None = None
    layout: str = "auto"
    encoding: str | None = None
    sheet: str | None = None


def read_grid(path: FilePath, hints: Hints) -> Grid:
    check_choice("layout", hints.layout, LAYOUTS)
    if suffix_of(path) == ".h5ad":
        return containers.read_observations(path)
    return grid_of(open_source(path, hints.encoding), hints)


def grid_of(source: Source, hints: Hints) -> Grid:
    if source.data.startswith(b"PAR1") or source.suffix == ".parquet":
        return containers.read_parquet(source)
    if source.data.startswith(b"\x93NUMPY"):
        return containers.read_array(source)
    if source.data.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        return containers.read_spreadsheet(source, hints.header, hints.sheet)
    name, text, layout = source.name, source.text, hints.layout
    if source.suffix in (".jsonl", ".ndjson") or re.match(r'\s*\{\s*"', text):
        return containers.read_json_lines(name, text)
    if re.match(r'\s*\[\s*[\[{"\d]', text) and source.suffix == ".json":
        raise InputError(f"{name} is one JSON array. Save it as JSON Lines, one object an item.")
    delimiter = _delimiter(text, source.suffix in _TABLE_SUFFIXES)
    if (
        layout == "auto"
        and delimiter in (None, "\t")
        and looks_like_members(sample_of(text, delimiter))
    ):
        layout = "members"
    if delimiter is None or layout in ("labels", "members"):
        return read_words(
            name, text, layout, hints.header, None if layout == "labels" else delimiter
        )
    if delimiter == "\t" and _lists_labels(text, layout, source.suffix):
        return read_words(name, text, "id-labels", hints.header, delimiter)
    grid = read_table(name, text, delimiter, hints.header)
    grid.repeats_ids = layout == "id-labels" or (
        delimiter == "\t" and source.suffix not in _TABLE_SUFFIXES
    )
    return grid


def _lists_labels(text: str, layout: str, suffix: str) -> bool:
    """Whether tabs set apart an item's several labels, and not the columns of a table."""
    if layout != "auto" or suffix in _TABLE_SUFFIXES:
        return layout == "id-labels"
    records = [
        record for record in sample_of(text, "\t").records[2:] if not record[0].startswith("#")
    ]
    return len(set(map(len, records))) > 1


def _delimiter(text: str, is_table: bool) -> str | None:
    """None for lines of words. Of several, the first in a line: ids seldom hold one."""
    head = re.sub(r'"[^"]*"', '"', text[: 2**20])
    lines = [
        line.strip(" ")
        for line in head.split("\n", 300)[:300]
        if line.strip() and not line.startswith("#")
    ]
    lines = lines[min(12, len(lines) // 3) :]

    def is_usual(mark: str) -> bool:
        return 2 * sum(mark in line for line in lines) > len(lines)

    if is_usual("\t"):
        return "\t"
    marks = [mark for mark in (",;" if is_table else ",; ") if is_usual(mark)]
    if not marks and is_usual('"'):
        return " " if is_usual(" ") else ","
    first = min(
        marks, key=lambda mark: sum(f"{line}{mark}".index(mark) for line in lines), default=None
    )
    if first == " ":
        return " " if is_usual('"') else None
    return "," if first is None and is_table and '"' in head else first
