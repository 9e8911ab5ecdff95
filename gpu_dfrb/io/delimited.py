"""Tables whose fields are set apart by commas, semicolons, tabs or single spaces."""

from contextlib import suppress
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv as arrow_csv

from gpu_dfrb.data import arrow
from gpu_dfrb.errors import InputError, counted
from gpu_dfrb.io.evidence import Body
from gpu_dfrb.io.grid import Grid
from gpu_dfrb.io.openings import Judge, Opening, by_header, openings
from gpu_dfrb.io.samples import Sample, Text


class Parsed(NamedTuple):
    columns: list[Any]
    n_comments: int


def read_table(file: Text, delimiter: str, judge: Judge = Body.judge) -> list[Grid]:
    sample = file.sample(file.below_comments(), delimiter)
    return [
        grid
        for opening in openings(file, sample, False, judge)
        for grid in by_header(file, opening, _from(opening, file, delimiter, sample))
    ]


def _from(opening: Opening, file: Text, delimiter: str, sample: Sample) -> Grid:
    text, start, width = file.text, opening.start, sample.width
    if len(opening.first) > width and not any(opening.first[width:]):  # Only it ends in delimiters.
        end = text.find("\n", start)
        text = text[:start] + text[start:end].rstrip(f" {delimiter}") + text[end:]
        file = replace(file, text=text, utf8=None)
    columns, n_comments = parse(file, start, delimiter, width, file.hints.quotes is not False)
    if file.hints.quotes is None and '"' in text:
        _refuse_stray_quotes(file, start, delimiter, columns)
    while len(columns) > 1 and not _filled(columns[-1]).any():
        if opening.names and opening.names[len(columns) - 1]:
            break
        del columns[-1]  # Lines that end in a delimiter.
    remarks = [comments_remark(file, n_comments)] if n_comments else []
    if opening.verdict.is_header and (repeats := _repeats_of_first(columns)).any():
        columns = [arrow.take(column, np.flatnonzero(~repeats)) for column in columns]
        remarks.append(
            f"skipped {counted(int(repeats.sum()), 'repeat')} of the header in {file.name}"
        )
    below = text.find("\n", start) if opening.verdict.is_header else start
    blanks = (blank for blank in ' \t"' if blank != delimiter)
    is_trimmed = text.isascii() and all(text.find(blank, below) < 0 for blank in blanks)
    return Grid.of(
        file.name, None, columns, is_trimmed, decimal_comma=delimiter == ";", remarks=tuple(remarks)
    )


def comments_remark(file: Text, n_comments: int) -> str:
    return (
        f"skipped {counted(n_comments, 'line')} beginning with # among the rows of {file.name}. "
        f"If they are items, pass {file.hints.option('comments', False)}"
    )


def _filled(column: Any) -> Any:
    return arrow.numbers(pc.binary_length(column)) > 0


def _blank_rows(columns: list[Any]) -> Any:
    blank: Any = np.True_
    for column in columns:
        blank = blank & ~_filled(column)
        if not blank.any():
            break
    return blank


def _n_blank(columns: list[Any]) -> int:
    return sum(int(np.count_nonzero(~_filled(column))) for column in columns)


def _repeats_of_first(columns: list[Any]) -> Any:
    """Files that were joined end to end have a header each."""
    if len(columns) == 1:
        return np.zeros(len(columns[0]), bool)
    repeats = np.arange(len(columns[0])) > 0
    for column in columns:
        if len(column) and repeats.any():
            repeats &= arrow.numbers(pc.equal(column, column[0]))
    return repeats


def _refuse_stray_quotes(file: Text, start: int, delimiter: str, columns: list[Any]) -> None:
    """A quotation mark that was meant as text swallows the lines up to the next."""
    if len(columns[0]) >= file.text.count("\n", start) + (not file.text.endswith("\n")):
        return
    spans = np.any([arrow.numbers(pc.match_substring(one, "\n")) for one in columns], axis=0)
    if not spans.any():
        return
    is_open = columns[-1][-1].as_py().endswith("\n") and not file.text.rstrip().endswith('"')
    fits_without = False
    with suppress(InputError):
        plain = parse(file, start, delimiter, len(columns), quotes=False).columns
        fits_without = _n_blank(plain) <= _n_blank(columns) or delimiter == "\t"
    if is_open or fits_without:
        raise _open_quote(file, f"row {(len(spans) if is_open else spans.argmax() + 1):,}")


def _open_quote(file: Text, where: str) -> InputError:
    return InputError(
        f"In {file.name}, a quotation in {where} runs over several lines that could be rows. Close "
        f"it, or pass {file.hints.option('quotes', False)} if quotation marks are ordinary text "
        f"and {file.hints.option('quotes', True)} if the lines are one field."
    )


def parse(file: Text, start: int, delimiter: str, width: int, quotes: bool) -> Parsed:
    """The columns from ``start`` on, without blank rows. A comment is a # line of another width."""
    text, hints, keys = file.text, file.hints, list(map(str, range(width)))
    ragged, comments = [], []

    def judge(row: Any) -> str:
        if row.text.lstrip().startswith("#") and hints.comments is not False:
            comments.append(row)
        elif row.text.strip(f' \t"{delimiter}'):
            ragged.append(row)
            return "error"
        return "skip"

    data = file.lines_from(start)
    quotes = quotes and '"' in text
    # Each column of each block has a fixed cost, so a wide table takes larger blocks.
    block_size = max(2**21, min(2**14 * width, len(data) // pa.cpu_count() + 1, 2**28))

    def read(**options: Any) -> Any:
        return arrow_csv.read_csv(
            pa.BufferReader(pa.py_buffer(data if len(data) else b"\n")),
            arrow_csv.ReadOptions(
                column_names=keys,
                block_size=2**26 if options else block_size,
                use_threads=not options,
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
            raise InputError(f"{file.name} is not a readable table ({error}).") from None
        raise _ragged(file, start, ragged[0], width) from None
    columns = [column.combine_chunks() for column in table.columns]
    used = np.ones(len(table), bool)
    if hints.comments is not False and text.find("#", start) >= 0:
        # A spreadsheet pads a comment to the table's width.
        is_comment = arrow.numbers(pc.starts_with(columns[0], "#" if hints.comments else "# "))
        if not hints.comments:
            is_comment = is_comment & _blank_rows(columns[1:])
        used &= ~is_comment
    n_comments = len(comments) + len(used) - int(np.count_nonzero(used))
    if width > 1:
        used &= ~_blank_rows(columns)
    if not used.all():
        columns = [arrow.take(column, np.flatnonzero(used)) for column in columns]
    return Parsed(columns, n_comments)


def _ragged(file: Text, start: int, row: Any, width: int) -> InputError:
    shown = row.text.rstrip("\n")
    line = file.line_number(f"\n{file.text}\n".find(f"\n{shown}\n", start))
    if "\n" in shown and file.hints.quotes is None:
        return _open_quote(file, f"line {line}")
    return InputError(
        f"{file.name}, line {line}, has {row.actual_columns} fields where the others have "
        f"{width}: {shown[:60]!r}. Mend or remove it{file.ways_past(line)}."
    )
