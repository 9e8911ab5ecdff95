"""Find where a text's data can begin, below its comments, titles and header."""

import csv
import re
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

from gpu_dfrb.errors import InputError
from gpu_dfrb.inputs.readings import Standing
from gpu_dfrb.io.evidence import DATA, HEADER, Body, Record, Verdict, is_usual_name
from gpu_dfrb.io.grid import Grid
from gpu_dfrb.io.hints import Choice, Hints

_SAMPLE_RECORDS = 300
_SAMPLE_CHARACTERS = 2**21
_MARKS = ("#", "%", "@")
_MARKED_LINES = re.compile(r"(?:[ \t]*(?:[#%@].*)?(?:\n|\Z))*+")
_COMMENT_LINES = re.compile(r"(?:[ \t]*(?:(?:#|[%@]+(?:[ \t]|$)).*)?(?:\n|\Z))*+", re.MULTILINE)
_PLAIN_COMMENT = re.compile(r"[#%@]+(\s|$)")


class Text(NamedTuple):
    """A file's text, and what is known of it."""

    name: str
    text: str
    is_table: bool
    """Whether its suffix says so."""
    hints: Hints

    def line_number(self, place: int) -> int:
        return self.text.count("\n", 0, place) + 1

    def below_comments(self) -> int:
        """Where the first line that is surely no comment begins."""
        text, hints = self.text, self.hints
        if hints.skip is not None:
            lines = re.compile(rf"(?:.*\n){{0,{min(hints.skip, 2**31 - 2)}}}+").match(text)
            return lines.end() if lines and lines[0].count("\n") == hints.skip else len(text)
        if hints.comments is False:
            return 0
        for pattern in (_MARKED_LINES, _COMMENT_LINES, re.compile(r"(?:#+\s.*\n|\s*\n)*+")):
            if (marked := pattern.match(text)) and marked.end() < len(text):
                return marked.end()
        return len(text)


class Sample:
    """Some records from a place in a text on, without the blank ones."""

    def __init__(self, file: Text, start: int, delimiter: str | None) -> None:
        """With no delimiter, any white space is one. With a line end, lines are not split."""
        self.records: list[list[str]] = []
        self.starts = [start]
        """Where each record begins in the text, and where the last ends."""
        self._file, self._delimiter = file, delimiter
        head = file.text[start : start + _SAMPLE_CHARACTERS]
        if len(head) == _SAMPLE_CHARACTERS and "\n" in head:
            head = head[: head.rfind("\n") + 1]
        lines, n_plain = _Lines(head), 0
        for record in self.split(lines):
            if any(record):
                self.records.append(record)
                self.starts.append(0)
                n_plain += not _PLAIN_COMMENT.match(record[0])
            self.starts[-1] = start + lines.place
            if n_plain >= _SAMPLE_RECORDS:
                break
        if not self.records:
            raise InputError(f"{file.name} holds no data. Give one line for each item.")

    def split(self, lines: Iterator[str]) -> Iterator[list[str]]:
        if self._delimiter is None:
            yield from map(str.split, lines)
            return
        if self._delimiter == "\n":
            yield from ([re.sub('^"(.*)"$', r"\1", line.strip())] for line in lines)
            return
        quoting = csv.QUOTE_NONE if self._file.hints.quotes is False else csv.QUOTE_MINIMAL
        try:
            for record in csv.reader(lines, delimiter=str(self._delimiter), quoting=quoting):  # type: ignore[arg-type]
                yield [cell.strip() for cell in record]
        except csv.Error:  # A field past the csv module's limit. Arrow has none.
            return

    @cached_property
    def data(self) -> list[list[str]]:
        """Without those that look like comments."""
        return [one for one in self.records if not one[0].startswith("#")] or self.records

    @cached_property
    def width(self) -> int:
        """The commonest, and of two as common the later."""
        return Counter(map(len, reversed(self.data))).most_common(1)[0][0]


class _Lines(Iterator[str]):
    """A text's lines, and how far they have been read."""

    def __init__(self, text: str) -> None:
        self._text, self.place = text, 0

    def __next__(self) -> str:
        if self.place >= len(self._text):
            raise StopIteration
        start, self.place = self.place, self._text.find("\n", self.place) + 1 or len(self._text)
        return self._text[start : self.place]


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
    records, width, hints = sample.records, sample.width, file.hints

    def body_below(number: int) -> Body:
        below = [one for one in records[number + 1 :] if not _PLAIN_COMMENT.match(one[0])]
        if width > 1 and number >= 0:  # Files that were joined end to end repeat their header.
            below = [one for one in below if one != records[number]]
        return Body(below, width, file.text)

    def verdict_on(record: Record, body: Body) -> Verdict:
        is_named = not set(record).isdisjoint(hints.columns)
        if is_named or (any(map(hints.asks_for, record)) and not body.has_such_ids(record)):
            return HEADER
        return judge(body, record, file.is_table)

    number, late = 0, body_below(min(12, len(records) // 2) - 1)
    while number + 1 < len(records):
        record, following = records[number], records[number + 1]
        is_fitting = len(record) == width or (
            not ragged and not any(record[width:]) and len(record) > width
        )
        if is_fitting and width > 1 and any(record[1:]) and not _PLAIN_COMMENT.match(record[0]):
            break
        precedes_header = verdict_on(following, body_below(number + 1)).is_header
        precedes_header &= set(record).isdisjoint(hints.columns)
        if (
            len(record) == width - 1 == len(following) - 1
            and hints.header is not False
            and not (precedes_header or record[0].startswith(_MARKS))
            and (not late.resembles(record) or (not ragged and record[0] == "0"))
            and (width > 2 or not re.search(r"\s", record[0]))
        ):
            # R leaves the column of row names out of its header. Or the rows end in a delimiter.
            is_padded = not any(one[-1] for one in records[number + 1 :])
            names = [*record, ""] if is_padded else ["", *record]
            return [
                Opening(
                    sample.starts[number + 1], following, DATA, names, _titles(records[:number])
                )
            ]
        if hints.skip is not None:
            break
        if _PLAIN_COMMENT.match(record[0]) and hints.comments is not False:
            is_title = True
        elif late.resembles(record):
            is_title = False
        elif width == 1 == len(record):
            is_apart = file.text.endswith("\n\n", 0, sample.starts[number + 1])
            is_title = " " in record[0] and (
                is_apart or (precedes_header and is_usual_name(following[0]))
            )
        elif is_fitting:
            is_title = precedes_header or bool(hints.header)
        else:
            is_title = len(record) < width or not ragged or verdict_on(record, late).is_header
        if not is_title:
            break
        number += 1
    body, titles = body_below(number), _titles(records[:number])
    found = Opening(
        sample.starts[number], records[number], verdict_on(records[number], body), titles=titles
    )
    if found.verdict.is_header or number or hints.skip is not None or hints.comments is False:
        return [_obeying(found, hints)]
    return _with_marked_lines(file, sample, found, body_below(-1), ragged, verdict_on)


def _titles(records: list[list[str]]) -> tuple[str, ...]:
    return tuple(" ".join(one).strip() for one in records if not one[0].startswith(_MARKS))


def _obeying(opening: Opening, hints: Hints) -> Opening:
    if hints.header is None:
        return opening
    return opening._replace(verdict=HEADER if hints.header else DATA)


def _with_marked_lines(
    file: Text,
    sample: Sample,
    found: Opening,
    body: Body,
    ragged: bool,
    verdict_on: Callable[[Record, Body], Verdict],
) -> list[Opening]:
    """Lines above the data that begin with #, % or @ are comments, a header, or data themselves."""
    hints, sure, doubtful = file.hints, found, None
    widths = set(map(len, sample.data)) if ragged else {sample.width}
    for start, line in _lines_above(file.text, found.start):
        record, bare = (
            next(sample.split(iter([text])), [""]) for text in (line, line.lstrip("#%@ \t"))
        )
        if len(bare) in widths and any(bare) and verdict_on(bare, body).is_header:
            if hints.header is not False and doubtful is None and not body.has_such_ids(record):
                return [sure._replace(verdict=DATA, names=bare)]
            break
        is_plain = bool(_PLAIN_COMMENT.match(record[0]))
        resembles = body.has_such_ids(record) or body.shares_values(record)
        if hints.comments or len(record) not in widths or (is_plain and (ragged or not resembles)):
            break
        higher = Opening(start, record)
        is_hash = record[0].startswith("#")
        if (
            doubtful is None
            and resembles
            and not is_plain
            and not (ragged and is_hash and len(record) > 1)
        ):
            sure = higher
        elif is_hash and not resembles and doubtful is None:
            standing = Standing.BY_IDS if len(record) > 1 else Standing.BY_COUNT
            doubtful = higher._replace(standing=standing)
        else:
            doubtful = higher
    if doubtful is None or hints.header:
        return [_obeying(sure, hints)]

    def chosen(one: Opening, role: str) -> Opening:
        words = f"{' '.join(doubtful.first)[:30]!r} is {role}"
        choice = hints.choice(words, "skip", file.line_number(one.start) - 1)
        return _obeying(one._replace(choice=choice), hints)

    return [chosen(sure, "a comment"), chosen(doubtful, "an item")]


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
    details = (f"skipped {n_above:,} lines above",) if n_above else ()
    remarks = tuple(
        f"took {title[:40]!r} in {file.name} for a title" for title in opening.titles[:1]
    )
    whole = replace(whole, details=(*details, *whole.details), remarks=(*remarks, *whole.remarks))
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
