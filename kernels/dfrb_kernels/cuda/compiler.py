"""Numba CUDA's options, in one place. Importing this needs no driver."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from numba import cuda
from numba.cuda import libdevice
from numba.cuda.extending import intrinsic, overload

from dfrb_kernels.compilation import Compiler
from dfrb_kernels.scalar import primitives
from dfrb_kernels.scalar.primitives import F64, Array, Number
from dfrb_kernels.serial import folding

# numba-cuda 0.30 looks this name up before its first compilation, and NumPy 2.5 removed it.
vars(np).setdefault("row_stack", np.vstack)


def _add_at(array: Array, index: Number, value: Number) -> None:
    cuda.atomic.add(array, index, value)


def _raise_at(array: Array, index: Number, value: Number) -> None:
    cuda.atomic.max(array, index, value)


@intrinsic
def keep_out_of_line(typing_context: Any) -> Any:
    """The function that calls this stays a real call, with registers of its own."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        builder.function.attributes.add("noinline")
        return context.get_dummy_value()

    return cuda.types.none(), generate


_COMPILER = Compiler(
    "CUDA",
    overload,
    {
        primitives.mul: lambda a, b: libdevice.dmul_rn(F64(a), F64(b)),
        primitives.shift_right: primitives.shift_right,
        primitives.floor: lambda x: libdevice.floor(x),
        primitives.floor32: lambda x: libdevice.floorf(x),
        primitives.quotient: lambda a, b: libdevice.fast_fdividef(a, b),
        primitives.sqrt: lambda x: math.sqrt(x),
        folding.add_at: _add_at,
        folding.raise_at: _raise_at,
    },
    target="cuda",
)


def kernel(function: Callable[..., Any], **options: Any) -> Any:
    """Compile on first launch."""
    return _COMPILER.kernel(cuda.jit, function, **options)
