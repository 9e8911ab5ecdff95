"""Between Arrow and NumPy. Arrow's own ways import pandas, which takes longer than most reads."""

from bisect import bisect_left
from typing import Any

import numpy as np
import pyarrow as pa

from dfrb_kernels.problem import Codes, starts_of


def strings(values: list[str]) -> Any:
    whole = "".join(values)
    spelt = values if whole.isascii() else map(str.encode, values)
    offsets = starts_of(np.fromiter(map(len, spelt), np.int64, len(values)))
    buffers = [None, pa.py_buffer(offsets), pa.py_buffer(whole.encode())]
    return pa.Array.from_buffers(pa.large_string(), len(values), buffers)


def integers(values: Codes) -> Any:
    return wrap(np.ascontiguousarray(values, np.int64))


def wrap(values: Codes) -> Any:
    """Contiguous numbers, without a copy."""
    buffers = [None, pa.py_buffer(values)]
    return pa.Array.from_buffers(pa.from_numpy_dtype(values.dtype), len(values), buffers)


def take(array: Any, places: Codes) -> Any:
    return array.take(integers(places))


def numbers(array: Any) -> Codes:
    """An array of numbers or booleans, none null."""
    if isinstance(array, pa.ChunkedArray):
        return numbers(array.combine_chunks())
    if pa.types.is_boolean(array.type):
        return numbers(array.cast(pa.uint8())).view(bool)
    return np.from_dlpack(array)


def to_floats(texts: Any) -> tuple[Codes, int | None]:
    """The numbers, or else the position of the first text that is not one."""

    def fails(count: int) -> bool:
        try:
            texts[:count].cast(pa.float64())
        except pa.ArrowInvalid:
            return True
        return False

    try:
        return numbers(texts.cast(pa.float64())), None
    except pa.ArrowInvalid:
        return np.empty(0), bisect_left(range(len(texts) + 1), True, key=fails) - 1


def offsets_and_bytes(array: Any) -> tuple[Codes, Codes]:
    """Of an array of large strings."""
    _, offsets, data = array.buffers()
    starts = np.frombuffer(offsets, np.int64)[array.offset :][: len(array) + 1]
    return starts, np.frombuffer(data or b"", np.uint8)


def rows(column: Any) -> Codes:
    """A column of numbers, or of equally long lists of them, as [row, feature]. Null is NaN."""
    import pyarrow.compute as pc

    if not pa.types.is_nested(column.type):
        return np.asarray(column).reshape(-1, 1)
    lengths = np.asarray(pc.list_value_length(column).fill_null(0))
    if (uneven := lengths != lengths[0]).any():
        row = int(uneven.argmax())
        raise ValueError(f"row {row + 1} has {lengths[row]} values and row 1 has {lengths[0]}")
    return np.asarray(pc.list_flatten(column)).reshape(len(lengths), -1)
