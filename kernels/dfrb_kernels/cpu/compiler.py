"""Numba's CPU options, in one place."""

from collections.abc import Callable
from typing import Any

import numba
import numpy as np
from numba.extending import intrinsic, overload

from dfrb_kernels.compilation import Compiler
from dfrb_kernels.scalar import primitives
from dfrb_kernels.serial import folding


@intrinsic
def _shift_right(typing_context: Any, a: Any, bits: Any) -> Any:
    # Numba's own shift is 64 bits wide, which halves the lanes of a vector.
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.lshr(*arguments)

    return numba.uint32(numba.uint32, numba.uint32), generate


_CHECKED_RELEASES = ((0, 68),)

# Callers allocate, so arrays need no reference counts, which would cost more than short rows do.
_OPTIONS = {"_nrt": False, "error_model": "numpy", "no_cfunc_wrapper": True}

_COMPILER = Compiler(
    "CPU",
    overload,
    {
        primitives.mul: lambda a, b: a * b,
        primitives.shift_right: lambda a, bits: _shift_right(a, bits),
        primitives.floor: lambda x: np.floor(x),
        primitives.floor32: primitives.floor32,
        primitives.quotient: primitives.quotient,
        primitives.sqrt: lambda x: np.sqrt(x),
        folding.add_at: folding.add_at,
        folding.raise_at: folding.raise_at,
    },
    target="cpu",
    jit_options={**_OPTIONS, "forceinline": True},
)


def kernel(function: Callable[..., Any], **options: Any) -> Any:
    """Compile on first use. Kernels release the GIL, so a thread pool runs them in parallel."""
    return _load_lightly(_COMPILER.kernel(numba.njit, function, nogil=True, **_OPTIONS, **options))


def reordering_kernel(function: Callable[..., Any]) -> Any:
    """A kernel whose float sums may be split across vector lanes. Never one that draws."""
    return kernel(function, fastmath={"reassoc", "contract"})


def _load_lightly(dispatcher: Any) -> Any:
    """Before it reads its cache Numba imports all it could compile, which takes 0.3 s.

    These kernels need none of that to run. The shortcut uses a private method, so it is taken only
    on releases where that was checked.
    """
    cache = getattr(dispatcher, "_cache", None)
    if cache and numba.version_info.short in _CHECKED_RELEASES and hasattr(cache, "_load_overload"):
        cache.load_overload = cache._load_overload
    return dispatcher
