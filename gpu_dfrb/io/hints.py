"""What a user has said about a file. Each hint is obeyed, and the rest is worked out."""

from dataclasses import dataclass, field
from fnmatch import fnmatchcase

from gpu_dfrb.choices import BLANK_LINES, LAYOUTS
from gpu_dfrb.errors import InputError, check_choice, on_command_line, option

NO_IDS = "none"

Choice = tuple[str, str]
"""An assumption in words, and the option that states it."""


@dataclass(frozen=True)
class Hints:
    header: bool | None = None
    layout: str = "auto"
    id_column: str | None = None
    sheet: str | None = None
    skip: int | None = None
    comments: bool | None = None
    quotes: bool | None = None
    blank_lines: str | None = None
    usual_id_column: str | None = None
    """The ids, if the file has such a column."""
    columns: tuple[str, ...] = ()
    """Names or globs of the other columns that the user has asked for."""
    prefix: str = field(default="", compare=False)
    """Of this file's options on the command line, such as "truth_"."""

    def __post_init__(self) -> None:
        check_choice("layout", self.layout, LAYOUTS)
        if self.blank_lines is not None:
            check_choice("meaning of blank lines", self.blank_lines, BLANK_LINES)
        if self.skip is not None and (not isinstance(self.skip, int) or self.skip < 0):
            raise InputError(f"{self.option('skip')} takes a number of lines, not {self.skip!r}.")

    def option(self, name: str, value: object = None) -> str:
        return option(self.prefix + name if on_command_line.get() else name, value)

    def choice(self, words: str, name: str, value: object) -> Choice:
        return words, self.option(name, value)

    def asks_for(self, name: str) -> bool:
        """Whether the user has named this column."""
        if name in (self.id_column, self.usual_id_column, *self.columns):
            return name != NO_IDS
        return any(fnmatchcase(name, pattern) for pattern in self.columns)
