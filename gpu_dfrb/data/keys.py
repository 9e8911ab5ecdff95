"""The ways that an input can name its items. A table may have several, and an array has none."""

import re
from dataclasses import dataclass, field
from enum import IntEnum
from typing import Any, NamedTuple

import numpy as np

from gpu_dfrb.data.encoding import names_of
from gpu_dfrb.data.ids import Ids, describe_at, first_repeat, from_file, index_of
from gpu_dfrb.errors import InputError

HEADER, ROW_NUMBERS = "the header", "the row numbers"
"""Names of keys that are no column."""

_ID_NAME = re.compile(
    r"(?i:(.*[\W_])?ids?|index|barcode)|Unnamed: \d+|__index_level_\d+__|.*[a-z](Id|ID)"
)


def is_named_like_ids(name: object) -> bool:
    return isinstance(name, str) and bool(_ID_NAME.fullmatch(name[:200]))


def refuse_id_columns(frame: Any, name: str, role: str) -> None:
    """Only an index pairs a frame's rows. A column of ids would pass for data."""
    for title in filter(is_named_like_ids, names_of(frame)):
        cells = np.asarray(frame[title])
        is_whole = cells.dtype.kind != "f" or bool((cells % 1 == 0).all())
        if cells.ndim == 1 and is_whole and len(cells) > 3 and index_of(cells).is_unique:
            raise InputError(
                f"The column {title!r} of {name} looks like ids, and would count as {role}. Make "
                "it the index of a pandas frame to join by it, or drop it, or else rename it."
            )


class Kind(IntEnum):
    """How much it means when two keys have the same values."""

    DEFAULT = 0
    """An index that nobody chose: unnamed, and counting the rows."""
    NUMBERING = 1
    """Small whole numbers, which any two numberings share."""
    NAMES = 2


@dataclass(frozen=True, eq=False)
class Key:
    """An index, or a column that could hold ids."""

    ids: Ids
    kind: Kind
    name: str = ""
    is_sure: bool = True
    """If not, it counts as ids only where another input has the same."""
    option: str = ""
    """What a user types to choose it."""
    beside: frozenset[str] = frozenset()
    """The names of its table's other columns."""
    may_be_feature: bool = False
    is_by_cluster: bool = False
    """Whether its file lists items cluster by cluster, so that their order means nothing."""
    joins: dict["Key", Any] = field(default_factory=dict, init=False, repr=False)
    """What comparing it with other keys has found, since that is slow."""

    def __str__(self) -> str:
        if self.name in (HEADER, ROW_NUMBERS):
            return self.name
        return repr(self.name) if self.name else "the index"

    def fault(self) -> str | None:
        """Why items cannot be looked up by it, if they cannot."""
        if from_file(self.ids) and (row := self.ids.first_blank()) is not None:
            return f"has no id in row {row + 1:,} of {self}"
        if (row := first_repeat(self.ids)) is not None:
            return f"repeats the id {describe_at(self.ids, row)} in {self}"
        return None


def key_of_index(index: Any) -> Key:
    """Of a pandas object."""
    name = "" if index.name is None else str(index.name)
    counts_rows = not name and index.dtype.kind in "iu" and _counts_from_zero(index)
    return Key(index, Kind.DEFAULT if counts_rows else Kind.NAMES, name)


def _counts_from_zero(index: Any) -> bool:
    ends_fit = not index.hasnans and len(index) > 0 and (index[0], index[-1]) == (0, len(index) - 1)
    return bool(ends_fit and index.is_monotonic_increasing and index.is_unique)


class Origin(NamedTuple):
    """How an input was read from its file."""

    file: str
    rows: str
    """Their number, the header, and what was skipped."""
    table: object = None
    """Equal for columns of one table, whose rows need no join."""
    label_column: str | None = None
    features: str | None = None
    columns: tuple[tuple[str, Ids], ...] = ()
    """Some of the others, by name. They show when two tables with no ids differ in order."""
    way_to_header: str | None = None


class Items(NamedTuple):
    """The things that some data is about."""

    name: str
    size: int
    keys: tuple[Key, ...] = ()
    """The likeliest first."""
    origin: Origin | None = None
    pair: str | None = None
    """How the user asked for them to be paired with others."""

    @property
    def ids(self) -> Ids | None:
        return ids_of(self.keys)

    def describe(self, position: int) -> str:
        return describe_at(self.ids, position)


def surest(keys: tuple[Key, ...]) -> Key | None:
    return next((key for key in keys if key.is_sure), None)


def ids_of(keys: tuple[Key, ...]) -> Ids | None:
    key = surest(keys)
    return None if key is None else key.ids


def id_array(items: Items) -> Any:
    """Whole numbers or text, which can be saved. Items with no ids have their positions."""
    if items.ids is None:
        return np.arange(items.size)
    if from_file(items.ids):
        return np.array(items.ids.texts.to_pylist())
    ids = np.asarray(items.ids)
    return ids if ids.dtype.kind in "iu" else np.array(list(map(str, ids)))
