"""The Numba back end. Kernels run without the GIL; what needs none is inherited from NumPy's."""

from dfrb_kernels.cpu.dealing_host import CpuDealing
from dfrb_kernels.cpu.label_host import CpuLabels
from dfrb_kernels.cpu.matrix_host import CpuMatrices
from dfrb_kernels.cpu.pair_host import CpuPairs


class CpuBackend(CpuLabels, CpuDealing, CpuMatrices, CpuPairs):
    is_compiled = True

    def __init__(
        self, n_threads: int = 1, memory_limit: int | None = None, device: int | None = None
    ) -> None:
        super().__init__(n_threads, memory_limit)
        self.n_threads = self.n_cores = n_threads
