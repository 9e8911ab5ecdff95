"""Item ids: TextIds when they come from a file, and a pandas Index otherwise."""

from typing import Any

import numpy as np

from dfrb_kernels.problem import Codes
from gpu_dfrb.data.encoding import MISSING

Ids = Any


def from_file(ids: Ids) -> bool:
    return hasattr(ids, "positions_in")


def index_of(ids: Any) -> Ids:
    import pandas as pd

    return pd.Index(ids.texts.to_pandas()) if from_file(ids) else pd.Index(ids, tupleize_cols=False)


def _comparable(first: Ids, second: Ids) -> tuple[Any, Any]:
    """As two pandas indexes. Numbers beside text, as files and AnnData hold ids, become text."""
    indexes = index_of(first), index_of(second)
    is_whole = {index.dtype.kind in "iu" for index in indexes}
    is_text = {index.inferred_type == "string" for index in indexes}
    if is_whole == is_text == {True, False}:
        return indexes[0].astype(str), indexes[1].astype(str)
    return indexes


def same_ids(first: Ids, second: Ids) -> bool:
    if first is second:
        return True
    if len(first) != len(second):
        return False
    if from_file(first) and from_file(second):
        return first.texts.equals(second.texts)
    first, second = _comparable(first, second)
    return first.equals(second)


def holds(ids: Ids, text: str) -> bool:
    if from_file(ids):
        return ids.holds(text)
    return _as_texts(ids).holds(text) if _is_arrow_text(ids) else text in ids


def id_at(ids: Ids, position: int) -> object:
    return (
        ids.texts[position].as_py() if from_file(ids) else ids[position : position + 1].tolist()[0]
    )


def describe_at(ids: Ids | None, position: int) -> str:
    """An item as messages name it."""
    return f"item {position}" if ids is None else repr(id_at(ids, position))


def first_repeat(ids: Ids) -> int | None:
    """The position of an id's second use."""
    is_distinct = ids.is_distinct() if from_file(ids) else ids.is_unique
    if is_distinct:
        return None
    return int(index_of(ids).duplicated().argmax())


def positions(ids: Ids, among: Ids) -> Codes:
    """Where each id is among others, or MISSING. Of several places, any one."""
    if from_file(ids) and from_file(among):
        return ids.positions_in(among)
    ids, among = _comparable(ids, among)
    if _is_arrow_text(ids) and _is_arrow_text(among):  # pandas would make each a Python string.
        return _as_texts(ids).positions_in(_as_texts(among))
    if among.is_unique:
        return among.get_indexer(ids)
    firsts = np.flatnonzero(~among.duplicated())
    return np.append(firsts, MISSING)[among[firsts].get_indexer(ids)]


def _is_arrow_text(index: Any) -> bool:
    return (
        getattr(index.dtype, "storage", None) == "pyarrow"
        and index.inferred_type == "string"
        and not index.hasnans
    )


def _as_texts(index: Any) -> Ids:
    import pyarrow as pa

    from gpu_dfrb.data.text_ids import TextIds

    texts = pa.array(index.array).cast(pa.large_string())
    return TextIds(texts.combine_chunks() if isinstance(texts, pa.ChunkedArray) else texts)
