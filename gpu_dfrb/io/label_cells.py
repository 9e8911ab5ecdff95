"""Turn a column's cells into labels, and point out those that look like slips."""

import re
import unicodedata
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from dfrb_kernels.parallel import chunks
from dfrb_kernels.problem import Codes
from gpu_dfrb.data import arrow
from gpu_dfrb.data.encoding import MISSING, arrow_codes, encode, without
from gpu_dfrb.errors import InputError
from gpu_dfrb.io.evidence import MISSING_WORDS, all_numbers
from gpu_dfrb.io.grid import GridColumn
from gpu_dfrb.io.hints import Hints

_DECIMAL = re.compile(r"-?\d*[.,]\d*[1-9]\d*(e[-+]?\d+)?|-?\d(\.\d+)?e-\d+")
_WHOLE_EITHER_WAY = re.compile(r"-?(0|[1-9]\d*)(\.0+)?")


class LabelCells(NamedTuple):
    codes: Codes
    values: list[str]
    has_missing: bool
    remarks: tuple[str, ...]


def _by_first_appearance(numbers: Codes) -> tuple[Codes, list[str]]:
    """What Arrow would make of the text of integers, without writing it."""
    places, known, _ = encode(numbers, "")
    table = np.full(len(known), MISSING, np.min_scalar_type(-len(known)))
    codes, values = np.empty(len(places), table.dtype), list[str]()
    for chunk in chunks(slice(0, len(places))):
        if table.take(places[chunk], out=codes[chunk], mode="clip").min() == MISSING:
            new, firsts = np.unique(places[chunk][codes[chunk] == MISSING], return_index=True)
            new = new[firsts.argsort()]
            table[new] = np.arange(len(values), len(values) + len(new))
            values += [str(known[place]) for place in new.tolist()]
            table.take(places[chunk], out=codes[chunk], mode="clip")
    return codes, values


def encode_cells(name: str, column: GridColumn, raw: Any, hints: Hints | None) -> LabelCells:
    """With ``hints``, to name the way out, numbers that look like measurements are refused."""
    if pa.types.is_integer(raw.type) and not raw.null_count and len(raw):
        codes, values = _by_first_appearance(arrow.numbers(raw))
    else:
        cells = column.as_text(raw).dictionary_encode()
        values, codes = cells.dictionary.to_pylist(), arrow_codes(cells.indices)
    _refuse_non_labels(name, values, len(codes), hints)
    remarks = list(_oddities(name, values, len(codes)))
    if twins := _whole_twins(values):
        merged = np.arange(len(values), dtype=np.int32)
        merged[list(twins)] = list(twins.values())
        codes, (code, twin) = merged[codes], next(iter(twins.items()))
        remarks.append(f"took {values[code]!r} and {values[twin]!r} in {name} for one label")
    absent = [code for code, value in enumerate(values) if value in MISSING_WORDS]
    return LabelCells(without(codes, absent), values, bool(absent), tuple(remarks))


def _whole_twins(values: list[str]) -> dict[int, int]:
    """From the code of 1.0 to that of 1, in a column of nothing but whole numbers."""
    if not any("." in value for value in values):
        return {}
    if not all(v in MISSING_WORDS or _WHOLE_EITHER_WAY.fullmatch(v) for v in values):
        return {}
    firsts: dict[str, int] = {}
    found = {code: firsts.setdefault(v.partition(".")[0], code) for code, v in enumerate(values)}
    return {code: first for code, first in found.items() if code != first}


def a_measurement(values: Sequence[str], n_rows: int) -> str | None:
    """An example, if these distinct cells are scores. A few, such as 1.1 and 1.2, are labels."""
    decimals = [value for value in values[:1000] if _DECIMAL.fullmatch(value)]
    if 2 * len(decimals) <= len(values[:1000]):
        return None
    are_shares = all(re.match(r"-?0?[.,]", value) for value in decimals) and len(decimals) > 9
    is_precise = any(len(value) > 8 for value in decimals)
    return decimals[0] if 2 * len(values) > n_rows or are_shares or is_precise else None


def _refuse_non_labels(name: str, values: list[str], n_rows: int, hints: Hints | None) -> None:
    if broken := next((value for value in values if "\n" in value), None):
        raise InputError(
            f"{name} has a label that runs over several lines ({broken[:40]!r}). "
            "Close its quotation, or choose another column."
        )
    if hints and (example := a_measurement(values, n_rows)):
        raise InputError(
            f"{name} holds numbers such as {example}, which look like measurements. "
            f"Give another column, or state the file's {hints.option('layout')} to take them."
        )


def _oddities(name: str, values: list[str], n_rows: int) -> Iterator[str]:
    """Labels are taken as written, but some look like slips."""
    if len(values) == n_rows > 20:
        yield f"{name} gives every item a label of its own"
    given = [value for value in values[:2000] if value not in MISSING_WORDS]
    spellings: dict[str, str] = {}
    for value in given:
        other = spellings.setdefault(
            unicodedata.normalize("NFKC", value).casefold().rstrip("."), value
        )
        if other != value:
            yield f"{other!r} and {value!r} are different labels in {name}"
            return
    words = [value for value in given if not all_numbers([value])]
    if len(words) == 1 and len(given) > 3:
        yield f"{words[0]!r} counts as a label like the numbers in {name}"
