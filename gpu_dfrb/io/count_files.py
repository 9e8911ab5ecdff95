"""Read contingency tables, whose names and totals can pass for counts."""

import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

from gpu_dfrb.data.encoding import arrow_codes
from gpu_dfrb.data.keys import Items, Origin
from gpu_dfrb.data.readings import Reading, Readings, Standing
from gpu_dfrb.errors import InputError, option
from gpu_dfrb.io.evidence import (
    DATA,
    EITHER,
    HEADER,
    WHOLE,
    Body,
    Record,
    Verdict,
    all_numbers,
    is_usual_name,
    pattern_of,
)
from gpu_dfrb.io.feature_tables import FeatureTable, Wanted
from gpu_dfrb.io.formats import format_of
from gpu_dfrb.io.grid import Grid, GridColumn
from gpu_dfrb.io.hints import NO_IDS, Choice, Hints
from gpu_dfrb.io.id_columns import named_id_column, wants_no_ids
from gpu_dfrb.io.matrix_files import MatrixFile
from gpu_dfrb.io.number_files import read_numbers
from gpu_dfrb.io.sources import Source
from gpu_dfrb.io.tables import read_grids

_COUNT = re.compile(r"counts?|n|freq|size", re.IGNORECASE)
_TOTAL = re.compile(r"(grand |row |column )?(all|totals?|sum)", re.IGNORECASE)


class Counted(NamedTuple):
    values: Any
    how_read: str


def read_counts(source: Source, hints: Hints, totals: str | None, key: str | None) -> Counted:
    """Nothing else describes the same items, so the file must settle its own reading."""
    values = read_numbers(source, format_of(source), MatrixFile(source, hints, key=key).choose)
    if values is not None:
        if totals:
            values = _without(totals, values.tocsr() if hasattr(values, "tocsr") else values)
        return Counted(values, f"counts of shape {values.shape}")
    grids = read_grids(source, hints, _judge)
    return Readings.from_each(grids, lambda grid: _readings(grid, hints, totals)).alone()


def _whole(cells: Sequence[str]) -> list[int]:
    """Empty unless all are whole numbers."""
    bare = [cell.removesuffix(".0") for cell in cells]
    return list(map(int, bare)) if all(map(WHOLE.fullmatch, bare)) else []


def _is_numbering(cells: Sequence[str]) -> bool:
    """Whether the cells are consecutive whole numbers, in any order, from -1, 0 or 1."""
    numbers = sorted(_whole(cells))
    return any(numbers == list(range(first, first + len(cells))) for first in (-1, 0, 1))


def _ascends(cells: Sequence[str], highest_first: float = math.inf) -> bool:
    numbers = _whole(cells)
    return bool(numbers) and numbers[0] <= highest_first and numbers == sorted(set(numbers))


def _judge(body: Body, record: Record, is_table: bool) -> Verdict:
    """Clusters are mostly named by numbers in order, and counts seldom ascend."""
    corner, *names = record
    names = [name for name in names if name]
    if corner in ("", "row_0") or not all_numbers(names or [corner]):
        return HEADER
    if all_numbers([corner]):
        return EITHER if _ascends([corner, *names], 1) else DATA
    if body.begins_with_numbers() or (len(names) > 2 and _is_numbering(names) and _ascends(names)):
        return HEADER
    if is_usual_name(corner) and " " not in corner and _is_numbering(names):
        return HEADER
    return EITHER if _ascends(names) or _is_numbering(names) else DATA


def _row_names(grid: Grid, hints: Hints) -> list[GridColumn | None]:
    """What can name the rows: the first column, nothing, or either."""
    if (named := named_id_column(grid, hints)) or wants_no_ids(grid, hints):
        return [named]
    first, *others = grid.columns
    cells = first.head
    if others and not (first.name and all_numbers(cells)):
        return [first]
    if not others or len(set(cells)) < len(cells):
        return [None]
    if not grid.has_header:
        return [None, first] if _ascends(cells, 1) else [None]
    names = [one.name for one in others if not _TOTAL.fullmatch(one.name)]
    if pattern_of(first.name) in map(pattern_of, names) or all_numbers([first.name]):
        return [None]
    is_usual = is_usual_name(first.name) and not any(map(is_usual_name, names))
    if all_numbers(names) or (_is_numbering(cells) and (is_usual or len(cells) > 2)):
        return [first]
    return [first, None] if is_usual or _ascends(cells, 1) or _is_numbering(cells) else [None]


def _totals(values: Any, last_row: str | None, last_column: str | None) -> list[str]:
    """Which margins can be totals, given their names. Sums that fit by chance are rare."""
    fits = {
        "row": len(values) > 1 and (values[:-1].sum(0) == values[-1]).all(),
        "column": values.shape[1] > 1 and (values[:, :-1].sum(1) == values[:, -1]).all(),
    }
    if all(fits.values()) and min(values.shape) > 2:
        return ["both"]
    names = {"row": last_row, "column": last_column}
    named = [side for side in fits if _TOTAL.fullmatch(names[side] or "")]
    sure = [side for side in named if fits[side]]
    sides = zip(fits, values.shape, strict=True)
    possible = [side for side, length in sides if side in named or (fits[side] and length > 2)]
    doubtful = [side for side in possible if side not in sure]
    options = [sure, sure + doubtful] if doubtful else [sure]
    return ["both" if len(one) == 2 else next(iter(one), "none") for one in options]


def _without(totals: str, values: Any) -> Any:
    n_rows = values.shape[0] - (totals in ("row", "both"))
    n_columns = values.shape[1] - (totals in ("column", "both"))
    return values[:n_rows, :n_columns]


_TOTALS_IN_WORDS = {
    "none": "no totals",
    "row": "totals in the last row",
    "column": "totals in the last column",
    "both": "totals in the last row and column",
}


def _without_row_counter(grid: Grid, hints: Hints) -> Grid:
    """As pandas adds to a table whose row names are a column already."""
    if (
        len(grid.columns) < 4
        or grid.names[0]
        or not _is_numbering(grid.columns[0].head)
        or hints.id_column
    ):
        return grid
    second, names = grid.columns[1], [name for name in grid.names[2:] if not _TOTAL.fullmatch(name)]
    has_names = not all_numbers(second.head) or (
        all_numbers(names) and not all_numbers([second.name])
    )
    if has_names or _COUNT.fullmatch(grid.names[-1]):
        return replace(grid, columns=grid.columns[1:], details=(*grid.details, "a row counter"))
    return grid


def _of_pairs(grid: Grid, table: FeatureTable) -> Reading:
    """A class, a cluster and their count on each row, as ``value_counts`` gives."""
    from scipy.sparse import coo_array

    places = [arrow_codes(column.text.dictionary_encode().indices) for column in grid.columns[:2]]
    counts = coo_array((table.values(grid.columns[2:])[:, 0], tuple(places)))
    how = f"{grid.describe_rows()}; a class, a cluster and their count on each"
    items = Items(grid.name, len(grid), origin=Origin(grid.name, how))
    return Reading(items, partial(Counted, counts, how), Standing.LIKELY, grid.choices)


def _readings(grid: Grid, hints: Hints, totals: str | None) -> Iterator[Reading]:
    grid = _without_row_counter(grid, hints)
    table = FeatureTable(grid, hints, Wanted())
    if (
        len(grid.columns) == 3
        and _COUNT.fullmatch(grid.names[2])
        and len(grid.names[1]) > 1
        and not all_numbers(grid.names[1:2])
    ):
        yield _of_pairs(grid, table)
        return
    for names in _row_names(grid, hints):
        columns = [column for column in grid.columns if column is not names]
        if not columns:
            raise InputError(f"{grid.name} has row names and no counts. Give a column of them.")
        values = table.values(columns)
        title = NO_IDS if names is None else grid.title_of(names)
        naming = "no row names" if names is None else f"row names in {title!r}"
        last_row = None if names is None else names.text[-1].as_py()
        for margins in [totals] if totals else _totals(values, last_row, columns[-1].name):
            choices: tuple[Choice, ...] = (
                hints.choice(naming, "id_column", title),
                (_TOTALS_IN_WORDS[margins], option("totals", margins)),
            )
            counts = _without(margins, values)
            how = (
                f"{grid.describe_rows()}; {naming}; {_TOTALS_IN_WORDS[margins]}; "
                f"{counts.shape[0]:,} x {counts.shape[1]:,} counts"
            )
            items = Items(grid.name, len(counts), origin=Origin(grid.name, how))
            load = partial(Counted, counts, how)
            yield Reading(items, load, Standing.LIKELY, (*grid.choices, *choices))
