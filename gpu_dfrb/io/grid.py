"""A file as named columns of text, whatever its format."""

from dataclasses import dataclass, field
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from gpu_dfrb.errors import InputError


@dataclass
class Grid:
    name: str
    names: list[str]
    raw_columns: list[Any]
    """Arrow arrays."""
    has_header: bool
    repeats_ids: bool = False
    """Whether the format gives an item several labels by repeating its id."""
    decimal_comma: bool = False
    remarks: list[str] = field(default_factory=list)
    is_trimmed: bool = False

    def __post_init__(self) -> None:
        self._texts: dict[int, Any] = {}
        if not self.raw_columns or not len(self.raw_columns[0]):
            raise InputError(f"{self.name} holds no data. Give one line for each item.")

    @classmethod
    def numbered(cls, name: str, columns: list[Any], **more: Any) -> "Grid":
        return cls(name, [f"column {n + 1}" for n in range(len(columns))], columns, False, **more)

    def __len__(self) -> int:
        return len(self.raw_columns[0])

    def find(self, name: str) -> int:
        if self.names.count(name) != 1:
            raise InputError(
                f"{self.name} has {self.names.count(name) or 'no'} columns named {name!r}. "
                f"Its columns are: {', '.join(self.names)}."
            )
        return self.names.index(name)

    def text(self, column: int) -> Any:
        if column not in self._texts:
            self._texts[column] = self.as_text(self.raw_columns[column], column)
        return self._texts[column]

    def as_text(self, values: Any, column: int) -> Any:
        """Trimmed, with "" for null."""
        try:
            values = values.cast(pa.large_string())
        except (pa.ArrowInvalid, pa.ArrowNotImplementedError):
            raise InputError(
                f"{self.name}: the column {self.names[column]!r} holds {values.type}, "
                "which is neither ids nor labels. Choose another."
            ) from None
        values = values.combine_chunks() if isinstance(values, pa.ChunkedArray) else values
        values = values.fill_null("") if values.null_count else values
        values = values if self.is_trimmed else pc.utf8_trim_whitespace(values)
        return _without_decimals(values)


def _without_decimals(values: Any) -> Any:
    """Whole numbers as pandas writes them once a column has a gap, or as ``numpy.savetxt`` does."""

    def all_match(pattern: str) -> bool:
        pattern = f"^({pattern}|NA|NaN|nan|)$"
        parts = values[:200], values
        return all(pc.all(pc.match_substring_regex(part, pattern)).as_py() for part in parts)

    if all_match(r"-?\d+\.0"):
        return pc.replace_substring(values, ".0", "")
    if all_match(r"-?\d\.\d{18}e\+0\d") and pc.min(pc.binary_length(values)).as_py() > 2:
        return values.cast(pa.float64()).cast(pa.large_string())
    return values
