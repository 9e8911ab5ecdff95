"""A file's text, and its first records."""

import csv
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property

from gpu_dfrb.errors import InputError
from gpu_dfrb.io.hints import Hints

_SAMPLE_RECORDS = 300
_SAMPLE_CHARACTERS = 2**21
_MARKED_LINES = re.compile(r"(?:[ \t]*(?:[#%@].*)?(?:\n|\Z))*+")
_COMMENT_LINES = re.compile(r"(?:[ \t]*(?:(?:#|[%@]+(?:[ \t]|$)).*)?(?:\n|\Z))*+", re.MULTILINE)
_SPACED_COMMENT_LINES = re.compile(r"(?:#+\s.*\n|\s*\n)*+")
PLAIN_COMMENT = re.compile(r"[#%@]+(\s|$)")


@dataclass(frozen=True)
class Text:
    """A file's text, and what is known of it."""

    name: str
    text: str
    is_table: bool
    """Whether its suffix says so."""
    hints: Hints
    utf8: bytes | None = None
    """The text as bytes, if those are at hand."""
    _samples: dict[tuple[int, str | None], "Sample"] = field(default_factory=dict, init=False)

    def sample(self, start: int, delimiter: str | None) -> "Sample":
        if (start, delimiter) not in self._samples:
            self._samples[start, delimiter] = Sample(self, start, delimiter)
        return self._samples[start, delimiter]

    def lines_from(self, start: int) -> memoryview:
        """For Arrow: in UTF-8, and with the last line ended."""
        whole = self.utf8 or self.text.encode()
        whole = whole if whole.endswith(b"\n") else whole + b"\n"
        return memoryview(whole)[len(self.text[:start].encode()) :]

    def line_number(self, place: int) -> int:
        return self.text.count("\n", 0, place) + 1

    def ways_past(self, line: int) -> str:
        """Options that may explain a line of another width."""
        ways = f", or pass {self.hints.option('skip', line)} if the data begin below it"
        ways = ways if line < self.line_number(self.below_comments()) + 3 else ""
        if self.hints.layout == "table":
            return ways
        return f"{ways}, or name the file's {self.hints.option('layout')}"

    def below_comments(self) -> int:
        """Where the first line that is surely no comment begins, or failing that, the likeliest."""
        text, hints = self.text, self.hints
        if hints.skip is not None:
            lines = re.compile(rf"(?:.*\n){{0,{min(hints.skip, 2**31 - 2)}}}+").match(text)
            return lines.end() if lines and lines[0].count("\n") == hints.skip else len(text)
        if hints.comments is False:
            return 0
        for pattern in (_MARKED_LINES, _COMMENT_LINES, _SPACED_COMMENT_LINES):
            if (marked := pattern.match(text)) and marked.end() < len(text):
                return marked.end()
        return len(text)


class Sample:
    """Some records from a place in a text on, without the blank ones."""

    def __init__(self, file: Text, start: int, delimiter: str | None) -> None:
        """With no delimiter, any white space is one. With a line end, lines are not split."""
        self.records: list[list[str]] = []
        self.starts = [start]
        """Where each record begins in the text, and where the last ends."""
        self._delimiter, self._has_quotes = delimiter, file.hints.quotes is not False
        head = file.text[start : start + _SAMPLE_CHARACTERS]
        if len(head) == _SAMPLE_CHARACTERS and "\n" in head:
            head = head[: head.rfind("\n") + 1]
        lines, n_plain = _Lines(head), 0
        for record in self._split(lines):
            if any(record):
                self.records.append(record)
                self.starts.append(0)
                n_plain += record[0][:1] not in "#%@" or not PLAIN_COMMENT.match(record[0])
            self.starts[-1] = start + lines.place
            if n_plain >= _SAMPLE_RECORDS:
                break
        if not self.records:
            raise InputError(f"{file.name} holds no data. Give one line for each item.")

    def cells_of(self, line: str) -> list[str]:
        return next(self._split(iter([line])), None) or [""]

    def _split(self, lines: Iterator[str]) -> Iterator[list[str]]:
        if self._delimiter is None:
            yield from map(str.split, lines)
            return
        if self._delimiter == "\n":
            yield from ([re.sub('^"(.*)"$', r"\1", line.strip())] for line in lines)
            return
        quoting = csv.QUOTE_MINIMAL if self._has_quotes else csv.QUOTE_NONE
        try:
            for record in csv.reader(lines, delimiter=str(self._delimiter), quoting=quoting):  # type: ignore[arg-type]
                yield list(map(str.strip, record))
        except csv.Error:  # A field past the csv module's limit. Arrow has none.
            return

    @cached_property
    def data(self) -> list[list[str]]:
        """Without those that look like comments."""
        return [one for one in self.records if not one[0].startswith("#")] or self.records

    @cached_property
    def width(self) -> int:
        """The commonest, and of two as common the later."""
        return Counter(map(len, reversed(self.data))).most_common(1)[0][0]


class _Lines(Iterator[str]):
    """A text's lines, and how far they have been read."""

    def __init__(self, text: str) -> None:
        self._text, self.place = text, 0

    def __next__(self) -> str:
        if self.place >= len(self._text):
            raise StopIteration
        start, self.place = self.place, self._text.find("\n", self.place) + 1 or len(self._text)
        return self._text[start : self.place]
