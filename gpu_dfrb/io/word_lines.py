"""Lines of words: ``id label [label ...]``, one label a line, or one cluster a line."""

from collections import Counter
from typing import Any, NamedTuple

import numpy as np
import pyarrow.compute as pc

from dfrb_kernels.problem import Codes
from gpu_dfrb.errors import InputError
from gpu_dfrb.inputs import arrow
from gpu_dfrb.io.delimited import Sample, line_number, parse, sample_of, skipped_remarks
from gpu_dfrb.io.grid import Grid
from gpu_dfrb.io.headers import all_numbers, find_preamble


class Words(NamedTuple):
    lines: Any
    numbers: Codes
    """Each line's, in the file."""
    words: Any
    starts: Codes

    @property
    def lengths(self) -> Codes:
        return np.diff(self.starts)


def split_words(
    text: str, first_line: int = 1, separator: str | None = None, keep_blank: bool = False
) -> Words:
    lines = pc.ascii_trim_whitespace(
        pc.split_pattern(arrow.strings([text.removesuffix("\n")]), "\n").values
    )
    filled = arrow.numbers(pc.binary_length(lines)) > 0
    used = np.flatnonzero(filled & ~arrow.numbers(pc.starts_with(lines, "#")))
    chosen = lines if len(used) == len(lines) else arrow.take(lines, used)
    words = pc.split_pattern(chosen, separator) if separator else pc.ascii_split_whitespace(chosen)
    starts = arrow.numbers(words.offsets).astype(np.int64)
    if keep_blank:
        starts, used = starts[used.searchsorted(np.arange(len(lines) + 1))], np.arange(len(lines))
    return Words(chosen, used + first_line, words.values, starts)


def looks_like_members(sample: Sample) -> bool:
    """Lines of uneven length in which no word comes twice can only list clusters' members."""
    records = [record for record in sample.records if not record[0].startswith("#")]
    words = [word for record in records for word in record if word]
    lengths = [len(record) for record in records]
    return (
        sum(n > 2 for n in lengths) > 1 and len(set(lengths)) > 1 and len(set(words)) == len(words)
    )


def _guess_layout(name: str, records: list[list[str]]) -> str:
    longer = [tuple(record[1:]) for record in records if len(record) > 2]
    if max(map(len, records)) == 1:
        return "labels"
    phrases = Counter(longer)
    uses = Counter(word for phrase in {tuple(r[1:]) for r in records} for word in set(phrase))
    # A word that only ever comes with the same others is part of a name, not a label of its own.
    fixed = sum(
        n for phrase, n in phrases.items() if n > 1 and any(uses[word] == 1 for word in phrase)
    )
    if longer and 2 * fixed >= len(longer):
        raise InputError(
            f"In {name}, {' '.join(phrases.most_common(1)[0][0])!r} may be one label or several. "
            "Say which with --layout id-label or id-labels (--truth-layout for the truth)."
        )
    if len(uses) > 2 * len(records):
        raise InputError(
            f"A line of {name} may be an item and its labels, or a cluster's members. "
            "Say which with --layout id-labels or members (--truth-layout for the truth)."
        )
    return "id-labels"


def read_words(
    name: str, text: str, layout: str, header: bool | None, separator: str | None
) -> Grid:
    sample = sample_of(text, separator)
    if not any(not record[0].startswith("#") for record in sample.records):
        raise InputError(f"{name} holds no data. Give one line for each item.")
    if layout == "members":
        words = split_words(text, 1, separator)
        clusters = arrow.take(
            arrow.strings(list(map(str, range(1, len(words.lengths) + 1)))),
            np.arange(len(words.lengths)).repeat(words.lengths),
        )
        return Grid(name, ["id", "cluster"], [words.words, clusters], False, repeats_ids=True)
    settled = [
        r for r in sample.records[min(4, len(sample.records) // 4) :] if not r[0].startswith("#")
    ]
    # Ids would make lines differ. Lines that mostly repeat are labels, perhaps with spaces.
    repeated = 2 * len(set(map(tuple, settled))) < len(settled)
    if layout == "labels" or (layout == "auto" and repeated):
        layout, sample = "labels", sample._replace(records=[[" ".join(r)] for r in sample.records])
    preamble = find_preamble(sample.records, sample.width, header, ragged=True)
    start, names = sample.starts[preamble.n_records], preamble.header
    records = [
        record for record in sample.records[preamble.n_records :] if not record[0].startswith("#")
    ]
    if not records:
        raise InputError(f"{name} holds a header and no data. Give one line for each item.")
    if layout == "auto":
        is_table = names is not None and len(names) > 2 and set(map(len, records)) == {len(names)}
        layout = "table" if is_table else _guess_layout(name, records)
    columns = (
        _plain_pairs(name, text, start)
        if layout == "id-labels" and max(map(len, records)) == 2
        else None
    )
    columns = columns or _columns(
        name, split_words(text[start:], line_number(text, start), separator), layout
    )
    more: dict[str, Any] = {
        "repeats_ids": layout != "table",
        "is_trimmed": separator is None and text.isascii(),
        "remarks": skipped_remarks(name, sample, preamble),
    }
    if layout == "id-labels" and len(records[0]) > 2 and _ends_in_measurements(records):
        raise InputError(
            f"{name} has numbers after each label, so it may be a table. "
            "Say which with --layout table or id-labels (--truth-layout for the truth)."
        )
    if names is None or len(names) != len(columns):
        return Grid.numbered(name, columns, **more)
    return Grid(name, list(names), columns, True, **more)


def _plain_pairs(name: str, text: str, start: int) -> list[Any] | None:
    """The usual file, two words and one space on every line, is a table and parses as fast."""
    if "\t" in text or text.find("#", start) >= 0:
        return None
    try:
        columns = parse(name, text, start, " ", 2, quotes=False)
    except InputError:
        return None
    return columns if all(pc.min(pc.binary_length(column)).as_py() for column in columns) else None


def _ends_in_measurements(records: list[list[str]]) -> bool:
    last = [record[-1] for record in records]
    return (
        len(set(map(len, records))) == 1 and all_numbers(last) and any("." in cell for cell in last)
    )


def _columns(name: str, words: Words, layout: str) -> list[Any]:
    lengths, firsts = words.lengths, words.starts[:-1]
    if layout == "labels":
        return [words.lines]
    if lengths.min() == 1 < lengths.max() or (layout == "table" and np.ptp(lengths)):
        short, long = lengths.argmin(), lengths.argmax()
        raise InputError(
            f"{name}: line {words.numbers[short]} has {lengths[short]} fields but line "
            f"{words.numbers[long]} has {lengths[long]}. Give every line an id and a label (NA for "
            "none), or name the file's --layout."
        )
    if layout == "table" or lengths.max() == 1:
        return [arrow.take(words.words, firsts + n) for n in range(lengths[0])]
    if layout == "id-label":
        rest = pc.replace_substring_regex(words.lines, r"^\S+\s+", "", max_replacements=1)
        return [arrow.take(words.words, firsts), rest]
    labels = np.delete(np.arange(words.starts[-1]), firsts)
    return [arrow.take(words.words, firsts.repeat(lengths - 1)), arrow.take(words.words, labels)]
