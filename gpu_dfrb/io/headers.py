"""Tell a header from a first row of data, and an id column from a column of labels."""

import re
from collections.abc import Sequence

MISSING_WORDS = ("", "NA", "N/A", "#N/A", "<NA>", "NaN", "nan", "NULL", "null")

_ID_WORDS = r"id|item|doc|docno|document|barcode|cell|sample|name|index|key|node|member|row"
_LABEL_WORDS = r"label|cluster|clustering|class|category|topic|truth|type|group|pred|prediction"
_NUMBER = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?")


def _ends_in(words: str, name: str) -> bool:
    return bool(re.fullmatch(rf"(\D*[\W_])?({words})(e?s)?([\W_]?(id|name))?", name.lower()))


def names_ids(name: str) -> bool:
    return _ends_in(_ID_WORDS, name) and not _ends_in(_LABEL_WORDS, name)


def _all_numbers(cells: Sequence[str]) -> bool:
    given = [cell for cell in cells if cell not in MISSING_WORDS]
    return bool(given) and all(map(_NUMBER.fullmatch, given))


def _pattern(cell: str) -> str:
    return re.sub(r"\d+", "\0", cell)


def is_header(first: Sequence[str], below: Sequence[Sequence[str]], recurs: bool) -> bool | None:
    """Whether ``first`` names the columns, or None if that cannot be told.

    ``below`` holds some of each column's later cells, and ``recurs`` says whether the row's last
    cell appears again in its column.
    """
    has_ids = len(first) > 1
    id_pattern, later_patterns = _pattern(first[0]), set(map(_pattern, below[0]))
    numbered = "\0" in id_pattern
    if has_ids and not first[0]:
        return True
    if has_ids and numbered and id_pattern in later_patterns:
        return False
    for cell, column in zip(first, below, strict=True):
        if _all_numbers(column) and cell not in MISSING_WORDS and not _NUMBER.fullmatch(cell):
            return True
    if has_ids and not numbered and later_patterns and all("\0" in p for p in later_patterns):
        return True
    if recurs:
        return False
    if any(_ends_in(f"{_ID_WORDS}|{_LABEL_WORDS}", cell) for cell in first):
        return True
    return False if numbered or _all_numbers(first[-1:]) else None
