"""Lines of words: ``id label [label ...]``, one label a line, or one cluster a line."""

import re
from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pyarrow.compute as pc

from gpu_dfrb.data import arrow
from gpu_dfrb.data.readings import Standing
from gpu_dfrb.errors import InputError, counted
from gpu_dfrb.io.delimited import comments_remark, parse
from gpu_dfrb.io.evidence import Record, all_numbers, pattern_of
from gpu_dfrb.io.grid import Grid
from gpu_dfrb.io.openings import Judge, Opening, by_header, openings
from gpu_dfrb.io.samples import Sample, Text
from gpu_dfrb.io.words import Words, split_lines, split_words

_SPACED_COMMENT = r"^#+(\s|$)"
_TAGGED = re.compile(r"^(#[^\s#]\S*)[ \t]+(\S+)[ \t]*$", re.MULTILINE)
_MEANINGS = {
    "labels": "each line is one label",
    "table": "the lines are a table",
    "id-label": "each line is an id and then one label with spaces",
    "id-labels": "each line is an id and then several labels",
    "members": "each line is a cluster's members",
    "groups": "each line is a cluster's name and then its members",
}


def in_each_layout(file: Text, readers: dict[str, Callable[[], list[Grid]]]) -> list[Grid]:
    """The grids of the layouts that the file fits. If it fits none, the first one's error."""
    found, errors = {}, []
    for layout, read in readers.items():
        try:
            found[layout] = read()
        except InputError as error:
            errors.append(error)
    if not found:
        raise errors[0]
    if len(found) == 1:
        return found.popitem()[1]
    return [
        grid.if_chosen(Standing.LIKELY, file.hints.choice(_MEANINGS[layout], "layout", layout))
        for layout, grids in found.items()
        for grid in grids
    ]


def cluster_layouts(records: Sequence[Record]) -> list[str]:
    """Lines of uneven length in which no word comes twice can only list clusters' members."""
    words = [word for record in records for word in record if word]
    lengths = [len(record) for record in records]
    if len(set(words)) < len(words):
        return []
    if max(lengths) > 2 and all(record[0].endswith(":") for record in records):
        return ["groups"]
    if sum(n > 2 for n in lengths) < 2 or len(set(lengths)) == 1:
        return []
    names = {pattern_of(record[0]) for record in records}
    members = {pattern_of(word) for record in records for word in record[1:]}
    are_named = len(names) == 1 and names.isdisjoint(members) and min(lengths) > 1
    return ["members", "groups"] if are_named else ["members"]


def _item_layouts(records: Sequence[Record]) -> list[str]:
    settled = records[min(4, len(records) // 4) :]
    n_distinct = len(set(map(tuple, settled)))
    # Ids would make lines differ. Lines that mostly repeat are labels, perhaps with spaces.
    if max(map(len, settled)) == 1 or 2 * n_distinct < len(settled):
        return ["labels"]
    return ["auto", "labels"] if n_distinct < 0.9 * len(settled) - 1 else ["auto"]


def _layouts_after_ids(records: Sequence[Record], names: Record | None, is_sure: bool) -> list[str]:
    """``is_sure`` says that the ``names`` are a header, and not just a comment that fits."""
    lengths = set(map(len, records))
    last = [record[-1] for record in records]
    is_even = len(lengths) == 1 and max(lengths) > 2
    has_measurements = is_even and all_numbers(last) and any("." in cell for cell in last)
    if is_even and names and len(names) in lengths and (is_sure or has_measurements):
        return ["table"]
    if has_measurements:
        return ["table", "id-labels"]
    longer = [tuple(record[1:]) for record in records if len(record) > 2]
    uses = Counter(word for phrase in {tuple(r[1:]) for r in records} for word in set(phrase))
    # A word that only ever comes with the same others is part of a name, not a label of its own.
    n_fixed = sum(
        n for phrase, n in Counter(longer).items() if n > 1 and any(uses[w] == 1 for w in phrase)
    )
    if longer and 2 * n_fixed >= len(longer):
        return ["id-label", "id-labels"]
    return ["id-labels", "members", "groups"] if len(uses) > 2 * len(records) else ["id-labels"]


def read_words(
    file: Text, separator: str | None, layouts: Sequence[str], judge: Judge
) -> list[Grid]:
    """In each of some layouts, of which "auto" stands for all that the lines allow."""
    if list(layouts) == ["auto"]:
        sample = file.sample(file.below_comments(), separator)
        layouts = cluster_layouts(sample.data) or _item_layouts(sample.data)
    readers: dict[str, Callable[[], list[Grid]]] = {}
    for layout in layouts:
        if layout == "auto":
            readers |= {
                one: partial(_read, file, separator, one, judge)
                for one in _below_header(file, separator)
            }
        else:
            readers[layout] = partial(_read, file, separator, layout, judge)
    return in_each_layout(file, readers)


def _below_header(file: Text, separator: str | None) -> list[str]:
    sample = file.sample(file.below_comments(), separator)
    opening = openings(file, sample, True)[0]
    records = file.sample(opening.start, separator).data
    if opening.verdict.is_header:
        return _layouts_after_ids(records[1:] or records, opening.first, True)
    names = opening.names or ()
    is_sure = "" in names or any(map(file.hints.asks_for, names))
    return _layouts_after_ids(records, names, is_sure)


def _read(file: Text, separator: str | None, layout: str, judge: Judge) -> list[Grid]:
    if layout in ("members", "groups"):
        return [_read_clusters(file, separator, layout)]
    sample = file.sample(file.below_comments(), "\n" if layout == "labels" else separator)
    grids = []
    for opening in openings(file, sample, True, judge):
        n_first_rows = max(len(opening.first) - 1, 1) if layout == "id-labels" else 1
        if layout == "labels":
            wholes = _read_label_lines(file, opening)
        else:
            wholes = _read_item_lines(file, opening, separator, layout, sample)
        grids += [g for whole in wholes for g in by_header(file, opening, whole, n_first_rows)]
    return grids


def _read_label_lines(file: Text, opening: Opening) -> list[Grid]:
    """A blank line among the labels may be an item that has none."""
    hints, start = file.hints, opening.start
    if not file.text[:start].strip() and not opening.verdict.is_header:
        start = 0
    lines, remarks = split_lines(file.text[start:]), []
    if hints.comments is not False and file.text.find("#", start) >= 0:
        comment = "^#" if hints.comments else _SPACED_COMMENT
        is_comment = arrow.numbers(pc.match_substring_regex(lines, comment))
        if is_comment.any():
            lines = arrow.take(lines, np.flatnonzero(~is_comment))
            remarks.append(comments_remark(file, int(np.count_nonzero(is_comment))))
    filled = np.flatnonzero(arrow.numbers(pc.binary_length(lines)))
    if hints.quotes is not False and '"' in file.text:
        lines = pc.replace_substring_regex(lines, '^"(.*)"$', r"\1")
    grid_of = partial(
        Grid.of, file.name, None, is_trimmed=file.text.isascii(), remarks=tuple(remarks)
    )
    if len(filled) == len(lines):
        return [grid_of([lines])]
    blanks = counted(len(lines) - len(filled), "blank line")
    kept = grid_of([lines], details=(f"{blanks} as missing",))
    skipped = grid_of([arrow.take(lines, filled)], details=(f"skipped {blanks}",))
    gaps = np.diff(filled)
    is_double_spaced = len(gaps) > 2 and (gaps == 2).all()
    if hints.blank_lines or is_double_spaced or filled[-1] == len(filled) - 1:
        return [kept if hints.blank_lines == "missing" else skipped]
    standing = Standing.LIKELY if (gaps > 1).any() else Standing.BY_COUNT
    return [
        skipped.if_chosen(
            Standing.LIKELY, hints.choice("blank lines mean nothing", "blank_lines", "skip")
        ),
        kept.if_chosen(
            standing,
            hints.choice("a blank line is an item with no label", "blank_lines", "missing"),
        ),
    ]


def _read_item_lines(
    file: Text, opening: Opening, separator: str | None, layout: str, sample: Sample
) -> list[Grid]:
    text, hints = file.text, file.hints
    grid_of = partial(
        Grid.of,
        file.name,
        None,
        is_trimmed=separator is None and text.isascii(),
        layout="table" if layout == "table" else "id-labels",
    )
    is_paired = layout == "id-labels" and max(map(len, sample.data)) == 2
    if is_paired and (columns := _plain_pairs(file, opening.start)):
        return [grid_of(columns)]

    def cut(comment: str | None) -> Grid:
        words = split_words(
            text[opening.start :], file.line_number(opening.start), separator, comment=comment
        )
        remarks = (comments_remark(file, words.n_comments),) if words.n_comments else ()
        return grid_of(_columns(file, words, layout), remarks=remarks)

    if hints.comments is not None:
        return [cut("^#" if hints.comments else None)]
    if opening.first[0].startswith("#"):
        return [cut(_SPACED_COMMENT)]
    plain = cut("^#")
    tagged = _TAGGED.findall(text, opening.start) if plain.remarks else []
    if not tagged:
        return [plain]
    # A line such as "#tag 3" is an item, or one that was commented out.
    labels = set(plain.columns[-1].raw.unique().to_pylist())
    tag, label = next((line for line in tagged if line[1] in labels), tagged[0])
    standing = Standing.LIKELY if label in labels else Standing.BY_IDS
    as_comment = hints.choice(f"{tag[:30]!r} begins a comment", "comments", True)
    as_item = hints.choice(f"{tag[:30]!r} is an id", "comments", False)
    grids = [plain.if_chosen(Standing.LIKELY, as_comment)]
    with suppress(InputError):
        grids.append(cut(_SPACED_COMMENT).if_chosen(standing, as_item))
    return grids


def _plain_pairs(file: Text, start: int) -> list[Any] | None:
    """The usual file, two words and one space on every line, is a table and parses as fast."""
    if "\t" in file.text or file.text.find("#", start) >= 0:
        return None
    try:
        columns = parse(file, start, " ", 2, quotes=False).columns
    except InputError:
        return None
    return columns if all(pc.min(pc.binary_length(column)).as_py() for column in columns) else None


def _columns(file: Text, words: Words, layout: str) -> list[Any]:
    lengths, firsts = words.lengths, words.starts[:-1]
    if not len(lengths):
        return []
    if lengths.min() == 1 < lengths.max() or (layout == "table" and np.ptp(lengths)):
        short, long = lengths.argmin(), lengths.argmax()
        raise InputError(
            f"{file.name}: line {words.numbers[short]} has {lengths[short]} fields but line "
            f"{words.numbers[long]} has {lengths[long]}. Give every line as many (NA for a missing "
            f"label){file.ways_past(int(words.numbers[short]))}."
        )
    if layout == "table" or lengths.max() == 1:
        return [arrow.take(words.words, firsts + n) for n in range(lengths[0])]
    if layout == "id-label":
        rest = pc.replace_substring_regex(words.lines, r"^\S+\s+", "", max_replacements=1)
        return [arrow.take(words.words, firsts), rest]
    labels = np.delete(np.arange(words.starts[-1]), firsts)
    return [arrow.take(words.words, firsts.repeat(lengths - 1)), arrow.take(words.words, labels)]


def _read_clusters(file: Text, separator: str | None, layout: str) -> Grid:
    hints, text = file.hints, file.text
    start = file.below_comments() if hints.skip is not None or hints.header else 0
    if hints.header:
        start = text.find("\n", start) + 1
    comment = None if hints.comments is False else "^#"
    words = split_words(text[start:], 1, separator, comment=comment)
    lengths, members = words.lengths, np.arange(words.starts[-1])
    if layout == "groups":
        names = pc.utf8_rtrim(arrow.take(words.words, words.starts[:-1]), ":")
        lengths, members = lengths - 1, np.delete(members, words.starts[:-1])
    else:
        names = arrow.strings([str(n + 1) for n in range(len(lengths))])
    grid = of_members(
        file.name, pc.utf8_rtrim(arrow.take(words.words, members), ","), names, lengths
    )
    skipped = (f"skipped {words.n_comments:,} comments",) if words.n_comments else ()
    return replace(grid, details=(*grid.details, *skipped))


def of_members(name: str, members: Any, clusters: Any, lengths: Any) -> Grid:
    """From each cluster's members in turn."""
    labels = arrow.take(clusters, np.arange(len(lengths)).repeat(lengths))
    listed = np.flatnonzero(arrow.numbers(pc.binary_length(members)))
    columns = [arrow.take(column, listed) for column in (members, labels)]
    details = (f"from the members of {len(lengths):,} clusters",)
    grid = Grid.of(name, ["member", "cluster"], columns, layout="id-labels", details=details)
    return replace(grid, has_header=False, is_by_cluster=True)
