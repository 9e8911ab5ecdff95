"""Tell titles and headers from the first rows of data, and ids from labels."""

import re
from collections.abc import Sequence
from typing import NamedTuple

MISSING_WORDS = (
    "",
    "NA",
    "N/A",
    "#N/A",
    "<NA>",
    "NaN",
    "nan",
    "NULL",
    "null",
    "n/a",
    "#DIV/0!",
    "#NAME?",
    "#NUM!",
    "#REF!",
    "#VALUE!",
)

Record = Sequence[str]

_ID_WORDS = "id|item|doc|docno|document|barcode|cell|sample|name|index|key|node|member|row|contig"
_LABEL_WORDS = "label|cluster|clustering|class|category|topic|truth|type|group|pred|prediction|bin"
_NUMBER = re.compile(r"[-+]?(\d+[.,]?\d*|\.\d+)([eE][-+]?\d+)?")
_LONGEST_PREAMBLE = 12


def _ends_in(words: str, name: str) -> bool:
    return bool(re.fullmatch(rf"(\D*[\W_])?({words})(e?s)?([\W_]?(id|name))?", name[:80].lower()))


def names_ids(name: str) -> bool:
    return _ends_in(_ID_WORDS, name) and not _ends_in(_LABEL_WORDS, name)


def all_numbers(cells: Sequence[str]) -> bool:
    given = [cell for cell in cells if cell not in MISSING_WORDS]
    return bool(given) and all(map(_NUMBER.fullmatch, given))


def _pattern(cell: str) -> str:
    return re.sub(r"\d+", "\0", cell)


class Body:
    """Some rows that are surely data, to hold earlier ones against."""

    def __init__(self, records: Sequence[Record], width: int) -> None:
        self._columns = [[r[n] for r in records if n < len(r)] for n in range(width)]
        self._patterns = set(map(_pattern, self._columns[0]))
        self._labels = {cell for record in records for cell in record[width - 1 :]} - {""}

    def has_such_ids(self, record: Record) -> bool:
        return "\0" in _pattern(record[0]) and _pattern(record[0]) in self._patterns

    def resembles(self, record: Record) -> bool:
        return self.has_such_ids(record) or (
            record[-1] in self._labels and not all_numbers(record[-1:])
        )

    def is_header(self, record: Record) -> bool | None:
        """None if that cannot be told."""
        has_ids, numbered = len(self._columns) > 1, "\0" in _pattern(record[0])
        if has_ids and not record[0]:
            return True
        if has_ids and self.has_such_ids(record):
            return False
        for cell, column in zip(record, self._columns, strict=False):
            if all_numbers(column) and cell not in MISSING_WORDS and not _NUMBER.fullmatch(cell):
                return True
        recurs, named = (
            record[-1] in self._labels,
            [_ends_in(f"{_ID_WORDS}|{_LABEL_WORDS}", c) for c in record],
        )
        if (has_ids and named[0]) or (any(named) and not recurs):
            return True
        if recurs or numbered or (has_ids and record[0] == record[-1]):
            return False
        if has_ids and self._patterns and all("\0" in pattern for pattern in self._patterns):
            return True
        return False if all_numbers(record[-1:]) else None


class Preamble(NamedTuple):
    n_records: int
    """Before the data."""
    header: Record | None
    unsure: bool = False
    """The first row of data might be a header."""


def find_preamble(
    records: Sequence[Record], width: int, header: bool | None, ragged: bool
) -> Preamble:
    """``ragged`` rows may have any width, so only their contents can mark a title."""
    found: Record | None = None
    for number, record in enumerate(records[:_LONGEST_PREAMBLE]):
        body = Body(records[max(number + 1, min(_LONGEST_PREAMBLE, len(records) // 2)) :], width)
        following = records[number + 1] if number + 1 < len(records) else ()
        fits = len(record) == width and (width == 1 or any(record[1:]))
        if record[0].startswith(("#", "%", "@")) and not (
            record[0][0] != "#" and body.resembles(record)
        ):
            bare = [record[0].lstrip("#%@ "), *record[1:]]
            found = bare if fits and not ragged and body.is_header(bare) else None
            if header and found:
                header = None
            continue
        if not fits and not body.resembles(record) and following:
            # R leaves the column of row names out of its header.
            short = len(record) == width - 1 == len(following) - 1 and (
                width > 2 or not re.search(r"\s", record[0])
            )
            if (
                short
                and header is not False
                and not Body(records[number + 2 :], width).is_header(following)
            ):
                return Preamble(number + 1, ["", *record])
            if (len(record) < width or not ragged or body.is_header(record)) and (
                any(record[1:]) or len(record) != width or header or body.is_header(following)
            ):
                continue
        verdict = body.is_header(record) if header is None else header
        if not verdict:
            return Preamble(number, found, verdict is None and found is None)
        later = Body(records[number + 2 :], width)
        if not (
            ragged and following and later.is_header(following) and not later.resembles(following)
        ):
            return Preamble(number + 1, record)
    return Preamble(0, None) if len(records) > _LONGEST_PREAMBLE else Preamble(len(records), found)
