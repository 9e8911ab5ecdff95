"""Split a whole text into lines and words at once."""

from typing import Any, NamedTuple

import numpy as np
import pyarrow.compute as pc

from dfrb_kernels.problem import Codes
from gpu_dfrb.data import arrow


class Words(NamedTuple):
    lines: Any
    numbers: Codes
    """Each line's, in the file."""
    words: Any
    starts: Codes
    n_comments: int

    @property
    def lengths(self) -> Codes:
        return np.diff(self.starts)


def split_lines(text: str) -> Any:
    whole = arrow.strings([text.removesuffix("\n")])
    return pc.ascii_trim_whitespace(pc.split_pattern(whole, "\n").values)


def split_words(
    text: str,
    first_line: int = 1,
    separator: str | None = None,
    keep_blank: bool = False,
    comment: str | None = "^#",
) -> Words:
    """``comment`` is a pattern for the lines to leave out."""
    lines = split_lines(text)
    is_used, n_comments = arrow.numbers(pc.binary_length(lines)) > 0, 0
    if comment and "#" in text:
        is_comment = arrow.numbers(pc.match_substring_regex(lines, comment))
        is_used, n_comments = is_used & ~is_comment, int(np.count_nonzero(is_comment))
    used = np.flatnonzero(is_used)
    chosen = lines if len(used) == len(lines) else arrow.take(lines, used)
    words = pc.split_pattern(chosen, separator) if separator else pc.ascii_split_whitespace(chosen)
    starts = arrow.numbers(words.offsets).astype(np.int64)
    if keep_blank:
        starts, used = starts[used.searchsorted(np.arange(len(lines) + 1))], np.arange(len(lines))
    return Words(chosen, used + first_line, words.values, starts, n_comments)
