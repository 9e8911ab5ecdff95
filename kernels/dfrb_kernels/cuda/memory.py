"""A pool of device memory for one call, apart from the user's own."""

from contextlib import suppress
from typing import Any

import cupy


class Pool:
    """Once it is closed, memory goes back to the card as soon as its array is gone.

    A pool of CuPy's that is dropped never frees what it has cached, so each array keeps this alive.
    """

    def __init__(self, device: int) -> None:
        self._device, self._pool, self._is_closed = device, cupy.cuda.MemoryPool(), False

    def malloc(self, size: int) -> Any:
        lease = _Lease(self, self._pool.malloc(size))
        memory = cupy.cuda.UnownedMemory(lease.pointer.ptr, size, lease, self._device)
        return cupy.cuda.MemoryPointer(memory, 0)

    def cached_bytes(self) -> int:
        return self._pool.free_bytes()

    def close(self) -> None:
        self._is_closed = True
        self.trim()

    def trim(self) -> None:
        if self._is_closed:
            # After a fork, a fault or the end of the program there is no card to give it to.
            with suppress(Exception), cupy.cuda.Device(self._device):
                self._pool.free_all_blocks()


class _Lease:
    def __init__(self, pool: Pool, pointer: Any) -> None:
        self._pool, self.pointer = pool, pointer

    def __del__(self) -> None:
        del self.pointer
        self._pool.trim()
