"""Read relevance judgements in TREC's format."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gpu_dfrb.errors import InputError
from gpu_dfrb.inputs import arrow
from gpu_dfrb.inputs.encoding import arrow_codes
from gpu_dfrb.inputs.qrels import Qrels
from gpu_dfrb.inputs.text_ids import TextIds
from gpu_dfrb.io.sources import FilePath, open_source
from gpu_dfrb.io.word_lines import split_words


def read_qrels(path: FilePath, *, encoding: str | None = None) -> Qrels:
    """Lines of ``topic iteration item grade``, or of ``topic item grade`` under BEIR's header."""
    source = open_source(path, encoding)
    text = source.text
    has_header = text.startswith("query-id")
    words, width = split_words("#" * has_header + text), 3 if has_header else 4
    if not len(words.lengths):
        raise InputError(f"{source.name} holds no judgements. Give one a line.")
    wrong = words.lengths != width
    if not wrong.any():
        grades = arrow.take(words.words, words.starts[1:] - 1)
        wrong = ~arrow.numbers(pc.match_substring_regex(grades, r"^-?\d+(\.\d*)?$"))
    if wrong.any():
        raise InputError(
            f"{source.name}, line {words.numbers[wrong.argmax()]}, is not a judgement. "
            "Write each as: topic, iteration, item, grade."
        )
    topics = arrow.take(words.words, words.starts[:-1]).dictionary_encode()
    items = TextIds(arrow.take(words.words, words.starts[1:] - 2))
    relevant = np.greater(arrow.numbers(grades.cast(pa.float64())), 0)
    return Qrels(source.name, len(topics.dictionary), arrow_codes(topics.indices), items, relevant)
