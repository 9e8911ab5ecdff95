"""Split a text file into columns of text: delimited tables, and ``id label [label ...]`` lines."""

import csv
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dfrb_kernels.problem import Codes
from gpu_dfrb.errors import InputError
from gpu_dfrb.io.headers import is_header
from gpu_dfrb.io.text import FilePath, arrow_strings, flags, read_text

_SAMPLE = 200
_TABLE_SUFFIXES = {".csv": ",;\t", ".tsv": "\t"}


@dataclass(frozen=True)
class TextGrid:
    path: FilePath
    names: list[str]
    columns: list[Any]
    """Arrow arrays of trimmed text. A line with several labels has a row for each."""
    line_numbers: Codes

    def line_of(self, row: int) -> int:
        return int(self.line_numbers[min(row, len(self.line_numbers) - 1)])


def read_grid(path: FilePath, header: bool | None, encoding: str | None) -> TextGrid:
    text = read_text(path, encoding)
    if "\0" in text:
        raise InputError(
            f"{path} holds zero bytes, so it is not UTF-8 text. "
            "Save it as text, or name its encoding with --encoding."
        )
    lines = pc.split_pattern(arrow_strings([text]), "\n").values
    empty = flags(pc.match_substring_regex(lines, r"^[\s,;]*$"))
    comments = flags(pc.starts_with(pc.utf8_ltrim_whitespace(lines), "#"))
    used = np.flatnonzero(~empty & ~comments)
    if not len(used):
        raise InputError(f"{path} holds no labels. Give one line for each item.")
    sample = [lines[int(n)].as_py() for n in (*used[:_SAMPLE], *used[_SAMPLE:][-_SAMPLE:])]
    delimiter = _delimiter(Path(path).suffix.lower(), sample)
    if delimiter is None:
        return _split_lines(path, lines, used, header)
    # In a table only the lines above it are comments: an id or a label may begin with #.
    used = np.flatnonzero(~empty)
    used = used[used >= np.argmax(~empty & ~comments)]
    return _split_table(path, lines, used, delimiter, header)


def _take(array: Any, places: Codes) -> Any:
    indices = [None, pa.py_buffer(places.astype(np.int64))]
    return array.take(pa.Array.from_buffers(pa.int64(), len(places), indices))


def _delimiter(suffix: str, sample: list[str]) -> str | None:
    """The separator of a table, or None for lines of words."""
    unquoted = [re.sub(r'"[^"]*"', "", line) for line in sample]

    def n_lines_with(delimiter: str) -> int:
        return sum(delimiter in line for line in unquoted)

    if suffix in _TABLE_SUFFIXES:
        return max(_TABLE_SUFFIXES[suffix], key=n_lines_with)
    for delimiter in "\t,;":
        counts = {line.strip(" ").count(delimiter) for line in unquoted[1:] or unquoted}
        spaced_ids = all(" " in line.partition(delimiter)[0].strip() for line in unquoted)
        if len(counts) == 1 and 0 not in counts and (delimiter == "\t" or not spaced_ids):
            return delimiter
    return None


def _has_header(columns: list[Any]) -> bool | None:
    first = [column[0].as_py() for column in columns]
    below = [column[1:_SAMPLE].to_pylist() for column in columns]
    return is_header(first, below, bool(pc.any(pc.equal(columns[-1][1:], columns[-1][0])).as_py()))


def _finish(path: FilePath, columns: list[Any], line_numbers: Codes, header: bool) -> TextGrid:
    if not header:
        names = [f"column {number + 1}" for number in range(len(columns))]
        return TextGrid(path, names, columns, line_numbers)
    if len(columns[0]) == 1:
        raise InputError(f"{path} holds a header and no labels. Give one line for each item.")
    names = [column[0].as_py() for column in columns]
    return TextGrid(path, names, [column[1:] for column in columns], line_numbers[1:])


def _split_lines(path: FilePath, lines: Any, used: Codes, header: bool | None) -> TextGrid:
    words = pc.ascii_split_whitespace(pc.ascii_trim_whitespace(_take(lines, used)))
    starts: Codes = np.from_dlpack(words.offsets)
    lengths = np.diff(starts)
    if lengths.max() == 1:
        columns, line_numbers = [words.values], used + 1
    else:
        if lengths.min() == 1:
            short, long = used[lengths.argmin()] + 1, used[lengths.argmax()] + 1
            raise InputError(
                f"{path}: line {short} has one field but line {long} has {lengths.max()}. Give "
                "every line an id and a label (NA for none). If labels contain spaces, save the "
                "file as .csv or .tsv."
            )
        labels = np.delete(np.arange(starts[-1]), starts[:-1])
        ids = _take(words.values, starts[:-1].repeat(lengths - 1))
        columns, line_numbers = [ids, _take(words.values, labels)], used.repeat(lengths - 1) + 1
    if header is None:
        header = bool(_has_header(columns))
    if header and lengths[0] > 2:
        raise InputError(
            f"{path}, line {used[0] + 1}, is a header of {lengths[0]} columns set apart by spaces, "
            "which also set apart an item's several labels. Save the table as .csv or .tsv, "
            "or pass --header no if the line is data."
        )
    return _finish(path, columns, line_numbers, header)


def _split_table(
    path: FilePath, lines: Any, used: Codes, delimiter: str, header: bool | None
) -> TextGrid:
    from pyarrow import csv as arrow_csv

    rows = _take(lines, used)
    head = list(csv.reader(rows[:2].to_pylist(), delimiter=delimiter))
    prefix = ""
    if len(head) == 2 and len(head[0]) + 1 == len(head[1]) and header is not False:
        prefix, header = delimiter, True  # R leaves the row names' column out of the header.
    names = [str(number) for number in range(len(head[0]) + len(prefix))]
    ragged = []

    def note_ragged(row: Any) -> str:
        ragged.append(row)
        return "error"

    text = prefix + "\n".join(rows.to_pylist()) + "\n"
    try:
        table = arrow_csv.read_csv(
            pa.BufferReader(text.encode()),
            arrow_csv.ReadOptions(column_names=names, use_threads=False, block_size=2**24),
            arrow_csv.ParseOptions(delimiter=delimiter, invalid_row_handler=note_ragged),
            arrow_csv.ConvertOptions(column_types=dict.fromkeys(names, pa.large_string())),
        )
    except pa.ArrowInvalid as error:
        if not ragged:
            raise InputError(f"{path} is not a readable table ({error}).") from None
        raise InputError(
            f"{path}, line {used[ragged[0].number - 1] + 1}, has {ragged[0].actual_columns} fields "
            f"but line {used[0] + 1} has {len(head[0])}. Give every row the same fields, and "
            "start any title with #."
        ) from None
    if table.num_rows < len(used):
        unclosed = flags(pc.match_substring_regex(rows, '^[^"]*("[^"]*"[^"]*)*"[^"]*$'))
        raise InputError(
            f"{path}, line {used[unclosed.argmax()] + 1}, opens a quotation that it does not "
            "close. Keep each item on one line."
        )
    columns = [pc.utf8_trim_whitespace(column.combine_chunks()) for column in table.columns]
    if header is None and (header := _has_header(columns)) is None:
        raise InputError(
            f"Cannot tell whether line {used[0] + 1} of {path} ({rows[0].as_py()[:60]!r}) names "
            "the columns or is the first item. Say which with --header yes or no "
            "(--truth-header for the truth)."
        )
    return _finish(path, columns, used + 1, header)
