"""Tables whose fields are set apart by commas, semicolons, tabs or single spaces."""

import csv
import io
from collections import Counter
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv as arrow_csv

from gpu_dfrb.errors import InputError
from gpu_dfrb.inputs import arrow
from gpu_dfrb.io.grid import Grid
from gpu_dfrb.io.headers import Preamble, find_preamble

_SAMPLE_RECORDS = 300
_SAMPLE_CHARACTERS = 2**21


class Sample(NamedTuple):
    """A text's first records, without the blank ones."""

    records: list[list[str]]
    starts: list[int]
    """Where each begins in the text, and where the last ends."""

    @property
    def width(self) -> int:
        """The commonest, and of two as common the later."""
        data = [record for record in self.records if not record[0].startswith("#")] or self.records
        return Counter(map(len, reversed(data))).most_common(1)[0][0]


def sample_of(text: str, delimiter: str | None) -> Sample:
    """With no delimiter, any white space is one."""
    head = text[:_SAMPLE_CHARACTERS]
    stream, sample = (
        io.StringIO(
            head[: head.rfind("\n") + 1] if len(text) > len(head) and "\n" in head else head
        ),
        Sample([], [0]),
    )
    lines = iter(stream.readline, "")
    records = map(str.split, lines) if delimiter is None else csv.reader(lines, delimiter=delimiter)
    try:
        for record in records:
            if any(cell.strip() for cell in record):
                sample.records.append([cell.strip() for cell in record])
                sample.starts.append(0)
            sample.starts[-1] = stream.tell()
            if len(sample.records) >= _SAMPLE_RECORDS:
                break
    except csv.Error:  # A field past the csv module's limit. Arrow has none.
        pass
    return sample


def line_number(text: str, place: int) -> int:
    return text.count("\n", 0, place) + 1


def skipped_remarks(name: str, sample: Sample, preamble: Preamble) -> list[str]:
    above = sample.records[: preamble.n_records - (preamble.header is not None)]
    titles = [
        " ".join(record).strip() for record in above if not record[0].startswith(("#", "%", "@"))
    ]
    return [f"took {titles[0][:40]!r} in {name} for a title"] if titles else []


def read_table(name: str, text: str, delimiter: str, header: bool | None) -> Grid:
    sample = sample_of(text, delimiter)
    if not sample.records:
        raise InputError(f"{name} holds no data. Give one line for each item.")
    width = sample.width
    preamble = find_preamble(sample.records, width, header, ragged=False)
    start = sample.starts[preamble.n_records]
    if preamble.unsure:
        first = delimiter.join(sample.records[preamble.n_records])[:60]
        raise InputError(
            f"Cannot tell whether line {line_number(text, start)} of {name} ({first!r}) names the "
            "columns or is the first item. Say which with --header yes or no (--truth-header for "
            "the truth)."
        )
    columns = parse(name, text, start, delimiter, width)
    names = list(preamble.header or [f"column {n + 1}" for n in range(width)])
    if len(names) != width:
        raise InputError(
            f"{name} has {len(names)} names for {width} columns. Give each column one."
        )
    while (
        len(columns) > 1 and not (preamble.header and names[-1]) and not _filled(columns[-1]).any()
    ):
        del names[-1], columns[-1]  # Lines that end in a delimiter.
    remarks = skipped_remarks(name, sample, preamble)
    grid = Grid(name, names, columns, preamble.header is not None, False, delimiter == ";", remarks)
    grid.is_trimmed = text.isascii() and not any(
        text.find(blank, start) >= 0 for blank in ' \t"' if blank != delimiter
    )
    return grid


def _filled(column: Any) -> Any:
    return arrow.numbers(pc.binary_length(column)) > 0


def parse(
    name: str, text: str, start: int, delimiter: str, width: int, quotes: bool = True
) -> list[Any]:
    """The columns of the text from ``start`` on, without blank rows and comments."""
    ragged, keys = [], list(map(str, range(width)))

    def judge(row: Any) -> str:
        if row.text.strip(f' \t"{delimiter}') and not row.text.lstrip().startswith("#"):
            ragged.append(row)
            return "error"
        return "skip"

    data = memoryview(text.encode() + b"\n" * (not text.endswith("\n")))[
        len(text[:start].encode()) :
    ]
    quotes = quotes and '"' in text

    def read(**options: Any) -> Any:
        return arrow_csv.read_csv(
            pa.BufferReader(pa.py_buffer(data if len(data) else b"\n")),
            arrow_csv.ReadOptions(
                column_names=keys, block_size=2**26 if options else 2**21, use_threads=not options
            ),
            arrow_csv.ParseOptions(
                delimiter=delimiter, quote_char=quotes and '"', newlines_in_values=quotes, **options
            ),
            arrow_csv.ConvertOptions(column_types=dict.fromkeys(keys, pa.large_string())),
        )

    try:
        try:
            table = read()
        except pa.ArrowInvalid:  # Again on one thread, which may call back into Python.
            table = read(invalid_row_handler=judge)
    except pa.ArrowInvalid as error:
        if not ragged:
            raise InputError(f"{name} is not a readable table ({error}).") from None
        line = line_number(
            text, (f"\n{text}\n").find(f"\n{ragged[0].text.rstrip(chr(10))}\n", start)
        )
        raise InputError(
            f"{name}, line {line}, has {ragged[0].actual_columns} fields where the others have "
            f"{width}: {ragged[0].text[:60]!r}. Mend or remove it; if the file is not a table, "
            "name its --layout."
        ) from None
    columns = [column.combine_chunks() for column in table.columns]
    used = ~arrow.numbers(pc.starts_with(columns[0], "# "))
    if width > 1 and not _filled(columns[0]).all():
        used &= np.any([_filled(column) for column in columns], axis=0)
    return (
        columns if used.all() else [arrow.take(column, np.flatnonzero(used)) for column in columns]
    )
