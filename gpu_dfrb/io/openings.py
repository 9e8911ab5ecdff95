"""Find where a text's data can begin, below its comments, titles and header."""

import re
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

from gpu_dfrb.data.readings import Standing
from gpu_dfrb.errors import counted
from gpu_dfrb.io.evidence import (
    DATA,
    HEADER,
    Body,
    Record,
    Verdict,
    all_numbers,
    counts_up,
    is_usual_name,
)
from gpu_dfrb.io.grid import Grid
from gpu_dfrb.io.hints import Choice, Hints
from gpu_dfrb.io.samples import PLAIN_COMMENT, Sample, Text

_MARKS = ("#", "%", "@")


class Opening(NamedTuple):
    """A place where a file's rows can begin."""

    start: int
    first: Record
    """The row there."""
    verdict: Verdict = DATA
    names: Record | None = None
    """Of the columns, from a line above."""
    titles: tuple[str, ...] = ()
    standing: Standing = Standing.LIKELY
    choice: Choice | None = None


Judge = Callable[[Body, Record, bool], Verdict]


def openings(file: Text, sample: Sample, ragged: bool, judge: Judge = Body.judge) -> list[Opening]:
    """``ragged`` rows may have any width, so only their contents can mark a title."""
    return [_obeying(one, file.hints) for one in _Top(file, sample, ragged, judge).openings()]


def _obeying(opening: Opening, hints: Hints) -> Opening:
    if hints.header is None or opening.names:
        return opening
    return opening._replace(verdict=HEADER if hints.header else DATA)


class _Top:
    """The first lines of a text."""

    def __init__(self, file: Text, sample: Sample, ragged: bool, judge: Judge) -> None:
        self._file, self._hints, self._sample = file, file.hints, sample
        self._records, self._width = sample.records, sample.width
        self._ragged, self._judge = ragged, judge

    def openings(self) -> list[Opening]:
        records, hints, number = self._records, self._hints, 0
        while number + 1 < len(records):
            if names := self._short_header(number):
                start, titles = self._sample.starts[number + 1], self._titles(number)
                return [Opening(start, records[number + 1], DATA, names, titles)]
            if hints.skip is not None or not self._is_title(number):
                break
            number += 1
        verdict = self._verdict(records[number], self._below(number))
        found = Opening(
            self._sample.starts[number], records[number], verdict, None, self._titles(number)
        )
        if verdict.is_header or number or hints.skip is not None or hints.comments is False:
            return [found]
        return self._with_marked_lines(found)

    def _below(self, number: int) -> Body:
        below = [one for one in self._records[number + 1 :] if not PLAIN_COMMENT.match(one[0])]
        if self._width > 1 and number >= 0:  # Files joined end to end repeat their header.
            below = [one for one in below if one != self._records[number]]
        return Body(below, self._width, self._file.text)

    @cached_property
    def _data(self) -> Body:
        """Rows that lie too low for titles."""
        return self._below(min(12, len(self._records) // 2) - 1)

    def _names_a_column(self, record: Record) -> bool:
        return not set(record).isdisjoint(self._hints.columns)

    def _verdict(self, record: Record, body: Body) -> Verdict:
        is_asked_for = any(map(self._hints.asks_for, record)) and not body.has_such_ids(record)
        if is_asked_for or self._names_a_column(record):
            return HEADER
        return self._judge(body, record, self._file.is_table)

    def _precedes_header(self, number: int) -> bool:
        if self._names_a_column(self._records[number]):
            return False
        return self._verdict(self._records[number + 1], self._below(number + 1)).is_header

    def _short_header(self, number: int) -> list[str] | None:
        """R leaves the column of row names out of its header. Or the rows end in a delimiter."""
        record, following = self._records[number : number + 2]
        if not len(record) + 1 == len(following) == self._width or self._hints.header is False:
            return None
        if record[0].startswith(_MARKS) or (self._width == 2 and re.search(r"\s", record[0])):
            return None
        is_numbered = len(record) > 1 and counts_up(record, "", [0, 1])
        is_square = _lists_ids(record, [one[0] for one in self._records[number + 1 :]])
        is_named = (
            is_numbered
            or is_square
            or self._hints.header
            or (record[0] == "0" and not self._ragged)
        )
        if (self._data.resembles(record) and not is_named) or self._precedes_header(number):
            return None
        is_padded = not any(one[-1] for one in self._records[number + 1 :])
        return [*record, ""] if is_padded else ["", *record]

    def _is_title(self, number: int) -> bool:
        (record, following), width = self._records[number : number + 2], self._width
        if PLAIN_COMMENT.match(record[0]) and self._hints.comments is not False:
            return True
        is_padded = not self._ragged and len(record) > width and not any(record[width:])
        fits = len(record) == width or is_padded
        if fits and width > 1 and any(record[1:]):  # Only the upper row of a header can be one.
            cells = [*record, *following]
            are_names = any(map(is_usual_name, following[:50])) and not any(
                all_numbers([c]) for c in cells
            )
            return (
                are_names and not self._data.resembles(following) and self._precedes_header(number)
            )
        if self._data.resembles(record):
            return False
        if fits and width == 1:
            is_apart = self._file.text.endswith("\n\n", 0, self._sample.starts[number + 1])
            is_above_name = is_usual_name(following[0]) and self._precedes_header(number)
            return " " in record[0] and (is_apart or is_above_name)
        if fits:
            return bool(self._hints.header) or self._precedes_header(number)
        is_too_long = self._ragged and len(record) > width
        return not is_too_long or self._verdict(record, self._data).is_header

    def _titles(self, count: int) -> tuple[str, ...]:
        unmarked = (one for one in self._records[:count] if not one[0].startswith(_MARKS))
        return tuple(" ".join(one).strip() for one in unmarked)

    def _with_marked_lines(self, found: Opening) -> list[Opening]:
        """Lines above that begin with #, % or @ are comments, a header, or data themselves."""
        hints, sample, sure = self._hints, self._sample, found
        doubtful: Opening | None = None
        for start, line in _lines_above(self._file.text, found.start):
            record, bare = sample.cells_of(line), sample.cells_of(line.lstrip("#%@ \t"))
            if self._fits(bare) and any(bare) and self._verdict(bare, self._all).is_header:
                if hints.header is False or doubtful or self._all.has_such_ids(record):
                    break
                return [sure._replace(verdict=DATA, names=bare)]
            standing = self._standing_as_data(record)
            if standing is None:
                break
            if doubtful is None and self._is_surely_data(record):
                sure = Opening(start, record)
            else:
                doubtful = Opening(
                    start, record, standing=Standing.LIKELY if doubtful else standing
                )
        if doubtful is None or hints.header:
            return [sure]
        shown = repr(" ".join(doubtful.first)[:30])
        return [
            self._chosen(sure, f"{shown} is a comment"),
            self._chosen(doubtful, f"{shown} is an item"),
        ]

    @cached_property
    def _all(self) -> Body:
        return self._below(-1)

    def _fits(self, record: Record) -> bool:
        if self._ragged:
            return any(len(one) == len(record) for one in self._sample.data)
        return len(record) == self._width

    def _resembles_data(self, record: Record) -> bool:
        return self._all.has_such_ids(record) or self._all.shares_values(record)

    def _standing_as_data(self, record: Record) -> Standing | None:
        """Of a marked line."""
        if self._hints.comments or not self._fits(record):
            return None
        resembles = self._resembles_data(record)
        if PLAIN_COMMENT.match(record[0]):
            return Standing.LIKELY if resembles and not self._ragged else None
        if resembles or not record[0].startswith("#"):
            return Standing.LIKELY
        return Standing.BY_IDS if len(record) > 1 else Standing.BY_COUNT

    def _is_surely_data(self, record: Record) -> bool:
        """In lines of words, # is the usual way to take an item out."""
        is_taken_out = self._ragged and len(record) > 1 and record[0].startswith("#")
        return not (is_taken_out or PLAIN_COMMENT.match(record[0])) and self._resembles_data(record)

    def _chosen(self, opening: Opening, words: str) -> Opening:
        n_above = self._file.line_number(opening.start) - 1
        return opening._replace(choice=self._hints.choice(words, "skip", n_above))


def _lists_ids(record: Record, ids: list[str]) -> bool:
    """Whether it names the rows below it, as the header of a square table does in any order."""
    if len(ids) < 3:
        return False
    are_enough = len(set(ids)) >= min(len(record), 8)
    return list(record[:3]) == ids[:3] or (are_enough and set(ids) <= set(record))


def _lines_above(text: str, place: int) -> Iterator[tuple[int, str]]:
    """From the nearest up, each with its start."""
    while place > 0:
        end, place = place - 1, text.rfind("\n", 0, place - 1) + 1
        if text[place:end].strip():
            yield place, text[place:end]


def by_header(file: Text, opening: Opening, whole: Grid, n_first_rows: int = 1) -> list[Grid]:
    """From a grid that begins at an opening, those in which its first row is a header or data."""
    hints, verdict, line = file.hints, opening.verdict, file.line_number(opening.start)
    n_above = sum(1 for _ in _lines_above(file.text, opening.start)) - (opening.names is not None)
    details = (f"skipped {counted(n_above, 'line')} above",) if n_above else ()
    remarks = tuple(
        f"took {title[:40]!r} in {file.name} for a title" for title in opening.titles[:1]
    )
    whole = replace(
        whole, details=(*details, *whole.details), remarks=(*remarks, *whole.remarks), is_text=True
    )
    if opening.choice:
        whole = whole.if_chosen(opening.standing, opening.choice)
    shown, grids = f"line {line} ({', '.join(opening.first)[:40]!r})", []
    if verdict.as_data:
        grid = _named(whole, opening.names, 0) if opening.names else whole
        if verdict.as_data is Standing.BY_IDS:
            grid = replace(grid, witness=opening.first[0])
        if verdict.as_header:
            grid = grid.if_chosen(
                verdict.as_data, hints.choice(f"{shown} is an item", "header", False)
            )
        grids.append(grid)
    if verdict.as_header and (len(whole) > n_first_rows or verdict.is_header):
        grid = _named(whole, opening.first, n_first_rows)
        if verdict.as_data:
            grid = grid.if_chosen(
                verdict.as_header, hints.choice(f"{shown} is a header", "header", True)
            )
        grids.append(grid)
    return sorted(grids, key=lambda grid: grid.standing is not Standing.LIKELY)


def _named(grid: Grid, names: Record, n_rows: int) -> Grid:
    """Under a header that takes up some of its rows."""
    titles = names[: len(grid.columns)] if len(names) >= len(grid.columns) else grid.names
    columns = [
        replace(column, name=name, raw=column.raw[n_rows:])
        for column, name in zip(grid.columns, titles, strict=True)
    ]
    return replace(grid, columns=columns, has_header=True)
