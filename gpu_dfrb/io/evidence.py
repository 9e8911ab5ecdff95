"""What a file's own cells say about whether a row is a header."""

import re
from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from gpu_dfrb.data.readings import Standing

MISSING_WORDS = frozenset(
    ("", "NA", "N/A", "n/a", "<NA>", "NaN", "nan", "NULL", "null")
) | frozenset(("#N/A", "#DIV/0!", "#NAME?", "#NUM!", "#REF!", "#VALUE!"))

Record = Sequence[str]

NUMBER = re.compile(r"[-+]?(\d+[.,]?\d*|\.\d+)([eE][-+]?\d+)?")
WHOLE = re.compile(r"-?\d+")
# The weakest evidence. It breaks a tie that neither the cells nor the other inputs can.
_USUAL_NAME = re.compile(
    r"(\D*[\W_])?(id|item|doc|docno|document|barcode|cell|sample|name|index|key|node|member|row"
    r"|contig|label|cluster|clustering|class|category|topic|truth|type|group|pred|prediction|bin)"
    r"(e?s)?([\W_]?(id|name))?"
)


class Verdict(NamedTuple):
    """How a row stands as each. None if it cannot be that."""

    as_header: Standing | None
    as_data: Standing | None

    @property
    def is_header(self) -> bool:
        return self.as_data is not Standing.LIKELY


HEADER = Verdict(Standing.LIKELY, None)
DATA = Verdict(None, Standing.LIKELY)
EITHER = Verdict(Standing.LIKELY, Standing.LIKELY)
_HEADER_UNLESS_ID = Verdict(Standing.LIKELY, Standing.BY_IDS)
_DATA_UNLESS_COUNT = Verdict(Standing.BY_COUNT, Standing.LIKELY)
_HEADER_UNLESS_COUNT = Verdict(Standing.LIKELY, Standing.BY_COUNT)


def all_numbers(cells: Sequence[str]) -> bool:
    given = [cell for cell in cells if cell not in MISSING_WORDS]
    return bool(given) and all(map(NUMBER.fullmatch, given))


def is_usual_name(cell: str) -> bool:
    return bool(_USUAL_NAME.fullmatch(cell[:80].lower()))


def pattern_of(cell: str) -> str:
    """With a zero byte for each run of digits."""
    return re.sub(r"\d+", "\0", cell)


def _outline(cell: str) -> str:
    return re.sub(r"[^\W\d_]+", "a", pattern_of(cell))


def counts_up(cells: Record, prefix: str, firsts: Sequence[int]) -> bool:
    return any(list(cells) == [f"{prefix}{n + k}" for k in range(len(cells))] for n in firsts)


def _is_scale(cells: Record) -> bool:
    """Whether numbers rise as years or wavelengths do: evenly, or for long."""
    if len(cells) < 4 or not all(map(NUMBER.fullmatch, cells)):
        return False
    steps = np.diff([float(cell.replace(",", ".")) for cell in cells])
    return bool((steps > 0).all() and (len(cells) > 8 or np.allclose(steps, steps[0])))


class Body:
    """Some rows that are surely data, to hold an earlier one against."""

    def __init__(self, records: Sequence[Record], width: int, text: str = "") -> None:
        """``text`` is the whole file, to look further for a label than the rows go."""
        self._records, self._width, self._text = records, width, text
        self._ids = [record[0] for record in records]

    @cached_property
    def _patterns(self) -> set[str]:
        return set(pattern_of("\1".join(self._ids)).split("\1")) if self._ids else set()

    @cached_property
    def _labels(self) -> set[str]:
        return {cell for record in self._records for cell in record[self._width - 1 :]} - {""}

    def _column(self, number: int) -> list[str]:
        return [record[number] for record in self._records if number < len(record)]

    def begins_with_numbers(self) -> bool:
        return all_numbers(self._ids)

    def has_such_ids(self, record: Record) -> bool:
        return "\0" in pattern_of(record[0]) and pattern_of(record[0]) in self._patterns

    def resembles(self, record: Record) -> bool:
        """For a row of the wrong width, which is either a title or a fault."""
        is_label = record[-1] in self._labels and not all_numbers(record[-1:])
        is_too_long = len(record) > self._width > 1 and record[self._width - 1] in self._labels
        return self.has_such_ids(record) or is_label or is_too_long

    def shares_values(self, record: Record) -> bool:
        """Whether some cell recurs in its column, or is a number above numbers."""
        for number, cell in enumerate(record[: self._width]):
            column = self._column(number)
            if cell and (cell in column or (NUMBER.fullmatch(cell) and all_numbers(column))):
                return True
        return record[-1] in self._labels or self._recurs_later(record)

    def _recurs_later(self, record: Record) -> bool:
        if len(record) > 1:
            return False
        line = f"{record[0]}\n"
        first = 0 if self._text.startswith(line) else self._text.find(f"\n{line}") + 1
        return self._text.find(f"\n{line}", first) >= 0

    def has_word_over_numbers(self, record: Record) -> bool:
        return any(
            cell not in MISSING_WORDS
            and not NUMBER.fullmatch(cell)
            and all_numbers(self._column(number))
            for number, cell in enumerate(record[: self._width])
        )

    def judge(self, record: Record, is_table: bool) -> Verdict:
        """``is_table`` says that the file's suffix is one under which pandas writes a header."""
        if self._width > 1 and not record[0] and all(self._ids):
            return HEADER
        if record[0] == "0" and (verdict := self._judge_leading_zero(record, is_table)):
            return verdict
        if _is_scale(record):
            is_apart = all(map(WHOLE.fullmatch, record)) and self._lacks_whole_numbers([0])
            return _HEADER_UNLESS_COUNT if is_apart else self._judge_scale()
        has_words = self.has_word_over_numbers(record) and not self._recurs_later(record)
        if self.has_such_ids(record):
            are_names = self._width > 2 and not any(map(NUMBER.fullmatch, record[1:]))
            return _HEADER_UNLESS_ID if has_words and are_names else DATA
        if has_words:
            return HEADER
        if self._width > 1 and (verdict := self._judge_by_ids(record, is_table)):
            return verdict
        is_usual = any(self._is_usual_name(cell, n) for n, cell in enumerate(record[:50]))
        is_odd_id = self._is_odd_id(record[0])
        if self.shares_values(record):
            if not is_usual:
                return DATA
            return _HEADER_UNLESS_ID if is_odd_id else EITHER
        if is_usual or is_odd_id:
            return _HEADER_UNLESS_ID
        return DATA if record[-1] in MISSING_WORDS else EITHER

    def _judge_leading_zero(self, record: Record, is_table: bool) -> Verdict | None:
        """pandas names columns 0, 1, 2, ... when it has no other names."""
        if counts_up(record, "", [0]):
            if self._lacks_whole_numbers(range(len(record))):
                return _HEADER_UNLESS_COUNT
            is_lone = (
                self._width == 1
                and len(set(self._ids)) < len(self._ids)
                and not self._recurs_later(record)
            )
            return EITHER if is_table or is_lone else _DATA_UNLESS_COUNT
        if self.begins_with_numbers() and self._lacks_whole_numbers([0]):
            return _HEADER_UNLESS_ID
        last = [*self._column(self._width - 1), record[-1]]
        ends_in_ids = len(set(last)) == len(last) and not NUMBER.fullmatch(record[-1])
        is_named = ends_in_ids and counts_up(record[:-1], "", [0])
        return EITHER if is_named or self.has_word_over_numbers(record) else None

    def _judge_scale(self) -> Verdict:
        return DATA if any(map(_is_scale, self._records[:20])) else EITHER

    def _judge_by_ids(self, record: Record, is_table: bool) -> Verdict | None:
        """For a first cell that is not spelt like the ids below it."""
        if counts_up(record, record[0].rstrip("01"), [0, 1]):  # As R names columns: V1, V2.
            return DATA if record[0].isdigit() else _HEADER_UNLESS_ID
        if (
            len(self._patterns) > 1
            and "\0" in pattern_of(record[0])
            and self._has_outline(record[0])
        ):
            return DATA
        if not counts_up(record[1:], "", [0]):
            return None
        if self._lacks_whole_numbers(range(1, len(record))):
            return _HEADER_UNLESS_COUNT
        if self._is_odd_id(record[0]):
            return _HEADER_UNLESS_ID if self._width > 2 else EITHER
        is_as_long = {len(one) for one in self._ids} == {len(record[0])}
        is_plausible = is_table or self._width > 2 or is_usual_name(record[0])
        return EITHER if is_plausible and not is_as_long else _DATA_UNLESS_COUNT

    def _is_usual_name(self, cell: str, number: int) -> bool:
        """Not if the labels below read like that too, as "B cell" does."""
        if not is_usual_name(cell) or cell in (column := self._column(number)):
            return False
        return 2 * sum(map(is_usual_name, column[:20])) < max(len(column[:20]), 1)

    def _is_odd_id(self, cell: str) -> bool:
        """Whether every id below has digits, and this cell none, or others around them."""
        if self._width == 1 or not self._patterns or any("\0" not in one for one in self._patterns):
            return False
        return "\0" not in pattern_of(cell) or (len(self._patterns) == 1 and len(self._ids) > 2)

    def _lacks_whole_numbers(self, numbers: Sequence[int]) -> bool:
        columns = map(self._column, numbers)
        return any(cells and not any(map(WHOLE.fullmatch, cells)) for cells in columns)

    def _has_outline(self, cell: str) -> bool:
        return _outline(cell) in set(map(_outline, self._ids))
