"""What the Numba and CUDA compilers share: spellings of the primitives, and cache names."""

import hashlib
import logging
import math
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

from dfrb_kernels.scalar import primitives
from dfrb_kernels.scalar.primitives import U32

Spellings = dict[Callable[..., Any], Callable[..., Any]]

_COMMON_SPELLINGS: Spellings = {
    primitives.wrapping_mul: lambda a, b: U32(a * b),
    primitives.wrapping_add: lambda a, b: U32(a + b),
    primitives.select: lambda condition, if_true, if_false: if_true if condition else if_false,
    primitives.smaller: lambda a, b: a if a < b else b,
    primitives.log: lambda x: math.log(x),
    primitives.log1p: lambda x: math.log1p(x),
    primitives.larger: lambda a, b: a if a > b else b,
}


class Compiler:
    """Teaches one compiler the shared functions, through its ``overload`` decorator."""

    def __init__(
        self, name: str, overload: Callable[..., Any], spellings: Spellings, **options: Any
    ) -> None:
        self._name, self._overload, self._options = name, overload, options
        self._n_known = 0
        for primitive, spelling in (_COMMON_SPELLINGS | spellings).items():
            self._teach(primitive, spelling)

    def _teach(self, function: Callable[..., Any], body: Callable[..., Any]) -> None:
        def choose(*types: Any) -> Callable[..., Any]:
            _explain_compiling(self._name)  # Only a kernel that is not in the cache gets here.
            return body

        self._overload(function, strict=False, **self._options)(choose)

    def kernel(self, jit: Callable[..., Any], function: Callable[..., Any], **options: Any) -> Any:
        """Wrap a kernel for lazy compilation, cached on disk wherever that is possible."""
        for helper in primitives.INLINED[self._n_known :]:
            self._teach(helper, helper)
        self._n_known = len(primitives.INLINED)
        # Numba notices edits to a kernel's own file only, but names cache files after this.
        function.__qualname__ += f"_{_source_digest()}"
        try:
            dispatcher = jit(cache=True, **options)(function)
        except RuntimeError:  # No folder is writable.
            return jit(**options)(function)
        disk_cache = getattr(dispatcher, "_cache", None)
        if hasattr(disk_cache, "_load_overload") and hasattr(disk_cache, "_save_overload"):
            _forgive_faults(disk_cache)
        return dispatcher


def _forgive_faults(cache: Any) -> None:
    """A cache that is damaged, full or read-only costs a compile. Numba would let the error out."""
    load, save = cache._load_overload, cache._save_overload

    def load_if_sound(*arguments: Any) -> Any:
        try:
            return load(*arguments)
        except Exception:  # Unpickling raises errors of any type.
            with suppress(OSError):
                cache.flush()
            return None

    def save_if_possible(*arguments: Any) -> None:
        with suppress(Exception):
            save(*arguments)

    cache._load_overload, cache._save_overload = load_if_sound, save_if_possible


@cache
def _source_digest() -> str:
    digest = hashlib.sha256()
    for path in sorted(Path(__file__).parent.rglob("*.py")):
        digest.update(path.read_bytes())
    return digest.hexdigest()[:12]


@cache
def _explain_compiling(kind: str) -> None:
    logging.getLogger("gpu_dfrb").warning(
        "Compiling the %s kernels for this machine. This takes some seconds, once: "
        "later runs load them from a cache.",
        kind,
    )
