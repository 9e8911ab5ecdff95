"""Item ids: TextIds when they come from a file, and a pandas Index otherwise."""

from typing import Any

from dfrb_kernels.problem import Codes

Ids = Any


def from_file(ids: Ids) -> bool:
    return hasattr(ids, "texts")


def index_of(ids: Any) -> Ids:
    import pandas as pd

    return pd.Index(ids.texts.to_pandas()) if from_file(ids) else pd.Index(ids, tupleize_cols=False)


def same_ids(first: Ids, second: Ids) -> bool:
    if from_file(first) and from_file(second):
        return first.texts.equals(second.texts)
    return first is second or index_of(first).equals(index_of(second))


def id_at(ids: Ids, position: int) -> object:
    return (
        ids.texts[position].as_py() if from_file(ids) else ids[position : position + 1].tolist()[0]
    )


def describe_at(ids: Ids | None, position: int) -> str:
    """An item as messages name it."""
    return f"item {position}" if ids is None else repr(id_at(ids, position))


def first_repeat(ids: Ids) -> int | None:
    """The position of an id's second use. Files are free of them once read."""
    return None if from_file(ids) or ids.is_unique else int(ids.duplicated().argmax())


def positions(ids: Ids, among: Ids) -> Codes:
    """Where each id is among distinct others, or MISSING."""
    if from_file(ids) and from_file(among):
        return ids.positions_in(among)
    return index_of(among).get_indexer(index_of(ids))
