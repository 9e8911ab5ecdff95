"""Turn one sequence of labels into small integers."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from dfrb_kernels.parallel import in_parallel, split
from dfrb_kernels.problem import Codes
from gpu_dfrb.data.devices import beside, on_device
from gpu_dfrb.errors import InputError

MISSING = -1
_FEW, _SHORT, _LONG = 256, 2**12, 2**21
_UNSIGNED = {size: np.dtype(f"u{size}") for size in (1, 2, 4, 8)}


class Encoded(NamedTuple):
    codes: Codes
    """Positions in ``values``, or MISSING. May be the caller's own array: never write to it."""
    values: Any
    """A sequence of the distinct labels. Some may be unused."""
    has_missing: bool


def library_of(value: object) -> str:
    """The package that defines a value's type, or pandas for a subclass. Imports nothing."""
    packages = [kind.__module__.partition(".")[0] for kind in type(value).__mro__]
    return "pandas" if "pandas" in packages else packages[0]


def is_frame(value: object) -> bool:
    """Of pandas, Polars or Arrow, and in memory."""
    has_columns = hasattr(type(value), "columns") and hasattr(value, "__len__")
    return has_columns and library_of(value) in ("pandas", "polars", "pyarrow")


def names_of(frame: Any) -> list[Any]:
    return list(frame.column_names if library_of(frame) == "pyarrow" else frame.columns)


def encode(labels: Any, name: str, n_threads: int = 1) -> Encoded:
    """Encode a one-dimensional list or array. None, NaN and masked entries are missing."""
    if isinstance(labels, np.ma.MaskedArray):
        known = ~np.ma.getmaskarray(labels)
        return _with_gaps(encode(labels.data[known], name), known)
    if isinstance(labels, np.ndarray):
        return _encode_array(labels, name, n_threads)
    if on_device(labels):
        return _encode_on_device(labels, name)
    if library_of(labels) == "pyarrow":
        return encode_arrow(labels, name)
    if library_of(labels) == "pandas":
        return _encode_pandas(labels, name)
    return _encode_list(labels, name)


def _encode_pandas(labels: Any, name: str) -> Encoded:
    if isinstance(labels.dtype, np.dtype):
        return _encode_array(labels.to_numpy(), name)
    if labels.dtype == "category":
        categorical = getattr(labels, "array", labels)
        return _checked(categorical.codes, categorical.categories.tolist(), name)
    if labels.dtype.kind in "iu":
        known = ~np.asarray(labels.isna())
        whole = (labels if known.all() else labels[known]).to_numpy(labels.dtype.numpy_dtype)
        return _with_gaps(_encode_integers(whole), known)
    return _factorize(labels, name)


def encode_arrow(labels: Any, name: str) -> Encoded:
    import pyarrow as pa

    if pa.types.is_integer(labels.type) and not labels.null_count:
        return _encode_integers(np.asarray(labels))
    if not pa.types.is_dictionary(labels.type):
        labels = labels.dictionary_encode()
    if isinstance(labels, pa.ChunkedArray):
        labels = labels.unify_dictionaries().combine_chunks()
    codes, values = arrow_codes(labels.indices.cast(pa.int32())), labels.dictionary.to_pylist()
    absent = [code for code, value in enumerate(values) if value is None or value != value]
    return _checked(without(codes, absent), values, name)


def arrow_codes(indices: Any) -> Codes:
    """An Arrow int32 array in NumPy, with MISSING for null. Arrow's own way imports pandas."""
    validity, data = indices.buffers()
    part = slice(indices.offset, indices.offset + len(indices))
    codes = np.frombuffer(data or b"", np.int32)[part]
    if indices.null_count:
        known = np.unpackbits(np.frombuffer(validity, np.uint8), bitorder="little")[part]
        return np.where(known, codes, np.int32(MISSING))
    return codes


def without(codes: Codes, absent: list[int]) -> Codes:
    """With some codes made MISSING."""
    missing = np.int8(MISSING)  # Typed, so that unsigned codes widen to hold it.
    return np.where(np.isin(codes, absent), missing, codes) if absent else codes


def _encode_on_device(labels: Any, name: str) -> Encoded:
    """Only the distinct labels come to the host."""
    with beside(labels) as device:
        if device.free_bytes() < 64 * len(labels) + 2**20:  # No room to sort and count them.
            return _encode_array(device.download(labels), name)
        if labels.dtype.kind in "iu" and int(labels.min()) >= 0:
            if (highest := int(labels.max())) < len(labels):
                return Encoded(labels, range(highest + 1), False)
        elif labels.dtype.kind == "c" or (labels.dtype.kind == "f" and (labels % 1).any()):
            return _encode_array(device.download(labels), name)  # Gaps, or an error to word.
        distinct, codes = device.xp.unique(labels, return_inverse=True)
        return Encoded(codes, device.download(distinct).tolist(), False)


def _encode_list(labels: Sequence[Any], name: str) -> Encoded:
    # NumPy would turn 1 beside "1" into the same text, and huge integers into the same float.
    if all(issubclass(kind, int | np.integer) for kind in set(map(type, labels))):
        try:
            return _encode_integers(np.array(labels, np.int64))
        except OverflowError:
            pass
    return _factorize(np.fromiter(labels, object, len(labels)), name)


def _encode_array(labels: Codes, name: str, n_threads: int = 1) -> Encoded:
    if not labels.dtype.isnative:
        labels = labels.astype(labels.dtype.newbyteorder("="))
    if labels.dtype.kind == "b":
        return Encoded(labels.astype(np.uint8), (False, True), False)
    if labels.dtype.kind in "iu":
        return _encode_integers(labels, n_threads)
    if labels.dtype.kind == "f":
        known = ~np.isnan(labels)
        whole = labels[known]
        if len(whole) and np.abs(whole).max() < np.float64(2**62):
            integers = whole.astype(np.int64)
            if (integers == whole).all():
                return _with_gaps(_encode_integers(integers), known)
    if labels.dtype.kind in "US":
        import pyarrow as pa

        return encode_arrow(pa.array(labels), name)
    return _factorize(labels, name)


def _highest(labels: Codes, n_threads: int) -> int:
    if 0 < len(labels) <= _SHORT and labels.flags.writeable:
        return labels.item(labels.argmax())  # It starts sooner than a reduction does.
    if len(labels) <= _LONG:
        return int(np.maximum.reduce(labels)) if len(labels) else 0
    return int(
        max(in_parallel(lambda part: labels[part].max(), split(len(labels), n_threads, _LONG)))
    )


def highest_unless_negative(integers: Codes, n_threads: int = 1) -> int | None:
    """The largest of some integers, or None if any is negative."""
    # Read as unsigned, a negative number is huge, so one reduction checks both ends.
    highest = _highest(integers.view(_UNSIGNED[integers.itemsize]), n_threads)
    has_sign_bit = highest >> (8 * integers.itemsize - 1)
    return None if has_sign_bit and integers.dtype.kind == "i" else highest


def n_own_codes(integers: Codes, n_threads: int = 1) -> int:
    """Small labels that are not negative are their own codes. Otherwise this is 0."""
    highest = highest_unless_negative(integers, n_threads)
    return 0 if highest is None or highest >= max(len(integers), _FEW) else highest + 1


def _encode_integers(labels: Codes, n_threads: int = 1) -> Encoded:
    if n_codes := n_own_codes(labels, n_threads):
        codes = labels.view(np.int64) if labels.dtype == np.uint64 else labels
        return Encoded(codes, range(n_codes), False)
    lowest, highest = int(labels.min()), _highest(labels, n_threads)
    if highest - lowest < max(len(labels), _FEW) and highest < 2**63:
        codes = np.empty(len(labels), np.min_scalar_type(lowest - highest - 1))
        np.subtract(labels, lowest, out=codes, dtype=np.int64, casting="unsafe")
        return Encoded(codes, range(lowest, highest + 1), False)
    return _factorize(labels, "")


def _factorize(labels: Any, name: str) -> Encoded:
    import pandas as pd

    codes, distinct = pd.factorize(labels)
    return _checked(codes, distinct.tolist(), name)


def _checked(codes: Codes, values: list[Any], name: str) -> Encoded:
    inexact = float | complex | np.inexact
    if any(issubclass(kind, inexact) for kind in set(map(type, values))):
        for code, value in enumerate(values):
            if isinstance(value, inexact) and value == value and value.real % 1 + value.imag != 0:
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
