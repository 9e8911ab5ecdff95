"""Read clusterings and true labels from text files. Ids and labels stay text."""

from dataclasses import replace
from fnmatch import fnmatchcase
from typing import Any

import numpy as np
import pyarrow.compute as pc

from dfrb_kernels.problem import Codes
from gpu_dfrb.errors import InputError
from gpu_dfrb.ids import arrow_codes
from gpu_dfrb.io.grid import TextGrid, read_grid
from gpu_dfrb.io.headers import MISSING_WORDS, names_ids
from gpu_dfrb.io.text import FilePath, arrow_strings
from gpu_dfrb.labels import Labels, from_pairs


def read_labels(
    path: FilePath,
    *,
    column: str | None = None,
    id_column: str | None = None,
    header: bool | None = None,
    encoding: str | None = None,
) -> Labels:
    """Read one clustering or truth, to pass to ``evaluate``. ``docs/files.md`` has the formats.

    ``column`` chooses the labels of a table that has several columns. ``id_column`` and
    ``header`` settle what is otherwise worked out from the file.
    """
    grid = read_grid(path, True if column or id_column else header, encoding)
    file = LabelFile(grid, id_column)
    return file.labels(
        file.only_column("column=") if column is None else file.labels_column(column)
    )


class LabelFile:
    """A file's columns, one of which may hold ids."""

    def __init__(self, grid: TextGrid, id_column: str | None = None) -> None:
        self._grid, self.path = grid, grid.path
        self._id_column = self._guess_id_column() if id_column is None else self.find(id_column)
        self._items: Any = None

    @property
    def names(self) -> list[str]:
        return self._grid.names

    def find(self, name: str) -> int:
        if self.names.count(name) != 1:
            raise InputError(
                f"{self.path} has {self.names.count(name) or 'no'} columns named {name!r}. "
                f"Its columns are: {', '.join(self.names)}."
            )
        return self.names.index(name)

    def labels_column(self, name: str) -> int:
        """A column named as holding labels. If it was taken for the ids, rows go by position."""
        if (column := self.find(name)) == self._id_column:
            self._id_column = None
        return column

    def matching(self, pattern: str) -> list[int]:
        """The label columns that a name or a glob picks."""
        if pattern in self.names:
            return [self.find(pattern)]
        return [n for n in self._candidates() if fnmatchcase(self.names[n], pattern)]

    def _candidates(self) -> list[int]:
        return [
            number
            for number, name in enumerate(self.names)
            if number != self._id_column and (name or len(self.names) <= 2)
        ]

    def only_column(self, option: str, besides: int | None = None) -> int:
        candidates = [number for number in self._candidates() if number != besides]
        if len(candidates) != 1:
            raise InputError(
                f"{self.path} has {len(candidates)} columns that could hold the labels. Choose "
                f"with {option} from: {', '.join(self.names[n] for n in candidates)}."
            )
        return candidates[0]

    def _guess_id_column(self) -> int | None:
        names, columns = self.names, self._grid.columns
        if len(names) == 1:
            return None
        named = [number for number, name in enumerate(names) if names_ids(name)]
        if len(names) == 2:
            return named[0] if len(named) == 1 else 0
        distinct = [n for n in named if len(columns[n].unique()) == len(columns[n])]
        # An unnamed first column holds ids, unless it only counts the rows.
        if not names[0]:
            counts_rows = columns[0][:2].to_pylist() in (["0", "1"], ["1", "2"])
            return distinct[0] if distinct and counts_rows else 0
        if len(columns[0].unique()) == len(columns[0]):
            return 0
        return distinct[0] if distinct else 0 if 0 in named else None

    def labels(self, column: int) -> Labels:
        name = str(self.path) if len(self.names) <= 2 else f"{self.path} ({self.names[column]})"
        cells = self._grid.columns[column].dictionary_encode()
        values = cells.dictionary.to_pylist()
        codes = arrow_codes(cells.indices)
        absent = [code for code, value in enumerate(values) if value in MISSING_WORDS]
        if absent:
            codes = np.where(np.isin(codes, absent), -1, codes)
        self._refuse_measurements(name, values, codes)
        if self._id_column is None:
            return Labels(name, codes, values, bool(absent))
        items, ids = self._encoded_ids()
        if len(ids) == len(items):
            return Labels(name, codes, values, bool(absent), ids)
        labels = replace(from_pairs(name, items, codes, values, len(ids)), ids=ids)
        if 2 * len(labels.codes) < len(items):
            raise InputError(
                f"Most rows of {name} repeat an earlier one, so its first field ({ids[0]}, ...) "
                "is hardly an id. If labels contain spaces, save the file as .csv or .tsv."
            )
        return labels

    def _encoded_ids(self) -> tuple[Codes, Any]:
        if self._items is None:
            assert self._id_column is not None
            self._items = self._grid.columns[self._id_column].dictionary_encode()
        items, ids = arrow_codes(self._items.indices), self._items.dictionary
        blank = int(arrow_codes(pc.index_in(arrow_strings([""]), value_set=ids))[0])
        if blank >= 0:
            line = self._grid.line_of(int(np.argmax(items == blank)))
            raise InputError(f"{self.path}, line {line}: the id is empty. Give every row one.")
        return items, ids

    def _refuse_measurements(self, name: str, values: list[str], codes: Codes) -> None:
        """Mostly distinct decimals are scores. A few, such as topics 1.1 and 1.2, are labels."""
        if 2 * len(values) <= len(codes):
            return
        try:
            numbers = np.array([v for v in values[:1000] if v not in MISSING_WORDS], float)
        except ValueError:
            return
        if (fractional := numbers[np.isfinite(numbers) & (numbers != np.floor(numbers))]).size:
            raise InputError(
                f"{name} holds numbers such as {fractional[0]}, which are measurements and not "
                "labels. Give a file or column of whole numbers or names."
            )
