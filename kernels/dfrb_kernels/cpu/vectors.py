"""Operations on short rows in vector registers. LLVM would unroll such loops into scalars."""

from typing import Any

import numba
import numpy as np
from llvmlite import ir
from numba.core import cgutils
from numba.extending import intrinsic

VECTOR = LANES = 32
LABEL_LANES = 64


def emit_prefetch(builder: Any, pointer: Any) -> None:
    address, flag = builder.bitcast(pointer, cgutils.voidptr_t), ir.IntType(32)
    kind = ir.FunctionType(ir.VoidType(), [address.type, flag, flag, flag])
    function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
    builder.call(function, [address, flag(0), flag(3), flag(1)])


@intrinsic
def add_matches(
    typing_context: Any, sums: Any, own: Any, labels: Any, items: Any, values: Any, squared: Any
) -> Any:
    """``sums += values[i] * (labels[items[i]] == own)`` over i, in each of LABEL_LANES lanes.

    With ``items`` None, it is ``labels[i]``. ``squared`` is True or None. All are contiguous.
    """

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        def array(n: int) -> Any:
            return context.make_array(signature.args[n])(context, builder, arguments[n])

        def element(n: int, index: Any, kind: Any) -> Any:
            value = builder.load(builder.gep(array(n).data, [index]))
            return context.cast(builder, value, signature.args[n].dtype, kind)

        floats = ir.VectorType(ir.DoubleType(), LABEL_LANES)
        clusters = ir.VectorType(context.get_data_type(labels.dtype), LABEL_LANES)
        everywhere = ir.VectorType(ir.IntType(32), LABEL_LANES)(None)
        out, table = (
            builder.bitcast(array(n).data, t.as_pointer()) for n, t in ((0, floats), (2, clusters))
        )
        wanted = builder.load(builder.bitcast(array(1).data, clusters.as_pointer()), align=1)
        total = cgutils.alloca_once_value(builder, builder.load(out, align=8))
        with cgutils.for_range(builder, array(4).nitems) as loop:
            item = loop.index if items == numba.none else element(3, loop.index, numba.intp)
            value = element(4, loop.index, numba.float64)
            if squared != numba.none:
                value = builder.fmul(value, value)
            value = builder.insert_element(floats(None), value, ir.IntType(32)(0))
            found, before = builder.load(builder.gep(table, [item]), align=1), builder.load(total)
            after = builder.fadd(before, builder.shuffle_vector(value, value, everywhere))
            matches = builder.icmp_unsigned("==", found, wanted)
            builder.store(builder.select(matches, after, before), total)
        builder.store(builder.load(total), out, align=8)

    return numba.void(sums, own, labels, items, values, squared), generate


def _as_lanes(context: Any, builder: Any, kind: Any, array: Any) -> Any:
    """A pointer to the first LANES of a contiguous array, as one vector."""
    data = context.make_array(kind)(context, builder, array).data
    return builder.bitcast(
        data, ir.VectorType(context.get_data_type(kind.dtype), LANES).as_pointer()
    )


def _on_lanes(operation: str) -> Any:
    @intrinsic
    def apply(typing_context: Any, target: Any, source: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            out, given = (
                _as_lanes(context, builder, signature.args[n], arguments[n]) for n in (0, 1)
            )
            value = builder.load(given, align=4)
            if operation:
                value = getattr(builder, operation)(builder.load(out, align=4), value)
            builder.store(value, out, align=4)

        return numba.void(target, source), generate

    return apply


def _over_lanes(reduction: str) -> Any:
    @intrinsic
    def reduce(typing_context: Any, array: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            value = builder.load(_as_lanes(context, builder, array, arguments[0]), align=4)
            kind = ir.FunctionType(ir.IntType(32), [value.type])
            name = f"llvm.vector.reduce.{reduction}.v{LANES}i32"
            return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), [value])

        return numba.int32(array), generate

    return reduce


copy_lanes, subtract_lanes = _on_lanes(""), _on_lanes("sub")
least, greatest = _over_lanes("smin"), _over_lanes("smax")


def aligned_zeros(size: int, dtype: Any = np.float64) -> Any:
    """Starts on a cache line, so that no vector straddles two."""
    array = np.zeros(size + 64, dtype)
    start = -array.ctypes.data % 64 // array.itemsize
    return array[start : start + size]


@intrinsic
def prefetch(typing_context: Any, array: Any, index: Any) -> Any:
    """Start to fetch an element of a contiguous array, counted as if it were flat."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        data = context.make_array(signature.args[0])(context, builder, arguments[0]).data
        place = context.cast(builder, arguments[1], signature.args[1], numba.uintp)
        emit_prefetch(builder, builder.gep(data, [place]))

    return numba.void(array, index), generate
