"""Sort a table's columns into features and ids."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from fnmatch import fnmatchcase
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dfrb_kernels.parallel import in_parallel, split
from gpu_dfrb.data import arrow
from gpu_dfrb.data.keys import Key, Kind, is_named_like_ids
from gpu_dfrb.data.readings import Standing
from gpu_dfrb.errors import InputError, option
from gpu_dfrb.io.evidence import MISSING_WORDS, NUMBER, is_usual_name
from gpu_dfrb.io.grid import Grid, GridColumn
from gpu_dfrb.io.hints import Choice, Hints
from gpu_dfrb.io.id_columns import (
    implied_keys,
    is_whole,
    key_of,
    mostly_differ,
    named_id_column,
    wants_no_ids,
)

_AMOUNT = re.compile(r"[-+$€£¥(\s]*\d{1,3}([.,'\s]?\d{3})*([.,]\d+)?[%$€£¥)\s]*")
_CHANCE_ROWS = 20
"""In fewer rows than this, a feature's whole numbers often differ by chance."""
_MOST_DOUBTS = 8


class Wanted(NamedTuple):
    """Which columns the user has called features, or not."""

    features: Sequence[str] = ()
    ignored: Sequence[str] = ()
    labels: Sequence[str] = ()
    takes_times: bool = False


class Sorting(NamedTuple):
    """One way to sort the columns."""

    features: list[GridColumn]
    keys: tuple[Key, ...]
    standing: Standing = Standing.LIKELY
    choices: tuple[Choice, ...] = ()


def _picked(grid: Grid, patterns: Sequence[str]) -> set[GridColumn]:
    found = set()
    for pattern in patterns:
        is_name = pattern in grid.names
        matches = [
            c for c in grid.columns if c.name and not is_name and fnmatchcase(c.name, pattern)
        ]
        found.update(matches or [grid.find(pattern)])
    return found


class FeatureTable:
    def __init__(self, grid: Grid, hints: Hints, wanted: Wanted) -> None:
        self._grid, self._hints, self._wanted = grid, hints, wanted
        self._numbers: dict[GridColumn, Any] = {}

    def _as_numbers(self, column: GridColumn) -> Any:
        """None unless Arrow can cast it at once."""
        if column not in self._numbers:
            self._numbers[column] = None
            with suppress(pa.ArrowInvalid, pa.ArrowNotImplementedError, TypeError):
                self._numbers[column] = arrow.numbers(column.raw.cast(pa.float64()))
        return self._numbers[column]

    def _cast_all(self) -> None:
        columns = self._grid.columns
        parts = split(len(columns), pa.cpu_count(), 1 + 2**17 // len(self._grid))
        in_parallel(lambda part: list(map(self._as_numbers, columns[part])), parts)

    def _is_text(self, column: GridColumn) -> bool:
        """A few cells that are not numbers, or amounts such as $1,200, are faults in a feature."""
        if column.holds_lists or self._as_numbers(column) is not None:
            return False
        given = [cell for cell in column.head if cell not in MISSING_WORDS]
        if given and given[0].startswith("["):  # A list, written as text.
            return False
        n_numbers = sum(bool(NUMBER.fullmatch(cell) or _AMOUNT.fullmatch(cell)) for cell in given)
        return 2 * n_numbers < len(given)

    def _has_distinct_integers(self, column: GridColumn) -> bool:
        if (numbers := self._as_numbers(column)) is None or len(numbers) < 2:
            return False
        if not float(numbers[0]).is_integer() or numbers[0] == numbers[1]:
            return False
        if len(set(numbers[:32].tolist())) < len(numbers[:32]) - 10:  # Counts show at once.
            return False
        head = numbers[:1000]
        return len(np.unique(head)) >= 0.99 * len(head) and bool((head == np.floor(head)).all())

    def _is_suspect(self, column: GridColumn, is_first: bool) -> bool:
        """Whether distinct whole numbers look as much like ids as like a feature."""
        numbers = self._as_numbers(column)
        is_numbering = len(numbers) > 3 and np.ptp(numbers) == len(numbers) - 1
        is_named = self._grid.has_header and is_usual_name(column.name)
        is_placed = is_first and len(numbers) >= _CHANCE_ROWS
        return bool(numbers.min() >= 0 and (is_numbering or is_named or is_placed))

    def sortings(self) -> Iterator[Sorting]:
        grid, hints, wanted = self._grid, self._hints, self._wanted
        named, no_ids = named_id_column(grid, hints), wants_no_ids(grid, hints)
        chosen, ignored = _picked(grid, wanted.features), _picked(grid, wanted.ignored)
        if not chosen:
            self._cast_all()
        features, ids = [], []
        for column in grid.columns:
            if (
                (named and column in (named, *named.parts))
                or column.name in wanted.labels
                or column in ignored
            ):
                continue
            if column in chosen:
                features.append(column)
            elif self._is_id(column, no_ids):
                ids.append(column)
            elif not chosen:
                features.append(column)
        if not features:
            raise InputError(
                f"{grid.name} has no column of numbers. For raw text, use {option('text_column')}."
            )
        if named or no_ids:
            yield Sorting(features, (key_of(named, grid, hints),) if named else ())
            return
        keys = sorted((key_of(one, grid, hints) for one in ids), key=lambda key: -key.kind)
        spare = (
            [c for c in grid.columns if c not in {*features, *ids} and c.name not in wanted.labels]
            if chosen or ignored
            else []
        )
        keys += [key_of(c, grid, hints, False) for c in spare if self._has_distinct_integers(c)]
        plain = Sorting(features, (*keys, *implied_keys(grid, hints)))
        if chosen or len(features) == 1:
            yield plain
        else:
            yield from self._with_doubts(plain)

    def _is_id(self, column: GridColumn, no_ids: bool) -> bool:
        """On the column's own evidence."""
        if len(self._grid.columns) == 1:
            return False
        if not column.name and column is self._grid.columns[0]:
            return True
        if self._is_text(column):
            return mostly_differ(column.head)
        # A term may be called "id" or "index" too, but its counts would repeat.
        is_named = not no_ids and self._grid.has_header and is_named_like_ids(column.name)
        return is_named and is_whole(column) and len(set(column.head)) >= 0.9 * len(column.head)

    def _with_doubts(self, plain: Sorting) -> Iterator[Sorting]:
        """A column of distinct whole numbers is a feature, or ids."""
        grid, hints = self._grid, self._hints
        chosen_key = next((key for key in plain.keys if key.kind != Kind.DEFAULT), None)
        doubts = {
            column: self._is_suspect(column, column is plain.features[0] and not chosen_key)
            for column in plain.features
            if self._has_distinct_integers(column)
        }
        if not doubts:
            yield plain
            return
        way = chosen_key.option if chosen_key else option("features", "*")
        yield plain._replace(choices=(("every column of numbers is a feature", way),))
        for column in sorted(doubts, key=lambda one: not doubts[one])[:_MOST_DOUBTS]:
            key = key_of(column, grid, hints, is_sure=False, may_be_feature=True)
            yield Sorting(
                [one for one in plain.features if one is not column],
                (*plain.keys, key) if doubts[column] else (key,),
                Standing.LIKELY if doubts[column] else Standing.BY_IDS,
                ((f"{grid.title_of(column)!r} holds ids", key.option),),
            )

    def values(self, features: list[GridColumn]) -> Any:
        blocks = [self._block(column) for column in features]
        if any(column.holds_lists for column in features):
            return np.column_stack(blocks)
        values = np.empty((len(self._grid), len(blocks)))
        for first in range(0, len(blocks), 8):  # A cache line of each row at a time.
            values[:, first : first + 8] = np.array(blocks[first : first + 8]).T
        return values

    def _block(self, column: GridColumn) -> Any:
        grid = self._grid
        if column.holds_lists:
            try:
                return arrow.rows(column.raw).astype(float, copy=False)
            except ValueError as error:
                raise InputError(
                    f"{grid.name}: the lists under {column.name!r} are not features ({error}). "
                    f"Mend them, or leave them out with {option('ignore', column.name)}."
                ) from None
        if (numbers := self._as_numbers(column)) is not None:
            return numbers
        texts = pc.replace_substring(column.text, ",", ".") if grid.decimal_comma else column.text
        if column.head[:1] and column.head[0].lower() in ("true", "false"):
            with suppress(pa.ArrowInvalid):
                return arrow.numbers(texts.cast(pa.bool_())).astype(float)
        if self._wanted.takes_times and not NUMBER.fullmatch(column.head[0]):
            import pandas as pd

            with suppress(ValueError):
                times = pd.to_datetime(column.text.to_pylist(), format="ISO8601", utc=True)
                return (times - times.min()).total_seconds().to_numpy()
        numbers, bad = arrow.to_floats(texts)
        if bad is None:
            return numbers
        title = grid.title_of(column)
        raise InputError(
            f"{grid.name} has {column.text[bad].as_py()[:40]!r} in row {bad + 1} of the data, "
            f"under {title!r}. Give numbers only, or leave that column out "
            f"({option('ignore', title)}), or name it as ids "
            f"({self._hints.option('id_column', title)}) or text ({option('text_column', title)})."
        )
