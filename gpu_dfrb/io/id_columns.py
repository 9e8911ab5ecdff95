"""List the columns of a grid that could hold ids. Pairing picks among them."""

import re
from collections.abc import Collection
from contextlib import suppress
from itertools import islice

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


def find_keys(grid: Grid, hints: Hints, taken: Collection[GridColumn]) -> dict[GridColumn, Key]:
    """The likeliest first. ``taken`` are known to hold something else.

    An index, and the first column whose cells differ, are surely ids. So is a column of distinct
    words, if there is nothing better than a row counter. Any other that differs only could be.
    """
    if wants_no_ids(grid, hints):
        return {}
    if named := named_id_column(grid, hints):
        return {named: key_of(named, grid, hints)}
    if len(grid.columns) == 1:
        return {}
    named_columns = [column for column in grid.columns if column.name]
    first = next(iter(named_columns), None)
    others = (column for column in named_columns if not _is_decimal(column))
    is_pair = len(list(islice(others, 3))) == 2
    found: dict[GridColumn, Key] = {}
    has_ids = False
    for column in grid.columns:
        is_index = not column.name and column is grid.columns[0]
        if column in taken or not (mostly_differ(head := column.head) or is_index):
            continue
        is_decimal = _is_decimal(column)
        if is_decimal and not (column is first or is_index):
            continue
        n_spaced = sum(bool(re.search(r"\s", cell)) for cell in head)
        is_word = not all_numbers(head) and 2 * n_spaced < len(head)
        is_placed = (
            column is first and not is_decimal and (is_word or is_whole(column) or not found)
        )
        is_placed |= is_pair and not is_decimal and len(set(head)) == len(head)
        is_sure = is_index or (
            not has_ids and (is_placed or is_word) and _is_nearly_distinct(column, grid)
        )
        has_ids |= is_sure and not (counts_up(head, "", [0, 1]) or (is_index and is_whole(column)))
        found[column] = key_of(column, grid, hints, is_sure)
    ranked = sorted(found, key=lambda column: (not found[column].is_sure, -found[column].kind))
    return {column: found[column] for column in ranked}
