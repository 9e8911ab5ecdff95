"""Tell what sets a text's fields apart."""

import io
import re
from itertools import islice

from gpu_dfrb.io.evidence import NUMBER

_N_LINES = 300
_COMMENT = re.compile(r"#+(\s|$)")


def delimiter_of(text: str, is_table: bool) -> str | None:
    """None for lines of words. Of several, the first in a line: ids seldom hold one."""
    head = re.sub(r'"[^"]*"', '"', text) if '"' in text else text
    filled = (line.strip(" \n") for line in io.StringIO(head) if not line.isspace())
    uncommented = (line for line in filled if line[0] != "#" or not _COMMENT.match(line))
    every = list(islice(uncommented, _N_LINES))
    lines = every[min(12, len(every) // 3) :]  # Titles and headers say less than data.

    def is_usual(mark: str) -> bool:
        return mark in head and 2 * sum(mark in line for line in lines) > len(lines)

    if is_usual("\t"):
        return "\t"
    marks = [mark for mark in (",;" if is_table else ",; ") if is_usual(mark)]
    if not marks and is_usual('"'):
        return " " if is_usual(" ") else ","
    if "," in marks and ";" in marks:
        marks.remove(_mark_within_cells(every, lines))
    if marks == [","] and _is_column_of_decimals(every):
        return ";"
    if len(marks) > 1:
        marks.sort(key=lambda mark: _distance_to(mark, lines))
    first = marks[0] if marks else None
    if first == " ":
        return " " if is_usual('"') else None
    return "," if first is None and is_table and '"' in head else first


def _distance_to(mark: str, lines: list[str]) -> int:
    return sum(f"{line}{mark}".index(mark) for line in lines)


def _mark_within_cells(every: list[str], lines: list[str]) -> str:
    """Of a comma and a semicolon that most lines have, the one that is not the delimiter."""
    for line in every:
        if " " not in line and ("," in line) != (";" in line):
            return ";" if "," in line else ","
    firsts = (line.partition(";")[0] for line in lines)
    is_even = len({line.count(";") for line in lines}) == 1
    if is_even and all("," not in cell or NUMBER.fullmatch(cell) for cell in firsts):
        return ","
    return max(";,", key=lambda mark: _distance_to(mark, lines))


def _is_column_of_decimals(lines: list[str]) -> bool:
    """One name above numbers with a decimal comma. R's row names, by contrast, never repeat."""
    rows = [] if "," in lines[0] else [line for line in lines if "," in line]
    if not rows or not all(map(NUMBER.fullmatch, rows)):
        return False
    return len({row.partition(",")[0] for row in rows}) < len(rows) - 1
