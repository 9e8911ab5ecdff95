"""Read matrices. Nothing is ever unpickled."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from gpu_dfrb.data import arrow
from gpu_dfrb.data.keys import HEADER, Items, Key, Kind, Origin, is_named_like_ids
from gpu_dfrb.data.listing import listed
from gpu_dfrb.data.matrices import Matrix, as_matrix, check_shape
from gpu_dfrb.data.readings import Reading, Readings, Standing
from gpu_dfrb.data.text_ids import TextIds
from gpu_dfrb.errors import InputError, counted, on_command_line, option
from gpu_dfrb.io import containers
from gpu_dfrb.io.evidence import all_numbers
from gpu_dfrb.io.feature_tables import FeatureTable, Sorting, Wanted
from gpu_dfrb.io.formats import format_of
from gpu_dfrb.io.grid import Grid
from gpu_dfrb.io.hints import NO_IDS, Hints
from gpu_dfrb.io.id_columns import (
    find_keys,
    implied_keys,
    is_whole,
    key_of,
    named_id_column,
    wants_no_ids,
)
from gpu_dfrb.io.number_files import read_numbers
from gpu_dfrb.io.sources import FilePath, Source, open_source, reading
from gpu_dfrb.io.tables import read_grids

Contents = tuple[Any, Sequence[str] | None]
"""The values, and the names of their columns."""


def read_matrix(
    path: FilePath,
    *,
    transpose: bool = False,
    key: str | None = None,
    text_column: str | None = None,
    id_column: str | None = None,
    features: str | Sequence[str] = (),
    ignore: str | Sequence[str] = (),
    row_ids: FilePath | None = None,
    header: bool | None = None,
    encoding: str | None = None,
    sheet: str | None = None,
    skip: int | None = None,
    comments: bool | None = None,
    quotes: bool | None = None,
) -> Matrix:
    """Read a matrix to pass as ``X`` or to ``weight``. ``docs/files.md`` has the formats.

    ``key`` names one of several matrices in a file. ``text_column`` names raw text, whose words are
    counted by scikit-learn's CountVectorizer. ``features`` and ``ignore`` are names or globs of a
    table's columns. ``to_array()`` gives a NumPy or SciPy matrix.
    """
    features, ignore = ([one] if isinstance(one, str) else one for one in (features, ignore))
    wanted = Wanted(features, ignore)
    file = MatrixFile(
        open_source(path, encoding),
        Hints(header, "table", id_column, sheet, skip, comments, quotes),
        transpose,
        key,
        text_column,
        wanted,
        None if row_ids is None else open_source(row_ids, encoding),
    )
    return file.readings().provisional()


@dataclass(frozen=True)
class MatrixFile:
    """A file, and what the user has said about the matrix in it."""

    source: Source
    hints: Hints
    transpose: bool = False
    key: str | None = None
    text_column: str | None = None
    wanted: Wanted = Wanted()  # noqa: RUF009
    row_ids: Source | None = None
    noun: str = "feature"
    """What its account calls a column."""

    def readings(self, grids: Callable[[], list[Grid]] | None = None) -> Readings:
        """``grids`` gives the file as a table, if it has been read as one already."""
        if self.text_column is None and (whole := self._of_numbers()):
            if self.wanted.features or self.wanted.ignored:
                given = option("features" if self.wanted.features else "ignore")
                raise InputError(f"{self.source.name} is not a table. Leave out {given}.")
            return Readings([whole])
        names = [self.text_column or "", *self.wanted.features, *self.wanted.ignored]
        hints = replace(self.hints, columns=tuple(name for name in names if name.strip("*")))
        return self.of_grids(grids() if grids else read_grids(self.source, hints))

    def of_grids(self, grids: list[Grid]) -> Readings:
        return Readings.from_each(
            (grid for grid in grids if grid.standing is not Standing.BY_IDS), self._of_grid
        )

    def _of_numbers(self) -> Reading | None:
        """None if the file is a table."""
        source, hints, kind = self.source, self.hints, format_of(self.source)
        if kind in ("hdf5", "folder"):
            return self._of_cells(kind)
        if kind == "text" and (hints.header is not None or hints.skip is not None):
            return None
        if (values := read_numbers(source, kind, self.choose)) is None:
            return None
        items = self._items(values.shape, None, (), self._origin_of(values))
        items = items._replace(keys=items.keys or self._keys_beside(kind, items.size))
        return Reading(items, partial(self._matrix, items, partial(_as_given, values, None), ()))

    def _of_cells(self, kind: str) -> Reading:
        from gpu_dfrb.io import single_cell

        if kind == "folder":
            cells = single_cell.read_ranger_folder(self.source)
        else:
            cells = single_cell.read_hdf5_matrix(self.source, self.choose)
        grid = replace(cells.barcodes, identity=self.source.identity)
        origin = self._origin_of(cells.values, cells.detail)._replace(table=grid.table)
        items = self._items(
            cells.values.shape, cells.genes, _keys_of_cells(grid, self.hints), origin
        )
        contents = partial(_as_given, cells.values, cells.genes)
        return Reading(items, partial(self._matrix, items, contents, ()))

    def _origin_of(self, values: Any, *details: str) -> Origin:
        check_shape(self.source.name, values.shape, getattr(values, "nnz", values.size))
        rows = ", ".join([counted(values.shape[0], "row"), *details])
        return Origin(self.source.name, rows, features=counted(values.shape[1], self.noun))

    def _keys_beside(self, kind: str, n_items: int) -> tuple[Key, ...]:
        """A .npz or MATLAB file may have a vector of ids too."""
        hints, grid = self.hints, None
        if kind in ("npz", "matlab") and not containers.is_sparse_npz(self.source):
            with suppress(InputError):
                grid = containers.read_vectors(self.source, kind, hints, n_items)
        if grid is None:
            if hints.id_column not in (None, NO_IDS):
                raise InputError(
                    f"{self.source.name} has no column of ids. Leave out "
                    f"{hints.option('id_column')}, and name a file with {option('row_ids')}."
                )
            return ()
        if (named := named_id_column(grid, hints)) or wants_no_ids(grid, hints):
            return (key_of(named, grid, hints),) if named else ()
        return tuple(
            key_of(
                column, grid, hints, is_named_like_ids(column.name) or not all_numbers(column.head)
            )
            for column in grid.columns
            if (is_whole(column) or not all_numbers(column.head)) and column.ids.is_distinct()
        )

    def _of_grid(self, grid: Grid) -> Iterator[Reading]:
        origin = grid.origin(self.hints)
        if self.text_column is not None:
            column = grid.find(self.text_column)
            taken = [one for one in grid.columns if one is column or one.name in self.wanted.labels]
            keys = *find_keys(grid, self.hints, taken).values(), *implied_keys(grid, self.hints)
            counts, words = _count_words(grid, self.text_column)
            features = f"{len(words):,} distinct words of {self.text_column!r} as features"
            items = self._items(counts.shape, words, keys, origin._replace(features=features))
            load = partial(self._matrix, items, partial(_as_given, counts, words), grid.remarks)
            yield Reading(items, load, grid.standing, grid.choices)
            return
        table = FeatureTable(grid, self.hints, self.wanted)
        for sorting in table.sortings():
            names = [column.name for column in sorting.features]
            described = origin._replace(features=self._describe(grid, sorting))
            shape = len(grid), len(names)
            items = self._items(shape, names if grid.has_header else None, sorting.keys, described)
            contents = partial(_contents, table, sorting, grid.has_header)
            standing = sorting.standing if grid.standing is Standing.LIKELY else grid.standing
            load = partial(self._matrix, items, contents, grid.remarks)
            yield Reading(items, load, standing, (*grid.choices, *sorting.choices))

    def _describe(self, grid: Grid, sorting: Sorting) -> str:
        used, labels = set(sorting.features), self.wanted.labels
        others = [grid.title_of(c) for c in grid.columns if c not in used and c.name not in labels]
        names = [column.name for column in sorting.features]
        text = (
            f"{self.noun}s in {listed(names)}"
            if grid.has_header
            else counted(len(names), self.noun)
        )
        return (
            f"{text}, leaving out {listed(others)}" if others and self.noun == "feature" else text
        )

    def _items(
        self,
        shape: tuple[int, ...],
        names: Sequence[str] | None,
        keys: tuple[Key, ...],
        origin: Origin,
    ) -> Items:
        if self.transpose:
            shape, keys = shape[::-1], ()
            if names is not None:
                is_default = list(names) == list(map(str, range(len(names))))
                kind = Kind.DEFAULT if is_default else Kind.NAMES
                keys = (Key(TextIds(arrow.strings(list(names))), kind, HEADER, not is_default),)
            features = f"transposed to {shape[0]:,} items by {shape[1]:,} features"
            origin = origin._replace(table=None, features=features)
        if self.row_ids is not None:
            keys = (_key_of_lines(self.row_ids, self.source.name, shape),)
        return Items(self.source.name, shape[0], keys, origin)

    def _matrix(
        self, items: Items, contents: Callable[[], Contents], remarks: tuple[str, ...]
    ) -> Matrix:
        values, names = contents()
        if hasattr(values, "check_format"):
            with reading(items.name, "a sparse matrix"):
                values.check_format(full_check=True)
        return replace(
            as_matrix(values.T if self.transpose else values, items.name),
            keys=items.keys,
            first_number=1,
            column_names=None if self.transpose else names,
            remarks=remarks,
            origin=items.origin,
        )

    def choose(self, names: list[str], usual: str | None = None) -> str:
        """One of a file's matrices."""
        key = self.key or usual
        if key in names or (key is None and len(names) == 1):
            return key or names[0]
        way = option("matrix_key" if on_command_line.get() else "key")
        offered = ", ".join(names) or "it has none"
        raise InputError(f"Choose a matrix of {self.source.name} with {way}: {offered}.")


def _as_given(values: Any, names: Sequence[str] | None) -> Contents:
    return values, names


def _contents(table: FeatureTable, sorting: Sorting, has_header: bool) -> Contents:
    values = table.values(sorting.features)
    are_named = has_header and values.shape[1] == len(sorting.features)
    return values, [column.name for column in sorting.features] if are_named else None


def _keys_of_cells(grid: Grid, hints: Hints) -> tuple[Key, ...]:
    if len(grid.columns) == 1 and hints.id_column is None:
        return (Key(grid.columns[0].ids, Kind.NAMES, grid.names[0], grid.implied_index is None),)
    return *find_keys(grid, hints, ()).values(), *implied_keys(grid, hints)


def _key_of_lines(source: Source, name: str, shape: tuple[int, ...]) -> Key:
    lines = [line.strip() for line in source.text.split("\n") if line.strip()]
    ids = TextIds(arrow.strings(lines))
    if len(ids) != shape[0] or not ids.is_distinct():
        turn = f" Its columns do match: pass {option('transpose')}." if len(ids) == shape[1] else ""
        raise InputError(
            f"{source.name} has {len(ids):,} lines. It needs a distinct id, and no header, for "
            f"each of the {shape[0]:,} rows of {name}.{turn}"
        )
    return Key(ids, Kind.NAMES, source.name)


def _count_words(grid: Grid, text_column: str) -> tuple[Any, list[str]]:
    from sklearn.feature_extraction.text import CountVectorizer

    vectoriser, texts = CountVectorizer(), grid.find(text_column).text.to_pylist()
    try:
        counts = vectoriser.fit_transform(texts)
    except ValueError:
        raise InputError(
            f"The column {text_column!r} of {grid.name} has no words. Choose another."
        ) from None
    return counts, vectoriser.get_feature_names_out().tolist()
