"""Add values in the lanes whose labels match: the inner loop of sums over pairs of items."""

from typing import Any

import numba
import numpy as np
from llvmlite import ir
from numba.core import cgutils
from numba.extending import intrinsic

from dfrb_kernels.cpu.vectors import VECTOR, has_avx512, spread

LABEL_LANES = 64
_EIGHT = ir.VectorType(ir.DoubleType(), 8)


def _add_masked(builder: Any, totals: list[Any], matches: Any, value: Any) -> None:
    before = builder.load(totals[0])
    after = builder.fadd(before, spread(builder, value, LABEL_LANES))
    builder.store(builder.select(matches, after, before), totals[0])


def _add_by_table(builder: Any, totals: list[Any], matches: Any, value: Any) -> None:
    """Each byte of the mask looks up its eight factors of 0 or 1. Widening it would cost more."""
    if (table := builder.module.globals.get("factors_by_byte")) is None:
        factors = (np.arange(256)[:, None] >> np.arange(8) & 1).astype(float).tolist()
        rows = ir.ArrayType(_EIGHT, 256)([_EIGHT(row) for row in factors])
        table = cgutils.global_constant(builder.module, "factors_by_byte", rows)
    mask, values = builder.bitcast(matches, ir.IntType(VECTOR)), spread(builder, value, 8)
    for number, total in enumerate(totals):
        byte = builder.and_(builder.lshr(mask, mask.type(8 * number)), mask.type(255))
        own = builder.load(builder.gep(table, [mask.type(0), byte]))
        term = builder.fmul(own, values, flags=["contract"])
        builder.store(builder.fadd(builder.load(total), term, flags=["contract"]), total)


@intrinsic
def add_matches(
    typing_context: Any, sums: Any, own: Any, labels: Any, items: Any, values: Any, squared: Any
) -> Any:
    """``sums += values[i] * (labels[items[i]] == own)`` over i, in each of LABEL_LANES lanes.

    With ``items`` None, it is ``labels[i]``. ``squared`` is True or None. All are contiguous, and
    the values are finite.
    """

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        width, add, floats = VECTOR, _add_by_table, _EIGHT
        if has_avx512(context):
            width, add, floats = (
                LABEL_LANES,
                _add_masked,
                ir.VectorType(_EIGHT.element, LABEL_LANES),
            )
        clusters = ir.VectorType(context.get_data_type(labels.dtype), width)

        def array(n: int) -> Any:
            return context.make_array(signature.args[n])(context, builder, arguments[n])

        def element(n: int, index: Any, kind: Any) -> Any:
            value = builder.load(builder.gep(array(n).data, [index]))
            return context.cast(builder, value, signature.args[n].dtype, kind)

        def vector_at(n: int, place: Any, kind: Any) -> Any:
            return builder.bitcast(builder.gep(array(n).data, [place]), kind.as_pointer())

        for first in range(0, LABEL_LANES, width):
            start = cgutils.intp_t(first)
            lanes = map(cgutils.intp_t, range(first, first + width, floats.count))
            outs = [vector_at(0, lane, floats) for lane in lanes]
            totals = [cgutils.alloca_once_value(builder, builder.load(o, align=8)) for o in outs]
            wanted = builder.load(vector_at(1, start, clusters), align=1)
            with cgutils.for_range(builder, array(4).nitems) as loop:
                item = loop.index if items == numba.none else element(3, loop.index, numba.intp)
                place = builder.add(builder.mul(item, item.type(LABEL_LANES)), start)
                found = builder.load(vector_at(2, place, clusters), align=1)
                value = element(4, loop.index, numba.float64)
                if squared != numba.none:
                    value = builder.fmul(value, value)
                add(builder, totals, builder.icmp_unsigned("==", found, wanted), value)
            for total, out in zip(totals, outs, strict=True):
                builder.store(builder.load(total), out, align=8)

    return numba.void(sums, own, labels, items, values, squared), generate
