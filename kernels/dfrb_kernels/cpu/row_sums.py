"""Add up chosen rows of a table in vector registers: the inner loop of sums over clusters."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numba
from llvmlite import ir
from numba.core import cgutils
from numba.extending import intrinsic

from dfrb_kernels.cpu.vectors import VECTOR, emit_prefetch, has_avx512, spread

ROWS_AHEAD = 16
_LINE_BITS = 512


def _hidden_one(builder: Any) -> Any:
    """A factor that LLVM keeps. AMD's adders also widen floats, so multipliers had better add."""
    kind = ir.FunctionType(ir.DoubleType(), [ir.DoubleType()])
    fence = cgutils.get_or_insert_function(builder.module, kind, "llvm.arithmetic.fence.f64")
    return builder.call(fence, [ir.DoubleType()(1.0)])


@contextmanager
def _rolled_loop(builder: Any, count: Any) -> Iterator[Any]:
    """Unrolled, a short loop would have two ends to mispredict."""
    with cgutils.for_range(builder, count) as loop:
        yield loop.index
        last = builder.block
    hint = builder.module.add_metadata(["llvm.loop.unroll.disable"])
    node = ir.MDValue(builder.module, [], name=str(len(builder.module.metadata)))
    node.operands = node, hint  # LLVM knows a loop's node by its naming itself.
    last.terminator.set_metadata("llvm.loop", node)


@intrinsic
def add_rows(
    typing_context: Any, target: Any, source: Any, rows: Any, weights: Any, scales: Any
) -> Any:
    """``target[:VECTOR] += sum(weights[i] * source[rows[i]])``, in float64. All are contiguous.

    ``source`` has VECTOR columns of floats, and ``weights`` may be None. Unless ``scales`` is, the
    next VECTOR of ``target`` get the same sum with each row times ``scales[rows[i]]``.
    With no weights it fetches ahead, and reads ROWS_AHEAD places past the end of ``rows``.
    """

    n_sums = 1 if scales == numba.none else 2

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        n_parts = 1 if has_avx512(context) else n_sums
        vector = ir.VectorType(ir.DoubleType(), VECTOR // n_parts)
        stored = ir.VectorType(context.get_data_type(source.dtype), vector.count)

        def array(n: int) -> Any:
            return context.make_array(signature.args[n])(context, builder, arguments[n])

        def element(n: int, index: Any) -> Any:
            return builder.load(builder.gep(array(n).data, [index]))

        def times(term: Any, factor: Any) -> Any:
            return builder.fmul(term, spread(builder, factor, vector.count), flags=["contract"])

        def fetch_row(row: Any) -> None:
            row = context.cast(builder, row, rows.dtype, numba.intp)
            start = builder.gep(array(1).data, [builder.mul(row, row.type(VECTOR))])
            for column in range(0, VECTOR, _LINE_BITS // source.dtype.bitwidth):
                emit_prefetch(builder, cgutils.gep(builder, start, column))

        def add_part(part: int) -> None:
            table = cgutils.gep(builder, builder.bitcast(array(1).data, stored.as_pointer()), part)
            start = builder.bitcast(array(0).data, vector.as_pointer())
            outs = [cgutils.gep(builder, start, part + n * n_parts) for n in range(n_sums)]
            totals = [cgutils.alloca_once_value(builder, builder.load(o, align=8)) for o in outs]
            with _rolled_loop(builder, array(2).nitems) as index:
                row = context.cast(builder, element(2, index), rows.dtype, numba.intp)
                place = builder.mul(row, row.type(n_parts))
                if weights == numba.none and not part:
                    fetch_row(element(2, builder.add(index, index.type(ROWS_AHEAD))))
                term = builder.load(builder.gep(table, [place]), align=4)
                term = term if stored == vector else builder.fpext(term, vector)
                terms = [times(term, one if weights == numba.none else element(3, index))]
                if scales != numba.none:
                    terms.append(times(term, element(4, row)))
                for total, added in zip(totals, terms, strict=True):
                    after = builder.fadd(builder.load(total), added, flags=["contract"])
                    builder.store(after, total)
            for total, out in zip(totals, outs, strict=True):
                builder.store(builder.load(total), out, align=8)

        one = _hidden_one(builder)
        for part in range(n_parts):
            add_part(part)

    return numba.void(target, source, rows, weights, scales), generate
