"""Read relevance judgements in TREC's format."""

import re

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gpu_dfrb.data import arrow
from gpu_dfrb.data.encoding import arrow_codes
from gpu_dfrb.data.qrels import Qrels
from gpu_dfrb.data.text_ids import TextIds
from gpu_dfrb.errors import InputError
from gpu_dfrb.io.evidence import NUMBER
from gpu_dfrb.io.formats import format_of, not_read
from gpu_dfrb.io.sources import FilePath, Source, open_source
from gpu_dfrb.io.words import split_words

_TOPIC = re.compile(r"topic|query|qid", re.IGNORECASE)


def read_qrels(path: FilePath, *, encoding: str | None = None) -> Qrels:
    """Lines of ``topic iteration item grade`` or ``topic item grade``, perhaps under a header."""
    return qrels_in(open_source(path, encoding))


def qrels_in(source: Source) -> Qrels:
    if (kind := format_of(source)) != "text":
        raise not_read(
            source.name, f"{kind} data, given as judgements", "Save them as lines of text"
        )
    text = source.text
    if not (first := re.search(r"^[ \t]*([^#\s].*)", text, re.MULTILINE)):
        raise InputError(f"{source.name} holds no judgements. Give one a line.")
    separator = next((mark for mark in "\t,;" if first[1].count(mark) > 1), None)
    cells = [cell.strip(' "') for cell in first[1].strip().split(separator)]
    has_header = len(cells) > 2 and not NUMBER.fullmatch(cells[-1])
    start = first.end() if has_header else 0
    words = split_words(text[start:], text.count("\n", 0, start) + 1, separator)
    if separator:
        words = words._replace(words=pc.utf8_trim(words.words, ' "'))
    if not len(words.lengths):
        raise InputError(f"{source.name} holds no judgements. Give one a line.")
    names = [name for name in cells if name] if has_header else []
    width = 3 if len(names or cells) == 3 else 4
    n_index = int(has_header and words.lengths[0] == width + 1)  # As pandas and R add one.
    wrong = words.lengths != width + n_index
    if not wrong.any():
        grades = arrow.take(words.words, words.starts[1:] - 1)
        wrong = ~arrow.numbers(pc.match_substring_regex(grades, r"^-?\d+(\.\d*)?$"))
    if wrong.any():
        raise InputError(
            f"{source.name}, line {words.numbers[wrong.argmax()]}, is not a judgement. "
            "Write each as: topic, iteration, item, grade. The iteration may be left out of all."
        )
    topic, item = 0, width - 2
    if names and _TOPIC.match(names[item]) and not _TOPIC.match(names[topic]):
        topic, item = item, topic
    topics = arrow.take(words.words, words.starts[:-1] + n_index + topic).dictionary_encode()
    items = TextIds(arrow.take(words.words, words.starts[:-1] + n_index + item))
    if width == 3 and set(items.texts.unique().to_pylist()) <= {"0", "Q0"}:
        raise InputError(f"{source.name} has an iteration but no grade. End each line with one.")
    relevant = np.greater(arrow.numbers(grades.cast(pa.float64())), 0)
    n_topics, header = len(topics.dictionary), "a header" if has_header else "no header"
    how = f"{len(relevant):,} judgements of {n_topics:,} topics, {header}"
    return Qrels(source.name, n_topics, arrow_codes(topics.indices), items, relevant, how)
