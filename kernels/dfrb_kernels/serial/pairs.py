"""One row of values between items, under one shuffle's labels."""

from dfrb_kernels.matrices.storage import UPPER, Pairs
from dfrb_kernels.scalar.primitives import F64, I64, U64, Number, inlined


@inlined
def first_counted(pairs: Pairs, row: int) -> int:
    """The row's first entry that counts."""
    entry = I64(pairs.starts[U64(row)])
    if pairs.layout == UPPER:
        while entry < pairs.ends[U64(row)] and pairs.indices[U64(entry)] < pairs.first_row + row:
            entry += 1
    return entry


@inlined
def whole_weight(value: Number, scale: float) -> Number:
    """In fixed point. With no scale, every edge weighs 1."""
    return I64(F64(value) * scale + 0.5) if scale else I64(1)
