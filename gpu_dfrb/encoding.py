"""Turn one sequence of labels into small integers."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from dfrb_kernels.problem import Codes
from gpu_dfrb.errors import InputError

MISSING = -1


class Encoded(NamedTuple):
    codes: Codes
    """Positions in ``values``, or MISSING. May be the caller's own array: never write to it."""
    values: Any
    """A sequence of the distinct labels. Some may be unused."""
    has_missing: bool


def library_of(value: object) -> str:
    """The package that defines a value's type, without importing any."""
    return type(value).__module__.partition(".")[0]


def encode(labels: Any, name: str) -> Encoded:
    """Encode a one-dimensional list or array. None, NaN and masked entries are missing."""
    if isinstance(labels, np.ma.MaskedArray):
        known = ~np.ma.getmaskarray(labels)
        return _with_gaps(encode(labels.data[known], name), known)
    if isinstance(labels, np.ndarray):
        return _encode_array(labels, name)
    if library_of(labels) == "pandas":
        if isinstance(labels.dtype, np.dtype):
            return _encode_array(labels.to_numpy(), name)
        return _factorize(labels, name)
    return _encode_list(labels, name)


def _encode_list(labels: Sequence[Any], name: str) -> Encoded:
    # NumPy would turn 1 beside "1" into the same text, and huge integers into the same float.
    if all(issubclass(kind, int | np.integer) for kind in set(map(type, labels))):
        try:
            return _encode_integers(np.array(labels, np.int64))
        except OverflowError:
            pass
    return _factorize(np.fromiter(labels, object, len(labels)), name)


def _encode_array(labels: Codes, name: str) -> Encoded:
    if not labels.dtype.isnative:
        labels = labels.astype(labels.dtype.newbyteorder("="))
    if labels.dtype.kind == "b":
        return Encoded(labels.astype(np.uint8), (False, True), False)
    if labels.dtype.kind in "iu":
        return _encode_integers(labels)
    if labels.dtype.kind == "f":
        known = ~np.isnan(labels)
        whole = labels[known]
        if len(whole) and np.abs(whole).max() < np.float64(2**62):
            integers = whole.astype(np.int64)
            if (integers == whole).all():
                return _with_gaps(_encode_integers(integers), known)
    return _factorize(labels, name)


def _encode_integers(labels: Codes) -> Encoded:
    lowest, highest = (int(labels.min()), int(labels.max())) if len(labels) else (0, 0)
    room = max(len(labels), 256)
    if lowest >= 0 and highest < room:
        codes = labels.view(np.int64) if labels.dtype == np.uint64 else labels
        return Encoded(codes, range(highest + 1), False)
    if highest - lowest < room and highest < 2**63:
        return Encoded(labels.astype(np.int64) - lowest, range(lowest, highest + 1), False)
    return _factorize(labels, "")


def _factorize(labels: Any, name: str) -> Encoded:
    import pandas as pd

    codes, distinct = pd.factorize(labels)
    values = distinct.tolist()
    for code, value in enumerate(values):
        if isinstance(value, complex) or (
            isinstance(value, float | np.floating) and not value.is_integer()
        ):
            raise InputError(
                f"{name} holds {value!r} (item {np.argmax(codes == code)}), which is a "
                "measurement and not a label. Pass whole numbers or text."
            )
    return Encoded(codes, values, bool(len(codes) and codes.min() < 0))


def _with_gaps(encoded: Encoded, known: Codes) -> Encoded:
    if known.all():
        return encoded
    codes = np.full(len(known), MISSING, np.int64)
    codes[known] = encoded.codes
    return Encoded(codes, encoded.values, True)
