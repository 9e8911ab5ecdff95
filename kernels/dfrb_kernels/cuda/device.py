"""The few things that the host asks of a GPU. Tests put a simulator in its place."""

import warnings
from functools import cache
from typing import Any

from numba.cuda.core.errors import NumbaPerformanceWarning

from dfrb_kernels.scalar.primitives import Array


class Device:
    """CuPy's current GPU.

    Everything runs on the default stream, whichever stream the caller is using, so that CuPy's
    work and Numba's launches stay in order.
    """

    block_threads = 256

    def __init__(self) -> None:
        import cupy

        self._cupy, self._stream = cupy, cupy.cuda.Stream.null
        properties = _properties(cupy.cuda.runtime.getDevice())
        self.name: str = properties["name"].decode()
        self.resident_threads: int = (
            properties["multiProcessorCount"] * properties["maxThreadsPerMultiProcessor"]
        )

    def spare_bytes(self) -> int:
        """What one batch may allocate."""
        free = self._cupy.cuda.runtime.memGetInfo()[0]
        return int(free + self._cupy.get_default_memory_pool().free_bytes()) // 4

    def upload(self, array: Array) -> Array:
        with self._stream:
            return self._cupy.array(array, order="C", blocking=True)

    def zeros(self, shape: tuple[int, ...], dtype: Any) -> Array:
        with self._stream:
            return self._cupy.zeros(shape, dtype)

    def repeat_rows(self, row: Array, n_rows: int) -> Array:
        """A new array of ``n_rows`` copies of a device array of one row."""
        with self._stream:
            return self._cupy.broadcast_to(row, (n_rows, row.shape[1])).copy()

    def download(self, array: Array) -> Array:
        with self._stream:
            return array.get()

    def launch(self, kernel: Any, n_blocks: int, *arguments: Any) -> None:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", NumbaPerformanceWarning)  # Small jobs have small grids.
            configured = kernel[n_blocks, self.block_threads]
        with self._stream:
            configured(*arguments)


@cache
def _properties(number: int) -> Any:
    import cupy

    return cupy.cuda.runtime.getDeviceProperties(number)
