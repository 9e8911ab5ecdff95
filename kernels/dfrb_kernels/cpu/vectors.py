"""Operations on short rows in vector registers. LLVM would unroll such loops into scalars."""

from typing import Any

import numba
import numpy as np
from llvmlite import ir
from numba.core import cgutils
from numba.extending import intrinsic

VECTOR = LANES = 32


def emit_prefetch(builder: Any, pointer: Any) -> None:
    address, flag = builder.bitcast(pointer, cgutils.voidptr_t), ir.IntType(32)
    kind = ir.FunctionType(ir.VoidType(), [address.type, flag, flag, flag])
    function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
    builder.call(function, [address, flag(0), flag(3), flag(1)])


def has_avx512(context: Any) -> bool:
    """Without it there are registers for VECTOR sums in float64, and none for masks."""
    return "+avx512f" in context.codegen().magic_tuple()[2]


def spread(builder: Any, value: Any, n_lanes: int) -> Any:
    first = builder.insert_element(
        ir.VectorType(value.type, n_lanes)(None), value, ir.IntType(32)(0)
    )
    return builder.shuffle_vector(first, first, ir.VectorType(ir.IntType(32), n_lanes)(None))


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
