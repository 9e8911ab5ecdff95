"""Memory and launch shapes, for the parts of the CUDA back end."""

from contextlib import AbstractContextManager
from typing import Any

from dfrb_kernels.backend import Backend
from dfrb_kernels.cpu import CpuBackend
from dfrb_kernels.cuda import device as devices
from dfrb_kernels.scalar.primitives import Array

WARP = 32


class Launcher(Backend):
    block_size = 2**24
    call_seconds = 10.0
    n_threads = 2  # One scores its rows while the card draws the other's.

    def __init__(
        self, n_threads: int = 1, memory_limit: int | None = None, device: int | None = None
    ) -> None:
        super().__init__(n_threads, memory_limit)
        self.device = devices.Device(device)
        self.xp, self.host = self.device.xp, CpuBackend(n_threads, memory_limit)
        self.n_cores = n_threads

    def selected(self) -> AbstractContextManager[Any]:
        return self.device.selected()

    def free_bytes(self) -> int:
        return self.device.free_bytes()

    def home_for(self, n_bytes: int) -> Backend:
        # Weighted, transposed and scaled copies come to several times the matrix.
        return self if 2 * n_bytes <= self.spare_bytes() else self.host

    def upload(self, array: Array) -> Array:
        return self.device.upload(array)

    def download(self, array: Array) -> Array:
        return self.device.download(array)

    def launch_threads(self, kernel: Any, n_threads: int, *arguments: Any) -> None:
        self.device.launch(kernel, -(-n_threads // self.device.block_threads), *arguments)

    def team_size(self, n_tasks: int, most: int) -> int:
        """Threads for each task: a power of two, and no more than it takes to fill the card."""
        return power_of_two(min(most, self.device.resident_threads // n_tasks))


def power_of_two(at_most: int) -> int:
    return 1 << (max(at_most, 1).bit_length() - 1)
