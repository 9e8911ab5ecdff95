"""The few things that the host asks of a GPU. Tests put a simulator in its place."""

import warnings
from contextlib import AbstractContextManager, ExitStack
from functools import cache
from typing import Any

from numba import cuda
from numba.cuda.core.errors import NumbaPerformanceWarning

from dfrb_kernels.scalar.primitives import Array


class Device:
    """One GPU. Launches go to CuPy's current stream, so they stay in order with its work."""

    block_threads = 256

    def __init__(self, number: int | None = None) -> None:
        import cupy

        self.xp = cupy
        self.number: int = cupy.cuda.runtime.getDevice() if number is None else number
        properties = _properties(self.number)
        self.name: str = properties["name"].decode()
        self.resident_threads: int = (
            properties["multiProcessorCount"] * properties["maxThreadsPerMultiProcessor"]
        )

    def selected(self) -> AbstractContextManager[Any]:
        """Make this the calling thread's GPU, for both libraries."""
        with ExitStack() as stack:
            stack.enter_context(self.xp.cuda.Device(self.number))
            stack.enter_context(cuda.gpus[self.number])
            return stack.pop_all()

    def free_bytes(self) -> int:
        pooled = self.xp.get_default_memory_pool().free_bytes()
        return int(self.xp.cuda.runtime.memGetInfo()[0] + pooled)

    def upload(self, array: Array) -> Array:
        if isinstance(array, self.xp.ndarray):
            here = array if array.device.id == self.number else array.copy()
            return self.xp.ascontiguousarray(here)
        return self.xp.array(array, order="C", blocking=True)

    def adopt(self, foreign: Any) -> Array:
        """Another library's device array as CuPy's, without a copy."""
        return foreign if isinstance(foreign, self.xp.ndarray) else self.xp.from_dlpack(foreign)

    def download(self, array: Array) -> Array:
        return array.get()

    def launch(self, kernel: Any, n_blocks: int, *arguments: Any) -> None:
        handle = self.xp.cuda.get_current_stream().ptr
        stream = cuda.external_stream(handle) if handle else 0
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", NumbaPerformanceWarning)  # Small jobs have small grids.
            configured = kernel[n_blocks, self.block_threads, stream]
        configured(*arguments)


@cache
def _properties(number: int) -> Any:
    import cupy

    return cupy.cuda.runtime.getDeviceProperties(number)
