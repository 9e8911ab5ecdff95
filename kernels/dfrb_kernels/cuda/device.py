"""The few things that the host asks of a GPU."""

import os
import threading
import weakref
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

import cupy
from numba import cuda
from numba.cuda.core import config

from dfrb_kernels import interruption
from dfrb_kernels.backend import DeviceError, DeviceFull
from dfrb_kernels.cuda.memory import Pool
from dfrb_kernels.scalar.primitives import Array

_CUDA_PACKAGES = ("cuda", "cupy", "cupy_backends", "numba", "numba_cuda", "nvmath")
_OUT_OF_MEMORY, _NOT_INITIALISED = 2, 3
_CONFIGURING = threading.Lock()
_AFTER_FORK = (
    "CUDA cannot start in a process that was forked after using it; start processes with 'spawn'"
)


class _LegacyStream:
    def __cuda_stream__(self) -> tuple[int, int]:
        return 0, cupy.cuda.runtime.streamLegacy


class Device:
    """One GPU, with a pool of memory that goes back to the card when this object does.

    Its work joins the stream that was current when it was made, so it stays in order with the
    caller's.
    """

    block_threads = 256
    xp = cupy

    def __init__(self, number: int | None = None) -> None:
        with _as_device_errors():
            self.number: int = cupy.cuda.runtime.getDevice() if number is None else number
            properties = properties_of(self.number)
            self._stream = cupy.cuda.get_current_stream(self.number)
            if self._stream.ptr == cupy.cuda.runtime.streamPerThread:
                # That is another stream on each of our threads. The legacy one waits for them all.
                self._stream = cupy.cuda.Stream.from_external(_LegacyStream())
        self._pool = Pool(self.number)
        weakref.finalize(self, self._pool.close)
        self.name: str = properties["name"].decode()
        self.resident_threads: int = (
            properties["multiProcessorCount"] * properties["maxThreadsPerMultiProcessor"]
        )

    @contextmanager
    def selected(self) -> Iterator[None]:
        """Make this the calling thread's GPU, for both libraries."""
        with (
            _as_device_errors(),
            _card(self.number),
            cuda.gpus[self.number],
            self._stream,
            cupy.cuda.using_allocator(self._pool.malloc),
        ):
            yield

    def free_bytes(self) -> int:
        return int(cupy.cuda.runtime.memGetInfo()[0] + self._pool.cached_bytes())

    def upload(self, array: Array) -> Array:
        if isinstance(array, cupy.ndarray):
            is_here = array.device.id == self.number
            return cupy.ascontiguousarray(array) if is_here else self._from_another_card(array)
        # cupy.array would pin a copy of it on the host, and keep that memory.
        uploaded = cupy.empty(array.shape, array.dtype)
        uploaded.set(array, self._stream)
        self._stream.synchronize()
        return uploaded

    def _from_another_card(self, array: Array) -> Array:
        """No stream orders two cards' work, so each is waited for."""
        with Device(array.device.id).selected():
            array = cupy.ascontiguousarray(array)
            array.device.synchronize()
        here = array.copy()
        self._stream.synchronize()
        return here

    def adopt(self, foreign: Any) -> Array:
        """Another library's device array as CuPy's, without a copy."""
        return foreign if isinstance(foreign, cupy.ndarray) else cupy.from_dlpack(foreign)

    def download(self, array: Array) -> Array:
        return array.get()

    def launch(self, kernel: Any, n_blocks: int, *arguments: Any) -> None:
        stream = cuda.external_stream(self._stream.ptr) if self._stream.ptr else 0
        with _CONFIGURING:  # Small jobs have small grids. A filter of warnings suits no threads.
            warns, config.CUDA_LOW_OCCUPANCY_WARNINGS = config.CUDA_LOW_OCCUPANCY_WARNINGS, 0
            try:
                configured = kernel[n_blocks, self.block_threads, stream]
            finally:
                config.CUDA_LOW_OCCUPANCY_WARNINGS = warns
        configured(*arguments)


def _card(number: int) -> Any:
    if interruption.is_on_helper():  # Going back to card 0 afterwards would make a context there.
        cupy.cuda.runtime.setDevice(number)
    return cupy.cuda.Device(number)


@contextmanager
def _as_device_errors() -> Iterator[None]:
    try:
        yield
    except Exception as error:
        if type(error).__module__.partition(".")[0] not in _CUDA_PACKAGES:
            raise
        status = error.status if isinstance(error, cupy.cuda.runtime.CUDARuntimeError) else None
        if isinstance(error, MemoryError) or status == _OUT_OF_MEMORY:
            raise DeviceFull("the GPU's memory is full") from error
        if status == _NOT_INITIALISED:
            raise DeviceError(_AFTER_FORK) from error
        raise DeviceError(" ".join(f"{type(error).__name__}: {error}".split())) from error


@cache
def properties_of(number: int) -> Any:
    return cupy.cuda.runtime.getDeviceProperties(number)


def absence() -> str | None:
    """Why there is no GPU at all, if there is none."""
    try:
        cupy.cuda.runtime.getDeviceCount()
    except cupy.cuda.runtime.CUDARuntimeError as error:
        if error.status != _NOT_INITIALISED:
            return f"no NVIDIA GPU with a recent enough driver was found ({error})"
    return None


def require_usable(number: int | None) -> None:
    """Raises DeviceError. A GPU that has passed in this process is not asked again."""
    with _as_device_errors():
        _try_out(cupy.cuda.runtime.getDevice() if number is None else number, os.getpid())


@cache
def _try_out(number: int, process: int) -> None:
    if number >= (n_devices := cupy.cuda.runtime.getDeviceCount()):
        raise DeviceError(f"there is no GPU {number}; they are numbered from 0 to {n_devices - 1}")
    card, oldest = properties_of(number), min(cupy.cuda.nvrtc.getSupportedArchs())
    if 10 * card["major"] + card["minor"] < oldest:
        raise DeviceError(
            f"the GPU has compute capability {card['major']}.{card['minor']}, and this CUDA "
            f"toolkit needs {oldest / 10}; the extra cu12 takes older cards than cu13"
        )
    with _card(number):
        cupy.cuda.runtime.memGetInfo()  # Makes a context, which takes memory.
