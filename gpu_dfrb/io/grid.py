"""A file as named columns of text, whatever its format."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import islice
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from gpu_dfrb.data import arrow
from gpu_dfrb.data.keys import Origin
from gpu_dfrb.data.listing import some_of
from gpu_dfrb.data.readings import Standing
from gpu_dfrb.data.text_ids import TextIds
from gpu_dfrb.errors import InputError, counted
from gpu_dfrb.io.hints import Choice, Hints

_HEAD_ROWS = 200
_MOST_COMPARED = 8


def offer(names: Sequence[str]) -> str:
    """Columns to choose from, cut short if there are very many."""
    return some_of([name[:60] for name in names], 80)


@dataclass(frozen=True, eq=False)
class GridColumn:
    file: str
    name: str
    """Empty if the header gives it none, as pandas and R leave their index."""
    raw: Any
    """An Arrow array."""
    is_trimmed: bool = False
    parts: tuple["GridColumn", ...] = ()
    """Set if it is several columns taken together."""

    @cached_property
    def text(self) -> Any:
        return self.as_text(self.raw)

    @cached_property
    def head(self) -> list[str]:
        """The first cells. Empty if they are lists, or anything else that is not text."""
        try:
            return list(self.as_text(self.raw[:_HEAD_ROWS]).to_pylist())
        except InputError:
            return []

    @cached_property
    def ids(self) -> TextIds:
        return _ColumnIds(self)

    @property
    def holds_lists(self) -> bool:
        return bool(pa.types.is_nested(self.raw.type) and hasattr(self.raw.type, "value_type"))

    def as_text(self, values: Any) -> Any:
        """Trimmed, with "" for null."""
        try:
            values = values.cast(pa.large_string())
        except (pa.ArrowInvalid, pa.ArrowNotImplementedError):
            raise InputError(
                f"{self.file}: the column {self.name!r} holds {values.type}, "
                "which is neither ids nor labels. Choose another."
            ) from None
        values = values.combine_chunks() if isinstance(values, pa.ChunkedArray) else values
        values = values.fill_null("") if values.null_count else values
        values = values if self.is_trimmed else pc.utf8_trim_whitespace(values)
        return _without_decimals(values)


class _ColumnIds(TextIds):
    """Most columns that could be ids never are, so their text is made on first use."""

    def __init__(self, column: GridColumn) -> None:
        self._column = replace(column)

    def __len__(self) -> int:
        return len(self._column.raw)

    @cached_property
    def texts(self) -> Any:
        return self._column.text


@dataclass(frozen=True, eq=False)
class Grid:
    """One way to cut a file into rows and columns."""

    name: str
    columns: list[GridColumn]
    has_header: bool
    layout: str = "table"
    """Or "id-labels": an id and then a label, where a repeated id adds labels."""
    implied_index: GridColumn | None = None
    """Row numbers that the file describes, but does not list or does not mean as ids."""
    label_column: str | None = None
    """Set if the format says which holds the labels."""
    is_by_cluster: bool = False
    decimal_comma: bool = False
    details: tuple[str, ...] = ()
    """What else to say of its rows."""
    remarks: tuple[str, ...] = ()
    standing: Standing = Standing.LIKELY
    choices: tuple[Choice, ...] = ()
    witness: str | None = None
    identity: object = None
    is_text: bool = False
    """Whether its header had to be told from its data."""

    def __post_init__(self) -> None:
        if not self.columns or not len(self):
            raise InputError(f"{self.name} holds no data. Give one line for each item.")

    @classmethod
    def of(
        cls,
        name: str,
        names: Sequence[str] | None,
        arrays: Sequence[Any],
        is_trimmed: bool = False,
        **more: Any,
    ) -> "Grid":
        """With no ``names``, the columns are numbered."""
        titles = names or [f"column {n + 1}" for n in range(len(arrays))]
        columns = [GridColumn(name, *pair, is_trimmed) for pair in zip(titles, arrays, strict=True)]
        return cls(name, columns, names is not None, **more)

    def __len__(self) -> int:
        return len(self.columns[0].raw)

    @property
    def names(self) -> list[str]:
        return [column.name for column in self.columns]

    def find(self, name: str) -> GridColumn:
        """By its name, or as "column 3"."""
        found = [column for column in self.columns if column.name == name] or [
            column for n, column in enumerate(self.columns, 1) if name == f"column {n}"
        ]
        if not found and self.has(name):
            return self._together(name)
        if len(found) != 1:
            raise InputError(
                f"{self.name} has {len(found) or 'no'} columns named {name!r}. "
                f"Its columns are: {offer(self.names)}."
            )
        return found[0]

    def has(self, name: str) -> bool:
        return name in self.names or set(name.split("+")) <= set(self.names) - {""}

    @cached_property
    def _joined(self) -> dict[str, GridColumn]:
        return {}

    def _together(self, name: str) -> GridColumn:
        """Such as "sample+barcode"."""
        if name not in self._joined:
            parts = tuple(map(self.find, name.split("+")))
            cells = pc.binary_join_element_wise(
                *(one.text for one in parts), arrow.strings(["+"])[0]
            )
            self._joined[name] = GridColumn(self.name, name, cells, True, parts)
        return self._joined[name]

    def title_of(self, column: GridColumn) -> str:
        """What ``find`` knows it by."""
        is_unique = column.parts or (column.name and self.names.count(column.name) == 1)
        return column.name if is_unique else f"column {self.columns.index(column) + 1}"

    def describe_rows(self) -> str:
        header = "a header" if self.has_header else "no header"
        return ", ".join([counted(len(self), "row"), header, *self.details])

    def origin(self, hints: Hints, besides: GridColumn | None = None) -> Origin:
        others = (c for c in self.columns if self.has_header and c.name and c is not besides)
        columns = tuple((c.name, c.ids) for c in islice(others, _MOST_COMPARED) if c.head)
        way = hints.option("header", not self.has_header) if self.is_text else None
        return Origin(
            self.name, self.describe_rows(), self.table, columns=columns, way_to_header=way
        )

    @property
    def table(self) -> object:
        """Equal for grids that have the same rows of one file."""
        return self.identity and (self.identity, self.layout, self.describe_rows())

    def if_chosen(self, standing: Standing, choice: Choice) -> "Grid":
        """As one of several grids. It stands no higher than it did."""
        standing = standing if self.standing is Standing.LIKELY else self.standing
        return replace(self, standing=standing, choices=(*self.choices, choice))


def _without_decimals(values: Any) -> Any:
    """Whole numbers as pandas writes them once a column has a gap, or as ``numpy.savetxt`` does."""

    firsts = values[:8].to_pylist()

    def all_match(pattern: str) -> bool:
        pattern = f"^({pattern}|NA|NaN|nan|)$"
        if not all(re.match(pattern, cell) for cell in firsts):
            return False
        return bool(pc.all(pc.match_substring_regex(values, pattern)).as_py())

    if all_match(r"-?\d+\.0"):
        return pc.replace_substring(values, ".0", "")
    if all_match(r"-?\d\.\d{18}e\+0\d") and pc.min(pc.binary_length(values)).as_py() > 2:
        return values.cast(pa.float64()).cast(pa.large_string())
    return values
