"""Pair the columns of a labelled square table with its rows."""

import re
from typing import Any

import numpy as np

from dfrb_kernels.problem import Codes
from gpu_dfrb.data.encoding import MISSING
from gpu_dfrb.data.ids import Ids, from_file, id_at, index_of, positions
from gpu_dfrb.data.keys import HEADER, Key, Kind, surest
from gpu_dfrb.data.matrices import Matrix
from gpu_dfrb.errors import InputError


def in_row_order(matrix: Matrix, values: Any, names: Any) -> tuple[tuple[Key, ...], Any]:
    """Its keys, and its values with each column where its row is. ``names`` are the columns'."""
    if names is None:
        return matrix.keys, values
    key, header = surest(matrix.keys), Key(_ids_of(names, matrix), Kind.NAMES, HEADER)
    has_row_ids = key is not None and key.kind != Kind.DEFAULT
    columns_count_from = _first_number(header.ids)
    as_it_stands = (header,) if columns_count_from != 0 and not has_row_ids else matrix.keys, values
    if key is None or key.fault():
        return as_it_stands
    order = _columns_of(key.ids, header.ids)
    is_moved = (order != MISSING) & (order != np.arange(len(order)))
    if (n_unmatched := np.count_nonzero(order == MISSING)) == 0:
        if not is_moved.any():
            return as_it_stands
        return _either(matrix.name, key, header, values, (matrix.keys, values[:, order]))
    if not has_row_ids or columns_count_from is not None:
        return as_it_stands
    if not is_moved.any() and (n_unmatched == 1 or _is_symmetric(values)):
        return as_it_stands
    raise InputError(
        f"{matrix.name} has the row {id_at(key.ids, int(order.argmin()))!r} but no column of that "
        "name, and its columns may be in another order than its rows. Give the columns the names "
        "of the rows."
    )


def _either(
    name: str, rows: Key, header: Key, values: Any, by_name: tuple[tuple[Key, ...], Any]
) -> tuple[tuple[Key, ...], Any]:
    """Numbers that count up along a side may be ids, or mere positions. Only symmetry can tell."""
    keys: tuple[Key, ...]
    if not rows.name and _first_number(rows.ids) is not None:
        side, keys = "rows", (header,)
    elif _first_number(header.ids) is not None:
        side, keys = "columns", by_name[0]
    else:
        return by_name
    fitting = [one for one in ((keys, values), by_name) if _is_symmetric(one[1])]
    if len(fitting) != 1:
        raise InputError(
            f"The rows and columns of {name} have the same numbers in two orders, and those of the "
            f"{side} could be ids or mere positions. Give both the same ids in the same order."
        )
    return fitting[0]


def _ids_of(names: Any, matrix: Matrix) -> Ids:
    if matrix.origin is None:
        return index_of(names)
    from gpu_dfrb.data import arrow
    from gpu_dfrb.data.text_ids import TextIds

    return TextIds(arrow.strings(list(names)))


def _spelt(ids: Ids) -> list[str]:
    return ids.texts.to_pylist() if from_file(ids) else list(map(str, ids))


def _first_number(ids: Ids) -> int | None:
    """0 or 1, if they count up from there."""
    spelt = _spelt(ids)
    for first in (0, 1):
        if spelt == [str(first + place) for place in range(len(spelt))]:
            return first
    return None


def _columns_of(rows: Ids, columns: Ids) -> Codes:
    """Each row's column, or MISSING."""
    order = positions(rows, columns)
    if (order != MISSING).all():
        return order
    places = {_essence(name): place for place, name in enumerate(_spelt(columns))}
    loosely = np.array([places.get(_essence(name), MISSING) for name in _spelt(rows)])
    return loosely if np.array_equal(np.sort(loosely), np.arange(len(order))) else order


def _essence(name: str) -> object:
    """What is left of a name by R, which writes s.1 for s-1 and X7 for 7, or by reading 007."""
    name = re.sub(r"^X(?=\d)", "", name.strip())
    return float(name) if re.fullmatch(r"\d+\.?\d*", name) else re.sub(r"[\W_]", "", name).lower()


def _is_symmetric(values: Any) -> bool:
    """As its two products with a random vector show."""
    probe = np.random.default_rng(0).uniform(1, 2, values.shape[0])
    return bool(np.allclose(values @ probe, values.T @ probe, 1e-6, 0, equal_nan=True))
