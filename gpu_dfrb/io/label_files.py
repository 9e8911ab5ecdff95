"""Read clusterings and true labels. Ids and labels stay text."""

import re
from collections.abc import Collection, Iterator
from dataclasses import replace
from fnmatch import fnmatchcase
from functools import cached_property, partial

import numpy as np
import pyarrow.compute as pc

from dfrb_kernels.problem import Codes
from gpu_dfrb.data.encoding import arrow_codes
from gpu_dfrb.data.keys import Items, Key, Kind, Origin
from gpu_dfrb.data.labels import Labels, from_pairs
from gpu_dfrb.data.readings import Reading, Readings, Standing
from gpu_dfrb.data.text_ids import TextIds
from gpu_dfrb.errors import InputError, counted, option
from gpu_dfrb.io.grid import Grid, GridColumn, offer
from gpu_dfrb.io.hints import NO_IDS, Choice, Hints
from gpu_dfrb.io.id_columns import find_keys, implied_keys, key_of, named_id_column, wants_no_ids
from gpu_dfrb.io.label_cells import a_measurement, encode_cells
from gpu_dfrb.io.sources import FilePath, open_source
from gpu_dfrb.io.tables import read_grids


def read_labels(
    path: FilePath,
    *,
    column: str | None = None,
    id_column: str | None = None,
    header: bool | None = None,
    layout: str = "auto",
    encoding: str | None = None,
    sheet: str | None = None,
    skip: int | None = None,
    comments: bool | None = None,
    quotes: bool | None = None,
    blank_lines: str | None = None,
) -> Labels:
    """Read one clustering or truth, to pass to ``evaluate``. ``docs/files.md`` has the formats.

    ``column`` chooses the labels of a table that has several columns. The other options settle
    what is otherwise worked out from the file, and from the inputs that it is scored with.
    """
    wanted = () if column is None else (column,)
    hints = Hints(
        header=header,
        layout=layout,
        id_column=id_column,
        sheet=sheet,
        skip=skip,
        comments=comments,
        quotes=quotes,
        blank_lines=blank_lines,
        columns=wanted,
    )
    file = LabelFile(read_grids(open_source(path, encoding), hints), hints)
    return file.readings(column, option("column")).provisional()


class LabelFile:
    """A file's grids. ``others`` names columns that hold other things, here or in another file."""

    def __init__(self, grids: list[Grid], hints: Hints, others: Collection[str] = ()) -> None:
        self.grids = grids
        self._tables = [_Table(grid, hints, others) for grid in grids]

    def has(self, name: str) -> bool:
        return self.grids[0].has(name)

    @property
    def names(self) -> list[str]:
        """Of the columns, as the file most likely reads."""
        return self.grids[0].names

    def matching(self, pattern: str) -> list[str]:
        """The label columns that a name or a glob picks."""
        table = self._tables[0]
        if pattern in self.names or re.fullmatch(r"column \d+", pattern):
            return [pattern]
        return [c.name for c in table.beside_ids() if fnmatchcase(c.name, pattern)]

    def readings(self, column: str | None, way_to_choose: str) -> Readings:
        """Of the named column, or of the only one that can hold labels."""
        return Readings.from_each(self._tables, lambda one: one.readings(column, way_to_choose))


class _Table:
    def __init__(self, grid: Grid, hints: Hints, others: Collection[str]) -> None:
        self._grid, self._hints, self._others = grid, hints, others

    @cached_property
    def _keys(self) -> dict[GridColumn, Key]:
        grid, hints = self._grid, self._hints
        taken = [c for c in grid.columns if c.name in hints.columns]
        return find_keys(grid, hints, taken)

    def beside_ids(self) -> list[GridColumn]:
        """The columns that are neither an index nor surely ids."""
        named = [column for column in self._grid.columns if column.name] or self._grid.columns
        keys = self._keys
        if wants_no_ids(self._grid, self._hints):
            keys = find_keys(self._grid, replace(self._hints, id_column=None), ())
        sure = [column for column in named if column in keys and keys[column].is_sure]
        sure += [part for column in keys for part in column.parts]
        if len(sure) == len(named):  # Every item has a label of its own.
            sure = sure[:-1]
        return [column for column in named if column not in sure]

    def _only_column(self, way_to_choose: str) -> GridColumn:
        grid = self._grid
        if grid.label_column:
            return grid.find(grid.label_column)
        found = [column for column in self.beside_ids() if column.name not in self._hints.columns]
        if len(found) > 1:
            found = [c for c in found if not a_measurement(list(set(c.head)), len(c.head))] or found
            found = [column for column in found if column.name not in self._others] or found
        if len(found) != 1:
            offered = offer([grid.title_of(one) for one in (found or grid.columns)[:500]])
            raise InputError(
                f"{grid.name} has {len(found)} columns that could hold the labels. "
                f"Choose with {way_to_choose} from: {offered}."
            )
        return found[0]

    def readings(self, name: str | None, way_to_choose: str) -> list[Reading]:
        grid, hints = self._grid, self._hints
        is_pair = len(grid.columns) == 2 and name is None and not named_id_column(grid, hints)
        if is_pair and not wants_no_ids(grid, hints):
            if hints.layout == "cluster-item":
                by_cluster = _Table(replace(grid, is_by_cluster=True), hints, ())
                return by_cluster._pair(*reversed(grid.columns))
            if hints.layout in ("id-label", "id-labels"):
                return self._pair(*grid.columns)
            if not grid.has_header or grid.layout == "id-labels":
                return self._bare_pair()
        column = self._only_column(way_to_choose) if name is None else grid.find(name)
        keys = tuple(key for other, key in self._keys.items() if other is not column)
        found = list(self._with_keys(column, keys, is_pair))
        if is_pair and column in self._keys and all(grid.names):  # Both columns are distinct.
            (other,) = (one for one in grid.columns if one is not column)
            swapped = self._plain(other, (replace(self._keys[column], is_sure=True),))
            choice = f"the ids are in {column.name!r}", self._keys[column].option
            found.append(_if_chosen(swapped, Standing.BY_IDS, choice))
        return found

    def _pair(self, ids: GridColumn, labels: GridColumn) -> list[Reading]:
        return list(self._with_keys(labels, (key_of(ids, self._grid, self._hints),), True))

    def _bare_pair(self) -> list[Reading]:
        """Repeats on the left and none on the right must not pass for several labels an item."""
        grid, hints = self._grid, self._hints
        first, second = grid.columns
        if (
            hints.layout != "auto"
            or grid.standing is Standing.BY_IDS
            or len(set(second.head)) < len(second.head)
            or first.ids.is_distinct()
            or not second.ids.is_distinct()
        ):
            return self._pair(first, second)
        detailed = replace(
            grid, details=(*grid.details, "a cluster and then an item on each"), is_by_cluster=True
        )
        swapped = _Table(detailed, hints, ())._pair(second, first)
        if pc.all(pc.is_in(first.ids.texts, value_set=second.ids.texts)).as_py():
            return swapped  # Clusters are named after a member.
        choice = hints.choice("each line is a cluster and then an item", "layout", "cluster-item")
        found = [_if_chosen(one, Standing.LIKELY, choice) for one in swapped]
        as_lists = _Table(replace(grid, layout="id-labels"), hints, ())._pair(first, second)
        choice = hints.choice("each line is an id and one of its labels", "layout", "id-labels")
        return found + [_if_chosen(one, Standing.LIKELY, choice) for one in as_lists]

    def _with_keys(
        self, column: GridColumn, keys: tuple[Key, ...], is_pair: bool
    ) -> Iterator[Reading]:
        """Rows that share an id are one item, or else that column holds no ids."""
        grid, hints = self._grid, self._hints
        plain = self._plain(column, keys)
        key = next((key for key in keys if key.is_sure and key.kind != Kind.DEFAULT), None)
        if key is None or grid.standing is Standing.BY_IDS:
            yield plain
            return
        adds_labels = "id-labels" in (grid.layout, hints.layout)
        is_required = adds_labels or named_id_column(grid, hints) is not None
        if (row := key.ids.first_blank()) is not None and (is_pair or is_required):
            raise InputError(f"{grid.name}: row {row + 1} of the data has no id. Give it one.")
        if row is not None or key.ids.is_distinct():
            yield plain
            return
        try:
            merged = self._merged(column, key, adds_labels)
        except InputError:
            if is_required or (is_pair and grid.names[0]):
                raise
            yield plain
            return
        if is_required:
            yield merged
            return
        yield _if_chosen(
            merged, Standing.LIKELY, (f"rows with one id in {key} are one item", key.option)
        )
        has_others = any(one is not key and one.kind != Kind.DEFAULT for one in keys)
        choice = hints.choice("every row is an item", "id_column", NO_IDS)
        yield _if_chosen(plain, Standing.LIKELY if has_others else Standing.BY_COUNT, choice)

    def _name_of(self, column: GridColumn) -> str:
        grid = self._grid
        return grid.name if len(grid.columns) <= 2 else f"{grid.name} ({column.name})"

    def _reading(self, items: Items, column: GridColumn, rows: Codes | None) -> Reading:
        grid = self._grid
        load = partial(_labels, items, column, rows, self._hints, grid.remarks)
        return Reading(items, load, grid.standing, grid.choices, grid.witness)

    def _plain(self, column: GridColumn, keys: tuple[Key, ...]) -> Reading:
        grid = self._grid
        origin = grid.origin(self._hints, column)._replace(label_column=column.name)
        keys = (*keys, *implied_keys(grid, self._hints))
        return self._reading(Items(self._name_of(column), len(grid), keys, origin), column, None)

    def _merged(self, column: GridColumn, key: Key, adds_labels: bool) -> Reading:
        grid, hints, encoded = self._grid, self._hints, key.ids.texts.dictionary_encode()
        ids = TextIds(encoded.dictionary)
        origin = Origin(
            grid.name, f"{grid.describe_rows()}, for {len(ids):,} items", None, column.name
        )
        items = Items(self._name_of(column), len(ids), (replace(key, ids=ids),), origin)
        reading = self._reading(items, column, arrow_codes(encoded.indices))
        labels = reading.value
        if labels.starts is not None and not (adds_labels or column.holds_lists):
            clashes = labels.with_several()
            examples = (
                f"{labels.describe_item(item)} has "
                + " and ".join(
                    repr(labels.values[c]) for c in labels.codes[labels.starts[item] :][:2]
                )
                for item in clashes[:3].tolist()
            )
            raise InputError(
                f"{labels.name} repeats {len(clashes):,} ids with different labels: "
                f"{'; '.join(examples)}. Keep one row for each, or pass "
                f"{hints.option('id_column', NO_IDS)} if every row is an item, or "
                f"{hints.option('layout', 'id-labels')} if items have several labels."
            )
        if 2 * len(labels.codes) < len(grid) and hints.layout == "auto" and not hints.id_column:
            raise InputError(
                f"Most rows of {labels.name} repeat an earlier one, so {labels.describe_item(0)} "
                f"is hardly an id. Name the file's {hints.option('id_column')} or "
                f"{hints.option('layout')}."
            )
        return reading


def _if_chosen(reading: Reading, standing: Standing, choice: Choice) -> Reading:
    standing = standing if reading.standing is Standing.LIKELY else reading.standing
    return replace(reading, standing=standing, choices=(*reading.choices, choice))


def _labels(
    items: Items, column: GridColumn, rows: Codes | None, hints: Hints, remarks: tuple[str, ...]
) -> Labels:
    """``rows`` gives each row's item, unless rows and items are the same."""
    name, more = items.name, list(remarks)
    if column.holds_lists:
        parents = np.asarray(pc.list_parent_indices(column.raw))
        raw = pc.list_flatten(column.raw)
        owners: Codes | None = parents if rows is None else rows[parents]
    else:
        raw, owners = column.raw, rows
    # Dotted labels come several to an item, or in a stated layout. Measurements do not.
    may_be_measured = hints.layout == "auto" and owners is None
    cells = encode_cells(name, column, raw, hints if may_be_measured else None)
    if owners is None:
        labels = Labels(name, cells.codes, cells.values, cells.has_missing)
    else:
        labels = from_pairs(name, owners, cells.codes, cells.values, items.size)
    may_overlap = hints.layout != "auto" or (column.holds_lists and rows is None)
    labels = replace(labels, keys=items.keys, origin=items.origin, may_overlap=may_overlap)
    if labels.starts is not None:
        several = labels.describe_item(int(labels.with_several()[0]))
        more.append(f"{name} gives {several} and others several labels")
    elif rows is not None:
        more.append(f"merged {counted(len(rows) - items.size, 'row')} of {name} with an earlier id")
    return replace(labels, remarks=(*more, *cells.remarks))
