"""Read clusterings and true labels. Ids and labels stay text."""

import re
import unicodedata
from collections.abc import Collection, Iterator
from dataclasses import replace
from fnmatch import fnmatchcase
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dfrb_kernels.problem import Codes
from gpu_dfrb.errors import InputError
from gpu_dfrb.inputs import arrow
from gpu_dfrb.inputs.encoding import arrow_codes, without
from gpu_dfrb.inputs.labels import Labels, from_pairs
from gpu_dfrb.inputs.text_ids import TextIds
from gpu_dfrb.io.grid import Grid
from gpu_dfrb.io.headers import MISSING_WORDS, all_numbers, names_ids
from gpu_dfrb.io.sources import FilePath
from gpu_dfrb.io.tables import Hints, read_grid


def read_labels(
    path: FilePath,
    *,
    column: str | None = None,
    id_column: str | None = None,
    header: bool | None = None,
    layout: str = "auto",
    encoding: str | None = None,
    sheet: str | None = None,
) -> Labels:
    """Read one clustering or truth, to pass to ``evaluate``. ``docs/files.md`` has the formats.

    ``column`` chooses the labels of a table that has several columns. The other options settle
    what is otherwise worked out from the file.
    """
    grid = read_grid(path, Hints(True if column or id_column else header, layout, encoding, sheet))
    file = LabelFile(grid, id_column, [column] if column else [], layout)
    return file.labels(file.only_column("column=") if column is None else grid.find(column))


class LabelFile:
    """A grid, one of whose columns may hold ids. ``taken`` names columns known to hold none."""

    def __init__(
        self,
        grid: Grid,
        id_column: str | None = None,
        taken: Collection[str] = (),
        layout: str = "auto",
    ) -> None:
        self.grid, self._remarks = grid, list(grid.remarks)
        self._ids: dict[int, TextIds] = {}
        self._free = [number for number, name in enumerate(grid.names) if name not in taken]
        if id_column is not None:
            self.id_column: int | None = grid.find(id_column)
        elif layout == "cluster-item":
            self.id_column = 1 if len(grid.names) > 1 else None
        else:
            self.id_column = self._guess_id_column(layout == "auto")

    def _ids_in(self, column: int) -> TextIds:
        return self._ids.setdefault(column, TextIds(self.grid.text(column)))

    def _is_distinct(self, column: int) -> bool:
        return self._ids_in(column).is_distinct()

    def _guess_id_column(self, may_swap: bool) -> int | None:
        grid, names = self.grid, self.grid.names
        named = [number for number in self._free if names_ids(names[number])]
        if len(names) == 1 or 0 not in self._free:
            return next((number for number in named if len(names) > 1), None)
        if len(names) == 2 and not grid.has_header:
            return 1 if may_swap and self._cluster_comes_first() else 0
        if len(names) == 2:
            return named[0] if len(named) == 1 else 0
        # An unnamed first column holds ids, unless it only counts the rows.
        counts_rows = not names[0] and grid.text(0)[:2].to_pylist() in (["0", "1"], ["1", "2"])
        for number in [*named, 0] if counts_rows else [0, *named]:
            if self._is_distinct(number):
                return number
        return next(iter(named), None if names[0] else 0)

    def _cluster_comes_first(self) -> bool:
        """Repeats on the left and none on the right must not pass for several labels an item."""
        first, second = (self.grid.text(column) for column in (0, 1))
        if (
            len(second[:1000].unique()) < len(second[:1000])
            or self._is_distinct(0)
            or not self._is_distinct(1)
        ):
            return False
        if pc.all(pc.is_in(first, value_set=second)).as_py():  # Clusters named after a member.
            self._remarks.append(
                f"read {self.grid.name} as a cluster and then an item on each line"
            )
            return True
        raise InputError(
            f"In {self.grid.name} the first column repeats and the second never does, so the "
            "cluster may come first. Say which with --layout cluster-item or id-labels "
            "(--truth-layout for the truth)."
        )

    def candidates(self) -> list[int]:
        names = self.grid.names
        return [
            n for n, name in enumerate(names) if n != self.id_column and (name or len(names) <= 2)
        ]

    def matching(self, pattern: str) -> list[int]:
        """The label columns that a name or a glob picks."""
        if pattern in self.grid.names:
            return [self.grid.find(pattern)]
        return [n for n in self.candidates() if fnmatchcase(self.grid.names[n], pattern)]

    def only_column(self, option: str, besides: Collection[str] = ()) -> int:
        candidates = [n for n in self.candidates() if self.grid.names[n] not in besides]
        if len(candidates) != 1:
            offered = (self.grid.names[n] for n in candidates or self.candidates())
            raise InputError(
                f"{self.grid.name} has {len(candidates)} columns that could hold the labels. "
                f"Choose with {option} from: {', '.join(offered)}."
            )
        return candidates[0]

    @cached_property
    def items(self) -> tuple[Codes | None, TextIds | None]:
        """Each row's item, unless rows and items are the same, and the items' ids, if any."""
        if self.id_column is None:
            return None, None
        ids = self._ids_in(self.id_column)
        if not (lengths := arrow.numbers(pc.binary_length(ids.texts))).all():
            raise InputError(
                f"{self.grid.name}: row {lengths.argmin() + 1} of the data has no id. Give it one."
            )
        if ids.is_distinct():
            return None, ids
        encoded = ids.texts.dictionary_encode()
        return arrow_codes(encoded.indices), TextIds(encoded.dictionary)

    def labels(self, column: int) -> Labels:
        grid, (items, ids), raw = self.grid, self.items, self.grid.raw_columns[column]
        name = grid.name if len(grid.names) <= 2 else f"{grid.name} ({grid.names[column]})"
        n_items, has_lists = len(grid if ids is None else ids), pa.types.is_nested(raw.type)
        if has_lists and hasattr(raw.type, "value_type"):
            rows = np.asarray(pc.list_parent_indices(raw))
            texts, items = (
                grid.as_text(pc.list_flatten(raw), column),
                rows if items is None else items[rows],
            )
        else:
            texts = grid.text(column)
        cells = texts.dictionary_encode()
        values = cells.dictionary.to_pylist()
        absent = [code for code, value in enumerate(values) if value in MISSING_WORDS]
        codes = without(arrow_codes(cells.indices), absent)
        _refuse_non_labels(name, values, len(codes))
        remarks = (*self._remarks, *_oddities(name, values, len(codes)))
        if items is None:
            return Labels(name, codes, values, bool(absent), ids, remarks=remarks)
        labels = replace(from_pairs(name, items, codes, values, n_items), ids=ids, remarks=remarks)
        if not has_lists:
            self._check_repeats(labels, len(items))
        if labels.starts is None:
            return labels
        several = labels.describe_item(int(labels.with_several()[0]))
        remark = f"{name} gives {several} and others several labels"
        return replace(labels, remarks=(*remarks, remark))

    def _check_repeats(self, labels: Labels, n_rows: int) -> None:
        if labels.starts is not None and not self.grid.repeats_ids:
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
                f"{'; '.join(examples)}. Keep one row for each, name the ids with --id-column, or "
                "pass --truth-layout id-labels if items have several true labels."
            )
        if 2 * len(labels.codes) < n_rows:
            raise InputError(
                f"Most rows of {labels.name} repeat an earlier one, so {labels.describe_item(0)} "
                "is hardly an id. Name the ids with --id-column, or the file's --layout."
            )


def _oddities(name: str, values: list[str], n_rows: int) -> Iterator[str]:
    """Labels are taken as written, but some look like slips."""
    if len(values) == n_rows > 20:
        yield f"{name} gives every item a label of its own"
    given = [value for value in values[:2000] if value not in MISSING_WORDS]
    spellings: dict[str, str] = {}
    for value in given:
        other = spellings.setdefault(
            unicodedata.normalize("NFKC", value).casefold().rstrip("."), value
        )
        if other != value:
            yield f"{other!r} and {value!r} are different labels in {name}"
            return
    words = [value for value in given if not all_numbers([value])]
    if len(words) == 1 and len(given) > 3:
        yield f"{words[0]!r} counts as a label like the numbers in {name}"


def _refuse_non_labels(name: str, values: list[Any], n_rows: int) -> None:
    if broken := next((value for value in values if "\n" in value), None):
        raise InputError(
            f"{name} has a label that runs over several lines ({broken[:40]!r}). "
            "Close its quotation, or choose another column."
        )
    # Mostly distinct decimals are scores. A few, such as the topics 1.1 and 1.2, are labels.
    decimals = [
        value for value in values[:1000] if re.fullmatch(r"-?\d*[.,]\d*[1-9]\d*(e[-+]?\d+)?", value)
    ]
    many = 2 * len(values) > n_rows or any(
        len(value) > 8 or value.startswith(("0.", "0,")) for value in decimals
    )
    if many and 2 * len(decimals) > len(values[:1000]):
        raise InputError(
            f"{name} holds numbers such as {decimals[0]}, which are measurements and not "
            "labels. Give a file or column of whole numbers or names."
        )
