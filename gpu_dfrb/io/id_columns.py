"""List the columns of a grid that could hold ids. Pairing picks among them."""

import re
from collections.abc import Collection, Iterator
from contextlib import suppress
from itertools import filterfalse, islice

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gpu_dfrb.data import arrow
from gpu_dfrb.data.keys import Key, Kind
from gpu_dfrb.data.readings import Standing
from gpu_dfrb.io.evidence import MISSING_WORDS, WHOLE, all_numbers, counts_up
from gpu_dfrb.io.grid import Grid, GridColumn
from gpu_dfrb.io.hints import NO_IDS, Hints


def named_id_column(grid: Grid, hints: Hints) -> GridColumn | None:
    if hints.id_column is not None and not wants_no_ids(grid, hints):
        return grid.find(hints.id_column)
    name = hints.usual_id_column
    return grid.find(name) if name and grid.has(name) and hints.id_column is None else None


def wants_no_ids(grid: Grid, hints: Hints) -> bool:
    return hints.id_column == NO_IDS and NO_IDS not in grid.names


def is_whole(column: GridColumn) -> bool:
    return bool(column.head) and all(map(WHOLE.fullmatch, filter(None, column.head)))


def _is_decimal(column: GridColumn) -> bool:
    return all_numbers(column.head) and not is_whole(column)


def _kind_of(column: GridColumn) -> Kind:
    n_rows = len(column.raw)
    if (
        not is_whole(column)
        or max((abs(int(c[:20])) for c in column.head if c), default=0) > 4 * n_rows + 9
    ):
        return Kind.NAMES
    if not column.name and counts_up(column.head, "", [0, 1]):
        with suppress(pa.ArrowInvalid, TypeError):  # A later cell is no number, or is null.
            if (np.diff(arrow.numbers(column.raw.cast(pa.int64()))) == 1).all():
                return Kind.DEFAULT
        if column.ids.texts.equals(column.ids.counting_from(int(column.head[0])).texts):
            return Kind.DEFAULT
    return Kind.NUMBERING


def key_of(
    column: GridColumn, grid: Grid, hints: Hints, is_sure: bool = True, may_be_feature: bool = False
) -> Key:
    is_named = column is named_id_column(grid, hints)
    kind = _kind_of(column)
    return Key(
        column.ids,
        Kind.NUMBERING if is_named and kind == Kind.DEFAULT else kind,
        column.name,
        is_sure,
        hints.option("id_column", grid.title_of(column)),
        frozenset(grid.names) - {column.name, ""} if grid.has_header else frozenset(),
        may_be_feature,
        grid.is_by_cluster,
    )


def implied_keys(grid: Grid, hints: Hints) -> tuple[Key, ...]:
    if grid.implied_index is None or hints.id_column or named_id_column(grid, hints):
        return ()
    return (Key(grid.implied_index.ids, Kind.DEFAULT, is_sure=False),)


def mostly_differ(cells: list[str]) -> bool:
    given = [cell for cell in cells if cell not in MISSING_WORDS]
    return 2 * len(set(given)) > len(given) and 2 * len(given) >= len(cells)


def _is_nearly_distinct(column: GridColumn, grid: Grid) -> bool:
    """A few rows may have been saved twice."""
    if grid.standing is Standing.BY_IDS or column.ids.is_distinct():
        return True
    n_distinct = pc.count_distinct(column.ids.texts).as_py()
    return bool(n_distinct >= (0.5 if len(grid.columns) == 2 else 0.9) * len(grid) - 1)


def _holds_words(column: GridColumn) -> bool:
    """Neither numbers nor phrases."""
    n_spaced = sum(bool(re.search(r"\s", cell)) for cell in column.head)
    return not all_numbers(column.head) and 2 * n_spaced < len(column.head)


def _is_index(column: GridColumn, grid: Grid) -> bool:
    return not column.name and column is grid.columns[0]


def _candidates(grid: Grid, taken: Collection[GridColumn]) -> Iterator[tuple[GridColumn, bool]]:
    """Each column that could hold ids, and whether its place or its cells suggest that it does."""
    named = [column for column in grid.columns if column.name]
    first = named[0] if named else None
    is_pair = len(list(islice(filterfalse(_is_decimal, named), 3))) == 2
    is_earliest = True
    for column in grid.columns:
        if column in taken:
            continue
        if _is_index(column, grid):
            yield column, True
        elif not mostly_differ(column.head):
            continue
        elif not _is_decimal(column):
            leads = column is first and (is_earliest or is_whole(column))
            is_distinct_of_two = is_pair and len(set(column.head)) == len(column.head)
            yield column, leads or is_distinct_of_two or _holds_words(column)
        elif column is first:
            yield column, False
        else:
            continue
        is_earliest = False


def find_keys(grid: Grid, hints: Hints, taken: Collection[GridColumn]) -> dict[GridColumn, Key]:
    """The likeliest first. ``taken`` are known to hold something else.

    An index surely holds ids. So does a likely column whose cells differ, if nothing better than a
    row counter comes before it. Any other candidate only could.
    """
    if wants_no_ids(grid, hints):
        return {}
    if named := named_id_column(grid, hints):
        return {named: key_of(named, grid, hints)}
    if len(grid.columns) == 1:
        return {}
    found: dict[GridColumn, Key] = {}
    has_ids = False
    for column, is_likely in _candidates(grid, taken):
        is_index = _is_index(column, grid)
        is_sure = is_index or (is_likely and not has_ids and _is_nearly_distinct(column, grid))
        is_counter = counts_up(column.head, "", [0, 1]) or (is_index and is_whole(column))
        has_ids |= is_sure and not is_counter
        found[column] = key_of(column, grid, hints, is_sure)
    ranked = sorted(found, key=lambda column: (not found[column].is_sure, -found[column].kind))
    return {column: found[column] for column in ranked}
